#include "handlers/sets/replayer.h"

#include "domain/base/error.h"
#include "domain/base/id_array.h"
#include "domain/unit/retrace.h"

void history_init(struct history *history, gesta_store *store, const gesta_type *const *sets,
                  size_t cache_bytes)
{
    *history = (struct history){.store = store, .sets = sets};
    cache_init(&history->cache, cache_bytes);
    history->cache.shuns_personal = store->cache.shuns_personal;
}

void history_free(struct history *history)
{
    cache_free(&history->cache);
    arena_free(&history->arena);
}

void history_clear(struct history *history)
{
    size_t capacity = history->cache.capacity;
    cache_free(&history->cache);
    cache_init(&history->cache, capacity);
    history->cache.shuns_personal = history->store->cache.shuns_personal;
}

static gesta_status replay(const struct history *history, struct past *past,
                           const gesta_record *records, size_t count, gesta_unit *unit,
                           gesta_value *event)
{
    const struct binding *binding = &history->store->binding;
    if (past->failure) {
        unit_init(unit, binding, NULL, NULL, (gesta_time){0}, NULL);
        return error_copy(&unit->error, past->failure);
    }
    struct retrace retrace = {binding, past->type, past->id, .sets = history->sets};
    return retrace_in(unit, &retrace, &past->image, records, count, event);
}

static bool is_open(const struct past *past)
{
    return !past->failure && image_version(past->image) < past->wanted;
}

/* After a page has failed: gets as far as the event at fault, for the keys that it had by then. */
static void replay_until_failure(const struct history *history, struct past *past,
                                 const gesta_record *records, size_t count)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i + 1 < count; i++) {
        gesta_unit unit;
        gesta_value event;
        status = replay(history, past, &records[i], 1, &unit, &event);
        unit_free(&unit);
    }
}

static void absorb(struct history *history, struct past *past, const struct stream_need *stream)
{
    size_t lacking = (size_t)(past->wanted - stream->after);
    size_t count = stream->record_count < lacking ? stream->record_count : lacking;
    if (count) {
        gesta_unit unit;
        gesta_value last;
        if (replay(history, past, stream->records, count, &unit, &last)) {
            replay_until_failure(history, past, stream->records, count);
            past->failure = arena_copy(&history->arena, &unit.error, sizeof unit.error);
        }
        unit_free(&unit);
    }
    if (stream->served && !stream->more)
        past->wanted = image_version(past->image);
}

static struct job *request(struct past *const *pasts, size_t count)
{
    struct job *job = job_new(JOB_READ);
    for (size_t i = 0; job && i < count; i++) {
        const struct past *past = pasts[i];
        int64_t after = image_version(past->image);
        struct needs *needs = &job->needs;
        if (is_open(past) && ARENA_PUSH(&job->arena, needs->streams, needs->stream_count))
            needs->streams[needs->stream_count - 1] = (struct stream_need){
                .type = past->type->state->name,
                .id = past->id,
                .after = after,
                .limit = past->wanted - after < PAGE_EVENTS ? (int32_t)(past->wanted - after)
                                                            : PAGE_EVENTS};
    }
    return job;
}

static gesta_status fetch(struct history *history, struct past *const *pasts, size_t count,
                          gesta_error *error)
{
    for (;;) {
        for (; count && !is_open(*pasts); count--)
            pasts++;
        if (history->arena.failed)
            return error_no_memory(error);
        if (!count)
            return GESTA_OK;
        struct job *job = request(pasts, count);
        gesta_status status =
            store_run(history->store, NULL, &job, store_deadline_us(history->store, NULL), error);
        if (status)
            return status;
        const struct stream_need *stream = job->needs.streams;
        for (size_t i = 0; i < count; i++)
            if (is_open(pasts[i]))
                absorb(history, pasts[i], stream++);
        job_free(job);
    }
}

static struct past start(struct history *history, const struct aggregate *type, gesta_id id,
                         int64_t wanted)
{
    struct image *cached = cache_get(&history->cache, type, id, NULL);
    if (image_version(cached) > wanted) {
        cache_forget(&history->cache, cached);
        image_release(cached);
        cached = NULL;
    }
    return (struct past){type, id, wanted, cached, NULL};
}

static const struct aggregate *type_of(const struct history *history, const char *name)
{
    return domain_aggregate_named(history->store->binding.domain, name);
}

