#include "lib/engine/completion.h"

#include "domain/base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_ring(struct bell *bell, uint32_t notes)
{
    if (!notes)
        return;
    bell->rings++;
    if (bell->sleepers)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE_BITSET_PRIVATE, INT32_MAX, NULL, NULL, notes);
}

/* A descriptor rings once each time its inbox stops being empty, and nothing is taken without that
 * ring. So it is still open when it is written to. */
uint32_t completions_deliver(struct completion_queue *completions, struct job *newest,
                             struct job *oldest)
{
    int fd = completions->fd;
    uint32_t note = completions->note;
    struct job *before = atomic_load_explicit(&completions->newest, memory_order_relaxed);
    do
        oldest->next = before;
    while (!atomic_compare_exchange_weak(&completions->newest, &before, newest));
    if (fd >= 0 && !before)
        eventfd_write(fd, 1);
    return fd < 0 ? note : 0;
}

static bool hear_bell(struct completion_queue *completions, int64_t deadline_us)
{
    struct bell *bell = completions->bell;
    struct timespec deadline = timespec_of(deadline_us);
    for (bool late = !deadline_us; !late && !completions->newest;) {
        bell->sleepers++;
        uint32_t rings = bell->rings;
        late = !completions->newest &&
               syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, rings, &deadline, NULL,
                       completions->note) != 0 &&
               errno == ETIMEDOUT;
        bell->sleepers--;
    }
    return completions->newest;
}

static bool hear_descriptor(struct completion_queue *completions, int64_t deadline_us)
{
    eventfd_t rings = 0;
    bool rung = atomic_load(&completions->newest);
    while (!rung || eventfd_read(completions->fd, &rings) != 0) {
        int64_t left_us = deadline_us ? deadline_us - time_monotonic_us() : 0;
        if (left_us <= 0)
            return false;
        struct timespec left = timespec_of(left_us);
        rung = ppoll(&(struct pollfd){completions->fd, POLLIN, 0}, 1, &left, NULL) > 0;
    }
    return true;
}

struct job *completions_take(struct completion_queue *completions, int64_t deadline_us)
{
    if (!(completions->fd >= 0 ? hear_descriptor : hear_bell)(completions, deadline_us))
        return NULL;
    struct job *oldest = NULL;
    struct job *job = atomic_exchange(&completions->newest, NULL);
    while (job) {
        struct job *older = job->next;
        job->next = oldest;
        oldest = job;
        job = older;
    }
    return oldest;
}
