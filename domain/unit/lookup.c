#include "domain/unit/lookup.h"

#include "domain/base/error.h"
#include "domain/unit/failure.h"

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

/* A hashmap's key has no room for both ids, so they are combined. For a look-up of members the hash
 * is keyed, so nobody can choose an `after` that makes two different ones equal. */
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
