/* One of a worker's threads, and what they all share. */
#ifndef HANDLERS_STORE_WORKER_THREAD_H
#define HANDLERS_STORE_WORKER_THREAD_H

#include "handlers/store/store.h"

struct worker_context {
    gesta_store *store;
    const char *owner;
    uint32_t lease_ms;
    gesta_call brief; /* for calls that are soon made again anyway */
    atomic_bool stopping;
    pthread_mutex_t suspects; /* held while a listener runs that may kill the process */
};

struct worker_thread {
    struct worker_context *worker_context;
    pthread_t thread;
    int bell; /* an eventfd */
    bool started;
};

/* `hand->crew` is set. A hand that has not been started is neither rung nor joined. */
gesta_status worker_thread_start(struct worker_thread *thread, void *(*life)(void *),
                                 void *argument, gesta_error *error);

/* Joins it, after a ring that it should answer by ending. */
void worker_thread_join(struct worker_thread *thread);

/* Frees it, once nobody can ring. */
void worker_thread_free(struct worker_thread *thread);

void worker_thread_wake(const struct worker_thread *thread);

/* Waits for `until_us`, for `fd` to be readable unless it is -1, or for a ring. True for a ring,
 * which may have come before the call. */
bool worker_thread_wait(const struct worker_thread *thread, int fd, int64_t until_us);

static inline int64_t worker_deadline_us(const struct worker_context *worker_context)
{
    return store_deadline_us(worker_context->store, &worker_context->brief);
}

#endif
