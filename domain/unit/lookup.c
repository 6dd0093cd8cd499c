#include "domain/unit/lookup.h"

#include "domain/base/error.h"
#include "domain/unit/turn.h"

#include <endian.h>

gesta_status look_prepare(const struct binding *binding, gesta_value key, size_t capacity,
                          struct look *look, gesta_error *error)
{
    const struct set *set = domain_set(binding->domain, key.type);
    bool unique = look->kind == LOOK_OWNER;
    if (!set || (set->reason != NULL) != unique)
        return error_set(error, GESTA_MISUSE, "\"%s\" is not the key type of %s",
                         key.type ? key.type->name : "NULL",
                         unique ? "a constraint, and only those have owners"
                                : "an index, and only those have members");
    if (look->kind == LOOK_MEMBERS && (capacity == 0 || capacity > GESTA_MAX_PAGE_IDS))
        return error_set(error, GESTA_INVALID, "a page holds 1 to %d ids", GESTA_MAX_PAGE_IDS);
    look->limit = (int32_t)capacity;
    look->code = binding->codes[set->number];
    return key_hash(&binding->set_secrets[set->number], key, &look->hash, error);
}

/* Only a look-up of members has `after`, and its hash is keyed, so the two can share their words.
 */
struct table_key look_identity(const struct look *look)
{
    gesta_id mixed = look->hash;
    for (size_t i = 0; i < sizeof mixed.bytes; i++)
        mixed.bytes[i] ^= look->after.bytes[i];
    struct table_key key = table_key_for(mixed, NULL);
    key.words[2] = (uint64_t)look->kind << 32 | (uint32_t)look->limit;
    return key;
}

gesta_ref look_owner(const struct binding *binding, const struct look *look)
{
    gesta_ref owner = {0};
    uint32_t code = 0;
    if (look->answer.size != sizeof code + sizeof owner.id)
        return owner;
    memcpy(&code, look->answer.data, sizeof code);
    memcpy(&owner.id, (const char *)look->answer.data + sizeof code, sizeof owner.id);
    const struct aggregate *type = NULL;
    if (binding_set(binding, (int32_t)be32toh(code), &type))
        owner.type = type->state;
    return owner;
}

int64_t look_count(const struct look *look)
{
    uint64_t count = 0;
    if (look->answer.size == sizeof count)
        memcpy(&count, look->answer.data, sizeof count);
    return (int64_t)be64toh(count);
}

size_t look_members(const struct look *look, gesta_id *ids)
{
    size_t count = look->answer.size / sizeof *ids;
    if (count > (size_t)look->limit)
        count = (size_t)look->limit;
    if (count)
        memcpy(ids, look->answer.data, count * sizeof *ids);
    return count;
}

/* False if the unit has not asked this before. */
static bool recall(const gesta_unit *unit, struct look *look)
{
    const union table_value *known = table_find(&unit->look_places, look_identity(look));
    if (known)
        look->answer = unit->changes.looks[known->number].answer;
    return known;
}

/* Makes the answer a condition of the commit. */
static void keep(gesta_unit *unit, const struct look *look)
{
    struct changeset *changes = &unit->changes;
    struct look kept = *look;
    kept.answer.data = arena_copy(&unit->outgoing, look->answer.data, look->answer.size);
    if (!kept.answer.data || !ARENA_PUSH(&unit->outgoing, changes->looks, changes->look_count)) {
        error_no_memory(&unit->error);
        return;
    }

    changes->looks[changes->look_count - 1] = kept;
    union table_value *place = table_put(&unit->look_places, &unit->arena, look_identity(look));
    if (place)
        place->number = changes->look_count - 1;
    else
        error_no_memory(&unit->error);
}

void look_ask(gesta_unit *unit, struct look *look)
{
    if (recall(unit, look) || !unit_has_room(unit, 1))
        return;

    gesta_error failure;
    gesta_status status = unit->host->look(unit->context, look, &failure);
    if (status)
        unit_take_failure(unit, status, &failure);
    else
        keep(unit, look);
}

void look_assume(gesta_unit *unit, struct look *look)
{
    if (!recall(unit, look) && unit_has_room(unit, 1))
        keep(unit, look);
}

static void ask(gesta_unit *unit, gesta_value key, size_t capacity, struct look *look)
{
    if (!unit_may_read(unit))
        return;
    gesta_error failure;
    gesta_status status = look_prepare(unit->binding, key, capacity, look, &failure);
    if (status)
        unit_take_failure(unit, status, &failure);
    else if (!gesta_id_is_nil(look->hash))
        look_ask(unit, look);
}

/* The store's answers below are those of before the unit, which is what its commit checks. In a
 * listener's batch they are then brought up to date with what its earlier events did. */

gesta_ref gesta_owner(gesta_unit *unit, gesta_value key)
{
    struct look look = {.kind = LOOK_OWNER};
    ask(unit, key, 0, &look);
    gesta_ref owner = look_owner(unit->binding, &look);

    for (const struct turn_key *it = turn_keys(unit, look.hash); it; it = it->next_of_hash) {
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
    struct look look = {.kind = LOOK_COUNT};
    ask(unit, key, 0, &look);
    int64_t count = look_count(&look);

    for (const struct turn_key *it = turn_keys(unit, look.hash); it; it = it->next_of_hash)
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
static size_t stored_members(gesta_unit *unit, struct look look, const struct turn_key *changes,
                             gesta_id *ids)
{
    size_t capacity = (size_t)look.limit;
    size_t count = 0;
    for (;;) {
        const gesta_id *stored = look.answer.data;
        if (!stored) /* the unit has failed */
            return count;

        size_t stored_count = look.answer.size / sizeof *stored;
        for (size_t i = 0; i < stored_count && count < capacity; i++)
            if (!has_left(changes, stored[i]))
                ids[count++] = stored[i];
        if (count == capacity || stored_count < capacity)
            return count;

        look.after = stored[stored_count - 1];
        look.answer = (gesta_bytes){0};
        look_ask(unit, &look);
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
    struct look look = {.kind = LOOK_MEMBERS, .after = after};
    ask(unit, key, capacity, &look);
    const struct turn_key *changes = turn_keys(unit, look.hash);
    if (!changes || unit->error.status)
        return look_members(&look, ids);

    size_t count = stored_members(unit, look, changes, ids);
    for (const struct turn_key *it = changes; it; it = it->next_of_hash)
        if (it->stands && it->key.change == KEY_ENTER &&
            memcmp(&it->entry->id, &after, sizeof after) > 0)
            count = insert_member(ids, count, capacity, it->entry->id);
    return count;
}
