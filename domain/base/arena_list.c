/* Growing the lists in users' states. Such a list may come from an event or from a copied state, so
 * its capacity does not follow from its length: the arena records that of each list it has made. */
#include "domain/base/arena.h"
#include "domain/base/hashmap.h"

static bool has_room(const gesta_arena *arena, const void *items, size_t count, size_t size)
{
    const union hashmap_value *capacity =
        hashmap_find(arena->capacities, hashmap_key_of(items, size));
    return capacity && count < capacity->number;
}

static char *move_to_larger(gesta_arena *arena, const void *items, size_t count, size_t size)
{
    size_t capacity = arena_capacity_for(count + 1);
    char *moved = arena_move_list(arena, items, count, capacity, size);
    if (!moved)
        return NULL;

    union hashmap_value *slot = hashmap_put(arena->capacities, arena, hashmap_key_of(moved, size));
    if (!slot)
        return NULL;
    slot->number = capacity;
    return moved;
}

void *gesta_arena_grow(gesta_arena *arena, const void *items, size_t count, size_t size)
{
    if (count > SIZE_MAX / 4) {
        arena->failed = true;
        return NULL;
    }
    if (!arena->capacities)
        arena->capacities = ARENA_NEW(arena, struct hashmap);
    if (!arena->capacities)
        return NULL;

    char *list = (char *)items;
    if (!has_room(arena, items, count, size))
        list = move_to_larger(arena, items, count, size);
    if (list)
        memset(list + count * size, 0, size);
    return list;
}

void *gesta_arena_append(gesta_arena *arena, const void *items, size_t *count, const void *item,
                         size_t size)
{
    char *list = gesta_arena_grow(arena, items, *count, size);
    if (!list)
        return (void *)items;
    memcpy(list + *count * size, item, size);
    ++*count;
    return list;
}
