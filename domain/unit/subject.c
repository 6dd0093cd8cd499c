#include "domain/unit/subject.h"

#include "domain/base/error.h"
#include "domain/type/value.h"
#include "domain/unit/lookup.h"

static struct hashmap_key key_of(const gesta_unit *unit, gesta_id subject)
{
    return hashmap_key_for(subject, &unit->exposure);
}

static struct subject *remember(gesta_unit *unit, struct subject subject)
{
    union hashmap_value *slot =
        hashmap_put(&unit->by_identity, &unit->arena, key_of(unit, subject.id));
    return slot ? slot->pointer = arena_copy(&unit->arena, &subject, sizeof subject) : NULL;
}

static gesta_status make_key(gesta_unit *unit, struct subject *subject)
{
    struct changeset *changes = &unit->changes;
    *subject = (struct subject){subject->id, SUBJECT_KNOWN, cipher_key_new()};
    if (!unit_has_room(unit, 1))
        return unit->error.status;
    if (!remember(unit, *subject) ||
        !ARENA_PUSH(&unit->outgoing, changes->subjects, changes->subject_count))
        return error_no_memory(&unit->error);
    changes->subjects[changes->subject_count - 1] =
        cipher_wrap(&unit->binding->wrapper, subject->id, &subject->key);
    return GESTA_OK;
}

static struct wrapped_key *staged_key(const gesta_unit *unit, gesta_id subject)
{
    for (size_t i = 0; i < unit->changes.subject_count; i++)
        if (gesta_id_equal(unit->changes.subjects[i].subject, subject))
            return &unit->changes.subjects[i];
    return NULL;
}

gesta_status subject_forget(gesta_unit *unit, gesta_id subject)
{
    struct wrapped_key *staged = staged_key(unit, subject);
    if (staged)
        *staged = (struct wrapped_key){.subject = subject};
    return remember(unit, (struct subject){subject, .state = SUBJECT_FORGOTTEN})
               ? GESTA_OK
               : error_no_memory(&unit->error);
}

/* An aggregate brings its own subject's key along, and a new one is taken to have none. Gives that
 * key, or else NULL and the look-up that finds it. */
static const struct subject *find_brought(const gesta_unit *unit, gesta_id id,
                                          struct lookup *lookup)
{
    const gesta_domain *domain = unit->binding->domain;
    *lookup =
        (struct lookup){.kind = LOOKUP_SUBJECT, .hash = id, .after = unit->binding->secret_check};
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct entry *entry =
            hashmap_get(&unit->by_identity, hashmap_key_for(id, domain->aggregates[i]));
        const struct subject *brought = entry ? aggregate_subject(entry->base, id) : NULL;
        if (brought && brought->state == SUBJECT_KNOWN)
            return brought;
        if (entry && entry->assumed)
            lookup->answer.data = "";
    }
    return NULL;
}

static gesta_status ask(gesta_unit *unit, struct subject *subject)
{
    struct lookup lookup;
    const struct subject *brought = find_brought(unit, subject->id, &lookup);
    if (brought) {
        *subject = *brought;
        return GESTA_OK;
    }

    lookup_ask(unit, &lookup);
    return unit->error.status ? unit->error.status
                              : personal_find(unit->binding, lookup.answer, subject, &unit->error);
}

void subject_prefetch(gesta_unit *unit, gesta_id subject)
{
    struct lookup lookup;
    if (!hashmap_get(&unit->by_identity, key_of(unit, subject)) &&
        !find_brought(unit, subject, &lookup))
        lookup_prefetch(unit, &lookup);
}

static gesta_status prefetch_key(const struct cipher *cipher, struct subject *subject, bool sealing,
                                 gesta_error *error)
{
    (void)sealing;
    (void)error;
    subject_prefetch(cipher->context, subject->id);
    return GESTA_OK;
}

void subject_prefetch_all(gesta_unit *unit, gesta_value value)
{
    gesta_error ignored; /* the walk that needs the keys reports it */
    personal_visit(&(struct cipher){.find = prefetch_key, .context = unit}, value, &ignored);
}

gesta_status subject_find(gesta_unit *unit, struct subject *subject, bool sealing)
{
    const struct subject *known = hashmap_get(&unit->by_identity, key_of(unit, subject->id));
    if (known) {
        *subject = *known;
        return GESTA_OK;
    }
    if (ask(unit, subject) || (subject->state == SUBJECT_UNKNOWN && !sealing))
        return unit->error.status;
    if (subject->state != SUBJECT_UNKNOWN)
        return remember(unit, *subject) ? GESTA_OK : error_no_memory(&unit->error);
    return make_key(unit, subject);
}

static bool seals(const gesta_unit *unit)
{
    return unit->binding->domain->has_personal && !unit->is_replay;
}

