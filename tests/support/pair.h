/* A fixture on a primary of its own, with a synchronous standby. */
#ifndef TESTS_SUPPORT_PAIR_H
#define TESTS_SUPPORT_PAIR_H

#include "tests/support/fixture.h"
#include "tests/support/server.h"

struct pair {
    struct fixture fixture; /* first, so that a test's state is both; its store is open on `dsn` */
    struct server *primary, *standby;
    const char *dsn; /* names the standby, then the primary */
};

int pair_setup(void **state);
int pair_teardown(void **state);
#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, pair_setup, pair_teardown)

/* Promotes the standby, which has none of its own to wait for, and turns the fixture's `db` to it.
 */
void pair_promote(struct pair *pair);

#endif
