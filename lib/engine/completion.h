/* Where answered jobs arrive. Any thread delivers and one takes. It may be freed as soon as its
 * last job has been taken. */
#ifndef LIB_ENGINE_COMPLETION_H
#define LIB_ENGINE_COMPLETION_H

#include "lib/engine/job.h"

#include <stdatomic.h>

/* Wakes all the senders of a batch with one system call. Woken one by one, each would take the
 * processor from the thread that has yet to wake the rest. A sleeper listens for some of 32 notes,
 * and goes back to sleep if the ring was for another. */
struct bell {
    _Atomic uint32_t rings, sleepers;
};

void bell_ring(struct bell *bell, uint32_t notes);

struct completion_queue {
    _Atomic(struct job *) newest;
    struct bell *bell;
    uint32_t note;
    bool for_one; /* job at a time */
    int fd;       /* a non-blocking eventfd that rings in place of the bell, or -1 */
};

/* Delivers jobs that are linked by `next`, from the newest to the oldest. Gives the note to ring
 * afterwards, or 0. */
uint32_t completions_deliver(struct completion_queue *completions, struct job *newest,
                             struct job *oldest);

/* All that has arrived, oldest first and linked by `next`; NULL if nothing has by the deadline.
 * With a deadline of 0 it does not wait. */
struct job *completions_take(struct completion_queue *completions, int64_t deadline_us);

#endif
