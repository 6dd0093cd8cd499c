#include "domain/erasure/forget.h"

#include "domain/base/error.h"
#include "domain/erasure/delivery.h"
#include "domain/erasure/redact.h"
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"
#include "domain/unit/statement.h"
#include "domain/unit/subject.h"

static void lock(gesta_unit *unit, struct holder holder)
{
    struct changeset *changes = &unit->changes;
    if (ARENA_PUSH(&unit->outgoing, changes->erased, changes->erased_count))
        changes->erased[changes->erased_count - 1] =
            (struct change_aggregate){.type = holder.type, .id = holder.id};
    else
        error_no_memory(&unit->error);
}

/* The store does the rest, under the locks of the subject and of all that hold their data. */
static void leave_to_store(gesta_unit *unit, const struct erasure *erasure)
{
    lock(unit, (struct holder){erasure->subject, SUBJECT_LOCK_TYPE});
    gesta_bytes holders = erasure->holders;
    for (struct holder holder; holders_next(&holders, &holder);)
        if (strcmp(holder.type, ERASURE_STREAM) != 0)
            lock(unit, holder);

    struct change_erasure change = {erasure->subject, erasure->is_whole, erasure->metadata,
                                    erasure->id, erasure->time};
    statement_stage_data(unit, (struct change_statement){
                                   STATEMENT_ERASURE,
                                   .erasure = arena_copy(&unit->outgoing, &change, sizeof change)});
}

/* Completes the unit's erasures, once its handler has returned. */
static gesta_status settle(gesta_unit *unit)
{
    redact_holders(unit);
    for (size_t i = 0; i < unit->privacy.erasure_count && !unit->error.status; i++) {
        const struct erasure *erasure = &unit->privacy.erasures[i];
        if (erasure->is_new)
            erasure_deliver_subject(unit, erasure->subject, erasure->id);
        leave_to_store(unit, erasure);
    }
    return unit->error.status;
}

/* The subject's own stream is listed for as long as it lacks its event. */
static bool is_new(gesta_bytes holders)
{
    for (struct holder holder; holders_next(&holders, &holder);)
        if (strcmp(holder.type, ERASURE_STREAM) == 0)
            return true;
    return false;
}

/* NULL after a failure. The address holds until the next call. */
static struct erasure *find_or_add(gesta_unit *unit, gesta_id subject)
{
    if (gesta_id_is_nil(subject))
        unit_fail(unit, GESTA_INVALID, "the nil id names no subject");
    else if (unit->listening)
        unit_fail(unit, GESTA_MISUSE, "a listener at flush may not forget");
    if (!unit_is_open(unit))
        return NULL;

    for (size_t i = 0; i < unit->privacy.erasure_count; i++)
        if (gesta_id_equal(unit->privacy.erasures[i].subject, subject))
            return &unit->privacy.erasures[i];

    struct erasure added = {subject, .id = gesta_id_new()};
    if (subject_forget(unit, subject) ||
        changeset_next_metadata(&unit->changes, &unit->outgoing, &added.metadata, &unit->error))
        return NULL;

    unit->privacy.settle_erasures = settle;
    struct erasure *erasure =
        ARENA_PUSH(&unit->arena, unit->privacy.erasures, unit->privacy.erasure_count);
    if (erasure)
        *erasure = added;
    else
        error_no_memory(&unit->error);
    return erasure;
}

/* NULL after a failure. */
static struct erasure *forget(gesta_unit *unit, gesta_id subject)
{
    const gesta_domain *domain = unit->binding->domain;
    struct lookup lookup = {.kind = LOOKUP_HOLDERS, .hash = subject};
    if (!gesta_id_is_nil(subject) && unit_may_read(unit)) {
        for (size_t i = 0; i < domain->aggregate_count; i++)
            if (domain->aggregates[i]->is_personal && unit->host->prefetch_aggregate)
                unit->host->prefetch_aggregate(unit->context, domain->aggregates[i], subject);
        lookup_ask(unit, &lookup);
        for (size_t i = 0; i < domain->aggregate_count; i++)
            if (domain->aggregates[i]->is_personal)
                gesta_get(unit, domain->aggregates[i]->state, subject);
    }

    struct erasure *erasure = find_or_add(unit, subject);
    if (!erasure)
        return NULL;
    erasure->is_whole = true;
    erasure->is_new = is_new(lookup.answer);
    erasure->holders = (gesta_bytes){
        arena_copy(&unit->outgoing, lookup.answer.data, lookup.answer.size), lookup.answer.size};
    if (!erasure->holders.data)
        error_no_memory(&unit->error);

    /* These may hold no encrypted text, and so be no holders; but they are the subject. */
    for (size_t i = 0; i < domain->aggregate_count && !unit->error.status; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        struct entry *entry = unit_entry(unit, type, subject);
        if (type->is_personal && entry->draft.version && !entry->draft.forgotten)
            holder_stage_erasure(unit, entry, erasure);
    }
    return unit->error.status ? NULL : erasure;
}

gesta_status gesta_forget(gesta_unit *unit, gesta_id subject)
{
    forget(unit, subject);
    return unit->error.status;
}

gesta_status erasure_destroy_key(gesta_unit *unit, gesta_id subject)
{
    find_or_add(unit, subject);
    return unit->error.status;
}

gesta_status erasure_import(gesta_unit *unit, struct entry *entry, const gesta_record *record)
{
    gesta_id subject = erasure_subject(record);
    struct erasure *erasure = entry ? find_or_add(unit, subject) : forget(unit, subject);
    if (!erasure)
        return unit->error.status;

    struct change_event event = changeset_imported_event(&unit->outgoing, record);
    if (entry) {
        if (!erasure_is_format_1(record))
            event.subjects =
                (struct subject_ids){arena_copy(&unit->outgoing, &subject, sizeof subject), 1};
        return holder_stage_event(unit, entry, subject, event);
    }

    erasure->id = event.id;
    erasure->time = event.time;
    erasure->metadata = event.metadata;
    return unit->outgoing.failed ? error_no_memory(&unit->error) : GESTA_OK;
}
