/* Filling temporary copies of users' tables on a connection of its own, and then swapping their
 * rows in. While they fill, the transactions are read-only, which lets only temporary tables be
 * written. */
#ifndef LIB_SHADOW_H
#define LIB_SHADOW_H

#include "lib/session.h"

#include <gesta/log.h>

struct shadow {
    struct session session;
    const char *full_names;
};

/* Close its session whatever this gives. */
gesta_status shadow_open(struct shadow *shadow, const struct target *target, int64_t timeout_us,
                         const char *const *tables, gesta_error *error);

/* Runs the statements of a changeset on the copies. */
gesta_status shadow_apply(struct shadow *shadow, const struct changeset *changes,
                          gesta_error *error);

/* Begins the last transaction, by shutting out the writers of the real tables and of the
 * subscription of this name. */
gesta_status shadow_lock(struct shadow *shadow, const char *subscription, gesta_error *error);

/* Swaps, puts the subscription at this event or with NULL forgets it, and commits. */
gesta_status shadow_commit(struct shadow *shadow, const char *subscription, const gesta_cursor *at,
                           gesta_error *error);

#endif
