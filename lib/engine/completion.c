#include "lib/engine/completion.h"

#include "domain/base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

void futex_wake(struct futex *futex, uint32_t wake_bits)
{
    if (!wake_bits)
        return;
    futex->wakes++;
    if (futex->waiters)
        syscall(SYS_futex, &futex->wakes, FUTEX_WAKE_BITSET_PRIVATE, INT32_MAX, NULL, NULL,
                wake_bits);
}

/* The taker may free the queue once the jobs are in it, so its members are read first. The eventfd
 * is safe to use afterwards: it is signalled each time the queue stops being empty, and nothing is
 * taken before that signal has been read. */
uint32_t completions_deliver(struct completion_queue *completions, struct job *newest,
                             struct job *oldest)
{
    int fd = completions->fd;
    uint32_t wake_bit = completions->wake_bit;

    struct job *before = atomic_load_explicit(&completions->newest, memory_order_relaxed);
    do
        oldest->next = before;
    while (!atomic_compare_exchange_weak(&completions->newest, &before, newest));

    if (fd < 0)
        return wake_bit;
    if (!before)
        eventfd_write(fd, 1);
    return 0;
}

/* No wake is lost: a delivery after the last look at the queue changes `wakes`, and the kernel
 * then refuses to sleep on the value that was read before that look. */
static bool wait_on_futex(struct completion_queue *completions, int64_t deadline_us)
{
    struct futex *futex = completions->futex;
    struct timespec deadline = timespec_of(deadline_us);
    bool is_late = !deadline_us;
    while (!is_late && !completions->newest) {
        futex->waiters++;
        uint32_t wakes = futex->wakes;
        if (!completions->newest) {
            long result = syscall(SYS_futex, &futex->wakes, FUTEX_WAIT_BITSET_PRIVATE, wakes,
                                  &deadline, NULL, completions->wake_bit);
            is_late = result != 0 && errno == ETIMEDOUT;
        }
        futex->waiters--;
    }
    return completions->newest;
}

static bool wait_on_eventfd(struct completion_queue *completions, int64_t deadline_us)
{
    eventfd_t signals = 0;
    bool may_be_signalled = atomic_load(&completions->newest);
    while (!may_be_signalled || eventfd_read(completions->fd, &signals) != 0) {
        int64_t left_us = deadline_us ? deadline_us - time_monotonic_us() : 0;
        if (left_us <= 0)
            return false;
        struct timespec left = timespec_of(left_us);
        may_be_signalled = ppoll(&(struct pollfd){completions->fd, POLLIN, 0}, 1, &left, NULL) > 0;
    }
    return true;
}

struct job *completions_take(struct completion_queue *completions, int64_t deadline_us)
{
    bool has_jobs = completions->fd >= 0 ? wait_on_eventfd(completions, deadline_us)
                                         : wait_on_futex(completions, deadline_us);
    if (!has_jobs)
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
