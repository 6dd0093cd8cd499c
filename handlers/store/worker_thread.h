/* One of a worker's threads, and what they all share. */
#ifndef HANDLERS_STORE_WORKER_THREAD_H
#define HANDLERS_STORE_WORKER_THREAD_H

#include "handlers/store/store.h"

struct crew {
    gesta_store *store;
    const char *owner;
    uint32_t lease_ms;
    gesta_call brief; /* for calls that are soon made again anyway */
    atomic_bool stopping;
    pthread_mutex_t suspects; /* held while a listener runs that may kill the process */
};

struct hand {
    struct crew *crew;
    pthread_t thread;
    int bell; /* an eventfd */
    bool started;
};

/* `hand->crew` is set. A hand that has not been started is neither rung nor joined. */
gesta_status hand_start(struct hand *hand, void *(*life)(void *), void *argument,
                        gesta_error *error);

/* Joins it, after a ring that it should answer by ending. */
void hand_join(struct hand *hand);

/* Frees it, once nobody can ring. */
void hand_free(struct hand *hand);

void hand_ring(const struct hand *hand);

/* Waits for `until_us`, for `fd` to be readable unless it is -1, or for a ring. True for a ring,
 * which may have come before the call. */
bool hand_wait(const struct hand *hand, int fd, int64_t until_us);

static inline int64_t crew_deadline_us(const struct crew *crew)
{
    return store_deadline_us(crew->store, &crew->brief);
}

#endif
