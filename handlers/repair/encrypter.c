#include "handlers/repair/encrypter.h"

#include "domain/base/error.h"
#include "domain/erasure/forget.h"
#include "domain/import/plaintext.h"
#include "handlers/store/loader.h"

/* The work on one record. */
struct record_work {
    struct encrypter *encrypter;
    gesta_bytes given;        /* the keys that came with it */
    struct wrapped_key *keys; /* that it is to be stored with */
    size_t count;
    bool is_pending;
};

struct encrypter_key *encrypter_want(struct encrypter *encrypter, gesta_id subject)
{
    union hashmap_value *slot =
        hashmap_put(&encrypter->by_id, encrypter->arena, hashmap_key_for(subject, NULL));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct encrypter_key *key = ARENA_NEW(encrypter->arena, struct encrypter_key);
    if (!key || !ARENA_PUSH(encrypter->arena, encrypter->keys, encrypter->count))
        return NULL;
    key->subject.id = subject;
    return slot->pointer = encrypter->keys[encrypter->count - 1] = key;
}

void encrypter_want_for(struct encrypter *encrypter, const struct aggregate_type *type,
                        const gesta_record *record)
{
    const struct wrapped_key *keys = record->keys.data;
    for (size_t i = 0; i < record->keys.size / sizeof *keys; i++)
        encrypter_want(encrypter, keys[i].subject);
    if (type->is_personal)
        encrypter_want(encrypter, record->aggregate_id);
}

static struct lookup encrypter_lookup(const struct encrypter *encrypter, gesta_id subject)
{
    return (struct lookup){
        .kind = LOOKUP_SUBJECT, .hash = subject, .after = encrypter->binding->secret_check};
}

gesta_status encrypter_learn(struct encrypter *encrypter, struct encrypter_key *key,
                             gesta_bytes answer, gesta_error *error)
{
    key->stored = (gesta_bytes){"", 0};
    key->subject.state = SUBJECT_UNKNOWN;
    if (answer.size != sizeof key->wrapped)
        return GESTA_OK;

    memcpy(&key->wrapped, answer.data, sizeof key->wrapped);
    key->stored =
        (gesta_bytes){arena_copy(encrypter->arena, answer.data, answer.size), answer.size};
    return key->stored.data ? personal_find(encrypter->binding, answer, &key->subject, error)
                            : error_no_memory(error);
}

gesta_status encrypter_fetch(struct encrypter *encrypter, int64_t deadline_us, gesta_error *error)
{
    struct loader loader = loader_for(encrypter->store, NULL);
    for (size_t i = encrypter->fetched; i < encrypter->count; i++) {
        struct lookup lookup = encrypter_lookup(encrypter, encrypter->keys[i]->subject.id);
        loader_want_lookup(&loader, &lookup);
    }

    gesta_status status = encrypter->arena->failed ? error_no_memory(error)
                                                   : loader_fetch(&loader, deadline_us, error);
    for (size_t i = 0; !status && i < loader.lookup_count; i++)
        status = encrypter_learn(encrypter, encrypter->keys[encrypter->fetched++],
                                 loader.lookups[i].lookup.answer, error);
    loader_free(&loader);
    return status;
}

/* NULL if it has yet to be fetched, or memory has run out. */
static struct encrypter_key *fetched_key(struct record_work *work, gesta_id subject)
{
    struct encrypter_key *key = encrypter_want(work->encrypter, subject);
    if (key && key->stored.data)
        return key;
    work->is_pending = true;
    return NULL;
}

static void list_key(struct record_work *work, struct wrapped_key wrapped)
{
    for (size_t i = 0; i < work->count; i++)
        if (gesta_id_equal(work->keys[i].subject, wrapped.subject))
            return;
    if (ARENA_PUSH(work->encrypter->arena, work->keys, work->count))
        work->keys[work->count - 1] = wrapped;
}

