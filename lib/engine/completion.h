/* A completion queue is where answered jobs arrive. Any thread delivers to it, and one takes from
 * it. It may be freed as soon as its last job has been taken. */
#ifndef LIB_ENGINE_COMPLETION_H
#define LIB_ENGINE_COMPLETION_H

#include "lib/engine/job.h"

#include <stdatomic.h>

/* All the senders of an engine wait on one futex, so that one system call wakes those of a batch.
 * Woken one by one, each would take the processor from the thread that has yet to wake the rest.
 * Each waits for one of 32 wake bits, and sleeps again if it finds that nothing came for it. */
struct futex {
    _Atomic uint32_t wakes; /* the word that they wait on */
    _Atomic uint32_t waiters;
};

void futex_wake(struct futex *futex, uint32_t wake_bits);

struct completion_queue {
    _Atomic(struct job *) newest;
    struct futex *futex;
    uint32_t wake_bit;
    bool is_for_one; /* its taker waits for one job at a time */
    int fd;          /* a non-blocking eventfd that is signalled in place of the futex, or -1 */
};

/* Delivers jobs that are linked by `next`, from the newest to the oldest. Gives the bit to pass to
 * futex_wake() afterwards, or 0. */
uint32_t completions_deliver(struct completion_queue *completions, struct job *newest,
                             struct job *oldest);

/* All that has arrived, oldest first and linked by `next`; NULL if nothing has by the deadline.
 * With a deadline of 0 it does not wait. */
struct job *completions_take(struct completion_queue *completions, int64_t deadline_us);

#endif
