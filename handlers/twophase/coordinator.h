/* A coordinator: its stores, and the lease that shows it to be alive. */
#ifndef HANDLERS_TWOPHASE_COORDINATOR_H
#define HANDLERS_TWOPHASE_COORDINATOR_H

#include "handlers/command/repository.h"
#include "handlers/store/worker_thread.h"

#include <gesta/coordinator.h>

struct gesta_coordinator {
    gesta_store *stores[GESTA_MAX_STORES];
    size_t count;
    struct worker_context worker_context;
    struct worker_thread heartbeat, recoverer;
    char lease_name[64], election_name[64];
    _Atomic int64_t fence;
    _Atomic int64_t disowned; /* a fence whose work is to be left to recovery */
};

/* Commits finished units together, and gives each its status. */
gesta_status coordinator_commit(gesta_coordinator *coordinator,
                                struct repository *const *participants, size_t count,
                                gesta_error *error);

#endif
