/* A coordinator: its stores, and the lease that shows it to be alive. commit.c explains the
 * protocol. */
#ifndef HANDLERS_TWOPHASE_COORDINATOR_H
#define HANDLERS_TWOPHASE_COORDINATOR_H

#include "handlers/store/worker_thread.h"

#include <gesta/coordinator.h>

struct gesta_coordinator {
    gesta_store *stores[GESTA_MAX_STORES]; /* the first holds the decisions and the leases */
    size_t count;
    struct worker_context context;
    struct worker_thread heartbeat, recoverer;
    char lease_name[64];
    char election_name[64]; /* of the lease that all coordinators of these stores compete for */

    _Atomic int64_t fence;    /* of its latest lease, which may have run out */
    _Atomic int64_t disowned; /* the highest fence that the heartbeat is to give up */
};

/* Has recovery finish all transactions that were begun under this fence, as if the coordinator had
 * died: the heartbeat gives that lease up, and takes a new one. */
void coordinator_disown(gesta_coordinator *coordinator, int64_t fence);

#endif
