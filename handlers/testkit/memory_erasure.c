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

static void destroy_key(struct memory_store *memory_store, gesta_id subject)
{
    for (size_t i = 0; i < memory_store->record_count; i++) {
        struct wrapped_key *keys = (struct wrapped_key *)memory_store->records[i].keys.data;
        for (size_t k = 0; k < memory_store->records[i].keys.size / sizeof *keys; k++)
            if (gesta_id_equal(keys[k].subject, subject))
                keys[k] = (struct wrapped_key){.subject = subject};
    }
}

gesta_status memory_store_keep_records(struct memory_store *memory_store, gesta_unit *unit)
{
    for (size_t i = 0; i < unit->changes.event_count && !unit->error.status; i++) {
        const struct change_event *event = &unit->changes.events[i];
        gesta_record record;
        if (unit->entries[event->aggregate]->type->is_personal &&
            !subject_record(unit, event, &record))
            keep_record(memory_store, record);
    }

    for (size_t i = 0; i < unit->erasure_count; i++) {
        gesta_id subject = unit->erasures[i].subject;
        destroy_key(memory_store, subject);
        keep_record(
            memory_store,
            (gesta_record){.aggregate_type = ERASURE_STREAM, .aggregate_id = subject, .json = ""});
    }
    return unit->error.status;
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

gesta_status memory_store_redact(void *context, struct subject_ids erased,
                                 struct redaction **wanted, size_t count, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < count && !status; i++)
        status = redact(context, erased, wanted[i], error);
    return status;
}
