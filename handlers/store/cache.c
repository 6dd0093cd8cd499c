/* An aggregate's slot has up to two states. The confirmed one has been on the server. The pending
 * one will be, if the commits under way succeed. Commands build on the pending state, and so commit
 * together instead of conflicting. Pending states that build on one another form a chain.
 *
 * Invariants:
 *
 * 1. A slot has at least one state, and a pending state is later than the confirmed one.
 * 2. The commits of a chain reach the engine in the chain's order, as each is submitted under the
 *    mutex that makes it pending.
 * 3. When a commit of a chain fails, the chain is dropped, and the later ones built on it will be
 *    stale. Each chain has a new number, so their failures do not drop its successor.
 * 4. Only confirmed states count towards the capacity, and the least recently confirmed goes first.
 *    A pending state lasts only as long as its commit.
 *
 * Example, with a wallet that is confirmed at version 4:
 *
 *     a reads 4 and proposes 5.                confirmed 4, pending 5, chain 1
 *     b reads 5 and proposes 6.                confirmed 4, pending 6, chain 1
 *     c had read 4: overtaken, it runs again.  confirmed 4, pending 7, chain 1
 *     a is done.                               confirmed 5, pending 7, chain 1
 *     b is refused a key, and retracts.        confirmed 5
 *     d reads 5 and proposes 6.                confirmed 5, pending 6, chain 2
 *     c is stale, and retracts chain 1.        the same */
#include "handlers/store/cache.h"

#include "domain/base/clock.h"

#include <assert.h>
#include <stdlib.h>

struct cache_slot {
    struct hashmap_key key;
    struct aggregate *confirmed, *pending;
    uint64_t chain;
    const gesta_unit *reserver;
    int64_t reserved_until_us;
    struct cache_slot *newer, *older;
};

/* A slot, its share of a table that has grown by doubling, and malloc's headers. */
enum {
    SLOT_BYTES = sizeof(struct cache_slot) + 240
};

