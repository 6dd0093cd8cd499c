#include "handlers/store/worker_thread.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

gesta_status worker_thread_start(struct worker_thread *thread, void *(*run)(void *), void *argument,
                                 gesta_error *error)
{
    thread->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    thread->started = thread->wake_fd >= 0;
    int failure = thread->started ? thread_start(&thread->thread, run, argument) : errno;
    if (!failure)
        return GESTA_OK;
    worker_thread_free(thread);
    errno = failure;
    return error_system(error, "cannot start the worker's threads");
}

void worker_thread_join(struct worker_thread *thread)
{
    worker_thread_wake(thread);
    if (thread->started)
        pthread_join(thread->thread, NULL);
}

void worker_thread_free(struct worker_thread *thread)
{
    if (thread->started)
        close(thread->wake_fd);
    thread->started = false;
}

void worker_thread_wake(const struct worker_thread *thread)
{
    if (thread->started)
        eventfd_write(thread->wake_fd, 1);
}

bool worker_thread_wait(const struct worker_thread *thread, int fd, int64_t until_us)
{
    struct pollfd fds[] = {{thread->wake_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    int64_t left_us = until_us - time_monotonic_us();
    struct timespec left = timespec_of(left_us > 0 ? left_us : 0);
    eventfd_t wakes = 0;
    return ppoll(fds, 2, &left, NULL) > 0 && fds[0].revents &&
           !eventfd_read(thread->wake_fd, &wakes);
}
