#include "domain/subject.h"

#include "domain/error.h"
#include "domain/lookup.h"
#include "domain/value.h"

#include <endian.h>

void subject_rely_on(gesta_unit *unit, const struct image *image)
{
    struct changeset *changes = &unit->changes;
    if (!unit->binding->schema || unit->is_replay ||
        (unit->erasures && be64toh(*unit->erasures) <= (uint64_t)image->erasures))
        return;
    if (!unit->erasures) {
        uint64_t *answer = ARENA_NEW(&unit->outgoing, uint64_t);
        if (!answer || !ARENA_PUSH(&unit->outgoing, changes->looks, changes->look_count)) {
            unit_fail(unit, GESTA_FAILED, "out of memory");
            return;
        }
        changes->looks[changes->look_count - 1] = ERASURES_LOOK;
        changes->looks[changes->look_count - 1].answer = (gesta_bytes){answer, sizeof *answer};
        unit->erasures = answer;
    }
    *unit->erasures = htobe64((uint64_t)image->erasures);
}

static struct table_key key_of(const gesta_unit *unit, gesta_id subject)
{
    return table_key_for(subject, &unit->erasures);
}

static struct subject *remember(gesta_unit *unit, struct subject subject)
{
    union table_value *slot = table_put(&unit->by_identity, &unit->arena, key_of(unit, subject.id));
    return slot ? slot->pointer = arena_copy(&unit->arena, &subject, sizeof subject) : NULL;
}

/* Its last word on a subject's key replaces an earlier one. */
static gesta_status stage(gesta_unit *unit, struct subject subject)
{
    struct changeset *changes = &unit->changes;
    size_t place = subject.state == SUBJECT_KNOWN ? changes->subject_count : 0;
    while (place < changes->subject_count &&
           !gesta_id_equal(changes->subjects[place].subject, subject.id))
        place++;
    if (!unit_has_room(unit, 1))
        return unit->error.status;
    if (!remember(unit, subject) ||
        (place == changes->subject_count &&
         !ARENA_PUSH(&unit->outgoing, changes->subjects, changes->subject_count)))
        return error_no_memory(&unit->error);
    changes->subjects[place] = subject.state == SUBJECT_KNOWN
                                   ? seal_wrap(&unit->binding->wrapper, subject.id, &subject.key)
                                   : (struct wrapped_key){.subject = subject.id};
    return GESTA_OK;
}

/* An aggregate brings its own subject's key along, and a new one is taken to have none. */
static gesta_status ask(gesta_unit *unit, struct subject *subject)
{
    const gesta_domain *domain = unit->binding->domain;
    struct look look = {
        .kind = LOOK_SUBJECT, .hash = subject->id, .after = unit->binding->secret_check};
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct entry *entry =
            table_get(&unit->by_identity, table_key_for(subject->id, domain->aggregates[i]));
        const struct subject *brought = entry ? image_subject(entry->base, subject->id) : NULL;
        if (brought && brought->state == SUBJECT_KNOWN) {
            *subject = *brought;
            return GESTA_OK;
        }
        if (entry && entry->assumed)
            look.answer.data = "";
    }
    look_ask(unit, &look);
    return unit->error.status ? unit->error.status
                              : personal_find(unit->binding, look.answer, subject, &unit->error);
}

gesta_status subject_find(gesta_unit *unit, struct subject *subject, bool sealing)
{
    const struct subject *known = table_get(&unit->by_identity, key_of(unit, subject->id));
    if (known) {
        *subject = *known;
        return GESTA_OK;
    }
    if (ask(unit, subject) || (subject->state == SUBJECT_UNKNOWN && !sealing))
        return unit->error.status;
    if (subject->state != SUBJECT_UNKNOWN)
        return remember(unit, *subject) ? GESTA_OK : error_no_memory(&unit->error);
    *subject = (struct subject){subject->id, SUBJECT_KNOWN, seal_key_new()};
    return stage(unit, *subject);
}

static bool seals(const gesta_unit *unit)
{
    return unit->binding->domain->has_personal && unit->binding->schema && !unit->is_replay;
}

/* Goes on past a key that is pending, so that all are fetched at once. */
static gesta_status find_or_pend(const struct cipher *cipher, struct subject *subject, bool sealing,
                                 gesta_error *error)
{
    (void)error; /* which is the unit's */
    gesta_unit *unit = cipher->context;
    gesta_status status = subject_find(unit, subject, sealing);
    if (!status && (sealing || subject->state == SUBJECT_KNOWN))
        exposure_add(&unit->exposure, &unit->arena, subject);
    if (status == GESTA_PENDING)
        subject->state = sealing ? SUBJECT_KNOWN : SUBJECT_FORGOTTEN;
    return status == GESTA_PENDING ? GESTA_OK : status;
}

