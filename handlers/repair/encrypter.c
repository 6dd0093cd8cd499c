#include "handlers/repair/encrypter.h"

#include "domain/base/error.h"
#include "domain/import/plaintext.h"
#include "domain/unit/forget.h"
#include "handlers/store/loader.h"

/* The work on one record. */
struct sealing {
    struct encrypter *encrypter;
    gesta_bytes brought;      /* the keys that came with it */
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
static struct encrypter_key *need(struct sealing *sealing, gesta_id subject)
{
    struct encrypter_key *key = encrypter_want(sealing->encrypter, subject);
    if (key && key->stored.data)
        return key;
    sealing->is_pending = true;
    return NULL;
}

static void list_key(struct sealing *sealing, struct wrapped_key wrapped)
{
    for (size_t i = 0; i < sealing->count; i++)
        if (gesta_id_equal(sealing->keys[i].subject, wrapped.subject))
            return;
    if (ARENA_PUSH(sealing->encrypter->arena, sealing->keys, sealing->count))
        sealing->keys[sealing->count - 1] = wrapped;
}

static gesta_status take_key(struct sealing *sealing, const struct wrapped_key *brought,
                             gesta_error *error)
{
    const struct binding *binding = sealing->encrypter->binding;
    struct encrypter_key *key = need(sealing, brought->subject);
    if (!key)
        return GESTA_OK;

    /* An erasure is the caller's to carry out, and only if it takes the record. */
    if (cipher_is_forgotten(brought)) {
        list_key(sealing, *brought);
        return GESTA_OK;
    }

    if (key->subject.state == SUBJECT_UNKNOWN) {
        struct subject subject = {.id = brought->subject};
        if (personal_find(binding, (gesta_bytes){brought, sizeof *brought}, &subject, error))
            return error_wrap(error, GESTA_INCOMPATIBLE,
                              "give the secret of its old store as "
                              "`previous_secret`");
        bool is_current = cipher_unwrap(&binding->wrapper, brought, &subject.key);
        key->subject = subject;
        key->wrapped =
            is_current ? *brought : cipher_wrap(&binding->wrapper, subject.id, &subject.key);
    }
    list_key(sealing, key->wrapped);
    return GESTA_OK;
}

/* The store may have another key for the subject than the record's, since it made one for earlier
 * plain text. Then the text is opened with the one, to be sealed with the other. */
static gesta_status reseal(struct sealing *sealing, const struct encrypter_key *key,
                           const struct subject *brought, const char **text, gesta_error *error)
{
    gesta_arena *arena = sealing->encrypter->arena;
    if (brought->state != SUBJECT_KNOWN ||
        memcmp(&brought->key, &key->subject.key, sizeof brought->key) == 0)
        return GESTA_OK;

    const char *plain = cipher_decrypt(arena, &brought->key, *text);
    if (!plain)
        return error_set(error, GESTA_INVALID, "the key that came with it does not open it");
    *text = cipher_encrypt(arena, brought->id, &key->subject.key, plain);
    return GESTA_OK;
}

static gesta_status seal(void *context, gesta_id subject, bool is_sealed, const char **text,
                         gesta_error *error)
{
    struct sealing *sealing = context;
    const struct binding *binding = sealing->encrypter->binding;
    if (gesta_id_is_nil(subject))
        return error_set(error, GESTA_INVALID,
                         "it is personal, but the id of its subject is missing, malformed or nil");
    struct encrypter_key *key = need(sealing, subject);
    if (!key)
        return GESTA_OK;

    struct subject brought = {.id = subject};
    if (key->subject.state != SUBJECT_FORGOTTEN &&
        personal_find(binding, sealing->brought, &brought, error))
        return error->status;
    if (key->subject.state == SUBJECT_FORGOTTEN || brought.state == SUBJECT_FORGOTTEN) {
        list_key(sealing, (struct wrapped_key){.subject = subject});
        *text = is_sealed ? *text : GESTA_ERASED;
        return GESTA_OK;
    }

    if (key->subject.state == SUBJECT_UNKNOWN && is_sealed)
        return error_set(error, GESTA_INVALID,
                         "it is encrypted, but came without the key of the subject %s; use `gesta "
                         "export`, or --with-keys",
                         gesta_id_format(subject).text);
    if (key->subject.state == SUBJECT_UNKNOWN) {
        key->subject = (struct subject){subject, SUBJECT_KNOWN, cipher_key_new()};
        key->wrapped = cipher_wrap(&binding->wrapper, subject, &key->subject.key);
    }

    list_key(sealing, key->wrapped);
    if (is_sealed)
        return reseal(sealing, key, &brought, text, error);
    *text = cipher_encrypt(sealing->encrypter->arena, subject, &key->subject.key, *text);
    return GESTA_OK;
}

static gesta_status conclude(const struct sealing *sealing, gesta_status status,
                             gesta_record *sealed, gesta_error *error)
{
    if (sealing->encrypter->arena->failed)
        return error_no_memory(error);
    sealed->keys = (gesta_bytes){sealing->keys, sealing->count * sizeof *sealing->keys};
    return !status && sealing->is_pending ? GESTA_PENDING : status;
}

gesta_status encrypter_seal(struct encrypter *encrypter, const struct aggregate_type *type,
                            gesta_record *record, gesta_error *error)
{
    const gesta_domain *domain = encrypter->binding->domain;
    struct sealing sealing = {encrypter, .brought = record->keys};
    struct rewriter rewriter = {seal, &sealing};
    gesta_record sealed = *record;

    gesta_status status = GESTA_OK;
    const struct wrapped_key *brought = record->keys.data;
    for (size_t i = 0; !status && i < record->keys.size / sizeof *brought; i++)
        status = take_key(&sealing, &brought[i], error);
    if (!status)
        status = plain_rewrite(domain, encrypter->arena, type, &sealed, rewriter, error);
    status = conclude(&sealing, status, &sealed, error);

    if (!status)
        status = plain_upcast(encrypter->binding, encrypter->arena, type, &sealed, error);
    if (!status && sealed.type != record->type)
        status = conclude(&sealing,
                          plain_rewrite(domain, encrypter->arena, type, &sealed, rewriter, error),
                          &sealed, error);
    if (!status)
        *record = sealed;
    return status;
}

gesta_status encrypter_seal_value(struct encrypter *encrypter, const gesta_type *type,
                                  gesta_record *record, gesta_error *error)
{
    struct sealing sealing = {.encrypter = encrypter};
    gesta_record sealed = *record;
    gesta_status status = plain_rewrite_value(encrypter->arena, type, &sealed.json,
                                              (struct rewriter){seal, &sealing}, error);
    if (!(status = conclude(&sealing, status, &sealed, error)))
        *record = sealed;
    return status;
}

static void rely_on(const struct encrypter *encrypter, gesta_unit *unit,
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
        rely_on(encrypter, unit, key);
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
