/* A worker runs a domain's subscriptions, sent commands and sagas, on threads of its own.
 *
 * Start one in as many processes as you like. Each subscription, or each of its parts, is run by
 * one worker at a time, under a lease. It passes to another when that one stops or dies. */
#ifndef GESTA_WORKER_H
#define GESTA_WORKER_H

#include <gesta/store.h>

typedef struct gesta_worker gesta_worker;

/* Zeros, or a NULL pointer, mean the defaults. Nothing here needs to outlive the start. */
typedef struct gesta_worker_options {
    const char *const *subscriptions; /* the GESTA_NAMES() of those to run; default: all */
    bool no_commands;                 /* leaves sent commands and sagas to other workers */
    const char *owner;                /* shown in `gesta status`; default: host and process id */
    uint32_t lease_ms; /* how long others wait after it dies; at least 100, default 10,000 */
    uint32_t poll_ms;  /* how often it polls, in case it missed a notification; default 200 */
} gesta_worker_options;

/* Starts a worker, which opens one more connection to hear of new work. GESTA_INCOMPATIBLE: a
 * subscription's number of parts has changed while it was running or had work left; or a projection
 * may not use one of its tables. */
GESTA_API GESTA_CHECKED gesta_status gesta_worker_start(gesta_store *store,
                                                        const gesta_worker_options *options,
                                                        gesta_worker **worker, gesta_error *error);

/* Finishes the batches under way, hands its work over and frees it. Call it before the store is
 * closed, and never from a handler. NULL is ignored. */
GESTA_API void gesta_worker_stop(gesta_worker *worker);

/* Has workers try again what has stopped or is parked. `name` is one of these, or NULL for all:
 * - a subscription, to restart it if it has stopped, and handle its parked events;
 * - a type of command, to run its parked commands;
 * - a saga, to go on with its stuck instances.
 *
 * `count`, unless NULL, gets how many there were. */
GESTA_API GESTA_CHECKED gesta_status gesta_retry(gesta_store *store, const char *name,
                                                 const gesta_call *call, int64_t *count,
                                                 gesta_error *error);

/* Gives what `gesta status --json` prints: see docs/cli.md. Pass `*json` to free(). */
GESTA_API GESTA_CHECKED gesta_status gesta_query_status(gesta_store *store, const gesta_call *call,
                                                        char **json, gesta_error *error);

#endif
