#include "handlers/repair/encrypter.h"

#include "domain/base/error.h"
#include "domain/import/plaintext.h"
#include "domain/unit/forget.h"
#include "handlers/store/loader.h"

/* The work on one record. */
struct sealing {
    struct sealer *sealer;
    gesta_bytes brought;      /* the keys that came with it */
    struct wrapped_key *keys; /* that it is to be stored with */
    size_t count;
    bool is_pending;
};

struct sealer_key *sealer_want(struct sealer *sealer, gesta_id subject)
{
    union table_value *slot =
        table_put(&sealer->by_id, sealer->arena, table_key_for(subject, NULL));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct sealer_key *key = ARENA_NEW(sealer->arena, struct sealer_key);
    if (!key || !ARENA_PUSH(sealer->arena, sealer->keys, sealer->count))
        return NULL;
    key->subject.id = subject;
    return slot->pointer = sealer->keys[sealer->count - 1] = key;
}

void sealer_want_for(struct sealer *sealer, const struct aggregate *type,
                     const gesta_record *record)
{
    const struct wrapped_key *keys = record->keys.data;
    for (size_t i = 0; i < record->keys.size / sizeof *keys; i++)
        sealer_want(sealer, keys[i].subject);
    if (type->is_personal)
        sealer_want(sealer, record->aggregate_id);
}

static struct look sealer_look(const struct sealer *sealer, gesta_id subject)
{
    return (struct look){
        .kind = LOOK_SUBJECT, .hash = subject, .after = sealer->binding->secret_check};
}

gesta_status sealer_learn(struct sealer *sealer, struct sealer_key *key, gesta_bytes answer,
                          gesta_error *error)
{
    key->stored = (gesta_bytes){"", 0};
    key->subject.state = SUBJECT_UNKNOWN;
    if (answer.size != sizeof key->wrapped)
        return GESTA_OK;

    memcpy(&key->wrapped, answer.data, sizeof key->wrapped);
    key->stored = (gesta_bytes){arena_copy(sealer->arena, answer.data, answer.size), answer.size};
    return key->stored.data ? personal_find(sealer->binding, answer, &key->subject, error)
                            : error_no_memory(error);
}

gesta_status sealer_fetch(struct sealer *sealer, int64_t deadline_us, gesta_error *error)
{
    struct facts facts = facts_for(sealer->store, NULL);
    for (size_t i = sealer->fetched; i < sealer->count; i++) {
        struct look look = sealer_look(sealer, sealer->keys[i]->subject.id);
        facts_want_look(&facts, &look);
    }

    gesta_status status =
        sealer->arena->failed ? error_no_memory(error) : facts_fetch(&facts, deadline_us, error);
    for (size_t i = 0; !status && i < facts.look_count; i++)
        status = sealer_learn(sealer, sealer->keys[sealer->fetched++], facts.looks[i].look.answer,
                              error);
    facts_free(&facts);
    return status;
}

/* NULL if it has yet to be fetched, or memory has run out. */
static struct sealer_key *need(struct sealing *sealing, gesta_id subject)
{
    struct sealer_key *key = sealer_want(sealing->sealer, subject);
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
    if (ARENA_PUSH(sealing->sealer->arena, sealing->keys, sealing->count))
        sealing->keys[sealing->count - 1] = wrapped;
}

static gesta_status take_key(struct sealing *sealing, const struct wrapped_key *brought,
                             gesta_error *error)
{
    const struct binding *binding = sealing->sealer->binding;
    struct sealer_key *key = need(sealing, brought->subject);
    if (!key)
        return GESTA_OK;

    /* An erasure is the caller's to carry out, and only if it takes the record. */
    if (seal_is_forgotten(brought)) {
        list_key(sealing, *brought);
        return GESTA_OK;
    }

    if (key->subject.state == SUBJECT_UNKNOWN) {
        struct subject subject = {.id = brought->subject};
        if (personal_find(binding, (gesta_bytes){brought, sizeof *brought}, &subject, error))
            return error_wrap(error, GESTA_INCOMPATIBLE,
                              "give the secret of its old store as "
                              "`previous_secret`");
        bool is_current = seal_unwrap(&binding->wrapper, brought, &subject.key);
        key->subject = subject;
        key->wrapped =
            is_current ? *brought : seal_wrap(&binding->wrapper, subject.id, &subject.key);
    }
    list_key(sealing, key->wrapped);
    return GESTA_OK;
}

/* The store may have another key for the subject than the record's, since it made one for earlier
 * plain text. Then the text is opened with the one, to be sealed with the other. */
static gesta_status reseal(struct sealing *sealing, const struct sealer_key *key,
                           const struct subject *brought, const char **text, gesta_error *error)
{
    gesta_arena *arena = sealing->sealer->arena;
    if (brought->state != SUBJECT_KNOWN ||
        memcmp(&brought->key, &key->subject.key, sizeof brought->key) == 0)
        return GESTA_OK;

    const char *plain = seal_open(arena, &brought->key, *text);
    if (!plain)
        return error_set(error, GESTA_INVALID, "the key that came with it does not open it");
    *text = seal_text(arena, brought->id, &key->subject.key, plain);
    return GESTA_OK;
}

