/* A worker runs a domain's subscriptions, sent commands and sagas, on threads of its own.
 *
 * Start one in as many processes as you like. Each part of a subscription is held by one of them,
 * under a lease, and passes to another when that one stops or dies. */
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
    uint32_t poll_ms;  /* how often it looks for work that no notice told of; default 200 */
} gesta_worker_options;

/* It opens one more connection, to listen on. GESTA_INCOMPATIBLE: a subscription's number of parts
 * has changed while it was running or had work left. */
GESTA_API GESTA_CHECKED gesta_status gesta_worker_start(gesta_store *store,
                                                        const gesta_worker_options *options,
                                                        gesta_worker **worker, gesta_error *error);

/* Finishes the batches under way, hands its work over and frees it. Call it before the store is
 * closed, and never from a handler. NULL is ignored. */
GESTA_API void gesta_worker_stop(gesta_worker *worker);

/* Restarts the subscription of this name if it has stopped and replays what it has parked, or runs
 * again the parked commands or stuck sagas of this type; or with NULL, all of those. `count`,
 * unless NULL, gets how many they were. */
GESTA_API GESTA_CHECKED gesta_status gesta_retry(gesta_store *store, const char *name,
                                                 const gesta_call *call, int64_t *count,
                                                 gesta_error *error);

/* What `gesta status --json` prints, for free(): see docs/cli.md. */
GESTA_API GESTA_CHECKED gesta_status gesta_query_status(gesta_store *store, const gesta_call *call,
                                                        char **json, gesta_error *error);

#endif
