#include "handlers/store/loader.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/lookup.h"
#include "domain/unit/retrace.h"
#include "handlers/store/snapshot.h"

/* Each is asked for again until it is complete, and one answer cannot complete many more. */
enum {
    MOST_STREAMS = 2 * GESTA_MAX_FLUSH_ITEMS
};

void loaded_restart(struct loaded_aggregate *loaded)
{
    aggregate_release(loaded->aggregate);
    aggregate_release(loaded->redacted);
    loaded->aggregate = loaded->redacted = NULL;
    loaded->replaying = false;
}

void loader_free(struct loader *loader)
{
    for (size_t i = 0; i < loader->aggregate_count; i++) {
        loaded_restart(loader->aggregates[i]);
        replay_free(&loader->aggregates[i]->replay);
    }
    arena_free(&loader->arena);
    *loader = (struct loader){
        .store = loader->store, .transaction = loader->transaction, .round = loader->round};
}

struct loaded_aggregate *loader_find(const struct loader *loader, const struct aggregate_type *type,
                                     gesta_id id)
{
    return hashmap_get(&loader->by_identity, hashmap_key_for(id, type));
}

struct loaded_aggregate *loader_want(struct loader *loader, const struct aggregate_type *type,
                                     gesta_id id, struct aggregate *start)
{
    union hashmap_value *slot =
        hashmap_put(&loader->by_identity, &loader->arena, hashmap_key_for(id, type));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    struct loaded_aggregate *loaded = ARENA_NEW(&loader->arena, struct loaded_aggregate);
    if (!loaded || !ARENA_PUSH(&loader->arena, loader->aggregates, loader->aggregate_count))
        return NULL;
    *loaded =
        (struct loaded_aggregate){.type = type, .id = id, .aggregate = aggregate_retain(start)};
    slot->pointer = loader->aggregates[loader->aggregate_count - 1] = loaded;
    loader->open++;
    return loaded;
}

struct loaded_lookup *loader_find_lookup(const struct loader *loader, const struct lookup *lookup)
{
    const union hashmap_value *place =
        hashmap_find(&loader->lookup_places, lookup_identity(lookup));
    return place && place->number ? &loader->lookups[place->number - 1] : NULL;
}

struct loaded_lookup *loader_want_lookup(struct loader *loader, const struct lookup *lookup)
{
    struct loaded_lookup *loaded = loader_find_lookup(loader, lookup);
    if (loaded)
        return loaded;
    union hashmap_value *place =
        hashmap_put(&loader->lookup_places, &loader->arena, lookup_identity(lookup));
    loaded = place ? ARENA_PUSH(&loader->arena, loader->lookups, loader->lookup_count) : NULL;
    if (loaded) {
        place->number = loader->lookup_count;
        *loaded = (struct loaded_lookup){.lookup = *lookup};
        loaded->lookup.answer = (gesta_bytes){0};
        loader->open++;
    }
    return loaded;
}

/* Where the fact has got to; NULL at the very start. */
static const struct aggregate *reached(const struct loaded_aggregate *loaded)
{
    return loaded->replaying ? &loaded->replay.now : loaded->aggregate;
}

static void start_from_cache(struct loader *loader, struct loaded_aggregate *loaded)
{
    struct aggregate *cached = cache_get(&loader->store->cache, loaded->type, loaded->id, NULL);
    counter_add(cached ? &loader->store->stats.cache_hits : &loader->store->stats.cache_misses, 1);
    bool newer = aggregate_version(cached) > aggregate_version(loaded->aggregate);
    aggregate_release(newer ? loaded->aggregate : cached);
    if (newer)
        loaded->aggregate = cached;
}

static void request_stream(struct loader *loader, struct loaded_aggregate *loaded, struct job *job)
{
    struct needs *needs = needs_of(job);
    bool first = !loaded->replaying && !loaded_is_past(loaded) && !loaded->is_redacted;
    if (first && !loader->from_standby)
        start_from_cache(loader, loaded);
    struct stream_need *stream = ARENA_PUSH(&job->arena, needs->streams, needs->stream_count);
    if (!stream)
        return;
    *stream = (struct stream_need){.type = loaded->type->state->name,
                                   .id = loaded->id,
                                   .after = aggregate_version(reached(loaded)),
                                   .limit = PAGE_EVENTS,
                                   .whole = loaded->as_of.time.unix_us};
    if (loaded->as_of.version && loaded->as_of.version - stream->after < PAGE_EVENTS)
        stream->limit = (int32_t)(loaded->as_of.version - stream->after);
    if (first && loader->store->snapshots && !loaded->no_snapshot && !loaded->type->is_personal)
        stream->shape = loaded->type->shape;

    /* With every page, since the keys must come from the snapshot that sees the last event. */
    for (size_t i = 0; !loaded->keyless && i < loaded->type->set_count; i++) {
        const struct set *set = &loaded->type->sets[i];
        struct held_need *held = ARENA_PUSH(&job->arena, needs->held, needs->held_count);
        if (held)
            *held = (struct held_need){.id = loaded->id,
                                       .code = loader->store->binding.codes[set->number],
                                       .unique = set->reason};
    }
}

