/* The scheduler: a worker's threads that claim due commands and run them as tasks. That a sent
 * command takes effect once does not depend on them: task.c explains it.
 *
 * Commands wait in numbered queues. One thread serves queue 0, which has sent commands and the
 * sagas' steps in this store, and keeps many under way at once. Steps in each other store have a
 * queue and a pool of blocking threads, so that a store which is down delays only its own steps. */
#ifndef HANDLERS_SCHEDULER_POLLER_H
#define HANDLERS_SCHEDULER_POLLER_H

#include "domain/saga/saga.h"
#include "handlers/store/worker_thread.h"
#include "lib/db/scheduler.h"

#include <gesta/queue.h>

enum {
    REMOTE_POOLS = LAST_QUEUE, /* one for each queue but 0 */
    REMOTE_THREADS = 8         /* in each */
};

struct remote_pool {
    struct command_filter filter;
    struct worker_thread threads[REMOTE_THREADS];

    /* Held by the one idle thread that polls. It sleeps on threads[0], whichever it is itself. */
    pthread_mutex_t polling;
};

struct scheduler {
    struct worker_thread local;
    struct command_filter filter; /* of the local thread */
    gesta_queue *running;         /* its tasks that are under way */
    struct remote_pool remote_pools[REMOTE_POOLS];
};

/* Zero it first. `arena` must outlive it. Join and free it even after a failure. */
gesta_status scheduler_start(struct scheduler *scheduler, struct worker_context *context,
                             gesta_arena *arena, gesta_error *error);

/* Has it look for due commands now. */
void scheduler_wake(const struct scheduler *scheduler);

/* Waits for the tasks under way, once the context is `stopping`. */
void scheduler_join(struct scheduler *scheduler);

/* Once no thread can call scheduler_wake(). */
void scheduler_free(struct scheduler *scheduler);

#endif
