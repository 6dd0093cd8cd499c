/* The thread that runs one part of a subscription, for as long as it is this worker's share. */
#ifndef HANDLERS_SUBSCRIPTION_PART_H
#define HANDLERS_SUBSCRIPTION_PART_H

#include "handlers/subscription/checkpoint.h"

struct part {
    struct worker_thread thread;
    struct checkpoint checkpoint;

    /* Other threads set these, and ring. */
    atomic_bool is_mine;
    atomic_bool should_look; /* at the stored checkpoint, which a command may have changed */

    _Atomic int64_t position; /* for them to read */

    bool owns_tables;      /* as of its checkpoint's revision */
    uint32_t troubles;     /* in a row, of any kind */
    int64_t careful_until; /* up to this position, an attempt is counted before it is made */
    int64_t not_before_us, debt_us;
};

void *part_live(void *context);

#endif
