#include "domain/unit/entry.h"

#include "domain/base/error.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"

#include <inttypes.h>

/* A blank value for a handler to read from, after it has asked for a type that is no aggregate. */
static const void *blank_for(gesta_unit *unit, const gesta_type *type)
{
    static const _Alignas(16) char zeros[GESTA_MAX_STRUCT_BYTES];
    if (!type || type_check(type, NULL))
        return zeros;

    void *blank = gesta_arena_alloc(&unit->arena, type->size);
    if (!blank)
        return zeros;
    value_blank(type, blank);
    return blank;
}

static bool index_entry(gesta_unit *unit, struct hashmap_key key, struct entry *entry)
{
    union hashmap_value *slot = hashmap_put(&unit->by_identity, &unit->arena, key);
    if (slot)
        slot->pointer = entry;
    return slot;
}

static void start_entry(gesta_unit *unit, struct entry *entry, const struct aggregate_type *type,
                        gesta_id id, struct aggregate *base, void *state)
{
    bool exists = base && !base->ended;
    *entry = (struct entry){.type = type,
                            .id = id,
                            .place = unit->entry_count,
                            .base = base,
                            .keys = {.binding = unit->binding,
                                     .aggregate = &entry->draft,
                                     .base = base,
                                     .arena = &unit->arena,
                                     .error = &unit->error},
                            .found_version = exists ? base->version : GESTA_ABSENT};
    aggregate_start_draft(&entry->draft, type, id, base, state);
}

/* Takes over the reference to `base`, unless memory runs out. A deleted aggregate reads as blank.
 */
static struct entry *add_entry(gesta_unit *unit, const struct aggregate_type *type, gesta_id id,
                               struct aggregate *base)
{
    struct changeset *changes = &unit->changes;
    struct entry *entry = arena_take(&unit->arena, sizeof *entry);
    const void *stored = base && !base->ended ? base->state : type->blank;
    void *state = value_copy(&unit->arena, (gesta_value){type->state, stored});
    if (!entry || !state ||
        !ARENA_PUSH(&unit->outgoing, changes->aggregates, changes->aggregate_count))
        return NULL;

    start_entry(unit, entry, type, id, base, state);
    changes->aggregates[entry->place] = (struct change_aggregate){.type = type->state->name,
                                                                  .id = id,
                                                                  .version = entry->draft.version,
                                                                  .head = entry->draft.head};

    if (!index_entry(unit, hashmap_key_for(id, type), entry) ||
        !index_entry(unit, hashmap_key_of(state, 0), entry) ||
        !ARENA_PUSH(&unit->arena, unit->entries, unit->entry_count)) {
        changes->aggregate_count--;
        return NULL;
    }
    unit->entries[entry->place] = entry;
    return entry;
}

static struct entry *read_entry(gesta_unit *unit, const struct aggregate_type *type, gesta_id id,
                                enum wish wish)
{
    if (!unit_may_read(unit) || !unit_has_room(unit, 1))
        return NULL;

    struct aggregate *base = NULL;
    gesta_error failure;
    gesta_status status = unit->host->aggregate(unit->context, type, id, wish, &base, &failure);
    if (status) {
        unit_take_failure(unit, &failure);
        return NULL;
    }

    struct entry *entry = add_entry(unit, type, id, base);
    if (!entry) {
        aggregate_release(base);
        error_no_memory(&unit->error);
        return NULL;
    }
    entry->assumed = wish == WISH_NEW && !base;
    return entry;
}

gesta_status entry_exists(const struct entry *entry, gesta_error *error)
{
    error_set(error, GESTA_REFUSED, "%s %s already exists", entry->type->state->name,
              gesta_id_format(entry->id).text);
    error->reason = &gesta_already_exists;
    return entry_blame(entry, error);
}

static bool is_as_wished(const struct entry *entry, enum wish wish)
{
    if (wish == WISH_NEW)
        return entry->draft.version == 0;

    bool exists = (entry->draft.version > 0 || entry->created) && !entry->draft.ended;
    return exists || wish == WISH_EITHER;
}

void entry_require(gesta_unit *unit, struct entry *entry, enum wish wish)
{
    if (is_as_wished(entry, wish)) {
        entry->created |= wish == WISH_NEW;
        return;
    }
    if (entry->listed)
        return;

    gesta_error failure;
    if (wish == WISH_NEW) {
        entry_exists(entry, &failure);
    } else {
        error_set(&failure, GESTA_NOT_FOUND,
                  entry->draft.ended ? "%s %s has been deleted" : "there is no %s %s",
                  entry->type->state->name, gesta_id_format(entry->id).text);
        entry_blame(entry, &failure);
    }

    if (wish == WISH_EXISTING && !unit->error.status)
        unit->missing = (struct missing){entry, .place = unit->failures.count};
    entry->listed = true;
    unit->may_read_on = unit->collect_failures;
    failure_add(unit, &failure);
}

