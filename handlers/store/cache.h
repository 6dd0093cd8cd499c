/* The aggregates that this process has seen. Nothing here is trusted: whatever uses an image has
 * the server check its last event, in the commit or in the fetch of what came after.
 *
 * Beside the confirmed image of an aggregate stands the pending one, as it will be if the commits
 * under way succeed. Commands build on that, and so commit together instead of fighting. Images
 * that build on one another share a chain, which is dropped whole when one of them fails. */
#ifndef HANDLERS_STORE_CACHE_H
#define HANDLERS_STORE_CACHE_H

#include "domain/unit/unit.h"

#include <pthread.h>

struct cache {
    pthread_mutex_t mutex;
    gesta_arena arena;
    struct hashmap slots;
    struct cache_slot *newest, *oldest; /* of those with a confirmed image */
    size_t bytes, capacity;
    uint64_t chains;
    /* Set at open, if the store has personal text that is not encrypted. A state does not know
     * whose such text it holds, so it would outlive their erasure. */
    bool shuns_personal;
};

void cache_init(struct cache *cache, size_t capacity);
void cache_free(struct cache *cache);

/* A reference to the confirmed image, or NULL. Given `chain`, it prefers the pending image, and
 * sets that to its chain or to 0. */
struct aggregate *cache_get(struct cache *cache, const struct aggregate_type *type, gesta_id id,
                            uint64_t *chain);

/* Notes an image that the server has had. NULL is ignored. */
void cache_confirm(struct cache *cache, struct aggregate *aggregate);

/* Drops a confirmed image whose past is not the server's, as after a restore. */
void cache_forget(struct cache *cache, const struct aggregate *aggregate);

/* Makes what a finished unit writes pending, notes each entry's chain, and calls `then` before any
 * other unit can build on it. False, with nothing done, if the unit has been overtaken. */
bool cache_propose(struct cache *cache, const gesta_unit *unit, uint64_t *chains,
                   void (*then)(void *context), void *context);

/* Has other units' proposals for what this one writes fail for a while, so that a slow handler gets
 * its turn. False if another unit has done the same. */
bool cache_reserve(struct cache *cache, const gesta_unit *unit, int64_t until_us);

void cache_retract(struct cache *cache, const struct entry *entry, uint64_t chain);

#endif