static gesta_status take_key(struct record_work *work, const struct wrapped_key *given,
                             gesta_error *error)
{
    const struct binding *binding = work->encrypter->binding;
    struct encrypter_key *key = fetched_key(work, given->subject);
    if (!key)
        return GESTA_OK;

    /* An erasure is the caller's to carry out, and only if it takes the record. */
    if (cipher_is_forgotten(given)) {
        list_key(work, *given);
        return GESTA_OK;
    }

    if (key->subject.state == SUBJECT_UNKNOWN) {
        struct subject subject = {.id = given->subject};
        if (personal_find(binding, (gesta_bytes){given, sizeof *given}, &subject, error))
            return error_wrap(error, GESTA_INCOMPATIBLE,
                              "give the secret of its old store as "
                              "`previous_secret`");
        bool is_current = cipher_unwrap(&binding->wrapper, given, &subject.key);
        key->subject = subject;
        key->wrapped =
            is_current ? *given : cipher_wrap(&binding->wrapper, subject.id, &subject.key);
    }
    list_key(work, key->wrapped);
    return GESTA_OK;
}

/* The store may have another key for the subject than the record's, since it made one for earlier
 * plain text. Then the text is decrypted with the record's, and encrypted with the store's. */
static gesta_status reencrypt(struct record_work *work, const struct encrypter_key *key,
                              const struct subject *given, const char **text, gesta_error *error)
{
    gesta_arena *arena = work->encrypter->arena;
    if (given->state != SUBJECT_KNOWN ||
        memcmp(&given->key, &key->subject.key, sizeof given->key) == 0)
        return GESTA_OK;

    const char *plain = cipher_decrypt(arena, &given->key, *text);
    if (!plain)
        return error_set(error, GESTA_INVALID, "the key that came with it does not open it");
    *text = cipher_encrypt(arena, given->id, &key->subject.key, plain);
    return GESTA_OK;
}

static gesta_status encrypt_text(void *context, gesta_id subject, bool is_encrypted,
                                 const char **text, gesta_error *error)
{
    struct record_work *work = context;
    const struct binding *binding = work->encrypter->binding;
    if (gesta_id_is_nil(subject))
        return error_set(error, GESTA_INVALID,
                         "it is personal, but the id of its subject is missing, malformed or nil");
    struct encrypter_key *key = fetched_key(work, subject);
    if (!key)
        return GESTA_OK;

    struct subject given = {.id = subject};
    if (key->subject.state != SUBJECT_FORGOTTEN &&
        personal_find(binding, work->given, &given, error))
        return error->status;
    if (key->subject.state == SUBJECT_FORGOTTEN || given.state == SUBJECT_FORGOTTEN) {
        list_key(work, (struct wrapped_key){.subject = subject});
        *text = is_encrypted ? *text : GESTA_ERASED;
        return GESTA_OK;
    }

    if (key->subject.state == SUBJECT_UNKNOWN && is_encrypted)
        return error_set(error, GESTA_INVALID,
                         "it is encrypted, but came without the key of the subject %s; use `gesta "
                         "export`, or --with-keys",
                         gesta_id_format(subject).text);
    if (key->subject.state == SUBJECT_UNKNOWN) {
        key->subject = (struct subject){subject, SUBJECT_KNOWN, cipher_key_new()};
        key->wrapped = cipher_wrap(&binding->wrapper, subject, &key->subject.key);
    }

    list_key(work, key->wrapped);
    if (is_encrypted)
        return reencrypt(work, key, &given, text, error);
    *text = cipher_encrypt(work->encrypter->arena, subject, &key->subject.key, *text);
    return GESTA_OK;
}

static gesta_status finish_record(const struct record_work *work, gesta_status status,
                                  gesta_record *encrypted, gesta_error *error)
{
    if (work->encrypter->arena->failed)
        return error_no_memory(error);
    encrypted->keys = (gesta_bytes){work->keys, work->count * sizeof *work->keys};
    return !status && work->is_pending ? GESTA_PENDING : status;
}