/* Tells before it is copied and sealed, which would take several times its size. */
static bool is_too_large(gesta_unit *unit, gesta_value value, enum json_mode mode)
{
    size_t size = 0;
    struct json_text plain;
    return value_measure(value, false, &size, &unit->error) ||
           (size > GESTA_MAX_EVENT_BYTES &&
            json_encode(&unit->arena, value, mode, GESTA_MAX_EVENT_BYTES, &plain, &unit->error));
}

struct json_text subject_encode(gesta_unit *unit, gesta_arena *arena, gesta_value value,
                                enum json_mode mode, gesta_id own)
{
    struct json_text json = {0};
    struct cipher cipher = {find_or_pend, unit, &unit->arena, !gesta_id_is_nil(own)};
    bool is_sealed = seals(unit) && !is_too_large(unit, value, mode);
    if (is_sealed && !(value.data = value_copy(&unit->arena, value)))
        error_no_memory(&unit->error);
    else if (is_sealed)
        personal_seal(&cipher, value, own, &unit->error);
    if (!unit->error.status)
        json_encode(arena, value, mode, GESTA_MAX_EVENT_BYTES, &json, &unit->error);
    if (unit->error.status && unit->error.status != GESTA_REFUSED)
        error_wrap(&unit->error, unit->error.status, "\"%s\"", value.type->name);
    return unit->error.status ? (struct json_text){0} : json;
}

gesta_status subject_open(gesta_unit *unit, gesta_value value)
{
    if (seals(unit))
        personal_open(&(struct cipher){find_or_pend, unit, .arena = &unit->arena}, value,
                      &unit->error);
    return unit->error.status;
}

/* Most aggregates have one subject, and so never need a list of their own in a unit. */
static bool has_subject(const struct entry *entry, gesta_id subject)
{
    return entry->subjects.count ? exposure_find(&entry->subjects, subject)
                                 : image_subject(entry->base, subject);
}

static void add_subject(gesta_unit *unit, struct entry *entry, const struct subject *subject)
{
    size_t inherited = entry->base && !entry->subjects.count ? entry->base->subject_count : 0;
    for (size_t i = 0; i < inherited; i++)
        exposure_add(&entry->subjects, &unit->arena, &entry->base->subjects[i]);
    exposure_add(&entry->subjects, &unit->arena, subject);
}

void subject_note_sealed(gesta_unit *unit, struct entry *entry, const char *json)
{
    for (gesta_id id; entry->type->is_personal && (json = seal_find(json, &id)); json++) {
        if (has_subject(entry, id))
            continue;
        const struct subject *known = table_get(&unit->by_identity, key_of(unit, id));
        add_subject(unit, entry, known ? known : &(struct subject){.id = id});
    }
}

void subject_note_stored(gesta_unit *unit, struct entry *entry, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; entry->type->is_personal && i < keys.size / sizeof *all; i++) {
        struct subject subject = {.id = all[i].subject};
        if (!seal_is_forgotten(&all[i]) && !has_subject(entry, subject.id) &&
            !personal_find(unit->binding, (gesta_bytes){&all[i], sizeof *all}, &subject, NULL))
            add_subject(unit, entry, &subject);
    }
}

void subject_picture(const gesta_unit *unit, const struct entry *entry, struct image *after)
{
    const struct image *base = entry->base;
    after->erasures = base ? base->erasures : unit->erasures_at_start;
    if (entry->subjects.count) {
        after->subjects = entry->subjects.subjects;
        after->subject_count = entry->subjects.count;
    } else if (base) {
        after->subjects = base->subjects;
        after->subject_count = base->subject_count;
    }
}

gesta_status gesta_forget(gesta_unit *unit, gesta_id subject)
{
    const gesta_domain *domain = unit->binding->domain;
    if (gesta_id_is_nil(subject))
        return unit_fail(unit, GESTA_INVALID, "the nil id names no subject");
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate *type = domain->aggregates[i];
        if (type->is_personal)
            gesta_get(unit, type->state, subject);
        struct entry *entry = table_get(&unit->by_identity, table_key_for(subject, type));
        if (type->is_personal && entry && entry->version && !entry->forgotten && unit_is_open(unit))
            entry_emit(unit, entry, GESTA_EMPTY(gesta_forgotten));
    }
    if (!unit_is_open(unit))
        return unit->error.status;
    return stage(unit, (struct subject){subject, .state = SUBJECT_FORGOTTEN});
}
