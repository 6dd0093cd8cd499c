#include "handlers/testkit/memory_erasure.h"

#include "domain/base/error.h"
#include "domain/unit/subject.h"

bool memory_erasure_is_in(const struct memory_stream *stream, gesta_id subject)
{
    for (size_t i = 0; i < stream->count; i++) {
        const gesta_record *record = &stream->records[i];
        if (erasure_is_event(record->type) && subject_keys_name(record->keys, subject))
            return true;
    }
    return false;
}

/* A saga is none, since its state keeps such texts encrypted. */
static bool is_holder(const struct memory_stream *stream, gesta_id subject)
{
    if (!stream->type || stream->type->is_saga || memory_erasure_is_in(stream, subject))
        return false;

    for (size_t i = 0; i < stream->count; i++)
        if (subject_keys_name(stream->records[i].keys, subject))
            return true;
    return false;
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

gesta_status memory_erasure_holders(const struct memory_log *log, gesta_arena *arena,
                                    struct lookup *lookup, gesta_error *error)
{
    gesta_id subject = lookup->hash;
    gesta_bytes answer = {0};
    for (size_t i = 0; i < log->stream_count; i++) {
        const struct memory_stream *stream = log->streams[i];
        if (is_holder(stream, subject))
            add_holder(arena, &answer, stream->type->state->name, stream->id);
    }
    if (!memory_log_stream(log, NULL, subject))
        add_holder(arena, &answer, ERASURE_STREAM, subject);

    lookup->answer = answer.data ? answer : (gesta_bytes){"", 0};
    return arena->failed ? error_no_memory(error) : GESTA_OK;
}

void memory_erasure_commit(struct memory_log *log, const struct change_erasure *erasure,
                           gesta_time now)
{
    gesta_id subject = erasure->subject;
    memory_log_destroy_key(log, subject);

    gesta_record record = {
        .time = now,
        .json = arena_print(&log->arena, "{\"subject\":\"%s\"}", gesta_id_format(subject).text),
        .metadata = erasure->metadata.text};
    if (!record.json)
        return;

    for (size_t i = 0; i < log->stream_count; i++) {
        const struct memory_stream *stream = log->streams[i];
        if (!is_holder(stream, subject))
            continue;
        record.id = gesta_id_new();
        record.aggregate_id = stream->id;
        record.type = gesta_id_equal(stream->id, subject) ? ERASURE_FORGOTTEN : ERASURE_REDACTED;
        memory_log_append(log, stream->type, record);
    }

    if (memory_log_stream(log, NULL, subject))
        return;
    record.id = erasure->id;
    record.aggregate_id = subject;
    record.type = ERASURE_FORGOTTEN;
    memory_log_append(log, NULL, record);
}