void cache_init(struct cache *cache, size_t capacity)
{
    *cache = (struct cache){.capacity = capacity};
    cache->mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

static struct cache_slot *find(const struct cache *cache, const struct aggregate_type *type,
                               gesta_id id)
{
    return hashmap_get(&cache->slots, hashmap_key_for(id, type));
}

static struct cache_slot *find_or_add(struct cache *cache, const struct aggregate *aggregate)
{
    struct hashmap_key key = hashmap_key_for(aggregate->id, aggregate->type);
    union hashmap_value *value = hashmap_put(&cache->slots, &cache->arena, key);
    if (!value || value->pointer)
        return value ? value->pointer : NULL;
    struct cache_slot *slot = value->pointer = malloc(sizeof *slot);
    if (slot)
        *slot = (struct cache_slot){.key = key};
    else
        hashmap_remove(&cache->slots, key);
    return slot;
}

static void unlink_slot(struct cache *cache, struct cache_slot *slot)
{
    *(slot->newer ? &slot->newer->older : &cache->newest) = slot->older;
    *(slot->older ? &slot->older->newer : &cache->oldest) = slot->newer;
}

static void link_slot(struct cache *cache, struct cache_slot *slot)
{
    slot->newer = NULL;
    slot->older = cache->newest;
    *(slot->older ? &slot->older->newer : &cache->oldest) = slot;
    cache->newest = slot;
}

static void set_confirmed(struct cache *cache, struct cache_slot *slot, struct aggregate *aggregate)
{
    struct aggregate *before = slot->confirmed;
    if (before) {
        unlink_slot(cache, slot);
        cache->bytes -= SLOT_BYTES + before->size;
    }
    slot->confirmed = aggregate_retain(aggregate);
    if (aggregate) {
        link_slot(cache, slot);
        cache->bytes += SLOT_BYTES + aggregate->size;
    }
    aggregate_release(before);
}

static void set_pending(struct cache_slot *slot, struct aggregate *aggregate)
{
    aggregate_release(slot->pending);
    slot->pending = aggregate_retain(aggregate);
}

static void drop_if_empty(struct cache *cache, struct cache_slot *slot)
{
    assert(!slot->pending || slot->pending->version > aggregate_version(slot->confirmed));
    if (slot->confirmed || slot->pending)
        return;
    hashmap_remove(&cache->slots, slot->key);
    free(slot);
}

static void shrink(struct cache *cache, size_t bytes)
{
    while (cache->oldest && cache->bytes > bytes) {
        struct cache_slot *slot = cache->oldest;
        counter_add(&cache->losses, 1);
        set_confirmed(cache, slot, NULL);
        drop_if_empty(cache, slot);
    }
}

/* Each pending state has been confirmed or retracted by the command that proposed it. */
void cache_free(struct cache *cache)
{
    shrink(cache, 0);
    assert(!cache->slots.count && !cache->bytes);
    arena_free(&cache->arena);
    pthread_mutex_destroy(&cache->mutex);
}

struct aggregate *cache_get(struct cache *cache, const struct aggregate_type *type, gesta_id id,
                            uint64_t *chain)
{
    struct aggregate *aggregate = NULL;
    if (chain)
        *chain = 0;

    pthread_mutex_lock(&cache->mutex);
    const struct cache_slot *slot = find(cache, type, id);
    if (slot && slot->pending && chain) {
        aggregate = aggregate_retain(slot->pending);
        *chain = slot->chain;
    } else if (slot) {
        aggregate = aggregate_retain(slot->confirmed);
    }
    pthread_mutex_unlock(&cache->mutex);
    return aggregate;
}

void cache_confirm(struct cache *cache, struct aggregate *aggregate)
{
    if (!aggregate)
        return;
    bool fits =
        !cache_shuns(cache, aggregate->type) && SLOT_BYTES + aggregate->size <= cache->capacity / 2;

    pthread_mutex_lock(&cache->mutex);
    struct cache_slot *slot =
        fits ? find_or_add(cache, aggregate) : find(cache, aggregate->type, aggregate->id);
    if (!slot || !fits)
        counter_add(&cache->losses, 1);
    if (slot) {
        if (aggregate_version(slot->confirmed) <= aggregate->version)
            set_confirmed(cache, slot, fits ? aggregate : NULL);
        if (aggregate_version(slot->pending) <= aggregate->version)
            set_pending(slot, NULL);
        drop_if_empty(cache, slot);
        shrink(cache, cache->capacity);
    }
    pthread_mutex_unlock(&cache->mutex);
}

void cache_forget(struct cache *cache, const struct aggregate *aggregate)
{
    pthread_mutex_lock(&cache->mutex);
    struct cache_slot *slot = find(cache, aggregate->type, aggregate->id);
    if (slot && slot->confirmed && gesta_id_equal(slot->confirmed->head, aggregate->head)) {
        counter_add(&cache->losses, 1);
        set_confirmed(cache, slot, NULL);
        drop_if_empty(cache, slot);
    }
    pthread_mutex_unlock(&cache->mutex);
}

static bool is_reserved(const struct cache_slot *slot, const gesta_unit *unless_by)
{
    return slot && slot->reserver && slot->reserver != unless_by &&
           slot->reserved_until_us > time_monotonic_us();
}

bool cache_reserve(struct cache *cache, const gesta_unit *unit, int64_t until_us)
{
    bool granted = true;
    pthread_mutex_lock(&cache->mutex);
    for (size_t i = 0; granted && i < unit->entry_count; i++)
        granted = !is_reserved(find(cache, unit->entries[i]->type, unit->entries[i]->id), unit);
    for (size_t i = 0; granted && i < unit->entry_count; i++) {
        struct cache_slot *slot = find(cache, unit->entries[i]->type, unit->entries[i]->id);
        if (slot && unit->entries[i]->after) {
            slot->reserver = unit;
            slot->reserved_until_us = until_us;
        }
    }
    pthread_mutex_unlock(&cache->mutex);
    return granted;
}

/* Whether a later state than the entry's is known, or another unit has been promised the next. */
static bool is_overtaken(const struct cache *cache, const gesta_unit *unit,
                         const struct entry *entry)
{
    const struct cache_slot *slot = find(cache, entry->type, entry->id);
    if (is_reserved(slot, unit))
        return true;
    if (slot && slot->pending)
        return !entry->base || !gesta_id_equal(slot->pending->head, entry->base->head);
    return slot && slot->confirmed->version > aggregate_version(entry->base);
}

bool cache_propose(struct cache *cache, const gesta_unit *unit, uint64_t *chains,
                   void (*then)(void *context), void *context)
{
    bool overtaken = false;
    pthread_mutex_lock(&cache->mutex);
    for (size_t i = 0; i < unit->entry_count && !overtaken; i++)
        overtaken = unit->entries[i]->after && is_overtaken(cache, unit, unit->entries[i]);
    for (size_t i = 0; i < unit->entry_count && !overtaken; i++) {
        struct aggregate *after = unit->entries[i]->after;
        struct cache_slot *slot = after ? find_or_add(cache, after) : NULL;
        if (!slot) /* it is only read, or memory is short and nobody can build on it */
            continue;
        if (!slot->pending)
            slot->chain = ++cache->chains;
        set_pending(slot, after);
        slot->reserver = NULL;
        chains[i] = slot->chain;
    }
    if (!overtaken)
        then(context);
    pthread_mutex_unlock(&cache->mutex);
    return !overtaken;
}

void cache_retract(struct cache *cache, const struct entry *entry, uint64_t chain)
{
    pthread_mutex_lock(&cache->mutex);
    struct cache_slot *slot = find(cache, entry->type, entry->id);
    if (slot && slot->chain == chain) {
        set_pending(slot, NULL);
        drop_if_empty(cache, slot);
    }
    pthread_mutex_unlock(&cache->mutex);
}
