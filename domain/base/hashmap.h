/* A hash table whose slots live in an arena. A zeroed table is empty and ready. */
#ifndef DOMAIN_BASE_HASHMAP_H
#define DOMAIN_BASE_HASHMAP_H

#include "domain/base/arena.h"

#include <string.h>

/* An id and a tag, or any three words. */
struct hashmap_key {
    uint64_t words[3];
};

union hashmap_value {
    void *pointer;
    size_t number;
};

struct hashmap {
    struct hashmap_slot *slots;
    size_t count, capacity;
};

static inline struct hashmap_key hashmap_key_for(gesta_id id, const void *tag)
{
    struct hashmap_key key = {{0, 0, (uintptr_t)tag}};
    memcpy(key.words, id.bytes, sizeof id.bytes);
    return key;
}

static inline struct hashmap_key hashmap_key_of(const void *tag, uint64_t number)
{
    return (struct hashmap_key){{number, 0, (uintptr_t)tag}};
}

/* A value's address holds until the next put or remove. */
union hashmap_value *hashmap_find(const struct hashmap *table, struct hashmap_key key);

/* Finds the value or adds a zeroed one. Only adding can run out of memory, and give NULL. */
union hashmap_value *hashmap_put(struct hashmap *table, gesta_arena *arena, struct hashmap_key key);

void hashmap_remove(struct hashmap *table, struct hashmap_key key);

/* The pointer stored under `key`, or NULL. */
static inline void *hashmap_get(const struct hashmap *table, struct hashmap_key key)
{
    const union hashmap_value *value = hashmap_find(table, key);
    return value ? value->pointer : NULL;
}

#endif
