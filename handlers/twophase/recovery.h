/* Ending the branches that coordinators have left prepared, each as its decision says. One that has
 * no decision is aborted once its coordinator's lease has run out. Any number of processes may do
 * this at once, since they all go by the first decision that is stored: see commit.c. */
#ifndef HANDLERS_TWOPHASE_RECOVERY_H
#define HANDLERS_TWOPHASE_RECOVERY_H

#include <gesta/coordinator.h>

/* GESTA_INVALID unless these could be a coordinator's stores. */
gesta_status recovery_check_stores(gesta_store *const *stores, size_t count, gesta_error *error);

/* gesta_recover(), which if it `sweeps` also deletes the first store's spent decisions. */
gesta_status recovery_pass(gesta_store *const *stores, size_t count, const gesta_call *call,
                           bool sweeps, gesta_recovery *recovery, gesta_error *error);

/* Has `store` show every commit that was decided before this call, as it would after a failover
 * too. GESTA_UNKNOWN if that cannot be confirmed by the deadline. The decisions are in `stores`. */
gesta_status recovery_catch_up(gesta_store *const *stores, size_t count, gesta_store *store,
                               int64_t deadline_us, gesta_error *error);

/* GESTA_UNKNOWN, for a commit that is decided but that a store may not show yet. `cause` may be
 * clear. */
gesta_status recovery_left_to_finish(const gesta_error *cause, gesta_error *error);

#endif
