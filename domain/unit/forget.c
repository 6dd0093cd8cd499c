#include "domain/unit/forget.h"

#include "domain/base/error.h"
#include "domain/base/id_array.h"
#include "domain/unit/erasure_delivery.h"
#include "domain/unit/lookup.h"
#include "domain/unit/redact.h"
#include "domain/unit/statement.h"
#include "domain/unit/subject.h"

bool holders_next(gesta_bytes *holders, struct holder *holder)
{
    const char *next = holders->data;
    const char *end = holders->size > sizeof holder->id
                          ? memchr(next + sizeof holder->id, 0, holders->size - sizeof holder->id)
                          : NULL;
    if (!end)
        return false;

    memcpy(&holder->id, next, sizeof holder->id);
    holder->type = next + sizeof holder->id;
    *holders = (gesta_bytes){end + 1, holders->size - (size_t)(end + 1 - next)};
    return true;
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

    for (size_t i = 0; i < unit->erasure_count; i++)
        if (gesta_id_equal(unit->erasures[i].subject, subject))
            return &unit->erasures[i];

    struct erasure added = {subject, .id = gesta_id_new()};
    if (subject_forget(unit, subject) ||
        changeset_next_metadata(&unit->changes, &unit->outgoing, &added.metadata, &unit->error))
        return NULL;
    struct erasure *erasure = ARENA_PUSH(&unit->arena, unit->erasures, unit->erasure_count);
    if (erasure)
        *erasure = added;
    else
        error_no_memory(&unit->error);
    return erasure;
}

static gesta_status add_event(gesta_unit *unit, struct entry *entry, gesta_id subject,
                              struct change_event event)
{
    event.aggregate = entry->place;
    event.version = entry->version + 1;
    event.is_erasure = true;
    if (unit->outgoing.failed)
        return error_no_memory(&unit->error);
    if (changeset_add_event(&unit->changes, &unit->outgoing, event, &unit->error))
        return unit->error.status;

    entry->version++;
    entry->forgotten |= gesta_id_equal(entry->id, subject);
    entry->just_forgotten = entry->has_erased = true;
    return GESTA_OK;
}

gesta_status forget_stage_event(gesta_unit *unit, struct entry *entry,
                                const struct erasure *erasure)
{
    gesta_id subject = erasure->subject;
    const char *json =
        arena_print(&unit->outgoing, "{\"subject\":\"%s\"}", gesta_id_format(subject).text);
    return add_event(unit, entry, subject,
                     (struct change_event){.type = gesta_id_equal(entry->id, subject)
                                                       ? ERASURE_FORGOTTEN
                                                       : ERASURE_REDACTED,
                                           .json = {json, json ? strlen(json) : 0},
                                           .metadata = erasure->metadata,
                                           .subjects = id_array(&unit->outgoing, &subject, 1)});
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
        struct entry *entry = hashmap_get(&unit->by_identity, hashmap_key_for(subject, type));
        if (type->is_personal && entry->version && !entry->forgotten)
            forget_stage_event(unit, entry, erasure);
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
        event.subjects =
            erasure_is_format_1(record) ? NULL : id_array(&unit->outgoing, &subject, 1);
        return add_event(unit, entry, subject, event);
    }

    erasure->id = event.id;
    erasure->time = event.time;
    erasure->metadata = event.metadata;
    return unit->outgoing.failed ? error_no_memory(&unit->error) : GESTA_OK;
}

static void lock(gesta_unit *unit, struct holder holder)
{
    struct changeset *changes = &unit->changes;
    if (ARENA_PUSH(&unit->outgoing, changes->erased, changes->erased_count))
        changes->erased[changes->erased_count - 1] =
            (struct change_aggregate){.type = holder.type, .id = holder.id};
    else
        error_no_memory(&unit->error);
}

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

gesta_status forget_settle(gesta_unit *unit)
{
    redact_holders(unit);
    for (size_t i = 0; i < unit->erasure_count && !unit->error.status; i++) {
        const struct erasure *erasure = &unit->erasures[i];
        if (erasure->is_new)
            erasure_deliver_subject(unit, erasure->subject, erasure->id);
        leave_to_store(unit, erasure);
    }
    return unit->error.status;
}
