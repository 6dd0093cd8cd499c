/* Workers on a site, and a projection of the club's wallets to run on them. */
#ifndef TESTS_SUPPORT_WORKS_H
#define TESTS_SUPPORT_WORKS_H

#include "tests/support/fixture.h"

/* Gives the site a new club, to add wiring to, and an empty table `line`. */
gesta_domain *works_domain(struct site *site);

/* Opens the site's store if need be. Zeros in the options mean a short lease and poll. */
gesta_worker *works_start(struct site *site, gesta_worker_options options);

/* A listener that adds each Moved to `line`, and the subscription "lines" with it. */
gesta_status add_line(gesta_unit *unit, const gesta_event *event);
#define LINES(...)                                             \
    (&(gesta_subscription){.name = "lines",                    \
                           .events = GESTA_TYPES(&moved_type), \
                           .tables = GESTA_NAMES("line"),      \
                           .retry_ms = 1,                      \
                           __VA_ARGS__})

/* The amounts in `line`, in the order they were added. */
const char *amounts(struct site *site);

/* That `line` holds each Moved of the log once, and each wallet's in order. */
void assert_lines_match(struct site *site);

#define assert_catches_up(site, name)                                                           \
    assert_status(gesta_subscription_wait((site)->store, name, NULL, &(site)->error), GESTA_OK, \
                  (site)->error)

/* A part of the store's status, by a path such as "subscriptions,0,owner"; "" for null. */
const char *status_at(struct site *site, const char *path);

#endif
