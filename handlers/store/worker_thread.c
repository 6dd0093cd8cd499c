#include "handlers/store/worker_thread.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "lib/os/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

gesta_status hand_start(struct hand *hand, void *(*life)(void *), void *argument,
                        gesta_error *error)
{
    hand->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    hand->started = hand->bell >= 0;
    int failure = hand->started ? thread_start(&hand->thread, life, argument) : errno;
    if (!failure)
        return GESTA_OK;
    hand_free(hand);
    errno = failure;
    return error_system(error, "cannot start the worker's threads");
}

void hand_join(struct hand *hand)
{
    hand_ring(hand);
    if (hand->started)
        pthread_join(hand->thread, NULL);
}

void hand_free(struct hand *hand)
{
    if (hand->started)
        close(hand->bell);
    hand->started = false;
}

void hand_ring(const struct hand *hand)
{
    if (hand->started)
        eventfd_write(hand->bell, 1);
}

bool hand_wait(const struct hand *hand, int fd, int64_t until_us)
{
    struct pollfd fds[] = {{hand->bell, POLLIN, 0}, {fd, POLLIN, 0}};
    int64_t left_us = until_us - time_monotonic_us();
    struct timespec left = timespec_of(left_us > 0 ? left_us : 0);
    eventfd_t rings = 0;
    return ppoll(fds, 2, &left, NULL) > 0 && fds[0].revents && !eventfd_read(hand->bell, &rings);
}
