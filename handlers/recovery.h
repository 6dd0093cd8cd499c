/* Finishing what coordinators have left prepared. */
#ifndef HANDLERS_RECOVERY_H
#define HANDLERS_RECOVERY_H

#include <gesta/coordinator.h>

gesta_status recovery_check_stores(gesta_store *const *stores, size_t count, gesta_error *error);

/* gesta_recover(), which if it `sweeps` also deletes the first store's spent decisions. */
gesta_status recovery_pass(gesta_store *const *stores, size_t count, const gesta_call *call,
                           bool sweeps, gesta_recovery *recovery, gesta_error *error);

/* Returns once the stores show all that had been decided, or have hindered that for the call's
 * timeout. */
void recovery_catch_up(gesta_store *const *stores, size_t count, const gesta_call *call);

#endif
