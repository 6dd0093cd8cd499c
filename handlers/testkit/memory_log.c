#include "handlers/testkit/memory_log.h"

#include "domain/base/error.h"
#include "domain/model/replay_keys.h"
#include "domain/unit/subject.h"

enum {
    REPLAY_PAGE_EVENTS = 32 /* of the largest size, these are within the limits of a flush */
};

void memory_log_free(struct memory_log *log)
{
    for (size_t i = 0; i < log->stream_count; i++)
        aggregate_release(log->streams[i]->replay.aggregate);
    arena_free(&log->arena);
}

struct memory_stream *memory_log_stream(const struct memory_log *log,
                                        const struct aggregate_type *type, gesta_id id)
{
    struct memory_stream *stream = hashmap_get(&log->by_identity, hashmap_key_for(id, type));
    return stream && stream->count ? stream : NULL;
}

const struct wrapped_key *memory_log_key(const struct memory_log *log, gesta_id subject)
{
    return hashmap_get(&log->subject_keys, hashmap_key_for(subject, NULL));
}

void memory_log_keep_key(struct memory_log *log, struct wrapped_key key)
{
    union hashmap_value *slot =
        hashmap_put(&log->subject_keys, &log->arena, hashmap_key_for(key.subject, NULL));
    if (slot)
        slot->pointer = arena_copy(&log->arena, &key, sizeof key);
}

void memory_log_destroy_key(struct memory_log *log, gesta_id subject)
{
    const struct wrapped_key destroyed = {.subject = subject};
    memory_log_keep_key(log, destroyed);
    log->erasures++;

    for (size_t i = 0; i < log->count; i++) {
        gesta_bytes copies = log->order[i].stream->records[log->order[i].record].keys;
        struct wrapped_key *keys = (struct wrapped_key *)copies.data;
        for (size_t k = 0; k < copies.size / sizeof *keys; k++)
            if (gesta_id_equal(keys[k].subject, subject))
                keys[k] = destroyed;
    }
}

gesta_bytes memory_log_keys_for(const struct memory_log *log, gesta_arena *arena, const char *json)
{
    struct wrapped_key *keys = NULL;
    size_t count = 0;
    gesta_id subject;
    for (json = cipher_find(json, &subject); json; json = cipher_find(json + 1, &subject)) {
        const struct wrapped_key *key = memory_log_key(log, subject);
        bool is_listed = subject_keys_name((gesta_bytes){keys, count * sizeof *keys}, subject);
        if (key && !is_listed && ARENA_PUSH(arena, keys, count))
            keys[count - 1] = *key;
    }
    return (gesta_bytes){keys, count * sizeof *keys};
}

/* The event of an erasure brings its subject's destroyed key. */
static gesta_bytes keys_of(struct memory_log *log, const gesta_record *record)
{
    if (!erasure_is_event(record->type))
        return memory_log_keys_for(log, &log->arena, record->json);

    struct wrapped_key destroyed = {.subject = erasure_subject(record)};
    log->arena.failed |= gesta_id_is_nil(destroyed.subject);
    return (gesta_bytes){arena_copy(&log->arena, &destroyed, sizeof destroyed), sizeof destroyed};
}

static struct memory_stream *find_or_add(struct memory_log *log, const struct aggregate_type *type,
                                         gesta_id id)
{
    union hashmap_value *slot =
        hashmap_put(&log->by_identity, &log->arena, hashmap_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;

    struct memory_stream *stream = ARENA_NEW(&log->arena, struct memory_stream);
    if (!stream || !ARENA_PUSH(&log->arena, log->streams, log->stream_count))
        return NULL;
    *stream = (struct memory_stream){.type = type, .id = id};
    slot->pointer = log->streams[log->stream_count - 1] = stream;
    return stream;
}

static const char *keep_text(gesta_arena *arena, const char *text)
{
    return text ? arena_text(arena, text, strlen(text)) : NULL;
}

struct memory_stream *memory_log_append(struct memory_log *log, const struct aggregate_type *type,
                                        gesta_record record)
{
    gesta_arena *arena = &log->arena;
    record.keys = keys_of(log, &record);
    record.aggregate_type = type ? type->state->name : ERASURE_STREAM;
    record.type = keep_text(arena, record.type);
    record.json = keep_text(arena, record.json);
    record.metadata = keep_text(arena, record.metadata);

    struct memory_stream *stream = find_or_add(log, type, record.aggregate_id);
    if (!stream || arena->failed || !ARENA_PUSH(arena, stream->records, stream->count))
        return NULL;
    record.version = (int64_t)stream->count;
    record.position = (int64_t)log->count + 1;
    stream->records[stream->count - 1] = record;

    if (!ARENA_PUSH(arena, log->order, log->count))
        return NULL;
    log->order[log->count - 1] = (struct memory_position){stream, stream->count - 1};
    return stream;
}

static gesta_status replay_page(const struct memory_log *log, const struct memory_stream *stream,
                                struct memory_view view, size_t count, struct aggregate **aggregate,
                                gesta_error *error)
{
    const gesta_record *records = stream->records + aggregate_version(*aggregate);
    const gesta_type *const only[] = {view.set, NULL};
    struct replay_plan plan = {.binding = log->binding,
                               .type = stream->type,
                               .id = stream->id,
                               .sets = view.has_commit_sets ? NULL : only,
                               .is_keyless = !view.has_commit_sets && !view.set,
                               .erased = view.erased};
    return replay_with_keys(plan, aggregate, records, count, error);
}

gesta_status memory_log_replay(const struct memory_log *log, const struct memory_stream *stream,
                               struct memory_view view, size_t version,
                               struct memory_replay *replay, gesta_error *error)
{
    bool is_beyond = (size_t)aggregate_version(replay->aggregate) > version;
    if (is_beyond || replay->erasures != log->erasures) {
        aggregate_release(replay->aggregate);
        *replay = (struct memory_replay){.erasures = log->erasures};
    }

    gesta_status status = GESTA_OK;
    while (!status && (size_t)aggregate_version(replay->aggregate) < version) {
        size_t lacking = version - (size_t)aggregate_version(replay->aggregate);
        size_t count = lacking < REPLAY_PAGE_EVENTS ? lacking : REPLAY_PAGE_EVENTS;
        status = replay_page(log, stream, view, count, &replay->aggregate, error);
    }
    return status;
}

gesta_status memory_log_catch_up(const struct memory_log *log, struct memory_stream *stream,
                                 gesta_error *error)
{
    return memory_log_replay(log, stream, (struct memory_view){0}, stream->count, &stream->replay,
                             error);
}
