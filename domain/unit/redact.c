#include "domain/unit/redact.h"

#include "domain/base/error.h"
#include "domain/type/value.h"
#include "domain/unit/erasure_delivery.h"
#include "domain/unit/forget.h"
#include "domain/unit/keys.h"
#include "domain/unit/retrace.h"
#include "domain/unit/statement.h"
#include "domain/unit/subject.h"

/* One aggregate to redact. */
struct work {
    struct redaction stored;
    const struct erasure **untold; /* those that it is to get an event of */
    size_t untold_count;
    gesta_record *staged; /* its events in this unit */
    size_t staged_count;
};

struct redactor {
    gesta_unit *unit;
    struct subject_ids erased;
    struct work **works;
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
static struct work *find_or_add(struct redactor *redactor, const struct aggregate_type *type,
                                gesta_id id)
{
    gesta_arena *arena = &redactor->unit->arena;
    union hashmap_value *slot =
        hashmap_put(&redactor->by_identity, arena, hashmap_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct work *work = ARENA_NEW(arena, struct work);
    if (!work || !ARENA_PUSH(arena, redactor->works, redactor->count))
        return NULL;
    work->stored = (struct redaction){.type = type, .id = id};
    return slot->pointer = redactor->works[redactor->count - 1] = work;
}

static void add_holder(struct redactor *redactor, const struct aggregate_type *type, gesta_id id,
                       const struct erasure *erasure)
{
    struct work *work = find_or_add(redactor, type, id);
    if (!work || !erasure->is_whole)
        return;
    for (size_t i = 0; i < work->untold_count; i++)
        if (work->untold[i] == erasure)
            return;
    if (ARENA_PUSH(&redactor->unit->arena, work->untold, work->untold_count))
        work->untold[work->untold_count - 1] = erasure;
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
        for (size_t k = 0; k < unit->erasure_count; k++)
            if (subject_keys_name(record.keys, unit->erasures[k].subject))
                add_holder(redactor, entry->type, entry->id, &unit->erasures[k]);
    }
}

static struct entry *entry_of(const gesta_unit *unit, const struct work *work)
{
    return hashmap_get(&unit->by_identity, hashmap_key_for(work->stored.id, work->stored.type));
}

static gesta_status read_stored(const struct redactor *redactor)
{
    gesta_unit *unit = redactor->unit;
    struct redaction **wanted = arena_take(&unit->arena, redactor->count * sizeof(void *));
    if (unit_accept(unit, GESTA_OK, ""))
        return unit->error.status;

    size_t count = 0;
    for (size_t i = 0; i < redactor->count; i++) {
        const struct entry *entry = entry_of(unit, redactor->works[i]);
        if (!entry || entry->base)
            wanted[count++] = &redactor->works[i]->stored;
    }

    gesta_error failure;
    gesta_status status =
        count ? unit->host->redact(unit->context, redactor->erased, wanted, count, &failure)
              : GESTA_OK;
    if (status)
        unit_take_failure(unit, &failure);
    return status;
}

static void tell(gesta_unit *unit, const struct work *work)
{
    if (!entry_of(unit, work)) {
        unit->free_items++;
        gesta_get(unit, work->stored.type->state, work->stored.id);
    }

    struct entry *entry = entry_of(unit, work);
    for (size_t i = 0; i < work->untold_count && !unit->error.status; i++)
        if (!entry->forgotten || !gesta_id_equal(entry->id, work->untold[i]->subject))
            forget_stage_event(unit, entry, work->untold[i]);
}

static void gather_staged(const struct redactor *redactor)
{
    gesta_unit *unit = redactor->unit;
    for (size_t i = 0; i < unit->changes.event_count && !unit->error.status; i++) {
        const struct change_event *event = &unit->changes.events[i];
        const struct entry *entry = unit->entries[event->aggregate];
        struct work *work =
            hashmap_get(&redactor->by_identity, hashmap_key_for(entry->id, entry->type));
        if (!work)
            continue;

        gesta_record *record = ARENA_PUSH(&unit->arena, work->staged, work->staged_count);
        if (record)
            subject_record(unit, event, record);
        else
            error_no_memory(&unit->error);
    }
}

static void redact(const struct redactor *redactor, const struct work *work)
{
    gesta_unit *unit = redactor->unit;
    struct entry *entry = entry_of(unit, work);
    if (!work->staged_count)
        return;

    /* If it changed between the two reads, the replay is of other events than the unit built on. No
     * aggregate is at this version, so the commit is stale. */
    if (entry->base && !gesta_id_equal(entry->base->head, work->stored.head))
        unit->changes.aggregates[entry->place].version = -1;

    struct retrace retrace = {unit->binding, entry->type, entry->id, .erased = redactor->erased};
    entry->redacted = aggregate_retain(entry->base ? work->stored.aggregate : NULL);
    if (retrace_inline(retrace, &entry->redacted, work->staged, work->staged_count, &unit->error) ||
        key_set_keep_only(unit, entry, entry->redacted))
        return;

    /* The handler has returned, and nothing changes the state from here on. */
    memcpy(entry->state, entry->redacted->state, entry->type->state->size);
    for (size_t i = 0; i < work->staged_count; i++)
        if (erasure_is_event(work->staged[i].type))
            erasure_deliver_event(unit, entry, &work->staged[i]);
}

/* A set that is being built may have their keys too, which no commit keeps. */
static void drop_unkept_keys(const struct redactor *redactor, const struct aggregate_type *type)
{
    gesta_unit *unit = redactor->unit;
    gesta_id *ids = NULL;
    size_t count = 0;
    for (size_t i = 0; i < redactor->count; i++) {
        const struct work *work = redactor->works[i];
        if (work->stored.type == type && work->staged_count &&
            ARENA_PUSH(&unit->outgoing, ids, count))
            ids[count - 1] = work->stored.id;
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
    gesta_id *ids = arena_take(&unit->arena, unit->erasure_count * sizeof *ids);
    if (!ids)
        return error_no_memory(&unit->error);
    struct redactor redactor = {unit, .erased = {ids, unit->erasure_count}};
    for (size_t i = 0; i < unit->erasure_count; i++) {
        ids[i] = unit->erasures[i].subject;
        add_stored_holders(&redactor, &unit->erasures[i]);
    }
    add_staged_holders(&redactor);
    if (read_stored(&redactor))
        return unit->error.status;

    for (size_t i = 0; i < redactor.count && !unit->error.status; i++)
        tell(unit, redactor.works[i]);
    gather_staged(&redactor);
    for (size_t i = 0; i < redactor.count && !unit->error.status; i++)
        redact(&redactor, redactor.works[i]);

    const gesta_domain *domain = unit->binding->domain;
    for (size_t i = 0; i < domain->aggregate_count; i++)
        drop_unkept_keys(&redactor, domain->aggregates[i]);
    return unit->error.status;
}
