/* The aggregates in a unit: reading them and emitting their events. */
#include "domain/unit.h"

#include "domain/error.h"
#include "domain/keyring.h"
#include "domain/type.h"
#include "domain/value.h"

enum wish {
    WISH_NEW,
    WISH_EXISTING,
    WISH_EITHER
};

/* Something to read from, for a type that is not an aggregate. */
static const void *stand_in(gesta_unit *unit, const gesta_type *type)
{
    static const _Alignas(16) char zeros[GESTA_MAX_STRUCT_BYTES];
    void *blank = type && type_check(type, NULL) == GESTA_OK
                      ? gesta_arena_alloc(&unit->arena, type->size)
                      : NULL;
    if (!blank)
        return zeros;
    value_blank(type, blank);
    return blank;
}

static bool index_entry(gesta_unit *unit, struct table_key key, struct entry *entry)
{
    union table_value *slot = table_put(&unit->by_identity, &unit->arena, key);
    if (slot)
        slot->pointer = entry;
    return slot;
}

/* Takes over the reference to `base`, unless memory runs out. */
static struct entry *add_entry(gesta_unit *unit, const struct aggregate *type, gesta_id id,
                               struct image *base)
{
    struct changeset *changes = &unit->changes;
    struct entry *entry = ARENA_NEW(&unit->arena, struct entry);
    void *state =
        value_copy(&unit->arena, (gesta_value){type->state, base ? base->state : type->blank});
    if (!entry || !state ||
        !ARENA_PUSH(&unit->outgoing, changes->aggregates, changes->aggregate_count))
        return NULL;
    *entry = (struct entry){.type = type,
                            .id = id,
                            .place = unit->entry_count,
                            .state = state,
                            .version = image_version(base),
                            .replay_cost = base ? base->replay_cost : 0};
    changes->aggregates[entry->place] =
        (struct change_aggregate){.type = type->state->name, .id = id, .version = entry->version};
    if (base)
        changes->aggregates[entry->place].head = base->head;
    if (!index_entry(unit, table_key_for(id, type), entry) ||
        !index_entry(unit, table_key_of(state, 0), entry) ||
        !ARENA_PUSH(&unit->arena, unit->entries, unit->entry_count)) {
        changes->aggregate_count--;
        return NULL;
    }
    unit->entries[entry->place] = entry;
    entry->base = base;
    return entry;
}

/* A pending unit goes on asking, so that its host can fetch all that it needs at once. */
static struct entry *read_entry(gesta_unit *unit, const struct aggregate *type, gesta_id id,
                                enum wish wish)
{
    if (!unit_is_open(unit) && unit->error.status != GESTA_PENDING)
        return NULL;
    if (!unit_has_room(unit, 1))
        return NULL;
    struct image *base = NULL;
    gesta_error failure;
    gesta_status status =
        unit->host->aggregate(unit->context, type, id, wish == WISH_NEW, &base, &failure);
    if (status) {
        unit_take_failure(unit, status, &failure);
        return NULL;
    }
    struct entry *entry = add_entry(unit, type, id, base);
    if (!entry) {
        image_release(base);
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

static void hold_to(gesta_unit *unit, struct entry *entry, enum wish wish)
{
    const char *name = entry->type->state->name;
    bool exists = entry->version > 0 || entry->created;
    if (wish == WISH_NEW && entry->version == 0) {
        entry->created = true;
    } else if (wish == WISH_NEW) {
        entry_exists(entry, &unit->error);
    } else if (wish == WISH_EXISTING && !exists) {
        unit_fail(unit, GESTA_NOT_FOUND, "there is no %s %s", name,
                  gesta_id_format(entry->id).text);
        entry_blame(entry, &unit->error);
        unit->missing = entry;
    }
}

static const void *obtain(gesta_unit *unit, const gesta_type *state, gesta_id id, enum wish wish)
{
    const struct aggregate *type = NULL;
    gesta_error failure;
    gesta_status status = domain_identify(unit->binding->domain, state, id, &type, &failure);
    if (status) {
        unit_take_failure(unit, status, &failure);
        return type ? type->blank : stand_in(unit, state);
    }
    struct entry *entry = table_get(&unit->by_identity, table_key_for(id, type));
    if (!entry)
        entry = read_entry(unit, type, id, wish);
    if (!entry)
        return type->blank;
    if (unit_is_open(unit))
        hold_to(unit, entry, wish);
    return entry->state;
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

static struct entry *entry_of(gesta_unit *unit, const void *state, const char *call)
{
    struct entry *entry = table_get(&unit->by_identity, table_key_of(state, 0));
    if (!entry)
        unit_fail(unit, GESTA_MISUSE,
                  "%s() needs a state that this unit's gesta_create(), gesta_load() or gesta_get() "
                  "gave",
                  call);
    return entry;
}

int64_t gesta_version(gesta_unit *unit, const void *state)
{
    const struct entry *entry = entry_of(unit, state, __func__);
    if (entry && entry == unit->missing)
        unit->missing_was_seen = true;
    return entry ? entry->version : 0;
}

gesta_status gesta_emit(gesta_unit *unit, const void *state, gesta_value event)
{
    struct entry *entry = unit_is_open(unit) ? entry_of(unit, state, __func__) : NULL;
    if (!entry)
        return unit->error.status;
    const struct event_rule *rule = aggregate_event(entry->type, event.type);
    if (!rule)
        return unit_fail(unit, GESTA_MISUSE,
                         "\"%s\" is not an event of aggregate \"%s\"; list it in gesta_aggregate()",
                         event.type ? event.type->name : "NULL", entry->type->state->name);

    /* Apply sees what a replay would see, and not the caller's struct. */
    struct change_event staged = {
        .aggregate = entry->place, .version = entry->version + 1, .type = event.type->name};
    if (json_encode_event(&unit->outgoing, event, &staged.json, &unit->arena, &event.data,
                          &unit->error)) {
        error_wrap(&unit->error, unit->error.status, "event \"%s\"", staged.type);
        return entry_blame(entry, &unit->error);
    }
    if (changeset_add_event(&unit->changes, &unit->outgoing, staged, &unit->error))
        return unit->error.status;
    entry->type->apply(entry->state, event, &unit->arena);
    entry->version++;
    entry->replay_cost += image_cost(staged.json.size);
    if (unit_accept(unit, GESTA_OK, staged.type))
        return unit->error.status;
    return keyring_on_event(unit, entry, rule, event);
}
