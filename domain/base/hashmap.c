#include "domain/base/hashmap.h"

enum {
    FIRST_CAPACITY = 4
};

struct hashmap_slot {
    struct hashmap_key key;
    union hashmap_value value;
    uint64_t hash; /* 0 in a free slot */
};

static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 32)) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15U;
    return x ^ (x >> 32);
}

/* Callers choose ids, so the tag goes in first: it is an address, which they cannot know. */
static uint64_t hash_of(struct hashmap_key key)
{
    return mix(mix(key.words[2] * 0x9e3779b97f4a7c15U ^ key.words[0]) ^ key.words[1]) | 1ULL << 63;
}

static struct hashmap_slot *slot_for(const struct hashmap *table, struct hashmap_key key,
                                     uint64_t hash)
{
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct hashmap_slot *slot = &table->slots[i];
        if (!slot->hash || (slot->hash == hash && memcmp(&slot->key, &key, sizeof key) == 0))
            return slot;
    }
}

union hashmap_value *hashmap_find(const struct hashmap *table, struct hashmap_key key)
{
    if (!table->count)
        return NULL;
    struct hashmap_slot *slot = slot_for(table, key, hash_of(key));
    return slot->hash ? &slot->value : NULL;
}

static bool grow(struct hashmap *table, gesta_arena *arena)
{
    struct hashmap larger = {.count = table->count,
                             .capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY};
    larger.slots = gesta_arena_alloc(arena, larger.capacity * sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].hash)
            *slot_for(&larger, table->slots[i].key, table->slots[i].hash) = table->slots[i];
    *table = larger;
    return true;
}

union hashmap_value *hashmap_put(struct hashmap *table, gesta_arena *arena, struct hashmap_key key)
{
    bool is_full = table->count * 4 >= table->capacity * 3;
    if (is_full && !hashmap_find(table, key) && !grow(table, arena))
        return NULL;

    uint64_t hash = hash_of(key);
    struct hashmap_slot *slot = slot_for(table, key, hash);
    if (!slot->hash) {
        *slot = (struct hashmap_slot){.key = key, .hash = hash};
        table->count++;
    }
    return &slot->value;
}

void hashmap_remove(struct hashmap *table, struct hashmap_key key)
{
    struct hashmap_slot *slot = table->count ? slot_for(table, key, hash_of(key)) : NULL;
    if (!slot || !slot->hash)
        return;
    /* Close the hole with each later slot whose search would otherwise stop at it. */
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t i = (hole + 1) & mask; table->slots[i].hash; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole].hash = 0;
    table->count--;
}
