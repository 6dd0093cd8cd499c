#include "domain/erasure/redact.h"

#include "domain/base/error.h"
#include "domain/erasure/delivery.h"
#include "domain/erasure/holder.h"
#include "domain/model/replay_keys.h"
#include "domain/unit/failure.h"
#include "domain/unit/statement.h"
#include "domain/unit/subject.h"

/* One aggregate to redact. */
struct target {
    struct redaction stored;
    const struct erasure **erasures; /* the erasures that it is to get an event of */
    size_t erasure_count;
    gesta_record *staged; /* its events in this unit */
    size_t staged_count;
};

struct redactor {
    gesta_unit *unit;
    struct subject_ids erased;
    struct target **targets;
    size_t count;
    struct hashmap by_identity;
};

static bool has_inline_sets(const struct aggregate_type *type)
{
    for (size_t i = 0; i < type->set_count; i++)
        if (!type->sets[i].is_eventual)
            return true;
    return false;
}

static bool needs_replay(const struct binding *binding, const struct aggregate_type *type)
{
    return has_inline_sets(type) || erasure_needs_state_at_flush(binding->domain, type);
}

/* NULL when out of memory. */
static struct target *find_or_add(struct redactor *redactor, const struct aggregate_type *type,
                                  gesta_id id)
{
    gesta_arena *arena = &redactor->unit->arena;
    union hashmap_value *slot =
        hashmap_put(&redactor->by_identity, arena, hashmap_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct target *target = ARENA_NEW(arena, struct target);
    if (!target || !ARENA_PUSH(arena, redactor->targets, redactor->count))
        return NULL;
    target->stored = (struct redaction){.type = type, .id = id};
    slot->pointer = redactor->targets[redactor->count - 1] = target;
    return target;
}

static void add_holder(struct redactor *redactor, const struct aggregate_type *type, gesta_id id,
                       const struct erasure *erasure)
{
    struct target *target = find_or_add(redactor, type, id);
    if (!target || !erasure->is_whole)
        return;
    for (size_t i = 0; i < target->erasure_count; i++)
        if (target->erasures[i] == erasure)
            return;
    if (ARENA_PUSH(&redactor->unit->arena, target->erasures, target->erasure_count))
        target->erasures[target->erasure_count - 1] = erasure;
}

static void add_stored_holders(struct redactor *redactor, const struct erasure *erasure)
{
    const struct binding *binding = redactor->unit->binding;
    gesta_bytes holders = erasure->holders;
    for (struct holder holder; holders_next(&holders, &holder);) {
        const struct aggregate_type *type = domain_aggregate_named(binding->domain, holder.type);
        if (type && needs_replay(binding, type))
            add_holder(redactor, type, holder.id, erasure);
    }
}

/* The unit's own events may make an aggregate a holder, or be those of an erasure already. */
static void add_staged_holders(struct redactor *redactor)
{
    gesta_unit *unit = redactor->unit;
    for (size_t i = 0; i < unit->changes.event_count && !unit->error.status; i++) {
        const struct change_event *event = &unit->changes.events[i];
        const struct entry *entry = unit->entries[event->aggregate];
        if (event->is_erasure)
            find_or_add(redactor, entry->type, entry->id);

        gesta_record record = {0};
        if (event->is_erasure || entry->type->is_saga || subject_record(unit, event, &record))
            continue;
        for (size_t k = 0; k < unit->privacy.erasure_count; k++)
            if (subject_keys_name(record.keys, unit->privacy.erasures[k].subject))
                add_holder(redactor, entry->type, entry->id, &unit->privacy.erasures[k]);
    }
}

static struct entry *entry_of(const gesta_unit *unit, const struct target *target)
{
    return unit_entry(unit, target->stored.type, target->stored.id);
}

static gesta_status read_stored(const struct redactor *redactor)
{
    gesta_unit *unit = redactor->unit;
    struct redaction **wanted = arena_take(&unit->arena, redactor->count * sizeof(void *));
    if (unit_accept(unit, GESTA_OK, ""))
        return unit->error.status;

    size_t count = 0;
    for (size_t i = 0; i < redactor->count; i++) {
        const struct entry *entry = entry_of(unit, redactor->targets[i]);
        if (!entry || entry->base)
            wanted[count++] = &redactor->targets[i]->stored;
    }

    gesta_error failure;
    gesta_status status =
        count ? unit->host->redact(unit->context, redactor->erased, wanted, count, &failure)
              : GESTA_OK;
    if (status)
        unit_take_failure(unit, &failure);
    return status;
}

/* Brings the aggregate into the unit, and gives it the events of its erasures. */
static void stage_erasures(gesta_unit *unit, const struct target *target)
{
    if (!entry_of(unit, target)) {
        unit->privacy.free_items++;
        gesta_get(unit, target->stored.type->state, target->stored.id);
    }

    struct entry *entry = entry_of(unit, target);
    for (size_t i = 0; i < target->erasure_count && !unit->error.status; i++)
        if (!entry->draft.forgotten || !gesta_id_equal(entry->id, target->erasures[i]->subject))
            holder_stage_erasure(unit, entry, target->erasures[i]);
}

static void collect_staged_events(const struct redactor *redactor)
{
    gesta_unit *unit = redactor->unit;
    for (size_t i = 0; i < unit->changes.event_count && !unit->error.status; i++) {
        const struct change_event *event = &unit->changes.events[i];
        const struct entry *entry = unit->entries[event->aggregate];
        struct target *target =
            hashmap_get(&redactor->by_identity, hashmap_key_for(entry->id, entry->type));
        if (!target)
            continue;

        gesta_record *record = ARENA_PUSH(&unit->arena, target->staged, target->staged_count);
        if (record)
            subject_record(unit, event, record);
        else
            error_no_memory(&unit->error);
    }
}

/* A placeholder that the aggregate does not hold may stand for a key that it does, which a program
 * with a newer Unicode made. That key would be freed with the erased ones. */
static void stage_unicode_checks(gesta_unit *unit, const struct entry *entry)
{
    for (size_t i = 0; i < entry->redacted->key_count; i++) {
        struct held_key key = entry->redacted->keys[i];
        if (key_fault_of(key.hash) != KEY_UNFIT || key_set_was_held(&entry->keys, key.hash))
            continue;

        int32_t code = unit->binding->codes[entry->type->sets[key.set].number];
        statement_stage_data(unit,
                             (struct change_statement){STATEMENT_UNICODE_CHECK, .set_code = code});
    }
}

static void redact(const struct redactor *redactor, const struct target *target)
{
    gesta_unit *unit = redactor->unit;
    struct entry *entry = entry_of(unit, target);
    if (!target->staged_count)
        return;

    /* If it changed between the two reads, the replay is of other events than the unit built on. No
     * aggregate is at this version, so the commit is stale. */
    if (entry->base && !gesta_id_equal(entry->base->head, target->stored.head))
        unit->changes.aggregates[entry->place].version = -1;

    struct replay_plan plan = {unit->binding, entry->type, entry->id, .erased = redactor->erased};
    entry->redacted = aggregate_retain(entry->base ? target->stored.aggregate : NULL);
    if (replay_with_keys(plan, &entry->redacted, target->staged, target->staged_count,
                         &unit->error) ||
        key_set_keep_only(&entry->keys, entry->redacted))
        return;
    stage_unicode_checks(unit, entry);

    /* The handler has returned, and nothing changes the state from here on. */
    memcpy((void *)entry->draft.state, entry->redacted->state, entry->type->state->size);
    entry->draft.subjects = entry->redacted->subjects;
    entry->draft.subject_count = entry->redacted->subject_count;

    for (size_t i = 0; i < target->staged_count; i++)
        if (erasure_is_event(target->staged[i].type))
            erasure_deliver_event(unit, entry, &target->staged[i]);
}

/* A set that is being built may have their keys too, which no commit keeps. */
static void drop_unkept_keys(const struct redactor *redactor, const struct aggregate_type *type)
{
    gesta_unit *unit = redactor->unit;
    gesta_id *ids = NULL;
    size_t count = 0;
    for (size_t i = 0; i < redactor->count; i++) {
        const struct target *target = redactor->targets[i];
        if (target->stored.type == type && target->staged_count &&
            ARENA_PUSH(&unit->outgoing, ids, count))
            ids[count - 1] = target->stored.id;
    }

    if (!count && !unit->outgoing.failed)
        return;

    struct change_redacted change = {type->state->name, ids, count};
    statement_stage_data(
        unit,
        (struct change_statement){STATEMENT_REDACTED,
                                  .redacted = arena_copy(&unit->outgoing, &change, sizeof change)});
}

gesta_status redact_holders(gesta_unit *unit)
{
    gesta_id *ids = arena_take(&unit->arena, unit->privacy.erasure_count * sizeof *ids);
    if (!ids)
        return error_no_memory(&unit->error);
    struct redactor redactor = {unit, .erased = {ids, unit->privacy.erasure_count}};
    for (size_t i = 0; i < unit->privacy.erasure_count; i++) {
        ids[i] = unit->privacy.erasures[i].subject;
        add_stored_holders(&redactor, &unit->privacy.erasures[i]);
    }
    add_staged_holders(&redactor);
    if (read_stored(&redactor))
        return unit->error.status;

    for (size_t i = 0; i < redactor.count && !unit->error.status; i++)
        stage_erasures(unit, redactor.targets[i]);
    collect_staged_events(&redactor);
    for (size_t i = 0; i < redactor.count && !unit->error.status; i++)
        redact(&redactor, redactor.targets[i]);

    const gesta_domain *domain = unit->binding->domain;
    for (size_t i = 0; i < domain->aggregate_count; i++)
        drop_unkept_keys(&redactor, domain->aggregates[i]);
    return unit->error.status;
}
