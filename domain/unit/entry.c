/* The aggregates in a unit: reading them and emitting their events. */
#include "domain/unit/unit.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "domain/model/upcast.h"
#include "domain/type/type.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/keys.h"
#include "domain/unit/subject.h"

#include <inttypes.h>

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

static bool index_entry(gesta_unit *unit, struct hashmap_key key, struct entry *entry)
{
    union hashmap_value *slot = hashmap_put(&unit->by_identity, &unit->arena, key);
    if (slot)
        slot->pointer = entry;
    return slot;
}

/* Takes over the reference to `base`, unless memory runs out. */
static struct entry *add_entry(gesta_unit *unit, const struct aggregate_type *type, gesta_id id,
                               struct aggregate *base)
{
    struct changeset *changes = &unit->changes;
    struct entry *entry = ARENA_NEW(&unit->arena, struct entry);
    bool has_state = base && (!base->ended || unit->is_replay); /* an erasure comes after the end */
    void *state =
        value_copy(&unit->arena, (gesta_value){type->state, has_state ? base->state : type->blank});
    if (!entry || !state ||
        !ARENA_PUSH(&unit->outgoing, changes->aggregates, changes->aggregate_count))
        return NULL;
    *entry = (struct entry){.type = type,
                            .id = id,
                            .place = unit->entry_count,
                            .state = state,
                            .version = aggregate_version(base),
                            .found_version = base && !base->ended ? base->version : GESTA_ABSENT,
                            .ended = base && base->ended,
                            .forgotten = base && base->forgotten,
                            .has_erased = base && base->has_erased,
                            .replay_cost = base ? base->replay_cost : 0};
    changes->aggregates[entry->place] =
        (struct change_aggregate){.type = type->state->name, .id = id, .version = entry->version};
    if (base)
        changes->aggregates[entry->place].head = base->head;
    if (!index_entry(unit, hashmap_key_for(id, type), entry) ||
        !index_entry(unit, hashmap_key_of(state, 0), entry) ||
        !ARENA_PUSH(&unit->arena, unit->entries, unit->entry_count)) {
        changes->aggregate_count--;
        return NULL;
    }
    unit->entries[entry->place] = entry;
    entry->base = base;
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

static void hold_to(gesta_unit *unit, struct entry *entry, enum wish wish)
{
    entry->created |= wish == WISH_NEW && entry->version == 0;
    bool exists = (entry->version > 0 || entry->created) && !entry->ended;
    if (entry->listed || (wish == WISH_NEW ? entry->version == 0 : exists || wish == WISH_EITHER))
        return;
    gesta_error failure;
    if (wish == WISH_NEW) {
        entry_exists(entry, &failure);
    } else {
        error_set(&failure, GESTA_NOT_FOUND,
                  entry->ended ? "%s %s has been deleted" : "there is no %s %s",
                  entry->type->state->name, gesta_id_format(entry->id).text);
        entry_blame(entry, &failure);
    }
    if (wish == WISH_EXISTING && !unit->error.status) {
        unit->missing = entry;
        unit->missing_place = unit->failures.count;
    }
    entry->listed = true;
    unit->may_read_on = unit->collect_failures;
    failure_add(unit, &failure);
}

/* NULL after a failure. `*type` is NULL too if it is not an aggregate's. */
static struct entry *reach(gesta_unit *unit, const gesta_type *state, gesta_id id, enum wish wish,
                           const struct aggregate_type **type)
{
    gesta_error failure;
    gesta_status status = domain_identify(unit->binding->domain, state, id, type, &failure);
    if (status) {
        unit_take_failure(unit, &failure);
        return NULL;
    }
    struct entry *entry = hashmap_get(&unit->by_identity, hashmap_key_for(id, *type));
    return entry ? entry : read_entry(unit, *type, id, wish);
}

static const void *obtain(gesta_unit *unit, const gesta_type *state, gesta_id id, enum wish wish)
{
    const struct aggregate_type *type = NULL;
    struct entry *entry = reach(unit, state, id, wish, &type);
    if (!entry)
        return type ? type->blank : stand_in(unit, state);
    if (unit_may_read(unit))
        hold_to(unit, entry, wish);
    return entry->state;
}

gesta_status gesta_expect(gesta_unit *unit, const gesta_type *type, gesta_id id, int64_t version)
{
    if (version < GESTA_EXISTS)
        return unit_fail(unit, GESTA_INVALID, "there is no version %" PRId64, version);
    const struct aggregate_type *aggregate = NULL;
    enum wish wish = version == GESTA_ABSENT ? WISH_EITHER : WISH_EXISTING;
    const struct entry *entry = reach(unit, type, id, wish, &aggregate);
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
    if (!unit->unmet && !unit->error.status &&
        !(unit->unmet = arena_copy(&unit->arena, &failure, sizeof failure)))
        return error_no_memory(&unit->error);
    return GESTA_REFUSED;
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
    else if (unit->host->prefetch_aggregate &&
             !hashmap_get(&unit->by_identity, hashmap_key_for(id, aggregate)))
        unit->host->prefetch_aggregate(unit->context, aggregate, id);
}

static struct entry *entry_of(gesta_unit *unit, const void *state, const char *call)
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
    const struct entry *entry = entry_of(unit, state, __func__);
    if (entry && entry == unit->missing)
        unit->missing_was_seen = true;
    return entry ? entry->version : 0;
}

