/* The threads that claim and run sent commands and sagas' tasks. One runs many at a time through a
 * queue. Those that wait for another store have a team of threads for each store. */
#ifndef HANDLERS_SCHEDULER_POLLER_H
#define HANDLERS_SCHEDULER_POLLER_H

#include "domain/saga/saga.h"
#include "handlers/store/worker_thread.h"

#include <gesta/queue.h>

enum {
    REMOTE_THREADS = 8
};

struct remote_pool {
    const struct scheduler *scheduler;
    const char *lanes; /* as an SQL array */
    struct worker_thread remote_threads[REMOTE_THREADS];
    pthread_mutex_t turn; /* to claim, and to wait on the first envoy's bell */
};

struct scheduler {
    struct worker_thread local;
    const char *types; /* that the domain can run, as a JSON array */
    const char *lanes; /* of the local thread, as an SQL array */
    gesta_queue *queue;
    struct remote_pool remote_pools[MOST_LANES];
};

/* Zero it first. `arena` must outlive it. After a failure too, stop and free it. */
gesta_status scheduler_start(struct scheduler *scheduler, struct worker_context *worker_context,
                             gesta_arena *arena, gesta_error *error);
void scheduler_wake(const struct scheduler *scheduler);

/* Once the crew is stopping; and once nobody rings. */
void scheduler_join(struct scheduler *scheduler);
void scheduler_free(struct scheduler *scheduler);

#endif
