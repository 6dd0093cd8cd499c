/* Filling temporary copies of users' tables on a connection of its own, and then swapping their
 * rows in. While they fill, the transactions are read-only, which lets only temporary tables be
 * written. */
#ifndef LIB_ADMIN_SHADOW_TABLES_H
#define LIB_ADMIN_SHADOW_TABLES_H

#include "lib/pg/session.h"

#include <gesta/log.h>
#include <gesta/subscription.h>

struct shadow {
    struct session session;
    const char *projection;
    const char *names, *full_names; /* of its tables, as JSON arrays */
};

/* Close its session whatever this gives. */
gesta_status shadow_open(struct shadow *shadow, const struct target *target, int64_t timeout_us,
                         const gesta_subscription *projection, gesta_error *error);

/* Runs the statements of a changeset on the copies. */
gesta_status shadow_apply(struct shadow *shadow, const struct changeset *changes,
                          gesta_error *error);

/* Begins the last transaction, by shutting out the writers of the real tables and of the
 * projection's checkpoints. */
gesta_status shadow_lock(struct shadow *shadow, gesta_error *error);

/* Swaps, puts the subscription at this event or with NULL forgets it, and commits. */
gesta_status shadow_commit(struct shadow *shadow, const gesta_cursor *at, gesta_error *error);

#endif