void history_want(struct history *history, const char *type, gesta_id id, int64_t version)
{
    gesta_arena *arena = &history->arena;
    const struct aggregate *known = type_of(history, type);
    union table_value *slot =
        known ? table_put(&history->by_identity, arena, table_key_for(id, known)) : NULL;
    if (!slot || slot->pointer || !(slot->pointer = ARENA_NEW(arena, struct past)) ||
        !ARENA_PUSH(arena, history->pasts, history->count))
        return;
    struct past *past = history->pasts[history->count - 1] = slot->pointer;
    *past = (struct past){known, id, version, NULL, NULL};
}

static const char *list_subjects(gesta_arena *arena, struct past *const *pasts, size_t count)
{
    gesta_id *ids = NULL;
    size_t id_count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; pasts[i]->image && k < pasts[i]->image->subject_count; k++)
            if (ARENA_PUSH(arena, ids, id_count))
                ids[id_count - 1] = pasts[i]->image->subjects[k].id;
    return id_count ? id_array(arena, ids, id_count) : NULL;
}

static bool has_any_subject(const struct image *image, const struct table *subjects)
{
    for (size_t i = 0; image && i < image->subject_count; i++)
        if (table_find(subjects, table_key_for(image->subjects[i].id, NULL)))
            return true;
    return false;
}

/* A reader that lags has yet to come to an erasure's event, so it asks about the subjects
 * themselves, and starts afresh where the cache gave it the text of one who is forgotten. */
static gesta_status drop_erased(struct history *history, struct past *const *pasts, size_t count,
                                gesta_error *error)
{
    const char *subjects = list_subjects(&history->arena, pasts, count);
    if (!subjects)
        return GESTA_OK; /* or out of memory, which the fetch will tell */
    struct job *answer = NULL;
    gesta_status status = store_ask(history->store, CALL("find_forgotten", subjects),
                                    store_deadline_us(history->store, NULL), &answer, error);
    if (status)
        return status;

    struct table forgotten = {0};
    for (int row = 0; row < row_count(answer->rows); row++)
        table_put(&forgotten, &history->arena,
                  table_key_for(column_id(answer->rows, row, 0), NULL));
    job_free(answer);

    for (size_t i = 0; i < count; i++) {
        if (!has_any_subject(pasts[i]->image, &forgotten))
            continue;
        cache_forget(&history->cache, pasts[i]->image);
        image_release(pasts[i]->image);
        pasts[i]->image = NULL;
    }
    return GESTA_OK;
}

static gesta_status catch_up(struct history *history, struct past *const *pasts, size_t count,
                             gesta_error *error)
{
    gesta_status status = drop_erased(history, pasts, count, error);
    return status ? status : fetch(history, pasts, count, error);
}

gesta_status history_fetch(struct history *history, gesta_error *error)
{
    for (size_t i = 0; i < history->count; i++) {
        struct past *past = history->pasts[i];
        *past = start(history, past->type, past->id, past->wanted);
    }
    gesta_status status = catch_up(history, history->pasts, history->count, error);
    for (size_t i = 0; i < history->count; i++)
        cache_confirm(&history->cache, history->pasts[i]->image);
    return status;
}

gesta_status history_advance(struct history *history, const gesta_record *record, gesta_unit *unit,
                             gesta_value *event)
{
    struct past *past =
        table_get(&history->by_identity,
                  table_key_for(record->aggregate_id, type_of(history, record->aggregate_type)));
    return replay(history, past, record, 1, unit, event);
}

gesta_status history_wants_key(struct history *history, gesta_ref aggregate, gesta_id hash,
                               bool *wants, gesta_error *error)
{
    const struct aggregate *type =
        domain_find(history->store->binding.domain, aggregate.type, ROLE_AGGREGATE);
    *wants = !type; /* of another program's, nothing else is known */
    if (!type)
        return GESTA_OK;
    struct past past = start(history, type, aggregate.id, INT64_MAX);
    gesta_status status = catch_up(history, &(struct past *){&past}, 1, error);
    if (!status && past.failure)
        status = error_copy(error, past.failure);
    for (size_t i = 0; past.image && i < past.image->key_count; i++)
        *wants |= gesta_id_equal(past.image->keys[i].hash, hash);
    image_release(past.image);
    return status;
}

void history_end(struct history *history, bool committed)
{
    for (size_t i = 0; i < history->count; i++) {
        if (committed)
            cache_confirm(&history->cache, history->pasts[i]->image);
        image_release(history->pasts[i]->image);
    }
    arena_reset(&history->arena);
    history->pasts = NULL;
    history->count = 0;
    history->by_identity = (struct table){0};
}
