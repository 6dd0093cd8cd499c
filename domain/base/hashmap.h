/* A hash table whose slots live in an arena. A zeroed table is empty and ready. */
#ifndef DOMAIN_BASE_HASHMAP_H
#define DOMAIN_BASE_HASHMAP_H

#include "domain/base/arena.h"

#include <string.h>

/* An id and a tag, or any three words. */
struct table_key {
    uint64_t words[3];
};

union table_value {
    void *pointer;
    size_t number;
};

struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

static inline struct table_key table_key_for(gesta_id id, const void *tag)
{
    struct table_key key = {{0, 0, (uintptr_t)tag}};
    memcpy(key.words, id.bytes, sizeof id.bytes);
    return key;
}

static inline struct table_key table_key_of(const void *tag, uint64_t number)
{
    return (struct table_key){{number, 0, (uintptr_t)tag}};
}

/* A value's address holds until the next put or remove. */
union table_value *table_find(const struct table *table, struct table_key key);

/* Finds the value or adds a zeroed one. NULL when out of memory. */
union table_value *table_put(struct table *table, gesta_arena *arena, struct table_key key);

void table_remove(struct table *table, struct table_key key);

/* The pointer stored under `key`, or NULL. */
static inline void *table_get(const struct table *table, struct table_key key)
{
    const union table_value *value = table_find(table, key);
    return value ? value->pointer : NULL;
}

#endif
