/* Running the accounts example. Each test gets a schema of its own in its group's database. */
#ifndef TESTS_SUPPORT_ACCOUNTS_H
#define TESTS_SUPPORT_ACCOUNTS_H

#include "tests/support/db.h"
#include "tests/support/program.h"

#define OK_LINE "{\"ok\":true}"

/* Points the programs, through GESTA_SCHEMA, at a schema that is not there yet, and names it. */
const char *accounts_use_new_schema(void);

/* A cmocka test in a group whose state is a database. */
int accounts_setup(void **state);
#define ACCOUNTS_TEST(name) cmocka_unit_test_setup(name, accounts_setup)

/* The argv of the program. */
#define ACCOUNTS(state, ...) \
    WORDS(accounts_program, "--dsn", ((const struct test_db *)(state))->dsn, __VA_ARGS__)
#define RUN_ACCOUNTS(state, ...) program_run((struct launch){.argv = ACCOUNTS(state, __VA_ARGS__)})

/* The nth id, and the batch line that creates it with an e-mail address of its own. */
const char *accounts_id(unsigned n);
const char *accounts_create_line(unsigned n, const char *login);

/* The error's name in a line of results, or "Ok". The line must be well formed. */
const char *accounts_outcome(const char *line);

#endif
