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
    int wake_fd; /* an eventfd that wakes it */
    bool started;
};

/* Set `worker_context` first. A thread that has not been started may be woken, joined and freed. */
gesta_status worker_thread_start(struct worker_thread *thread, void *(*run)(void *), void *argument,
                                 gesta_error *error);

/* Wakes it and waits for it to end, so set `stopping` first. */
void worker_thread_join(struct worker_thread *thread);

/* Frees it, once nobody can wake it. */
void worker_thread_free(struct worker_thread *thread);

void worker_thread_wake(const struct worker_thread *thread);

/* Waits for `until_us`, for `fd` to be readable unless it is -1, or to be woken. True if it
 * was woken, which may have been before the call. */
bool worker_thread_wait(const struct worker_thread *thread, int fd, int64_t until_us);

static inline int64_t worker_deadline_us(const struct worker_context *worker_context)
{
    return store_deadline_us(worker_context->store, &worker_context->brief);
}

#endif
