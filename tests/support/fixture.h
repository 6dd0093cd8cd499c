/* A store of the club's on a real server, and shorthands for testing it. The tests of one program
 * share a database, and each finds it empty. It is on the Citus cluster that
 * GESTA_TEST_CITUS_DSN names, if that is set. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include "tests/support/club.h"
#include "tests/support/db.h"
#include "tests/support/pooler.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

struct site {
    struct db *db;
    gesta_domain *domain;
    gesta_store *store; /* in schema "gesta"; NULL in a BARE_TEST */
    gesta_error error;
};

int site_group_setup(void **state);
int site_group_teardown(void **state);
int site_setup(void **state);
int site_teardown(void **state);

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, site_setup, site_teardown)
#define BARE_TEST(name) cmocka_unit_test_teardown(name, site_teardown)
#define RUN_SITE_TESTS(tests) cmocka_run_group_tests(tests, site_group_setup, site_group_teardown)

/* For what Citus refuses, and for tests of query plans: these run on GESTA_DSN in any case. */
int site_plain_group_setup(void **state);
#define RUN_PLAIN_SITE_TESTS(tests) \
    cmocka_run_group_tests(tests, site_plain_group_setup, site_group_teardown)

/* Skips a test whose subject or means, such as a trigger on a store's table, need one server. */
void skip_on_citus(const struct site *site);

/* Another store on the same data, as another process would have. The DSN defaults to the site's. */
gesta_store *site_open(struct site *site, gesta_options options);

/* "Ok", or the name of the error, which is left in `site->error`. */
const char *run(struct site *site, gesta_value command);
const char *run_on(gesta_store *store, gesta_value command);
const char *run_with(struct site *site, gesta_call call, gesta_value command);
const char *run_within(struct site *site, uint32_t timeout_ms, gesta_value command);

#define JOIN(n, ...) GESTA_VALUE(join, .id = nth(n), .login = __VA_ARGS__)
#define RENAME(n, login) GESTA_VALUE(rename, nth(n), login)
#define PAY(from, to, amount) GESTA_VALUE(pay, nth(from), nth(to), amount)
#define assert_outcome(site, command, name) assert_string_equal(run(site, command), name)
#define assert_runs(site, command)                                                             \
    assert_status(gesta_execute((site)->store, command, NULL, NULL, &(site)->error), GESTA_OK, \
                  (site)->error)

gesta_unit *site_unit(struct site *site);
const char *site_flush(struct site *site, gesta_unit *unit); /* and close; names the outcome */

/* Members 1 to `count`, a multiple of 200, with the logins "m1" and so on, in team "red". */
void club_join_many(gesta_store *store, uint64_t count);

/* The number of a key's owner, or 0. */
uint64_t owner_of(struct site *site, gesta_value key);
int64_t balance_of(gesta_store *store, uint64_t wallet);
void assert_login(struct site *site, uint64_t member, const char *login);

/* "events constraints entries": how many rows the three tables hold. */
const char *row_counts(struct site *site);

/* Holds a key's lock, as a stuck commit would, until PQfinish(). */
PGconn *block_key(struct site *site, gesta_value key);

/* What malloc() has given out; 0 under a sanitizer, which has a heap of its own. */
size_t heap_bytes(void);

/* A visitor that ignores its records. */
bool keep_going(void *context, const gesta_record *record);

#endif
