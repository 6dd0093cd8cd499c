#include "domain/model/personal.h"

#include "domain/base/error.h"
#include "domain/type/field.h"
#include "domain/type/type.h"

/* Format 1 stored this event without a subject. */
GESTA_TYPE(gesta_forgotten, "gesta:Forgotten",
           GESTA_FIELD(gesta_forgotten, subject,
                       .fallback = "\"00000000-0000-0000-0000-000000000000\""));
const gesta_reason gesta_subject_forgotten = {
    "SubjectForgotten", "the subject of this personal data has been forgotten"};

bool personal_has_erased(const gesta_type *type, const void *data)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        if (!field->of && field->kind != GESTA_KIND_TEXT)
            continue;

        struct items items = field_items(field, data);
        for (size_t k = 0; k < items.count; k++) {
            const char *item = items.first + k * field->size;
            if (field->of ? personal_has_erased(field->of, item)
                          : gesta_is_erased(load_pointer(item)))
                return true;
        }
    }
    return false;
}

enum walk_purpose {
    TO_ENCRYPT,
    TO_DECRYPT,
    TO_VISIT
};

struct walk {
    const struct cipher *cipher;
    enum walk_purpose purpose;
    struct subject subject; /* of the last text, since the next usually has the same */
    gesta_error *error;
};

static gesta_status find_subject(struct walk *walk, gesta_id subject)
{
    if (gesta_id_equal(walk->subject.id, subject))
        return GESTA_OK;
    walk->subject = (struct subject){.id = subject};
    return walk->cipher->find(walk->cipher, &walk->subject, walk->purpose != TO_DECRYPT,
                              walk->error);
}

static gesta_status encrypt_text(struct walk *walk, const gesta_field *field, const char **text,
                                 gesta_id subject)
{
    if (gesta_id_is_nil(subject) && field->subject)
        return error_set(walk->error, GESTA_INVALID, "%s: its subject is the nil id", field->name);
    if (gesta_id_is_nil(subject))
        return error_set(walk->error, GESTA_MISUSE,
                         "%s: it is personal, and outside an event it needs a .subject",
                         field->name);

    gesta_status status = find_subject(walk, subject);
    if (status)
        return status;
    if (walk->subject.state == SUBJECT_FORGOTTEN) {
        *text = GESTA_ERASED;
        return walk->cipher->refuses_forgotten ? error_refuse(walk->error, &gesta_subject_forgotten)
                                               : GESTA_OK;
    }

    *text = cipher_encrypt(walk->cipher->arena, subject, &walk->subject.key, *text);
    return *text ? GESTA_OK : error_no_memory(walk->error);
}

static gesta_status decrypt_text(struct walk *walk, const gesta_field *field, const char **text)
{
    gesta_id subject;
    if (!cipher_subject_of(*text, &subject)) /* it was stored before its field was personal */
        return GESTA_OK;

    gesta_status status = find_subject(walk, subject);
    if (status)
        return status;
    if (walk->subject.state == SUBJECT_FORGOTTEN) {
        *text = GESTA_ERASED;
        return GESTA_OK;
    }

    bool has_key = walk->subject.state == SUBJECT_KNOWN;
    *text = has_key ? cipher_decrypt(walk->cipher->arena, &walk->subject.key, *text) : NULL;
    if (*text)
        return GESTA_OK;
    if (walk->cipher->arena->failed)
        return error_no_memory(walk->error);
    return error_set(walk->error, GESTA_INCOMPATIBLE, "%s: the key of subject %s %s", field->name,
                     gesta_id_format(subject).text,
                     has_key ? "does not open it" : "is missing from the store");
}

static gesta_id subject_of(const gesta_type *type, const gesta_field *field, const char *data,
                           gesta_id own)
{
    if (field->subject)
        memcpy(&own, data + type_field_named(type, field->subject)->offset, sizeof own);
    return own;
}

static gesta_status walk_text(struct walk *walk, const gesta_field *field, char *item,
                              gesta_id subject)
{
    const char *text = load_pointer(item);
    if (!text || gesta_is_erased(text))
        return GESTA_OK;
    if (walk->purpose == TO_VISIT)
        return gesta_id_is_nil(subject) ? GESTA_OK : find_subject(walk, subject);

    gesta_status status = walk->purpose == TO_ENCRYPT ? encrypt_text(walk, field, &text, subject)
                                                      : decrypt_text(walk, field, &text);
    if (!status)
        store_pointer(item, text);
    return status;
}

