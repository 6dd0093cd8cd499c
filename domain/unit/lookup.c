#include "domain/unit/lookup.h"

#include "domain/base/error.h"
#include "domain/unit/turn.h"

#include <endian.h>

gesta_status lookup_prepare(const struct binding *binding, gesta_value key, size_t capacity,
                            struct lookup *lookup, gesta_error *error)
{
    const struct set *set = domain_set(binding->domain, key.type);
    bool unique = lookup->kind == LOOKUP_OWNER;
    if (!set || (set->reason != NULL) != unique)
        return error_set(error, GESTA_MISUSE, "\"%s\" is not the key type of %s",
                         key.type ? key.type->name : "NULL",
                         unique ? "a constraint, and only those have owners"
                                : "an index, and only those have members");
    if (lookup->kind == LOOKUP_MEMBERS && (capacity == 0 || capacity > GESTA_MAX_PAGE_IDS))
        return error_set(error, GESTA_INVALID, "a page holds 1 to %d ids", GESTA_MAX_PAGE_IDS);
    lookup->limit = (int32_t)capacity;
    lookup->code = binding->codes[set->number];
    return key_hash(&binding->set_secrets[set->number], key, &lookup->hash, error);
}

/* Only a look-up of members has `after`, and its hash is keyed, so the two can share their words.
 */
struct hashmap_key lookup_identity(const struct lookup *lookup)
{
    gesta_id mixed = lookup->hash;
    for (size_t i = 0; i < sizeof mixed.bytes; i++)
        mixed.bytes[i] ^= lookup->after.bytes[i];
    struct hashmap_key key = hashmap_key_for(mixed, NULL);
    key.words[2] = (uint64_t)lookup->kind << 32 | (uint32_t)lookup->limit;
    return key;
}

gesta_ref lookup_owner(const struct binding *binding, const struct lookup *lookup)
{
    gesta_ref owner = {0};
    uint32_t code = 0;
    if (lookup->answer.size != sizeof code + sizeof owner.id)
        return owner;
    memcpy(&code, lookup->answer.data, sizeof code);
    memcpy(&owner.id, (const char *)lookup->answer.data + sizeof code, sizeof owner.id);
    const struct aggregate_type *type = NULL;
    if (binding_set(binding, (int32_t)be32toh(code), &type))
        owner.type = type->state;
    return owner;
}

int64_t lookup_count(const struct lookup *lookup)
{
    uint64_t count = 0;
    if (lookup->answer.size == sizeof count)
        memcpy(&count, lookup->answer.data, sizeof count);
    return (int64_t)be64toh(count);
}

size_t lookup_members(const struct lookup *lookup, gesta_id *ids)
{
    size_t count = lookup->answer.size / sizeof *ids;
    if (count > (size_t)lookup->limit)
        count = (size_t)lookup->limit;
    if (count)
        memcpy(ids, lookup->answer.data, count * sizeof *ids);
    return count;
}

/* False if the unit has not asked this before. */
static bool recall(const gesta_unit *unit, struct lookup *lookup)
{
    const union hashmap_value *known = hashmap_find(&unit->lookup_places, lookup_identity(lookup));
    if (known)
        lookup->answer = unit->changes.lookups[known->number].answer;
    return known;
}

/* Makes the answer a condition of the commit. */
static void keep(gesta_unit *unit, const struct lookup *lookup)
{
    struct changeset *changes = &unit->changes;
    struct lookup kept = *lookup;
    kept.answer.data = arena_copy(&unit->outgoing, lookup->answer.data, lookup->answer.size);
    if (!kept.answer.data ||
        !ARENA_PUSH(&unit->outgoing, changes->lookups, changes->lookup_count)) {
        error_no_memory(&unit->error);
        return;
    }

    changes->lookups[changes->lookup_count - 1] = kept;
    union hashmap_value *place =
        hashmap_put(&unit->lookup_places, &unit->arena, lookup_identity(lookup));
    if (place)
        place->number = changes->lookup_count - 1;
    else
        error_no_memory(&unit->error);
}

void lookup_ask(gesta_unit *unit, struct lookup *lookup)
{
    if (recall(unit, lookup) || !unit_has_room(unit, 1))
        return;

    gesta_error failure;
    gesta_status status = unit->host->lookup(unit->context, lookup, &failure);
    if (status)
        unit_take_failure(unit, &failure);
    else
        keep(unit, lookup);
}

void lookup_prefetch(gesta_unit *unit, const struct lookup *lookup)
{
    if (unit->host->prefetch_lookup && !hashmap_find(&unit->lookup_places, lookup_identity(lookup)))
        unit->host->prefetch_lookup(unit->context, lookup);
}

void lookup_assume(gesta_unit *unit, struct lookup *lookup)
{
    if (!recall(unit, lookup) && unit_has_room(unit, 1))
        keep(unit, lookup);
}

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
        if (it->stands && owner.type == changer.type && gesta_id_equal(owner.id, changer.id) &&
            turn_may_follow_release(unit))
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
