/* A past that breaks the club's sets, and ways to open a store over it. */
#ifndef TESTS_SUPPORT_PAST_H
#define TESTS_SUPPORT_PAST_H

#include "tests/support/program.h"
#include "tests/support/works.h"

/* Runs commands, which must succeed, through a version of the club that has no sets. */
void past_run(struct fixture *fixture, const gesta_value *commands, size_t count);
#define PAST(fixture, ...)                                \
    past_run(fixture, (const gesta_value[]){__VA_ARGS__}, \
             sizeof((const gesta_value[]){__VA_ARGS__}) / sizeof(gesta_value))

/* Stores a member's next event unchecked, and outdates the sets, as an import in format 1 did. */
void past_insert(struct fixture *fixture, uint64_t member, const char *type, const char *json);

/* Opens the fixture's store afresh, or leaves the failure in `fixture->error`. */
gesta_status past_open(struct fixture *fixture, gesta_options options);
void past_accept(struct fixture *fixture);

/* Gives all that gesta_admin() printed, once it has given this exit code. */
const char *past_admin(struct fixture *fixture, int code, const char *const *words);

const char *id_text(uint64_t n);

#endif