struct job *loader_request(struct loader *loader)
{
    struct job *job = job_new(&read_operation);
    if (!job)
        return NULL;
    struct needs *needs = needs_of(job);
    for (size_t i = 0; i < loader->aggregate_count && needs->stream_count < MOST_STREAMS; i++)
        if (!loader->aggregates[i]->round)
            request_stream(loader, loader->aggregates[i], job);
    for (size_t i = 0; i < loader->lookup_count; i++)
        if (!loader->lookups[i].round &&
            ARENA_PUSH(&job->arena, needs->lookups, needs->lookup_count))
            needs->lookups[needs->lookup_count - 1] = loader->lookups[i].lookup;
    return job;
}

static bool has_plain_text_of(const struct loaded_aggregate *loaded, gesta_id subject)
{
    return loaded->replaying ? exposure_find(&loaded->replay.subjects, subject)
                             : aggregate_subject(loaded->aggregate, subject);
}

/* Whether the page tells of an erasure that came after the events before it were read. Such an
 * event brings its subject's destroyed key, unless it is one of format 1 that an import has
 * brought. */
static bool has_later_erasure(const struct loaded_aggregate *loaded,
                              const struct stream_need *stream)
{
    for (size_t i = 0; loaded->type->is_personal && i < stream->record_count; i++) {
        const gesta_record *record = &stream->records[i];
        if (loaded->aggregate && erasure_is_format_1(record))
            return true;

        const struct wrapped_key *keys = record->keys.data;
        for (size_t k = 0; k < record->keys.size / sizeof *keys; k++)
            if (cipher_is_forgotten(&keys[k]) && has_plain_text_of(loaded, keys[k].subject))
                return true;
    }
    return false;
}

/* False if the page does not follow on what the fact has, which then starts afresh. */
static bool join(struct loader *loader, struct loaded_aggregate *loaded,
                 const struct stream_need *stream)
{
    if (stream->snapshot.version) {
        loaded->replaying = snapshot_restore(loaded->type, stream, &loaded->replay);
        loaded->no_snapshot = true;
        return loaded->replaying;
    }
    if (!stream->after || (gesta_id_equal(stream->anchor, reached(loaded)->head) &&
                           !has_later_erasure(loaded, stream)))
        return true;
    if (loaded->aggregate && !loader->from_standby)
        cache_forget(&loader->store->cache, loaded->aggregate);
    loaded_restart(loaded);
    return false;
}

/* Sets `*complete` unless another page is needed. */
static gesta_status replay_page(const struct loader *loader, struct loaded_aggregate *loaded,
                                const struct stream_need *stream, bool *complete,
                                gesta_error *error)
{
    *complete = !stream->more;
    for (size_t i = 0; i < stream->record_count; i++) {
        const gesta_record *record = &stream->records[i];
        if (loaded->as_of.time.unix_us && record->time.unix_us > loaded->as_of.time.unix_us) {
            *complete = true;
            break;
        }
        if (!loaded->replaying &&
            replay_start(&loaded->replay, loaded->type, loaded->id, loaded->aggregate, error))
            return error->status;
        loaded->replaying = true;
        if (replay_event(&loader->store->binding, &loaded->replay, record, error))
            return error->status;
        if (record->version == loaded->as_of.version) {
            *complete = true;
            break;
        }
    }
    return GESTA_OK;
}

static gesta_status picture(struct loader *loader, struct loaded_aggregate *loaded,
                            const struct held_need *held, gesta_error *error)
{
    struct held_key *keys = NULL;
    struct aggregate *model = &loaded->replay.now;
    for (size_t set = 0; held && set < loaded->type->set_count; set++) {
        for (size_t i = 0; i < held[set].hash_count; i++) {
            if (!ARENA_PUSH(&loaded->replay.arena, keys, model->key_count))
                return error_no_memory(error);
            keys[model->key_count - 1] = (struct held_key){held[set].hashes[i], set};
        }
    }
    model->keys = keys;
    aggregate_release(loaded->aggregate);
    loaded->aggregate = NULL;
    gesta_status status = aggregate_new(model, &loaded->aggregate, error);
    if (!status && !loaded_is_past(loaded) && !loader->transaction && !loader->from_standby)
        store_learn(loader->store, loaded->aggregate);
    return status;
}

