/* Commands for later. One is stored with the unit that sends it, or not at all, and a worker runs
 * it once, with that unit's metadata and trace, whatever dies in between. They run in no fixed
 * order.
 *
 * Success and refusal are outcomes. While the server is busy or away it is tried again; after ten
 * other failures it is parked, and `gesta status` shows it. */
#ifndef GESTA_SEND_H
#define GESTA_SEND_H

#include <gesta/store.h>

/* Zeros, or a NULL pointer, mean at once and without a name. Times are by the server's clock.
 * A name that starts with "saga:", a declared saga's name and "/" is GESTA_INVALID. */
typedef struct gesta_schedule {
    gesta_time at;
    int64_t after_ms; /* after `at`, or after the flush */
    const char *name; /* up to GESTA_MAX_NAME_BYTES; replaces one of this name that has not run */
} gesta_schedule;

/* Stages a copy of a command of this domain. `id`, unless NULL, gets the id to await it by. */
GESTA_API gesta_status gesta_send(gesta_unit *unit, gesta_value command,
                                  const gesta_schedule *schedule, gesta_id *id);

/* Once the unit has committed, the command of this name has either run already or never will. */
GESTA_API gesta_status gesta_cancel(gesta_unit *unit, const char *name);

/* `error.reason` points into this struct, so compare it by name. Once a subject is forgotten whose
 * personal data the command had in hand, the reply's texts are erased and the message is a summary.
 */
typedef struct gesta_outcome {
    gesta_value reply; /* for gesta_value_free(), or zeros; needs gesta_reply_type() */
    gesta_error error; /* the status, the reason and the message */
    gesta_reason reason;
    char reason_name[GESTA_MAX_NAME_BYTES + 1];
} gesta_outcome;

/* Waits for a command that was sent to have an outcome, which is kept as long as a token is.
 * GESTA_BUSY: the deadline passed first. GESTA_FAILED: it is parked. GESTA_NOT_FOUND: it has been
 * cancelled or replaced, or its outcome has expired. */
GESTA_API GESTA_CHECKED gesta_status gesta_await(gesta_store *store, gesta_id id,
                                                 const gesta_call *call, gesta_outcome *outcome,
                                                 gesta_error *error);

#endif
