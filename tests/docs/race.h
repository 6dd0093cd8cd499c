/* Racing a recipe's commands. They are dealt out to threads on several stores, which stand for as
 * many processes. Half of the threads send theirs one by one, and half as a batch. */
#ifndef TESTS_DOCS_RACE_H
#define TESTS_DOCS_RACE_H

#include "tests/support/db.h"
#include "tests/support/test.h"

enum {
    RACE_STORES = 3,
    RACE_THREADS = 12,
    RACE_MOST_COMMANDS = 256
};

struct race {
    struct test_db *db;
    gesta_domain *domain;
    gesta_store *stores[RACE_STORES];
    gesta_value commands[RACE_MOST_COMMANDS];
    gesta_result results[RACE_MOST_COMMANDS]; /* of the last race, in the order of race_add() */
    size_t added, ran;
};

/* Gives a program's exit code. Each test's state is a race, on an empty schema. */
int race_tests(void (*wire)(gesta_domain *domain), const struct CMUnitTest *tests, size_t count);
int race_setup(void **state);
int race_teardown(void **state);
#define RACE_TEST(name) cmocka_unit_test_setup_teardown(name, race_setup, race_teardown)

/* Copies a command for the next race, and gives its place. */
size_t race_add(struct race *race, gesta_value command);
void race_run(struct race *race);

/* "Ok" or the error's name at a place of the last race, and how many places have a given one. */
const char *race_outcome(const struct race *race, size_t place);
size_t race_tally(const struct race *race, const char *outcome);

/* Runs one command outside any race, and names its outcome. */
const char *alone(struct race *race, gesta_value command);
#define assert_alone(race, command, outcome) assert_string_equal(alone(race, command), outcome)

/* An aggregate's state, which lives until the next call. */
const void *state_of(struct race *race, const gesta_type *type, gesta_id id);

/* Who holds a key; the nil id if nobody does. */
gesta_id holder_of(struct race *race, gesta_value key);

int64_t events_of_type(struct race *race, const gesta_type *event);

/* The id numbered `n`, from 0. */
gesta_id id_of(size_t n);

#endif
