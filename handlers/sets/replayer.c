#include "handlers/sets/replayer.h"

#include "domain/base/error.h"
#include "lib/db/erasure.h"

void replayer_init(struct replayer *replayer, gesta_store *store, const gesta_type *const *sets,
                   size_t cache_bytes)
{
    *replayer = (struct replayer){.store = store, .sets = sets};
    cache_init(&replayer->cache, cache_bytes);
    replayer->cache.shuns_personal = store->cache.shuns_personal;
}

void replayer_free(struct replayer *replayer)
{
    cache_free(&replayer->cache);
    arena_free(&replayer->arena);
}

void replayer_clear(struct replayer *replayer)
{
    size_t capacity = replayer->cache.capacity;
    cache_free(&replayer->cache);
    cache_init(&replayer->cache, capacity);
    replayer->cache.shuns_personal = replayer->store->cache.shuns_personal;
}

/* The caller frees the result whatever happens. */
static gesta_status replay(const struct replayer *replayer, struct replayed_aggregate *replayed,
                           const gesta_record *records, size_t count, struct replay_result *result)
{
    if (replayed->failure) {
        *result = (struct replay_result){0};
        return error_copy(&result->error, replayed->failure);
    }

    struct replay_plan plan = {&replayer->store->binding, replayed->type, replayed->id,
                               .sets = replayer->sets, .is_keyless = !replayer->sets};
    return replay_records(result, &plan, &replayed->aggregate, records, count);
}

static bool is_incomplete(const struct replayed_aggregate *replayed)
{
    return !replayed->failure && aggregate_version(replayed->aggregate) < replayed->wanted;
}

/* After a page has failed: replays it one event at a time, to get the aggregate and its keys as
 * they were just before the event at fault. */
static void replay_until_failure(const struct replayer *replayer,
                                 struct replayed_aggregate *replayed, const gesta_record *records,
                                 size_t count)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i + 1 < count; i++) {
        struct replay_result result;
        status = replay(replayer, replayed, &records[i], 1, &result);
        replay_result_free(&result);
    }
}

static void replay_page(struct replayer *replayer, struct replayed_aggregate *replayed,
                        const struct stream_need *stream)
{
    size_t lacking = (size_t)(replayed->wanted - stream->after);
    size_t count = stream->record_count < lacking ? stream->record_count : lacking;
    if (count) {
        struct replay_result result;
        if (replay(replayer, replayed, stream->records, count, &result)) {
            replay_until_failure(replayer, replayed, stream->records, count);
            replayed->failure = arena_copy(&replayer->arena, &result.error, sizeof result.error);
        }
        replay_result_free(&result);
    }
    if (stream->served && !stream->more)
        replayed->wanted = aggregate_version(replayed->aggregate);
}

static struct job *request(struct replayed_aggregate *const *all, size_t count)
{
    struct job *job = job_new(&read_operation);
    for (size_t i = 0; job && i < count; i++) {
        const struct replayed_aggregate *replayed = all[i];
        int64_t after = aggregate_version(replayed->aggregate);
        struct needs *needs = needs_of(job);
        int64_t lacking = replayed->wanted - after;
        if (is_incomplete(replayed) && ARENA_PUSH(&job->arena, needs->streams, needs->stream_count))
            needs->streams[needs->stream_count - 1] = (struct stream_need){
                .type = replayed->type->state->name,
                .id = replayed->id,
                .after = after,
                .limit = lacking < PAGE_EVENTS ? (int32_t)lacking : PAGE_EVENTS};
    }
    return job;
}

static gesta_status fetch(struct replayer *replayer, struct replayed_aggregate *const *all,
                          size_t count, gesta_error *error)
{
    for (;;) {
        for (; count && !is_incomplete(*all); count--)
            all++;
        if (replayer->arena.failed)
            return error_no_memory(error);
        if (!count)
            return GESTA_OK;

        struct job *job = request(all, count);
        gesta_status status =
            store_run(replayer->store, NULL, &job, store_deadline_us(replayer->store, NULL), error);
        if (status)
            return status;

        const struct stream_need *stream = needs_of(job)->streams;
        for (size_t i = 0; i < count; i++)
            if (is_incomplete(all[i]))
                replay_page(replayer, all[i], stream++);
        job_free(job);
    }
}

static struct replayed_aggregate start_from_cache(struct replayer *replayer,
                                                  const struct aggregate_type *type, gesta_id id,
                                                  int64_t wanted)
{
    struct aggregate *cached = cache_get(&replayer->cache, type, id, NULL);
    if (aggregate_version(cached) > wanted) {
        cache_forget(&replayer->cache, cached);
        aggregate_release(cached);
        cached = NULL;
    }
    return (struct replayed_aggregate){type, id, wanted, cached, NULL};
}

static const struct aggregate_type *type_of(const struct replayer *replayer, const char *name)
{
    return domain_aggregate_named(replayer->store->binding.domain, name);
}

