#include "lib/os/fiber_pool.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_FIBERS_IF_STRICT = 32,
    SHARE_OF_RLIMIT = 8 /* stacks take at most an eighth */
};

/* Whether the kernel charges for all of a mapping, used or not, as is usual beside PostgreSQL. */
static bool is_overcommit_strict(void)
{
    char mode = '0';
    int fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_strict = read(fd, &mode, 1) == 1 && mode == '2';
    close(fd);
    return is_strict;
}

static size_t fit_in(struct rlimit limit, size_t fibers)
{
    rlim_t room = limit.rlim_cur / SHARE_OF_RLIMIT / (FIBER_STACK_BYTES + FIBER_GUARD_BYTES);
    return room < fibers ? (size_t)room : fibers;
}

/* Address space is nearly free, unless it is rationed: then stacks must leave it to malloc(). */
static size_t choose_limit(void)
{
    size_t fibers = is_overcommit_strict() ? MAX_FIBERS_IF_STRICT : MAX_FIBERS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        fibers = fit_in(limit, fibers);
    if (getrlimit(RLIMIT_DATA, &limit) == 0)
        fibers = fit_in(limit, fibers);
    return fibers;
}

void fiber_pool_init(struct fiber_pool *pool)
{
    pool->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool->limit = choose_limit();
    pool->in_use = pool->idle_count = 0;
}

void fiber_pool_free(struct fiber_pool *pool)
{
    assert(!pool->in_use);
    while (pool->idle_count)
        fiber_free(pool->idle[--pool->idle_count]);
    pthread_mutex_destroy(&pool->mutex);
}

struct fiber *fiber_pool_take(struct fiber_pool *pool, bool is_essential)
{
    struct fiber *fiber = NULL;
    pthread_mutex_lock(&pool->mutex);
    if (is_essential || pool->in_use < pool->limit)
        fiber = pool->idle_count ? pool->idle[--pool->idle_count] : fiber_new();
    if (fiber)
        pool->in_use++;
    pthread_mutex_unlock(&pool->mutex);
    return fiber;
}

void fiber_pool_put(struct fiber_pool *pool, struct fiber *fiber)
{
    fiber_trim(fiber);

    pthread_mutex_lock(&pool->mutex);
    pool->in_use--;
    bool is_kept = pool->idle_count < MAX_IDLE_FIBERS;
    if (is_kept)
        pool->idle[pool->idle_count++] = fiber;
    pthread_mutex_unlock(&pool->mutex);

    if (!is_kept)
        fiber_free(fiber);
}
