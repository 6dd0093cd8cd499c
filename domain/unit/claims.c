#include "domain/unit/claims.h"

#include "domain/base/error.h"
#include "domain/unit/entry.h"
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"

gesta_status gesta_on_violation(gesta_unit *unit, const gesta_type *key, const gesta_reason *reason)
{
    if (!unit_is_open(unit))
        return unit->error.status;
    const struct set *set = domain_set(unit->binding->domain, key);
    if (!set || !set->reason || !reason || !reason->name)
        return unit_fail(unit, GESTA_MISUSE,
                         "gesta_on_violation() needs the key type of a constraint, and a reason "
                         "with a name");

    struct remapping *slot = ARENA_PUSH(&unit->arena, unit->remappings, unit->remapping_count);
    if (!slot)
        return error_no_memory(&unit->error);
    *slot = (struct remapping){key, reason};
    return GESTA_OK;
}

void unit_taken(gesta_unit *unit, const struct change_key *claim)
{
    const struct entry *entry = unit->entries[claim->aggregate];
    const struct set *set = entry->type->sets;
    while (unit->binding->codes[set->number] != claim->code)
        set++;
    const gesta_reason *reason = set->reason;
    for (size_t i = 0; i < unit->remapping_count; i++)
        if (unit->remappings[i].key == set->key)
            reason = unit->remappings[i].reason;

    gesta_error taken;
    if (reason->message)
        error_set(&taken, GESTA_REFUSED, "%s", reason->message);
    else
        error_set(&taken, GESTA_REFUSED, "%s: another aggregate holds this key of \"%s\"",
                  reason->name, set->key->name);
    taken.reason = reason;
    taken.key = set->key;
    entry_blame(entry, &taken);
    failure_add(unit, &taken);
}

void claims_check_within_unit(gesta_unit *unit)
{
    struct hashmap claimed = {0};
    for (size_t i = 0; unit->entry_count > 1 && i < unit->changes.key_count; i++) {
        const struct change_key *key = &unit->changes.keys[i];
        if (key->change != KEY_CLAIM)
            continue;
        union hashmap_value *claims =
            hashmap_put(&claimed, &unit->arena, hashmap_key_for(key->hash, unit));
        if (!claims)
            error_no_memory(&unit->error);
        else if (claims->number++)
            unit_taken(unit, key);
    }
}

/* False if the unit releases the key, or has claimed it before: that has been listed already. */
static bool may_be_taken(const struct change_key *keys, size_t count, size_t place)
{
    for (size_t i = 0; i < count; i++)
        if ((i < place || keys[i].change == KEY_RELEASE) &&
            gesta_id_equal(keys[i].hash, keys[place].hash))
            return false;
    return true;
}

void claims_list_taken(gesta_unit *unit)
{
    struct changeset *changes = &unit->changes;
    size_t count = changes->key_count;
    changes->key_count = 0; /* they will not be written, and their look-ups need the room */
    unit->may_read_on = true;
    for (size_t i = 0; i < count; i++) {
        const struct change_key *key = &changes->keys[i];
        if (key->change == KEY_CLAIM)
            lookup_prefetch(
                unit, &(struct lookup){.kind = LOOKUP_OWNER, .code = key->code, .hash = key->hash});
    }

    for (size_t i = 0; i < count; i++) {
        const struct change_key *key = &changes->keys[i];
        if (key->change != KEY_CLAIM || !may_be_taken(changes->keys, count, i))
            continue;

        struct lookup lookup = {.kind = LOOKUP_OWNER, .code = key->code, .hash = key->hash};
        lookup_ask(unit, &lookup);
        if (lookup.answer.size)
            unit_taken(unit, key);
    }
}
