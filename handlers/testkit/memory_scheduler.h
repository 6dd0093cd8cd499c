/* A scenario's stand-in for a worker's scheduler. It runs sent commands and sagas' steps in the
 * order that they fall due, and tries them again by the rules of domain/model/retry.h. */
#ifndef HANDLERS_TESTKIT_MEMORY_SCHEDULER_H
#define HANDLERS_TESTKIT_MEMORY_SCHEDULER_H

#include "handlers/testkit/memory_commit.h"

/* In place of a step's `run`. */
struct step_stand_in {
    const char *step;
    gesta_error outcome;
};

struct memory_scheduler {
    struct memory_store *store;
    struct memory_observer observer;
    struct step_stand_in *stand_ins; /* of several for one step, the last counts */
    size_t stand_in_count;
};

/* Moves the store's clock on to `until`. */
void memory_scheduler_run(struct memory_scheduler *scheduler, gesta_time until);

#endif
