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

/* Closes what the fixture had open, and opens such a program there. Gives the open's status. */
gesta_status release_try(struct fixture *fixture, struct release release);
#define TRY_RELEASE(fixture, ...) release_try(fixture, (struct release){__VA_ARGS__})
#define RELEASE(fixture, ...) \
    assert_status(TRY_RELEASE(fixture, __VA_ARGS__), GESTA_OK, (fixture)->error)

/* Starts a worker, has the projection catch up and stops it. Gives the status of the start. */
gesta_status release_work(struct fixture *fixture, const char *projection);
#define assert_works(fixture, name) \
    assert_status(release_work(fixture, name), GESTA_OK, (fixture)->error)

#define assert_refused(fixture, call, text)                        \
    do {                                                           \
        assert_status(call, GESTA_INCOMPATIBLE, (fixture)->error); \
        assert_contains((fixture)->error.message, text);           \
    } while (0)

gesta_status rebuild_lines(struct fixture *fixture);
gesta_status reset_lines(struct fixture *fixture);
gesta_status assign(struct fixture *fixture, const char *table, const char *projection);

/* The amounts in a table like `line`, in the order they were added. */
const char *amounts_in(struct fixture *fixture, const char *table);

/* A test with a database of its own. */
int tables_setup(void **state);
int tables_teardown(void **state);
#define TABLES_TEST(name) cmocka_unit_test_setup_teardown(name, tables_setup, tables_teardown)

#endif
