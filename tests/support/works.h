/* Workers on a fixture, and a projection of the club's wallets to run on them. */
#ifndef TESTS_SUPPORT_WORKS_H
#define TESTS_SUPPORT_WORKS_H

#include "tests/support/fixture.h"

/* Gives the fixture a new club, to add wiring to, and an empty table `line`. */
gesta_domain *works_domain(struct fixture *fixture);

/* Opens the fixture's store if need be. Zeros in the options mean a short lease and poll. */
gesta_worker *works_start(struct fixture *fixture, gesta_worker_options options);

/* A listener that adds each Moved to `line`, and the subscription "lines" with it. */
gesta_status add_line(gesta_unit *unit, const gesta_event *event);
#define LINES(...)                                             \
    (&(gesta_subscription){.name = "lines",                    \
                           .events = GESTA_TYPES(&moved_type), \
                           .tables = GESTA_NAMES("line"),      \
                           .retry_ms = 1,                      \
                           __VA_ARGS__})

/* The amounts in `line`, in the order they were added. */
const char *amounts(struct fixture *fixture);

/* That `line` holds each Moved of the log once, and each wallet's in order. */
void assert_lines_match(struct fixture *fixture);

#define assert_catches_up(fixture, name)                                                    \
    assert_status(gesta_subscription_wait((fixture)->store, name, NULL, &(fixture)->error), \
                  GESTA_OK, (fixture)->error)

/* A part of the store's status, by a path such as "subscriptions,0,owner"; "" for null. */
const char *status_at(struct fixture *fixture, const char *path);

#endif
