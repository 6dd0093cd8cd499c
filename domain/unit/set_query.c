/* What a handler may ask of the sets: a key's owner, and an index's count and members. */
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"
#include "domain/unit/turn.h"

static void ask(gesta_unit *unit, gesta_value key, size_t capacity, struct lookup *lookup)
{
    if (!unit_may_read(unit))
        return;
    gesta_error failure;
    gesta_status status = lookup_prepare(unit->binding, key, capacity, lookup, &failure);
    if (status)
        unit_take_failure(unit, &failure);
    else if (!gesta_id_is_nil(lookup->hash))
        lookup_ask(unit, lookup);
}

void gesta_prefetch_key(gesta_unit *unit, gesta_value key)
{
    if (!unit_may_read(unit))
        return;

    const struct set *set = domain_set(unit->binding->domain, key.type);
    struct lookup lookup = {.kind = set && !set->reason ? LOOKUP_COUNT : LOOKUP_OWNER};
    gesta_error failure;
    gesta_status status = lookup_prepare(unit->binding, key, 0, &lookup, &failure);
    if (status)
        unit_take_failure(unit, &failure);
    else if (!gesta_id_is_nil(lookup.hash))
        lookup_prefetch(unit, &lookup);
}

/* The store's answers below are those of before the unit, which is what its commit checks. In a
 * listener's batch they are then brought up to date with what its earlier events did. */

gesta_ref gesta_owner(gesta_unit *unit, gesta_value key)
{
    struct lookup lookup = {.kind = LOOKUP_OWNER};
    ask(unit, key, 0, &lookup);
    gesta_ref owner = lookup_owner(unit->binding, &lookup);

    for (const struct turn_key *it = turn_keys(unit, lookup.hash); it; it = it->next_of_hash) {
        gesta_ref changer = {it->entry->type->state, it->entry->id};
        if (it->stands && it->key.change == KEY_CLAIM)
            return changer;

        bool is_owner = owner.type == changer.type && gesta_id_equal(owner.id, changer.id);
        if (it->stands && is_owner && turn_may_follow_release(unit))
            owner = (gesta_ref){0};
    }
    return owner;
}

int64_t gesta_count(gesta_unit *unit, gesta_value key)
{
    struct lookup lookup = {.kind = LOOKUP_COUNT};
    ask(unit, key, 0, &lookup);
    int64_t count = lookup_count(&lookup);

    for (const struct turn_key *it = turn_keys(unit, lookup.hash); it; it = it->next_of_hash)
        if (it->stands)
            count += it->key.change == KEY_ENTER ? 1 : -1;
    return count;
}

static bool has_left(const struct turn_key *changes, gesta_id member)
{
    for (const struct turn_key *it = changes; it; it = it->next_of_hash)
        if (it->stands && it->key.change == KEY_LEAVE && gesta_id_equal(it->entry->id, member))
            return true;
    return false;
}

/* Fills a page with the stored members that have not left, from this answer and those after it. */
static size_t stored_members(gesta_unit *unit, struct lookup lookup, const struct turn_key *changes,
                             gesta_id *ids)
{
    size_t capacity = (size_t)lookup.limit;
    size_t count = 0;
    for (;;) {
        const gesta_id *stored = lookup.answer.data;
        if (!stored) /* the unit has failed */
            return count;

        size_t stored_count = lookup.answer.size / sizeof *stored;
        for (size_t i = 0; i < stored_count && count < capacity; i++)
            if (!has_left(changes, stored[i]))
                ids[count++] = stored[i];
        if (count == capacity || stored_count < capacity)
            return count;

        lookup.after = stored[stored_count - 1];
        lookup.answer = (gesta_bytes){0};
        lookup_ask(unit, &lookup);
    }
}

/* Puts an id in its place in a page, whose last one may then drop out. Gives the new count. */
static size_t insert_member(gesta_id *ids, size_t count, size_t capacity, gesta_id member)
{
    size_t place = count;
    while (place && memcmp(&ids[place - 1], &member, sizeof member) > 0)
        place--;
    if (place == capacity)
        return count;

    size_t new_count = count < capacity ? count + 1 : capacity;
    memmove(&ids[place + 1], &ids[place], (new_count - place - 1) * sizeof *ids);
    ids[place] = member;
    return new_count;
}

size_t gesta_members(gesta_unit *unit, gesta_value key, gesta_id after, gesta_id *ids,
                     size_t capacity)
{
    struct lookup lookup = {.kind = LOOKUP_MEMBERS, .after = after};
    ask(unit, key, capacity, &lookup);
    const struct turn_key *changes = turn_keys(unit, lookup.hash);
    if (!changes || unit->error.status)
        return lookup_members(&lookup, ids);

    size_t count = stored_members(unit, lookup, changes, ids);
    for (const struct turn_key *it = changes; it; it = it->next_of_hash)
        if (it->stands && it->key.change == KEY_ENTER &&
            memcmp(&it->entry->id, &after, sizeof after) > 0)
            count = insert_member(ids, count, capacity, it->entry->id);
    return count;
}
