/* Fibers for reuse, shared by threads, and a limit on how many exist. Each takes two of the
 * process's memory mappings, of which Linux allows 65,530 by default. */
#ifndef LIB_OS_FIBER_POOL_H
#define LIB_OS_FIBER_POOL_H

#include "lib/os/fiber.h"

#include <pthread.h>

enum {
    MAX_FIBERS = 4096,
    MAX_IDLE_FIBERS = 1024
};

struct fiber_pool {
    pthread_mutex_t mutex; /* nothing else is locked under it */
    size_t limit;          /* on those in use */
    size_t in_use;
    size_t idle_count;
    struct fiber *idle[MAX_IDLE_FIBERS];
};

/* Free a pool when all its fibers have been put back. */
void fiber_pool_init(struct fiber_pool *pool);
void fiber_pool_free(struct fiber_pool *pool);

/* NULL when out of memory, or at the limit. One that `is_essential` may exceed the limit. */
struct fiber *fiber_pool_take(struct fiber_pool *pool, bool is_essential);
void fiber_pool_put(struct fiber_pool *pool, struct fiber *fiber);

#endif