static gesta_status find_key(const struct cipher *cipher, struct subject *subject, bool sealing,
                             gesta_error *error)
{
    (void)error; /* which is the unit's */
    gesta_unit *unit = cipher->context;
    gesta_status status = subject_find(unit, subject, sealing);
    if (!status && (sealing || subject->state == SUBJECT_KNOWN))
        exposure_add(&unit->exposure, &unit->arena, subject);
    return status;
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
    struct cipher cipher = {find_key, unit, &unit->arena, !gesta_id_is_nil(own)};
    bool is_sealed = seals(unit) && !is_too_large(unit, value, mode);
    if (is_sealed)
        subject_prefetch_all(unit, value);
    if (is_sealed && !(value.data = value_copy(&unit->arena, value)))
        error_no_memory(&unit->error);
    else if (is_sealed)
        personal_encrypt(&cipher, value, own, &unit->error);
    if (!unit->error.status)
        json_encode(arena, value, mode, GESTA_MAX_EVENT_BYTES, &json, &unit->error);
    if (unit->error.status && unit->error.status != GESTA_REFUSED)
        error_wrap(&unit->error, unit->error.status, "\"%s\"", value.type->name);
    return unit->error.status ? (struct json_text){0} : json;
}

gesta_status subject_open(gesta_unit *unit, gesta_value value)
{
    if (seals(unit)) {
        subject_prefetch_all(unit, value);
        personal_decrypt(&(struct cipher){find_key, unit, .arena = &unit->arena}, value,
                         &unit->error);
    }
    return unit->error.status;
}

/* Most aggregates have one subject, and so never need a list of their own in a unit. */
static bool has_subject(const struct entry *entry, gesta_id subject)
{
    return entry->subjects.count ? exposure_find(&entry->subjects, subject)
                                 : aggregate_subject(entry->base, subject);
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
    for (gesta_id id; entry->type->is_personal && (json = cipher_find(json, &id)); json++) {
        if (has_subject(entry, id))
            continue;
        const struct subject *known = hashmap_get(&unit->by_identity, key_of(unit, id));
        add_subject(unit, entry, known ? known : &(struct subject){.id = id});
    }
}

void subject_note_stored(gesta_unit *unit, struct entry *entry, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; entry->type->is_personal && i < keys.size / sizeof *all; i++) {
        struct subject subject = {.id = all[i].subject};
        if (!cipher_is_forgotten(&all[i]) && !has_subject(entry, subject.id) &&
            !personal_find(unit->binding, (gesta_bytes){&all[i], sizeof *all}, &subject, NULL))
            add_subject(unit, entry, &subject);
    }
}

void subject_picture(const struct entry *entry, struct aggregate *after)
{
    const struct aggregate *same = entry->redacted ? entry->redacted : entry->base;
    if (entry->subjects.count && !entry->redacted) {
        after->subjects = entry->subjects.subjects;
        after->subject_count = entry->subjects.count;
    } else if (same) {
        after->subjects = same->subjects;
        after->subject_count = same->subject_count;
    }
}

bool subject_keys_name(gesta_bytes keys, gesta_id subject)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++)
        if (gesta_id_equal(all[i].subject, subject))
            return true;
    return false;
}

static void add_wrapped_key(gesta_unit *unit, gesta_id id, struct wrapped_key **keys, size_t *count)
{
    const struct wrapped_key *staged = staged_key(unit, id);
    struct subject subject = {id, .state = SUBJECT_KNOWN};
    if (!staged && (subject_find(unit, &subject, false) || subject.state == SUBJECT_UNKNOWN))
        return;

    struct wrapped_key *key = ARENA_PUSH(&unit->arena, *keys, *count);
    if (key && staged)
        *key = *staged;
    else if (key && subject.state == SUBJECT_KNOWN)
        *key = cipher_wrap(&unit->binding->wrapper, id, &subject.key);
    else if (key)
        *key = (struct wrapped_key){.subject = id};
}

gesta_status subject_record(gesta_unit *unit, const struct change_event *event,
                            gesta_record *record)
{
    const struct entry *entry = unit->entries[event->aggregate];
    const char *json = event->json.text;

    struct wrapped_key *keys = NULL;
    size_t count = 0;
    const char *next = json;
    for (gesta_id id; (next = cipher_find(next, &id)); next++)
        if (!subject_keys_name((gesta_bytes){keys, count * sizeof *keys}, id))
            add_wrapped_key(unit, id, &keys, &count);

    *record = (gesta_record){.id = event->id,
                             .aggregate_type = entry->type->state->name,
                             .aggregate_id = entry->id,
                             .version = event->version,
                             .type = event->type,
                             .json = json,
                             .keys = {keys, count * sizeof *keys}};
    return unit_accept(unit, GESTA_OK, "");
}