static gesta_status walk_struct(struct walk *walk, const gesta_type *type, const char *data,
                                gesta_id own)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < type->field_count && !status; i++) {
        const gesta_field *field = &type->fields[i];
        if (!field->personal && !field->of)
            continue;

        struct items items = field_items(field, data);
        gesta_id subject = subject_of(type, field, data, own);
        for (size_t k = 0; k < items.count && !status; k++) {
            char *item = (char *)items.first + k * field->size;
            status = field->of ? walk_struct(walk, field->of, item, subject)
                               : walk_text(walk, field, item, subject);
        }
    }
    return status;
}

gesta_status personal_encrypt(const struct cipher *cipher, gesta_value value, gesta_id own,
                              gesta_error *error)
{
    return walk_struct(&(struct walk){cipher, TO_ENCRYPT, .error = error}, value.type, value.data,
                       own);
}

gesta_status personal_decrypt(const struct cipher *cipher, gesta_value value, gesta_error *error)
{
    return walk_struct(&(struct walk){cipher, TO_DECRYPT, .error = error}, value.type, value.data,
                       (gesta_id){0});
}

gesta_status personal_visit(const struct cipher *cipher, gesta_value value, gesta_error *error)
{
    return walk_struct(&(struct walk){cipher, TO_VISIT, .error = error}, value.type, value.data,
                       (gesta_id){0});
}

static bool unwrap(const struct binding *binding, const struct wrapped_key *wrapped,
                   struct cipher_key *key)
{
    if (cipher_unwrap(&binding->wrapper, wrapped, key))
        return true;
    return binding->has_previous && cipher_unwrap(&binding->previous_wrapper, wrapped, key);
}

gesta_status personal_find(const struct binding *binding, gesta_bytes keys, struct subject *subject,
                           gesta_error *error)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        if (!gesta_id_equal(all[i].subject, subject->id))
            continue;
        subject->state = cipher_is_forgotten(&all[i]) ? SUBJECT_FORGOTTEN : SUBJECT_KNOWN;
        if (subject->state == SUBJECT_FORGOTTEN || unwrap(binding, &all[i], &subject->key))
            break;
        return error_set(error, GESTA_INCOMPATIBLE,
                         "the key of subject %s is wrapped by another secret than this program's",
                         gesta_id_format(subject->id).text);
    }
    return GESTA_OK;
}

struct record_keys {
    const struct binding *binding;
    gesta_bytes keys;
};

static gesta_status find_in_record(const struct cipher *cipher, struct subject *subject,
                                   bool encrypting, gesta_error *error)
{
    (void)encrypting;
    const struct record_keys *record = cipher->context;
    return personal_find(record->binding, record->keys, subject, error);
}

gesta_status personal_open_record(const struct binding *binding, const gesta_record *record,
                                  gesta_arena *arena, gesta_value event, gesta_error *error)
{
    struct record_keys keys = {binding, record->keys};
    return personal_decrypt(&(struct cipher){find_in_record, &keys, .arena = arena}, event, error);
}

struct subject_ids personal_subjects(gesta_arena *arena, const char *json)
{
    gesta_id *ids = NULL;
    size_t count = 0;
    struct hashmap seen = {0}; /* all but the first: most have only one, and need no table */
    for (gesta_id subject; (json = cipher_find(json, &subject)); json++) {
        if (count && gesta_id_equal(subject, ids[0]))
            continue;
        if (count) {
            union hashmap_value *times = hashmap_put(&seen, arena, hashmap_key_for(subject, NULL));
            if (!times || times->number++)
                continue;
        }
        if (ARENA_PUSH(arena, ids, count))
            ids[count - 1] = subject;
    }
    return (struct subject_ids){ids, count};
}

void personal_note_event(gesta_domain *domain, struct aggregate_type *type, const gesta_type *event)
{
    if (type->is_personal || !type_is_personal(event))
        return;

    /* Its first personal event also makes it one that an erasure may give an event. */
    if (!ARENA_PUSH(&domain->arena, type->events, type->event_count))
        return;
    type->events[type->event_count - 1] = (struct event_rule){.type = &gesta_forgotten_type};
    type->is_personal = true;
}
