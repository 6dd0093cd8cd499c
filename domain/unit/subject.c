#include "domain/unit/subject.h"

#include "domain/base/error.h"
#include "domain/type/value.h"
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"

static struct hashmap_key key_of(const gesta_unit *unit, gesta_id subject)
{
    return hashmap_key_for(subject, &unit->privacy.exposure);
}

static struct subject *remember(gesta_unit *unit, struct subject subject)
{
    union hashmap_value *slot =
        hashmap_put(&unit->by_identity, &unit->arena, key_of(unit, subject.id));
    if (!slot)
        return NULL;
    slot->pointer = arena_copy(&unit->arena, &subject, sizeof subject);
    return slot->pointer;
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
        const struct entry *entry = unit_entry(unit, domain->aggregates[i], id);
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

static gesta_status prefetch_key(const struct cipher *cipher, struct subject *subject,
                                 bool encrypting, gesta_error *error)
{
    (void)encrypting;
    (void)error;
    subject_prefetch(cipher->context, subject->id);
    return GESTA_OK;
}

void subject_prefetch_all(gesta_unit *unit, gesta_value value)
{
    gesta_error ignored; /* the walk that needs the keys reports it */
    personal_visit(&(struct cipher){.find = prefetch_key, .context = unit}, value, &ignored);
}

gesta_status subject_find(gesta_unit *unit, struct subject *subject, bool encrypting)
{
    const struct subject *known = hashmap_get(&unit->by_identity, key_of(unit, subject->id));
    if (known) {
        *subject = *known;
        return GESTA_OK;
    }

    if (ask(unit, subject))
        return unit->error.status;
    if (subject->state == SUBJECT_UNKNOWN)
        return encrypting ? make_key(unit, subject) : GESTA_OK;
    return remember(unit, *subject) ? GESTA_OK : error_no_memory(&unit->error);
}

static gesta_status find_key(const struct cipher *cipher, struct subject *subject, bool encrypting,
                             gesta_error *error)
{
    (void)error; /* which is the unit's */
    gesta_unit *unit = cipher->context;
    gesta_status status = subject_find(unit, subject, encrypting);
    if (!status && (encrypting || subject->state == SUBJECT_KNOWN))
        exposure_add(&unit->privacy.exposure, &unit->arena, subject);
    return status;
}

/* Encrypting takes several times a value's size, so one that is too large is refused before. */
static gesta_status check_size(gesta_unit *unit, gesta_value value, enum json_mode mode)
{
    size_t size = 0;
    gesta_status status = value_measure(value, false, &size, &unit->error);
    if (status || size <= GESTA_MAX_EVENT_BYTES)
        return status;

    struct json_text plain;
    return json_encode(&unit->arena, value, mode, GESTA_MAX_EVENT_BYTES, &plain, &unit->error);
}

/* Points `value` at a copy whose personal texts are encrypted. */
static gesta_status encrypt_copy(gesta_unit *unit, gesta_value *value, gesta_id own)
{
    subject_prefetch_all(unit, *value);
    value->data = value_copy(&unit->arena, *value);
    if (!value->data)
        return error_no_memory(&unit->error);

    bool is_event = !gesta_id_is_nil(own);
    struct cipher cipher = {find_key, unit, &unit->arena, .refuses_forgotten = is_event};
    return personal_encrypt(&cipher, *value, own, &unit->error);
}

struct json_text subject_encode(gesta_unit *unit, gesta_arena *arena, gesta_value value,
                                enum json_mode mode, gesta_id own)
{
    if (unit->binding->domain->has_personal && !check_size(unit, value, mode))
        encrypt_copy(unit, &value, own);

    struct json_text json = {0};
    if (!unit->error.status)
        json_encode(arena, value, mode, GESTA_MAX_EVENT_BYTES, &json, &unit->error);
    if (!unit->error.status)
        return json;

    if (unit->error.status != GESTA_REFUSED)
        error_wrap(&unit->error, unit->error.status, "\"%s\"", value.type->name);
    return (struct json_text){0};
}

gesta_status subject_open(gesta_unit *unit, gesta_value value)
{
    if (unit->binding->domain->has_personal) {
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

void subject_add_to_entry(gesta_unit *unit, struct entry *entry, struct subject_ids subjects)
{
    for (size_t i = 0; entry->type->is_personal && i < subjects.count; i++) {
        gesta_id id = subjects.ids[i];
        if (has_subject(entry, id))
            continue;

        if (!entry->subjects.count)
            exposure_add_aggregate(&entry->subjects, &unit->arena, entry->base);
        const struct subject *known = hashmap_get(&unit->by_identity, key_of(unit, id));
        exposure_add(&entry->subjects, &unit->arena, known ? known : &(struct subject){.id = id});
        entry->draft.subjects = entry->subjects.subjects;
        entry->draft.subject_count = entry->subjects.count;
    }
}

void exposure_add_unit(struct exposure *exposure, gesta_arena *arena, const gesta_unit *unit)
{
    exposure->has_others |= unit->privacy.exposure.has_others;
    for (size_t i = 0; i < unit->privacy.exposure.count; i++)
        exposure_add(exposure, arena, &unit->privacy.exposure.subjects[i]);

    /* What new events brought into a state has been encrypted, and so is listed already. */
    for (size_t i = 0; i < unit->entry_count; i++)
        exposure_add_aggregate(exposure, arena, unit->entries[i]->base);
}

bool subject_keys_name(gesta_bytes keys, gesta_id subject)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++)
        if (gesta_id_equal(all[i].subject, subject))
            return true;
    return false;
}

/* The subject's key as the store will have it. False if there is none, or the unit has failed. */
static bool find_wrapped_key(gesta_unit *unit, gesta_id id, struct wrapped_key *key)
{
    const struct wrapped_key *staged = staged_key(unit, id);
    if (staged) {
        *key = *staged;
        return true;
    }

    struct subject subject = {.id = id};
    if (subject_find(unit, &subject, false) || subject.state == SUBJECT_UNKNOWN)
        return false;
    *key = subject.state == SUBJECT_KNOWN ? cipher_wrap(&unit->binding->wrapper, id, &subject.key)
                                          : (struct wrapped_key){.subject = id};
    return true;
}

gesta_status subject_record(gesta_unit *unit, const struct change_event *event,
                            gesta_record *record)
{
    const struct entry *entry = unit->entries[event->aggregate];
    struct wrapped_key *keys = NULL;
    size_t count = 0;
    for (size_t i = 0; i < event->subjects.count; i++) {
        struct wrapped_key key;
        if (find_wrapped_key(unit, event->subjects.ids[i], &key) &&
            ARENA_PUSH(&unit->arena, keys, count))
            keys[count - 1] = key;
    }

    *record = (gesta_record){.id = event->id,
                             .aggregate_type = entry->type->state->name,
                             .aggregate_id = entry->id,
                             .version = event->version,
                             .type = event->type,
                             .json = event->json.text,
                             .keys = {keys, count * sizeof *keys}};
    return unit_accept(unit, GESTA_OK, "");
}
