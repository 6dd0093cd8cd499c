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

struct fixture {
    struct test_db *db;
    gesta_domain *domain;
    gesta_store *store; /* in schema "gesta"; NULL in a BARE_TEST */
    gesta_error error;
};

int fixture_group_setup(void **state);
int fixture_group_teardown(void **state);
int fixture_setup(void **state);
int fixture_teardown(void **state);

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)
#define BARE_TEST(name) cmocka_unit_test_teardown(name, fixture_teardown)
#define RUN_FIXTURE_TESTS(tests) \
    cmocka_run_group_tests(tests, fixture_group_setup, fixture_group_teardown)

/* For what Citus refuses, and for tests of query plans: these run on GESTA_DSN in any case. */
int fixture_plain_group_setup(void **state);
#define RUN_PLAIN_FIXTURE_TESTS(tests) \
    cmocka_run_group_tests(tests, fixture_plain_group_setup, fixture_group_teardown)

/* Skips a test whose subject or means, such as a trigger on a store's table, need one server. */
void skip_on_citus(const struct fixture *fixture);

/* Another store on the same data, as another process would have. The DSN defaults to the fixture's.
 */
gesta_store *fixture_open(struct fixture *fixture, gesta_options options);

/* "Ok", or the name of the error, which is left in `fixture->error`. */
const char *run(struct fixture *fixture, gesta_value command);
const char *run_on(gesta_store *store, gesta_value command);
const char *run_with(struct fixture *fixture, gesta_call call, gesta_value command);
const char *run_within(struct fixture *fixture, uint32_t timeout_ms, gesta_value command);

#define JOIN(n, ...) GESTA_VALUE(join, .id = nth(n), .login = __VA_ARGS__)
#define RENAME(n, login) GESTA_VALUE(rename, nth(n), login)
#define PAY(from, to, amount) GESTA_VALUE(pay, nth(from), nth(to), amount)
#define assert_outcome(fixture, command, name) assert_string_equal(run(fixture, command), name)
#define assert_runs(fixture, command)                                                      \
    assert_status(gesta_execute((fixture)->store, command, NULL, NULL, &(fixture)->error), \
                  GESTA_OK, (fixture)->error)

gesta_unit *fixture_unit(struct fixture *fixture);
const char *fixture_flush(struct fixture *fixture,
                          gesta_unit *unit); /* and close; names the outcome */

/* Members 1 to `count`, a multiple of 200, with the logins "m1" and so on, in team "red". */
void club_join_many(gesta_store *store, uint64_t count);

/* The number of a key's owner, or 0. */
uint64_t owner_of(struct fixture *fixture, gesta_value key);
int64_t balance_of(gesta_store *store, uint64_t wallet);
void assert_login(struct fixture *fixture, uint64_t member, const char *login);

/* "events constraints entries": how many rows the three tables hold. */
const char *row_counts(struct fixture *fixture);

/* Holds a key's lock, as a stuck commit would, until PQfinish(). */
PGconn *block_key(struct fixture *fixture, gesta_value key);

/* What malloc() has given out; 0 under a sanitizer, which has a heap of its own. */
size_t heap_bytes(void);

/* A visitor that ignores its records. */
bool keep_going(void *context, const gesta_record *record);

#endif
