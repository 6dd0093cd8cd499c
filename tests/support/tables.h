/* Programs with a projection of the club's wallets, for tests of which table it reaches. */
#ifndef TESTS_SUPPORT_TABLES_H
#define TESTS_SUPPORT_TABLES_H

#include "tests/support/works.h"

#define LINE_COLUMNS "(n bigserial, wallet uuid, version int, amount bigint, balance bigint)"
#define MAKE_LINE "CREATE TABLE line " LINE_COLUMNS

/* What a program is wired with and how it opens its store. Zeros mean the projection "lines" with
 * add_line() and the table `line`, and no setup, in schema "gesta". */
struct release {
    const char *const *setups; /* GESTA_NAMES() of their SQL */
    gesta_subscription projection;
    bool has_no_projection;
    const char *schema;
    const char *settings; /* of its connections, as in PGOPTIONS */
    bool no_migrate;
};

/* Closes what the site had open, and opens such a program there. Gives the open's status. */
gesta_status release_try(struct site *site, struct release release);
#define TRY_RELEASE(site, ...) release_try(site, (struct release){__VA_ARGS__})
#define RELEASE(site, ...) assert_status(TRY_RELEASE(site, __VA_ARGS__), GESTA_OK, (site)->error)

/* Starts a worker, has the projection catch up and stops it. Gives the status of the start. */
gesta_status release_work(struct site *site, const char *projection);
#define assert_works(site, name) assert_status(release_work(site, name), GESTA_OK, (site)->error)

#define assert_refused(site, call, text)                        \
    do {                                                        \
        assert_status(call, GESTA_INCOMPATIBLE, (site)->error); \
        assert_contains((site)->error.message, text);           \
    } while (0)

gesta_status rebuild_lines(struct site *site);
gesta_status reset_lines(struct site *site);
gesta_status assign(struct site *site, const char *table, const char *projection);

/* The amounts in a table like `line`, in the order they were added. */
const char *amounts_in(struct site *site, const char *table);

/* A test with a database of its own. */
int tables_setup(void **state);
int tables_teardown(void **state);
#define TABLES_TEST(name) cmocka_unit_test_setup_teardown(name, tables_setup, tables_teardown)

#endif
