/* The two public faces of a dispatcher: the batch call, and the queue with its descriptor. */
#include "handlers/command/dispatcher.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    DEFAULT_CAPACITY = 1024,
    MAX_CAPACITY = 65536
};

struct gesta_queue {
    struct dispatcher dispatcher;
    size_t capacity;
    int answers; /* an eventfd, readable when jobs have come back */
    int timer;
    int epoll;        /* over those two; the descriptor that the caller polls */
    int64_t armed_us; /* what the timer is set to */
};

size_t gesta_execute_batch(gesta_store *store, const gesta_value *commands, size_t count,
                           const gesta_call *call, gesta_result *results)
{
    struct dispatcher dispatcher;
    dispatcher_init(&dispatcher, store, true, -1);

    int64_t since_us = time_monotonic_us();
    size_t submitted = 0;
    size_t failures = 0;
    for (size_t taken = 0; taken < count; taken++) {
        while (submitted < count && dispatcher.count < DEFAULT_CAPACITY &&
               dispatcher_submit(&dispatcher, commands[submitted], call, submitted + 1, since_us,
                                 NULL))
            submitted++;

        /* With nothing under way, the next command could not be submitted for lack of memory. */
        if (!dispatcher_next(&dispatcher, true, &results[taken])) {
            if (call && call->failures)
                call->failures[submitted] = (gesta_failures){0};
            results[submitted++] = (gesta_result){0};
            error_no_memory(&results[taken].error);
        }
        if (results[taken].error.status != GESTA_OK)
            failures++;
    }
    dispatcher_free(&dispatcher);
    return failures;
}

static bool watch(const gesta_queue *queue, int fd)
{
    return epoll_ctl(queue->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
           0;
}

gesta_status gesta_queue_open(gesta_store *store, const gesta_queue_options *options,
                              gesta_queue **queue, gesta_error *error)
{
    gesta_queue_options given = options ? *options : (gesta_queue_options){0};
    *queue = NULL;
    error_clear(error);
    if (store_check(store, error))
        return GESTA_MISUSE;
    if (given.capacity > MAX_CAPACITY)
        return error_set(error, GESTA_INVALID, "a queue holds at most %d commands", MAX_CAPACITY);

    gesta_queue *opened = malloc(sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    opened->capacity = given.capacity ? given.capacity : DEFAULT_CAPACITY;
    opened->armed_us = INT64_MAX;
    opened->answers = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    opened->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    opened->epoll = epoll_create1(EPOLL_CLOEXEC);
    dispatcher_init(&opened->dispatcher, store, given.ordered, opened->answers);

    if (opened->answers < 0 || opened->timer < 0 || opened->epoll < 0 ||
        !watch(opened, opened->answers) || !watch(opened, opened->timer)) {
        error_system(error, "cannot make the queue's descriptors");
        gesta_queue_close(opened);
        return GESTA_FAILED;
    }
    *queue = opened;
    return GESTA_OK;
}

/* The timer fires at once while results are ready, and otherwise at the next deadline. Setting it
 * also clears it, so it is never read. */
static void arm(gesta_queue *queue)
{
    int64_t at_us = queue->dispatcher.done ? 1 : queue->dispatcher.due_us;
    if (at_us == queue->armed_us)
        return;
    struct itimerspec timer = {0};
    if (at_us != INT64_MAX)
        timer.it_value = timespec_of(at_us);
    timerfd_settime(queue->timer, TFD_TIMER_ABSTIME, &timer, NULL);
    queue->armed_us = at_us;
}

gesta_status gesta_queue_submit(gesta_queue *queue, gesta_value command, const gesta_call *call,
                                void *tag, gesta_error *error)
{
    struct dispatcher *dispatcher = &queue->dispatcher;
    if (store_check(dispatcher->store, error))
        return GESTA_MISUSE;
    if (dispatcher->count >= queue->capacity)
        return error_set(error, GESTA_BUSY, "the queue is full; take a result first");
    if (!dispatcher_submit(dispatcher, command, call, 0, time_monotonic_us(), tag))
        return error_no_memory(error);
    arm(queue);
    return error_clear(error);
}

bool gesta_queue_next(gesta_queue *queue, bool wait, gesta_result *result)
{
    if (store_check(queue->dispatcher.store, NULL))
        return false;
    bool taken = dispatcher_next(&queue->dispatcher, wait, result);
    arm(queue);
    return taken;
}

int gesta_queue_fd(const gesta_queue *queue)
{
    return queue->epoll;
}

void gesta_queue_close(gesta_queue *queue)
{
    if (!queue || store_check(queue->dispatcher.store, NULL))
        return;
    gesta_result result;
    while (dispatcher_next(&queue->dispatcher, true, &result))
        gesta_value_free(result.reply);
    dispatcher_free(&queue->dispatcher);

    const int fds[] = {queue->epoll, queue->timer, queue->answers};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(queue);
}
