/* Threads that make random calls while the history's phase is RUNNING, and record them. */
#ifndef TESTS_TORTURE_CALLERS_H
#define TESTS_TORTURE_CALLERS_H

#include "tests/torture/domain.h"

#include <gesta/coordinator.h>

struct caller {
    struct history *history;
    gesta_coordinator *coordinator;
    unsigned short random[3];
    bool is_calm; /* keeps off the few accounts and keys that the others fight over */
};

/* Each takes a struct caller of its own. */
void *call_singly(void *caller);
void *call_across_stores(void *caller);
void *call_under_leases(void *context);
void *call_in_batches(void *context);
void *call_through_queues(void *context);

/* Greets each login, which makes the store show who it thinks has it. */
void greet_all(struct caller *caller, int store);

/* Recalls each card that anybody has tried to make. */
void recall_all(struct caller *caller, int store);

#endif