gesta_status encrypt_event(struct encrypter *encrypter, const struct aggregate_type *type,
                           gesta_record *record, gesta_error *error)
{
    const gesta_domain *domain = encrypter->binding->domain;
    struct record_work work = {encrypter, .given = record->keys};
    struct rewriter rewriter = {encrypt_text, &work};
    gesta_record encrypted = *record;

    gesta_status status = GESTA_OK;
    const struct wrapped_key *given = record->keys.data;
    for (size_t i = 0; !status && i < record->keys.size / sizeof *given; i++)
        status = take_key(&work, &given[i], error);
    if (!status)
        status = plain_rewrite(domain, encrypter->arena, type, &encrypted, rewriter, error);
    status = finish_record(&work, status, &encrypted, error);

    if (!status)
        status = plain_upcast(encrypter->binding, encrypter->arena, type, &encrypted, error);
    if (!status && encrypted.type != record->type) { /* it was upcast, so its text is plain again */
        status = plain_rewrite(domain, encrypter->arena, type, &encrypted, rewriter, error);
        status = finish_record(&work, status, &encrypted, error);
    }
    if (!status)
        *record = encrypted;
    return status;
}

gesta_status encrypt_value(struct encrypter *encrypter, const gesta_type *type,
                           gesta_record *record, gesta_error *error)
{
    struct record_work work = {.encrypter = encrypter};
    gesta_record encrypted = *record;
    gesta_status status = plain_rewrite_value(encrypter->arena, type, &encrypted.json,
                                              (struct rewriter){encrypt_text, &work}, error);
    status = finish_record(&work, status, &encrypted, error);
    if (!status)
        *record = encrypted;
    return status;
}

static void require_unchanged(const struct encrypter *encrypter, gesta_unit *unit,
                              const struct encrypter_key *key)
{
    struct changeset *changes = &unit->changes;
    struct lookup lookup = encrypter_lookup(encrypter, key->subject.id);
    lookup.answer = (gesta_bytes){arena_text(&unit->outgoing, key->stored.data, key->stored.size),
                                  key->stored.size};
    if (ARENA_PUSH(&unit->outgoing, changes->lookups, changes->lookup_count))
        changes->lookups[changes->lookup_count - 1] = lookup;
}

/* `place` has the key's place among the unit's new ones, from 1; or NO_ITEM if it is not there. */
static void stage_key(struct encrypter *encrypter, gesta_unit *unit, size_t *place,
                      const struct wrapped_key *wrapped)
{
    struct changeset *changes = &unit->changes;
    const struct encrypter_key *key = encrypter_want(encrypter, wrapped->subject);
    if (!key)
        return;
    if (!*place) {
        require_unchanged(encrypter, unit, key);
        *place = NO_ITEM;
    }

    if (key->stored.size) {
        if (cipher_is_forgotten(wrapped) && !cipher_is_forgotten(key->stored.data))
            erasure_destroy_key(unit, wrapped->subject);
        return;
    }
    if (*place == NO_ITEM && ARENA_PUSH(&unit->outgoing, changes->subjects, changes->subject_count))
        *place = changes->subject_count;
    if (*place != NO_ITEM)
        changes->subjects[*place - 1] = *wrapped;
}

void encrypter_stage(struct encrypter *encrypter, gesta_unit *unit, struct hashmap *staged,
                     gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        union hashmap_value *place =
            hashmap_put(staged, &unit->arena, hashmap_key_for(all[i].subject, NULL));
        if (place)
            stage_key(encrypter, unit, &place->number, &all[i]);
    }
    if (encrypter->arena->failed || unit->arena.failed || unit->outgoing.failed)
        unit_fail(unit, GESTA_FAILED, "out of memory");
}

void encrypter_note_stored(struct encrypter *encrypter, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        struct encrypter_key *key = encrypter_want(encrypter, all[i].subject);
        if (key)
            key->stored = (gesta_bytes){&all[i], sizeof *all};
    }
}
