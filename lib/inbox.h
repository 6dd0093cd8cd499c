/* Where answered jobs arrive. Any thread delivers and one takes. It may be freed as soon as its
 * last job has been taken. */
#ifndef LIB_INBOX_H
#define LIB_INBOX_H

#include "lib/job.h"

#include <semaphore.h>
#include <stdatomic.h>

struct inbox {
    _Atomic(struct job *) newest;
    sem_t bell;
    int fd; /* an eventfd that rings in place of `bell`, or -1 */
};

/* The descriptor stays the caller's, and must be non-blocking. */
void inbox_init(struct inbox *inbox, int fd);
void inbox_free(struct inbox *inbox);

/* Delivers jobs that are linked by `next`, from the newest to the oldest. */
void inbox_deliver(struct inbox *inbox, struct job *newest, struct job *oldest);

/* All that has arrived, oldest first and linked by `next`; NULL if nothing has by the deadline.
 * With a deadline of 0 it does not wait. */
struct job *inbox_take(struct inbox *inbox, int64_t deadline_us);

#endif
