/* The aggregates that this process has seen, and those that it is about to store.
 *
 * Nothing here is trusted. Whoever uses a cached state has the server check its last event, either
 * in the commit or in the fetch of what came after it. */
#ifndef HANDLERS_STORE_CACHE_H
#define HANDLERS_STORE_CACHE_H

#include "domain/unit/unit.h"
#include "lib/os/meter.h"

#include <pthread.h>

struct cache {
    pthread_mutex_t mutex; /* the engine's is taken under it, by cache_propose() */
    gesta_arena arena;
    struct hashmap slots;
    struct cache_slot *newest, *oldest; /* of those with a confirmed state */
    size_t bytes, capacity;
    uint64_t chains; /* the last number that one was given */
    struct counter losses;
    /* Set at open, if the store has personal text that is not encrypted. A state does not know
     * whose such text it holds, so it would outlive their erasure. */
    bool shuns_personal;
};

void cache_init(struct cache *cache, size_t capacity);
void cache_free(struct cache *cache);

/* Whether states of this type may not be kept. */
static inline bool cache_shuns(const struct cache *cache, const struct aggregate_type *type)
{
    return cache->shuns_personal && (type->is_personal || type->is_saga);
}

/* Counts the confirmed states that it has dropped, or has not kept. */
static inline uint64_t cache_losses(const struct cache *cache)
{
    return counter_read(&cache->losses);
}

/* A reference to the confirmed state, or NULL. Given `chain`, it prefers the pending state, and
 * sets `*chain` to that state's, or to 0. */
struct aggregate *cache_get(struct cache *cache, const struct aggregate_type *type, gesta_id id,
                            uint64_t *chain);

/* Notes a state that the server has had. NULL is ignored. */
void cache_confirm(struct cache *cache, struct aggregate *aggregate);

/* Drops a confirmed state whose past is not the server's, as after a restore. */
void cache_forget(struct cache *cache, const struct aggregate *aggregate);

/* Makes what a finished unit writes pending, notes each entry's chain, and calls `then` before any
 * other unit can build on it. False, with nothing done, if the unit has been overtaken. */
bool cache_propose(struct cache *cache, const gesta_unit *unit, uint64_t *chains,
                   void (*then)(void *context), void *context);

/* Has other units' proposals for what this one writes fail for a while, so that a slow handler gets
 * its turn. False if another unit has done the same. */
bool cache_reserve(struct cache *cache, const gesta_unit *unit, int64_t until_us);

/* Drops an aggregate's pending state, if that is still of this chain. */
void cache_retract(struct cache *cache, const struct entry *entry, uint64_t chain);

#endif
