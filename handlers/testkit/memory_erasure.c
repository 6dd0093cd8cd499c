/* A scenario's stand-in for the stored events and keys that an erasure works from. */
#include "handlers/testkit/memory_store.h"

#include "domain/base/error.h"
#include "domain/unit/forget.h"
#include "domain/unit/retrace.h"
#include "domain/unit/subject.h"

static void keep_record(struct memory_store *memory_store, gesta_record record)
{
    gesta_arena *arena = &memory_store->arena;
    record.json = arena_text(arena, record.json, strlen(record.json));
    record.keys.data = arena_copy(arena, record.keys.data, record.keys.size);
    if (!arena->failed && ARENA_PUSH(arena, memory_store->records, memory_store->record_count))
        memory_store->records[memory_store->record_count - 1] = record;
}

static bool is_of(const gesta_record *record, const char *type, gesta_id id)
{
    return gesta_id_equal(record->aggregate_id, id) && strcmp(record->aggregate_type, type) == 0;
}

static void add_holder(gesta_arena *arena, gesta_bytes *answer, const char *type, gesta_id id)
{
    size_t type_size = strlen(type) + 1;
    char *room =
        arena_extend(arena, (void *)&answer->data, &answer->size, sizeof id + type_size, 1);
    if (room) {
        memcpy(room, &id, sizeof id);
        memcpy(room + sizeof id, type, type_size);
    }
}

/* A holder may come more than once. */
gesta_status memory_store_find_holders(struct memory_store *memory_store, struct lookup *lookup,
                                       gesta_error *error)
{
    gesta_id subject = lookup->hash;
    lookup->answer = (gesta_bytes){0};
    for (size_t i = 0; i < memory_store->record_count; i++)
        if (is_of(&memory_store->records[i], ERASURE_STREAM, subject))
            return GESTA_OK;

    for (size_t i = 0; i < memory_store->record_count; i++) {
        const gesta_record *record = &memory_store->records[i];
        if (subject_keys_name(record->keys, subject))
            add_holder(&memory_store->arena, &lookup->answer, record->aggregate_type,
                       record->aggregate_id);
    }
    add_holder(&memory_store->arena, &lookup->answer, ERASURE_STREAM, subject);
    return memory_store->arena.failed ? error_no_memory(error) : GESTA_OK;
}

static gesta_status redact(struct memory_store *memory_store, struct subject_ids erased,
                           struct redaction *wanted, gesta_error *error)
{
    struct aggregate **aggregate =
        ARENA_PUSH(&memory_store->arena, memory_store->redacted, memory_store->redacted_count);
    if (!aggregate)
        return error_no_memory(error);
    *aggregate = NULL;

    struct retrace retrace = {&memory_store->binding, wanted->type, wanted->id, .erased = erased};
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < memory_store->record_count && !status; i++) {
        const gesta_record *record = &memory_store->records[i];
        if (!is_of(record, wanted->type->state->name, wanted->id))
            continue;
        status = retrace_inline(retrace, aggregate, record, 1, error);
        wanted->head = record->id;
    }
    wanted->aggregate = *aggregate;
    return status;
}

static struct wrapped_key *find_key(const struct memory_store *memory_store, gesta_id subject)
{
    for (size_t i = 0; i < memory_store->subject_count; i++)
        if (gesta_id_equal(memory_store->subjects[i].subject, subject))
            return &memory_store->subjects[i];
    return NULL;
}

void memory_store_find_subject(const struct memory_store *memory_store, struct lookup *lookup)
{
    const struct wrapped_key *key = find_key(memory_store, lookup->hash);
    lookup->answer = key ? (gesta_bytes){key, sizeof *key} : (gesta_bytes){"", 0};
}

static void keep_key(struct memory_store *memory_store, struct wrapped_key key)
{
    struct wrapped_key *kept = find_key(memory_store, key.subject);
    if (!kept)
        kept =
            ARENA_PUSH(&memory_store->arena, memory_store->subjects, memory_store->subject_count);
    if (kept)
        *kept = key;
}

static void destroy_key(struct memory_store *memory_store, gesta_id subject)
{
    keep_key(memory_store, (struct wrapped_key){.subject = subject});
    for (size_t i = 0; i < memory_store->record_count; i++) {
        struct wrapped_key *keys = (struct wrapped_key *)memory_store->records[i].keys.data;
        for (size_t k = 0; k < memory_store->records[i].keys.size / sizeof *keys; k++)
            if (gesta_id_equal(keys[k].subject, subject))
                keys[k] = (struct wrapped_key){.subject = subject};
    }
}

/* Gives a holder the erasure's event unless it has it, and replays it with the texts erased. */
static gesta_status announce(struct memory_store *memory_store, struct holder holder,
                             gesta_id subject, gesta_error *error)
{
    int64_t version = 0;
    for (size_t i = 0; i < memory_store->record_count; i++) {
        const gesta_record *record = &memory_store->records[i];
        if (!is_of(record, holder.type, holder.id))
            continue;
        if (erasure_is_event(record->type) && gesta_id_equal(erasure_subject(record), subject))
            return GESTA_OK;
        version = record->version;
    }

    const char *json =
        arena_print(&memory_store->arena, "{\"subject\":\"%s\"}", gesta_id_format(subject).text);
    if (!json)
        return error_no_memory(error);
    bool is_subject = gesta_id_equal(holder.id, subject);
    keep_record(memory_store,
                (gesta_record){gesta_id_new(), holder.type, holder.id, version + 1,
                               .type = is_subject ? ERASURE_FORGOTTEN : ERASURE_REDACTED,
                               .json = json,
                               .keys = {&(struct wrapped_key){.subject = subject},
                                        sizeof(struct wrapped_key)}});

    struct redaction replayed = {
        .type = domain_aggregate_named(memory_store->binding.domain, holder.type), .id = holder.id};
    if (!replayed.type) /* the subject's own stream */
        return GESTA_OK;
    gesta_status status = redact(memory_store, (struct subject_ids){0}, &replayed, error);
    if (!status)
        memory_store_keep_aggregate(memory_store, replayed.aggregate);
    return status;
}

/* As sql/functions/erasure/forget_subject.sql. */
static gesta_status forget(struct memory_store *memory_store, gesta_id subject, gesta_error *error)
{
    destroy_key(memory_store, subject);

    struct lookup holders = {.kind = LOOKUP_HOLDERS, .hash = subject};
    gesta_status status = memory_store_find_holders(memory_store, &holders, error);
    for (struct holder holder; !status && holders_next(&holders.answer, &holder);)
        status = announce(memory_store, holder, subject, error);
    return status;
}

gesta_status memory_store_keep_records(struct memory_store *memory_store, gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    for (size_t i = 0; i < changes->subject_count; i++)
        keep_key(memory_store, changes->subjects[i]);

    for (size_t i = 0; i < changes->event_count && !unit->error.status; i++) {
        const struct change_event *event = &changes->events[i];
        gesta_record record;
        if (unit->entries[event->aggregate]->type->is_personal &&
            !subject_record(unit, event, &record))
            keep_record(memory_store, record);
    }

    for (size_t i = 0; i < changes->statement_count && !unit->error.status; i++)
        if (changes->statements[i].kind == STATEMENT_ERASURE)
            forget(memory_store, changes->statements[i].erasure->subject, &unit->error);
    return unit->error.status;
}

gesta_status memory_store_redact(void *context, struct subject_ids erased,
                                 struct redaction **wanted, size_t count, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < count && !status; i++)
        status = redact(context, erased, wanted[i], error);
    return status;
}
