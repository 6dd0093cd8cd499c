#include "lib/inbox.h"

#include "domain/id.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

void inbox_init(struct inbox *inbox, int fd)
{
    atomic_init(&inbox->newest, NULL);
    inbox->fd = fd;
    sem_init(&inbox->bell, 0, 0);
}

void inbox_free(struct inbox *inbox)
{
    sem_destroy(&inbox->bell);
}

/* The bell rings once each time the inbox stops being empty, and nothing is taken without its ring.
 * So the ring is a deliverer's last touch of an inbox that is still there. */
void inbox_deliver(struct inbox *inbox, struct job *newest, struct job *oldest)
{
    int fd = inbox->fd;
    struct job *before = atomic_load_explicit(&inbox->newest, memory_order_relaxed);
    do
        oldest->next = before;
    while (!atomic_compare_exchange_weak(&inbox->newest, &before, newest));
    if (before)
        return;
    if (fd >= 0)
        eventfd_write(fd, 1);
    else
        sem_post(&inbox->bell);
}

static bool hear_semaphore(struct inbox *inbox, int64_t deadline_us)
{
    if (!deadline_us)
        return sem_trywait(&inbox->bell) == 0;
    struct timespec deadline = timespec_of(deadline_us);
    while (sem_clockwait(&inbox->bell, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static bool hear_descriptor(struct inbox *inbox, int64_t deadline_us)
{
    eventfd_t rings = 0;
    bool rung = atomic_load(&inbox->newest);
    while (!rung || eventfd_read(inbox->fd, &rings) != 0) {
        int64_t left_us = deadline_us ? deadline_us - time_monotonic_us() : 0;
        if (left_us <= 0)
            return false;
        struct timespec left = timespec_of(left_us);
        rung = ppoll(&(struct pollfd){inbox->fd, POLLIN, 0}, 1, &left, NULL) > 0;
    }
    return true;
}

struct job *inbox_take(struct inbox *inbox, int64_t deadline_us)
{
    if (!(inbox->fd >= 0 ? hear_descriptor : hear_semaphore)(inbox, deadline_us))
        return NULL;
    struct job *oldest = NULL;
    struct job *job = atomic_exchange(&inbox->newest, NULL);
    while (job) {
        struct job *older = job->next;
        job->next = oldest;
        oldest = job;
        job = older;
    }
    return oldest;
}