/* NULL after a failure. `*type` is NULL too if it is not an aggregate's. */
static struct entry *find_or_read(gesta_unit *unit, const gesta_type *state, gesta_id id,
                                  enum wish wish, const struct aggregate_type **type)
{
    gesta_error failure;
    gesta_status status = domain_identify(unit->binding->domain, state, id, type, &failure);
    if (status) {
        unit_take_failure(unit, &failure);
        return NULL;
    }
    struct entry *entry = unit_entry(unit, *type, id);
    return entry ? entry : read_entry(unit, *type, id, wish);
}

static const void *obtain(gesta_unit *unit, const gesta_type *state, gesta_id id, enum wish wish)
{
    const struct aggregate_type *type = NULL;
    struct entry *entry = find_or_read(unit, state, id, wish, &type);
    if (!entry)
        return type ? type->blank : blank_for(unit, state);
    if (unit_may_read(unit))
        entry_require(unit, entry, wish);
    return entry->draft.state;
}

gesta_status gesta_expect(gesta_unit *unit, const gesta_type *type, gesta_id id, int64_t version)
{
    if (version < GESTA_EXISTS)
        return unit_fail(unit, GESTA_INVALID, "there is no version %" PRId64, version);

    const struct aggregate_type *aggregate = NULL;
    enum wish wish = version == GESTA_ABSENT ? WISH_EITHER : WISH_EXISTING;
    const struct entry *entry = find_or_read(unit, type, id, wish, &aggregate);
    if (!entry || !unit_may_read(unit))
        return unit->error.status;

    int64_t found = entry->found_version;
    if (version == GESTA_EXISTS ? found > 0 : found == version)
        return unit->error.status;

    gesta_error failure;
    gesta_id_text name = gesta_id_format(id);
    if (found && version)
        error_set(&failure, GESTA_REFUSED, "%s %s is at version %" PRId64 ", not %" PRId64,
                  type->name, name.text, found, version);
    else
        error_set(&failure, GESTA_REFUSED, "%s %s %s", type->name, name.text,
                  found ? "exists" : "does not exist");
    failure.reason = &gesta_condition_failed;
    entry_blame(entry, &failure);
    failure_list(unit, &failure);
    if (unit->unmet || unit->error.status)
        return GESTA_REFUSED;

    unit->unmet = arena_copy(&unit->arena, &failure, sizeof failure);
    return unit->unmet ? GESTA_REFUSED : error_no_memory(&unit->error);
}

const void *gesta_create(gesta_unit *unit, const gesta_type *type, gesta_id id)
{
    return obtain(unit, type, id, WISH_NEW);
}

const void *gesta_load(gesta_unit *unit, const gesta_type *type, gesta_id id)
{
    return obtain(unit, type, id, WISH_EXISTING);
}

const void *gesta_get(gesta_unit *unit, const gesta_type *type, gesta_id id)
{
    return obtain(unit, type, id, WISH_EITHER);
}

void gesta_prefetch(gesta_unit *unit, const gesta_type *type, gesta_id id)
{
    if (gesta_id_is_nil(id) || !unit_may_read(unit))
        return;

    const struct aggregate_type *aggregate = NULL;
    gesta_error failure;
    if (domain_identify(unit->binding->domain, type, id, &aggregate, &failure))
        unit_take_failure(unit, &failure);
    else if (unit->host->prefetch_aggregate && !unit_entry(unit, aggregate, id))
        unit->host->prefetch_aggregate(unit->context, aggregate, id);
}

struct entry *entry_of_state(gesta_unit *unit, const void *state, const char *call)
{
    struct entry *entry = hashmap_get(&unit->by_identity, hashmap_key_of(state, 0));
    if (!entry)
        unit_fail(unit, GESTA_MISUSE,
                  "%s() needs a state that this unit's gesta_create(), gesta_load() or gesta_get() "
                  "gave",
                  call);
    return entry;
}

int64_t gesta_version(gesta_unit *unit, const void *state)
{
    const struct entry *entry = entry_of_state(unit, state, __func__);
    if (entry && entry == unit->missing.entry)
        unit->missing.was_seen = true;
    return entry ? entry->draft.version : 0;
}

gesta_status entry_stage_keys(gesta_unit *unit, struct entry *entry)
{
    if (key_set_settle(&entry->keys))
        return unit->error.status;
    return key_set_list_changes(&entry->keys, entry->place, &unit->outgoing, &unit->changes.keys,
                                &unit->changes.key_count);
}