static gesta_status announce(gesta_unit *unit, struct entry *entry, const struct event_rule *rule,
                             gesta_value body)
{
    const gesta_domain *domain = unit->binding->domain;
    gesta_event event = {.body = body,
                         .aggregate_id = entry->id,
                         .version = entry->version,
                         .state = entry->state,
                         .aggregate = entry->type->state,
                         .id = unit->changes.aggregates[entry->place].new_head,
                         .record = unit->imported};
    key_set_on_event(unit, entry, rule, &event);
    if (unit->is_replay || entry->type->is_saga)
        return unit->error.status;
    unit->listening = true;
    for (size_t i = 0; i < domain->subscription_count && !unit->error.status; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        const gesta_subscription *given = &subscription->given;
        event.state = given->needs_state ? entry->state : NULL;
        if (given->at_flush && (given->tables || !unit->changes.follows_history) &&
            subscription_wants(subscription, event.aggregate->name, body.type->name))
            unit_accept(unit, given->listener(unit, &event), given->name);
    }
    unit->listening = false;
    return unit->error.status;
}

gesta_status gesta_emit(gesta_unit *unit, const void *state, gesta_value event)
{
    struct entry *entry = unit_is_open(unit) ? entry_of(unit, state, __func__) : NULL;
    if (entry && event.type == &gesta_forgotten_type)
        return unit_fail(unit, GESTA_MISUSE, "only gesta_forget() emits that event");
    if (unit->changes.follows_history) /* what followed from it has been imported too */
        return unit->error.status;
    return entry ? entry_emit(unit, entry, event) : unit->error.status;
}

gesta_status entry_emit(gesta_unit *unit, struct entry *entry, gesta_value event)
{
    if (unit->listening)
        return unit_fail(unit, GESTA_MISUSE, "a listener at flush may not emit");
    if (entry->just_forgotten)
        return unit_fail(unit, GESTA_MISUSE, "emit an aggregate's events before gesta_forget()");
    /* A raw import of format 1 could store events after a final one. */
    if (entry->ended && !unit->is_replay) {
        hold_to(unit, entry, WISH_EXISTING);
        return unit->error.status;
    }
    const struct event_rule *rule = aggregate_type_event(entry->type, event.type);
    const char *successor =
        rule || !event.type ? NULL : upcast_successor(entry->type, event.type->name);
    if (successor)
        return unit_fail(unit, GESTA_MISUSE, "\"%s\" is an old event type; emit \"%s\"",
                         event.type->name, successor);
    if (!rule)
        return unit_fail(unit, GESTA_MISUSE,
                         "\"%s\" is not an event of aggregate \"%s\"; list it in gesta_aggregate()",
                         event.type ? event.type->name : "NULL", entry->type->state->name);

    /* Apply sees what a replay would see, and not the caller's struct. */
    struct change_event staged = {.type = event.type->name};
    if (json_encode_event(rule->is_personal ? &unit->arena : &unit->outgoing, event, &staged.json,
                          &unit->arena, &event.data, &unit->error)) {
        error_wrap(&unit->error, unit->error.status, "event \"%s\"", staged.type);
        return entry_blame(entry, &unit->error);
    }
    if (unit->imported)
        staged = changeset_imported_event(&unit->outgoing, unit->imported);
    else if (rule->is_personal)
        staged = (struct change_event){
            .type = staged.type,
            .json = subject_encode(unit, &unit->outgoing, event, JSON_EVENT, entry->id),
            .plain_json = staged.json.text};
    if (unit->outgoing.failed)
        unit_fail(unit, GESTA_FAILED, "out of memory");
    if (unit->error.status)
        return entry_blame(entry, &unit->error);

    staged.aggregate = entry->place;
    staged.version = entry->version + 1;
    if (unit->binding->domain->has_personal)
        staged.subjects = personal_subjects(&unit->outgoing, staged.json.text);
    if (staged.subjects && !unit->is_replay)
        subject_note_sealed(unit, entry, staged.json.text);
    if (changeset_add_event(&unit->changes, &unit->outgoing, staged, &unit->error))
        return unit->error.status;

    entry->type->apply(entry->state, event, &unit->arena);
    entry->version++;
    entry->is_applied = true;
    entry->ended |= rule->final;
    entry->replay_cost += event_replay_cost(staged.json.size);
    if (unit_accept(unit, GESTA_OK, staged.type))
        return unit->error.status;
    return announce(unit, entry, rule, event);
}