void replayer_want(struct replayer *replayer, const char *type, gesta_id id, int64_t version)
{
    gesta_arena *arena = &replayer->arena;
    const struct aggregate_type *known = type_of(replayer, type);
    union hashmap_value *slot =
        known ? hashmap_put(&replayer->by_identity, arena, hashmap_key_for(id, known)) : NULL;
    if (!slot || slot->pointer)
        return;

    struct replayed_aggregate *replayed = ARENA_NEW(arena, struct replayed_aggregate);
    if (!replayed || !ARENA_PUSH(arena, replayer->replayed, replayer->count))
        return;
    *replayed = (struct replayed_aggregate){known, id, .wanted = version};
    slot->pointer = replayer->replayed[replayer->count - 1] = replayed;
}

static const gesta_id *list_subjects(gesta_arena *arena, struct replayed_aggregate *const *all,
                                     size_t count, size_t *subject_count)
{
    gesta_id *ids = NULL;
    size_t id_count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; all[i]->aggregate && k < all[i]->aggregate->subject_count; k++)
            if (ARENA_PUSH(arena, ids, id_count))
                ids[id_count - 1] = all[i]->aggregate->subjects[k].id;
    *subject_count = id_count;
    return ids;
}

static bool has_any_subject(const struct aggregate *aggregate, const struct hashmap *subjects)
{
    for (size_t i = 0; aggregate && i < aggregate->subject_count; i++)
        if (hashmap_find(subjects, hashmap_key_for(aggregate->subjects[i].id, NULL)))
            return true;
    return false;
}

/* A cached state may hold the text of a subject who has since been forgotten. A reader that lags
 * has not seen that erasure's event yet, so it asks the store, and replays such aggregates again.
 */
static gesta_status drop_erased(struct replayer *replayer, struct replayed_aggregate *const *all,
                                size_t count, gesta_error *error)
{
    size_t subject_count = 0;
    const gesta_id *subjects = list_subjects(&replayer->arena, all, count, &subject_count);
    if (!subject_count)
        return GESTA_OK; /* or out of memory, which the fetch will tell */

    const gesta_id *ids;
    size_t id_count;
    gesta_status status =
        db_find_forgotten(&replayer->store->db, subjects, subject_count, &replayer->arena, &ids,
                          &id_count, store_deadline_us(replayer->store, NULL), error);
    if (status)
        return status;

    struct hashmap forgotten = {0};
    for (size_t i = 0; i < id_count; i++)
        hashmap_put(&forgotten, &replayer->arena, hashmap_key_for(ids[i], NULL));

    for (size_t i = 0; i < count; i++) {
        if (!has_any_subject(all[i]->aggregate, &forgotten))
            continue;
        cache_forget(&replayer->cache, all[i]->aggregate);
        aggregate_release(all[i]->aggregate);
        all[i]->aggregate = NULL;
    }
    return GESTA_OK;
}

static gesta_status catch_up(struct replayer *replayer, struct replayed_aggregate *const *all,
                             size_t count, gesta_error *error)
{
    gesta_status status = drop_erased(replayer, all, count, error);
    return status ? status : fetch(replayer, all, count, error);
}

gesta_status replayer_fetch(struct replayer *replayer, gesta_error *error)
{
    for (size_t i = 0; i < replayer->count; i++) {
        struct replayed_aggregate *replayed = replayer->replayed[i];
        *replayed = start_from_cache(replayer, replayed->type, replayed->id, replayed->wanted);
    }
    gesta_status status = catch_up(replayer, replayer->replayed, replayer->count, error);
    for (size_t i = 0; i < replayer->count; i++)
        cache_confirm(&replayer->cache, replayer->replayed[i]->aggregate);
    return status;
}

gesta_status replayer_advance(struct replayer *replayer, const gesta_record *record,
                              struct replay_result *result)
{
    struct replayed_aggregate *replayed = hashmap_get(
        &replayer->by_identity,
        hashmap_key_for(record->aggregate_id, type_of(replayer, record->aggregate_type)));
    return replay(replayer, replayed, record, 1, result);
}

gesta_status replayer_wants_key(struct replayer *replayer, gesta_ref aggregate, gesta_id hash,
                                bool *wants, gesta_error *error)
{
    const struct aggregate_type *type =
        domain_find(replayer->store->binding.domain, aggregate.type, ROLE_AGGREGATE);
    *wants = !type; /* another program's type cannot be replayed, so it keeps its key */
    if (!type)
        return GESTA_OK;
    struct replayed_aggregate replayed = start_from_cache(replayer, type, aggregate.id, INT64_MAX);
    gesta_status status = catch_up(replayer, &(struct replayed_aggregate *){&replayed}, 1, error);
    if (!status && replayed.failure)
        status = error_copy(error, replayed.failure);
    for (size_t i = 0; replayed.aggregate && i < replayed.aggregate->key_count; i++)
        *wants |= gesta_id_equal(replayed.aggregate->keys[i].hash, hash);
    aggregate_release(replayed.aggregate);
    return status;
}

void replayer_end(struct replayer *replayer, bool committed)
{
    for (size_t i = 0; i < replayer->count; i++) {
        if (committed)
            cache_confirm(&replayer->cache, replayer->replayed[i]->aggregate);
        aggregate_release(replayer->replayed[i]->aggregate);
    }
    arena_reset(&replayer->arena);
    replayer->replayed = NULL;
    replayer->count = 0;
    replayer->by_identity = (struct hashmap){0};
}