static void absorb_stream(struct loader *loader, struct loaded_aggregate *loaded,
                          const struct stream_need *stream, const struct held_need *held)
{
    if (!stream->served || !join(loader, loaded, stream))
        return;
    gesta_error error;
    bool complete = false;
    gesta_status status = replay_page(loader, loaded, stream, &complete, &error);
    if (!status && loaded->is_redacted)
        status = retrace_inline((struct retrace){&loader->store->binding, loaded->type, loaded->id,
                                                 .erased = loader->erased},
                                &loaded->redacted, stream->records, stream->record_count, &error);
    if (!status && !complete)
        return;
    if (!status && loaded->replaying)
        status = picture(loader, loaded, held, &error);
    else if (!status && !loader->transaction && !loader->from_standby)
        cache_confirm(&loader->store->cache, loaded->aggregate);
    if (status)
        loaded->failure = arena_copy(&loader->arena, &error, sizeof error);
    replay_free(&loaded->replay);
    loaded->replaying = false;
    loaded->round = loader->round;
    loader->open--;
}

gesta_status loader_absorb(struct loader *loader, const struct job *job, gesta_error *error)
{
    const struct needs *needs = needs_of(job);
    size_t streams = 0;
    size_t held = 0;
    size_t lookups = 0;
    loader->round++;
    for (size_t i = 0; i < loader->aggregate_count && streams < needs->stream_count; i++) {
        struct loaded_aggregate *loaded = loader->aggregates[i];
        size_t sets = loaded->keyless ? 0 : loaded->type->set_count;
        if (loaded->round)
            continue;
        absorb_stream(loader, loaded, &needs->streams[streams++], sets ? &needs->held[held] : NULL);
        held += sets;
    }
    for (size_t i = 0; i < loader->lookup_count; i++) {
        struct loaded_lookup *loaded = &loader->lookups[i];
        if (loaded->round)
            continue;
        gesta_bytes answer = needs->lookups[lookups++].answer;
        if (!answer.data)
            return error_set(
                error, GESTA_INCOMPATIBLE,
                "a set, the secret or the store itself has been replaced since the store "
                "was opened; upgrade or restart the program");
        loaded->lookup.answer =
            (gesta_bytes){arena_copy(&loader->arena, answer.data, answer.size), answer.size};
        loaded->round = loader->round;
        loader->open--;
    }
    return loader->arena.failed ? error_no_memory(error) : GESTA_OK;
}

gesta_status loader_fetch(struct loader *loader, int64_t deadline_us, gesta_error *error)
{
    gesta_status status =
        loader->arena.failed ? error_no_memory(error) : store_check(loader->store, error);
    while (!status && loader->open) {
        struct job *job = loader_request(loader);
        status = standby_run(loader->store, &loader->reading, loader->transaction, &job,
                             deadline_us, error);
        if (status == GESTA_PENDING)
            status = GESTA_OK;
        else if (!status)
            status = loader_absorb(loader, job, error);
        job_free(job);
        if (!status && loader->open && time_monotonic_us() >= deadline_us)
            status = error_set(error, GESTA_BUSY, "the deadline passed during a long replay");
    }
    return status;
}

gesta_status loader_lookup(struct loader *loader, struct lookup *lookup, int64_t deadline_us,
                           gesta_error *error)
{
    const struct loaded_lookup *loaded = loader_want_lookup(loader, lookup);
    gesta_status status =
        loaded ? loader_fetch(loader, deadline_us, error) : error_no_memory(error);
    if (!status)
        lookup->answer = loaded->lookup.answer;
    return status;
}

/* Each pass goes on from where the last got to, so it has less to read. */
gesta_status loader_fetch_together(struct loader *loader, int64_t deadline_us, gesta_error *error)
{
    for (;;) {
        gesta_status status = loader_fetch(loader, deadline_us, error);
        bool together = true;
        for (size_t i = 0; !status && i < loader->aggregate_count; i++) {
            const struct loaded_aggregate *loaded = loader->aggregates[i];
            status = loaded->failure ? error_copy(error, loaded->failure) : GESTA_OK;
            together &= loaded->round == loader->round;
        }
        if (status || together)
            return status;
        for (size_t i = 0; i < loader->aggregate_count; i++)
            loader->aggregates[i]->round = 0;
        loader->open = loader->aggregate_count;
    }
}
