/* A subscription is split into parts by aggregate id. Each worker has a thread for every part,
 * which runs it while the part is assigned to that worker. part.c explains how. */
#ifndef HANDLERS_SUBSCRIPTION_PART_H
#define HANDLERS_SUBSCRIPTION_PART_H

#include "handlers/subscription/checkpoint.h"

struct part {
    struct worker_thread thread;
    struct checkpoint checkpoint;

    /* The heartbeat sets these, and then wakes the thread. */
    atomic_bool is_mine;
    atomic_bool should_reopen; /* the checkpoint, which a reset or a retry may have changed */

    _Atomic int64_t position; /* of the checkpoint, for the notifier to read */

    bool owns_tables;       /* as of the checkpoint's revision */
    uint32_t setbacks;      /* failures in a row that were no event's fault */
    int64_t suspects_until; /* the events up to this position may be what kills workers */
    int64_t not_before_us;  /* the end of a pause */
    int64_t debt_us;        /* for pace() */
};

/* Zero it first. */
void part_init(struct part *part, struct worker_context *context,
               const struct subscription *subscription, uint32_t number);

/* The thread's function, which takes the part. */
void *part_run(void *argument);

/* Once the thread has ended, and no other can wake it. */
void part_free(struct part *part);

#endif
