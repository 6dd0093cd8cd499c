/* Filling temporary copies of users' tables on a connection of its own, and then swapping their
 * rows in. While they fill, the transactions are read-only, which lets only temporary tables be
 * written. Closing it drops whatever was not committed. */
#ifndef LIB_SHADOW_H
#define LIB_SHADOW_H

#include "domain/changeset.h"
#include "lib/connection.h"

#include <gesta/log.h>

/* Zero it, and set the connection's target, its stop descriptor and the timeout. */
struct shadow {
    struct connection connection;
    int64_t timeout_us; /* of each step */
    gesta_arena arena;
    const char *full_names;
};

/* `tables` is a JSON array of their names. */
gesta_status shadow_open(struct shadow *shadow, const char *tables, gesta_error *error);
void shadow_close(struct shadow *shadow);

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
