/* Sent commands: commands for a worker to run later, at once or at a set time.
 *
 * A sent command is stored when the unit that sends it commits. It takes effect once, whichever
 * processes die in between, with that unit's metadata and trace. Like any handler, its own may run
 * several times. Sent commands run in no fixed order.
 *
 * Success or a refusal ends it. While the server is busy or unreachable, it is tried again. After
 * ten other failures it is parked: set aside until gesta_retry(), and shown by `gesta status`. */
#ifndef GESTA_SEND_H
#define GESTA_SEND_H

#include <gesta/store.h>

/* When a command is to run, by the server's clock. Zeros, or a NULL pointer, mean at once and
 * without a name. Names that start with "saga:NAME/", for a declared saga, are GESTA_INVALID. */
typedef struct gesta_schedule {
    gesta_time at;
    int64_t after_ms; /* after `at`, or after the commit */
    const char *name; /* up to GESTA_MAX_NAME_BYTES; replaces one of this name that has not run */
} gesta_schedule;

/* Stages a copy of a command of this domain. `id`, unless NULL, gets the id to await it by. */
GESTA_API gesta_status gesta_send(gesta_unit *unit, gesta_value command,
                                  const gesta_schedule *schedule, gesta_id *id);

/* Once the unit has committed, the command of this name has either run already or never will. */
GESTA_API gesta_status gesta_cancel(gesta_unit *unit, const char *name);

/* What became of a sent command. `error.reason` points into this struct, so compare it by name, not
 * by address. If the handler saw personal data of someone who has since been forgotten, the reply's
 * texts are erased and the message is only a summary. */
typedef struct gesta_outcome {
    gesta_value reply; /* zeros, or to pass to gesta_value_free(); needs gesta_reply_type() */
    gesta_error error; /* the status, the reason and the message */
    gesta_reason reason;
    char reason_name[GESTA_MAX_NAME_BYTES + 1];
} gesta_outcome;

/* Waits for the outcome of a sent command. Outcomes are kept as long as tokens are. GESTA_BUSY: the
 * deadline passed first. GESTA_FAILED: the command is parked. GESTA_NOT_FOUND: it was cancelled or
 * replaced, or its outcome has expired. */
GESTA_API GESTA_CHECKED gesta_status gesta_await(gesta_store *store, gesta_id id,
                                                 const gesta_call *call, gesta_outcome *outcome,
                                                 gesta_error *error);

#endif
