#include "handlers/testkit/memory_sets.h"

#include "domain/base/error.h"

#include <endian.h>
#include <stdlib.h>

static struct memory_key *with_hash(const struct memory_sets *sets, gesta_id hash)
{
    return hashmap_get(&sets->lists, hashmap_key_for(hash, NULL));
}

struct memory_key *memory_sets_of(const struct memory_sets *sets,
                                  const struct memory_stream *holder)
{
    return hashmap_get(&sets->lists, hashmap_key_of(holder, 0));
}

static struct memory_key *find(const struct memory_sets *sets, const struct memory_stream *holder,
                               gesta_id hash)
{
    return hashmap_get(&sets->lists, hashmap_key_for(hash, holder));
}

static void put(struct memory_sets *sets, struct hashmap_key place, struct memory_key *key)
{
    union hashmap_value *slot = hashmap_put(&sets->lists, &sets->arena, place);
    if (slot)
        slot->pointer = key;
}

void memory_sets_add(struct memory_sets *sets, const struct memory_stream *holder,
                     struct held_key key)
{
    struct memory_key *known = find(sets, holder, key.hash);
    if (known) {
        known->is_held = true;
        return;
    }

    struct memory_key *added = ARENA_NEW(&sets->arena, struct memory_key);
    if (!added)
        return;
    *added = (struct memory_key){holder, key, true, with_hash(sets, key.hash),
                                 memory_sets_of(sets, holder)};
    put(sets, hashmap_key_for(key.hash, NULL), added);
    put(sets, hashmap_key_of(holder, 0), added);
    put(sets, hashmap_key_for(key.hash, holder), added);
}

void memory_sets_drop(struct memory_sets *sets, const struct memory_stream *holder, gesta_id hash)
{
    struct memory_key *known = find(sets, holder, hash);
    if (known)
        known->is_held = false;
}

const struct memory_key *memory_sets_owner(const struct memory_sets *sets, gesta_id hash)
{
    const struct memory_key *it = with_hash(sets, hash);
    while (it && !it->is_held)
        it = it->next_of_hash;
    return it;
}

/* The answers below are in the binary form that enum lookup_kind names. */

static gesta_bytes owner_answer(const struct memory_key *owner, const struct binding *binding,
                                gesta_arena *arena)
{
    if (!owner)
        return (gesta_bytes){"", 0};

    const struct set *set = &owner->holder->type->sets[owner->key.set];
    struct {
        uint32_t code;
        gesta_id id;
    } answer = {htobe32((uint32_t)binding->codes[set->number]), owner->holder->id};
    return (gesta_bytes){arena_copy(arena, &answer, sizeof answer), sizeof answer};
}

static gesta_bytes count_answer(const struct memory_key *first, gesta_arena *arena)
{
    uint64_t count = 0;
    for (const struct memory_key *it = first; it; it = it->next_of_hash)
        if (it->is_held)
            count++;

    count = htobe64(count);
    return (gesta_bytes){arena_copy(arena, &count, sizeof count), sizeof count};
}

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(gesta_id));
}

static gesta_bytes members_answer(const struct memory_key *first, const struct lookup *lookup,
                                  gesta_arena *arena)
{
    gesta_id *ids = NULL;
    size_t count = 0;
    for (const struct memory_key *it = first; it; it = it->next_of_hash) {
        bool is_member = it->is_held && by_id(&it->holder->id, &lookup->after) > 0;
        if (is_member && ARENA_PUSH(arena, ids, count))
            ids[count - 1] = it->holder->id;
    }
    if (!count)
        return (gesta_bytes){"", 0};

    qsort(ids, count, sizeof *ids, by_id);
    size_t limit = (size_t)lookup->limit;
    return (gesta_bytes){ids, (count < limit ? count : limit) * sizeof *ids};
}

gesta_status memory_sets_answer(const struct memory_sets *sets, const struct binding *binding,
                                gesta_arena *arena, struct lookup *lookup, gesta_error *error)
{
    if (lookup->kind == LOOKUP_OWNER)
        lookup->answer = owner_answer(memory_sets_owner(sets, lookup->hash), binding, arena);
    else if (lookup->kind == LOOKUP_COUNT)
        lookup->answer = count_answer(with_hash(sets, lookup->hash), arena);
    else
        lookup->answer = members_answer(with_hash(sets, lookup->hash), lookup, arena);
    return arena->failed ? error_no_memory(error) : GESTA_OK;
}