static gesta_status seal(void *context, gesta_id subject, bool is_sealed, const char **text,
                         gesta_error *error)
{
    struct sealing *sealing = context;
    const struct binding *binding = sealing->sealer->binding;
    if (gesta_id_is_nil(subject))
        return error_set(error, GESTA_INVALID,
                         "it is personal, but the id of its subject is missing, malformed or nil");
    struct sealer_key *key = need(sealing, subject);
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
        key->subject = (struct subject){subject, SUBJECT_KNOWN, seal_key_new()};
        key->wrapped = seal_wrap(&binding->wrapper, subject, &key->subject.key);
    }

    list_key(sealing, key->wrapped);
    if (is_sealed)
        return reseal(sealing, key, &brought, text, error);
    *text = seal_text(sealing->sealer->arena, subject, &key->subject.key, *text);
    return GESTA_OK;
}

static gesta_status conclude(const struct sealing *sealing, gesta_status status,
                             gesta_record *sealed, gesta_error *error)
{
    if (sealing->sealer->arena->failed)
        return error_no_memory(error);
    sealed->keys = (gesta_bytes){sealing->keys, sealing->count * sizeof *sealing->keys};
    return !status && sealing->is_pending ? GESTA_PENDING : status;
}

gesta_status sealer_seal(struct sealer *sealer, const struct aggregate *type, gesta_record *record,
                         gesta_error *error)
{
    const gesta_domain *domain = sealer->binding->domain;
    struct sealing sealing = {sealer, .brought = record->keys};
    struct rewriter rewriter = {seal, &sealing};
    gesta_record sealed = *record;

    gesta_status status = GESTA_OK;
    const struct wrapped_key *brought = record->keys.data;
    for (size_t i = 0; !status && i < record->keys.size / sizeof *brought; i++)
        status = take_key(&sealing, &brought[i], error);
    if (!status)
        status = plain_rewrite(domain, sealer->arena, type, &sealed, rewriter, error);
    status = conclude(&sealing, status, &sealed, error);

    if (!status)
        status = plain_upcast(sealer->binding, sealer->arena, type, &sealed, error);
    if (!status && sealed.type != record->type)
        status =
            conclude(&sealing, plain_rewrite(domain, sealer->arena, type, &sealed, rewriter, error),
                     &sealed, error);
    if (!status)
        *record = sealed;
    return status;
}

gesta_status sealer_seal_value(struct sealer *sealer, const gesta_type *type, gesta_record *record,
                               gesta_error *error)
{
    struct sealing sealing = {.sealer = sealer};
    gesta_record sealed = *record;
    gesta_status status = plain_rewrite_value(sealer->arena, type, &sealed.json,
                                              (struct rewriter){seal, &sealing}, error);
    if (!(status = conclude(&sealing, status, &sealed, error)))
        *record = sealed;
    return status;
}

static void rely_on(const struct sealer *sealer, gesta_unit *unit, const struct sealer_key *key)
{
    struct changeset *changes = &unit->changes;
    struct look look = sealer_look(sealer, key->subject.id);
    look.answer = (gesta_bytes){arena_text(&unit->outgoing, key->stored.data, key->stored.size),
                                key->stored.size};
    if (ARENA_PUSH(&unit->outgoing, changes->looks, changes->look_count))
        changes->looks[changes->look_count - 1] = look;
}

/* `place` has the key's place among the unit's new ones, from 1; or NO_ITEM if it is not there. */
static void stage_key(struct sealer *sealer, gesta_unit *unit, size_t *place,
                      const struct wrapped_key *wrapped)
{
    struct changeset *changes = &unit->changes;
    const struct sealer_key *key = sealer_want(sealer, wrapped->subject);
    if (!key)
        return;
    if (!*place) {
        rely_on(sealer, unit, key);
        *place = NO_ITEM;
    }

    if (key->stored.size) {
        if (seal_is_forgotten(wrapped) && !seal_is_forgotten(key->stored.data))
            erasure_destroy_key(unit, wrapped->subject);
        return;
    }
    if (*place == NO_ITEM && ARENA_PUSH(&unit->outgoing, changes->subjects, changes->subject_count))
        *place = changes->subject_count;
    if (*place != NO_ITEM)
        changes->subjects[*place - 1] = *wrapped;
}

void sealer_stage(struct sealer *sealer, gesta_unit *unit, struct table *staged, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        union table_value *place =
            table_put(staged, &unit->arena, table_key_for(all[i].subject, NULL));
        if (place)
            stage_key(sealer, unit, &place->number, &all[i]);
    }
    if (sealer->arena->failed || unit->arena.failed || unit->outgoing.failed)
        unit_fail(unit, GESTA_FAILED, "out of memory");
}

void sealer_note_stored(struct sealer *sealer, gesta_bytes keys)
{
    const struct wrapped_key *all = keys.data;
    for (size_t i = 0; i < keys.size / sizeof *all; i++) {
        struct sealer_key *key = sealer_want(sealer, all[i].subject);
        if (key)
            key->stored = (gesta_bytes){&all[i], sizeof *all};
    }
}
