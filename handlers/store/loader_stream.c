/* Loading one aggregate. Each page comes with the id of the event before it, its anchor. If that is
 * not the last event of the state so far, the state was of another past, and the load starts over.
 */
#include "handlers/store/loader.h"

#include "domain/base/error.h"
#include "domain/model/replay_keys.h"
#include "handlers/store/snapshot.h"

/* Fewer events are replayed in less time than the round trip that sharing costs. */
enum {
    EVENTS_WORTH_SHARING = 100
};

void loaded_restart(struct loaded_aggregate *loaded)
{
    aggregate_release(loaded->aggregate);
    aggregate_release(loaded->redacted);
    loaded->aggregate = loaded->redacted = NULL;
    loaded->replaying = false;
}

static void stop_sharing(struct loaded_aggregate *loaded)
{
    if (!loaded->shared)
        return;
    shared_replay_leave(loaded->shared, loaded);
    loaded->shared = NULL;
    loaded->has_shared = true;
}

void loaded_free(struct loaded_aggregate *loaded)
{
    stop_sharing(loaded);
    loaded_restart(loaded);
    replay_free(&loaded->replay);
}

/* Where the load has got to; NULL at the very start. */
static const struct aggregate *reached(const struct loaded_aggregate *loaded)
{
    return loaded->replaying ? &loaded->replay.now : loaded->aggregate;
}

/* Whether a state that it has not replayed itself will do to start from. */
static bool may_skip(const struct loaded_aggregate *loaded)
{
    return !loaded->replaying && !loaded_is_past(loaded) && !loaded->is_redacted;
}

/* Takes over the reference, which may be NULL. */
static void offer_start(struct loaded_aggregate *loaded, struct aggregate *start)
{
    if (aggregate_version(start) <= aggregate_version(loaded->aggregate)) {
        aggregate_release(start);
        return;
    }
    aggregate_release(loaded->aggregate);
    loaded->aggregate = start;
}

/* Whether what the loader reads is the primary's, and committed. */
static bool may_publish(const struct loader *loader)
{
    return !loader->transaction && !loader->from_standby;
}

/* A result without keys would not do for a writer, so such loads share only with their like. */
static void try_sharing(struct loader *loader, struct loaded_aggregate *loaded, bool start)
{
    gesta_store *store = loader->store;
    if (loaded->shared || loaded->has_shared || !may_skip(loaded) || !may_publish(loader) ||
        cache_shuns(&store->cache, loaded->type))
        return;
    const void *kind = loaded->keyless ? (const void *)loaded->type->state : loaded->type;
    loaded->shared = shared_replay_join(&store->replays, hashmap_key_for(loaded->id, kind), start);
}

static void start_from_cache(struct loader *loader, struct loaded_aggregate *loaded)
{
    struct stats *stats = &loader->store->stats;
    struct aggregate *cached = cache_get(&loader->store->cache, loaded->type, loaded->id, NULL);
    if (!loaded->shared)
        counter_add(cached ? &stats->cache_hits : &stats->cache_misses, 1);
    offer_start(loaded, cached);
}

/* Sets the version that its next page follows. False if it must wait for another user. */
static bool choose_page(struct loader *loader, struct loaded_aggregate *loaded, int64_t *after)
{
    if (!may_skip(loaded))
        stop_sharing(loaded);
    else if (!loader->from_standby)
        start_from_cache(loader, loaded);
    try_sharing(loader, loaded, false);

    *after = aggregate_version(reached(loaded));
    if (!loaded->shared)
        return true;

    struct aggregate *result = NULL;
    enum replay_step step = shared_replay_next(loaded->shared, loaded, after, &result);
    if (step == REPLAY_FINISHED) {
        stop_sharing(loaded);
        offer_start(loaded, result);
        *after = aggregate_version(loaded->aggregate);
    }
    return step != REPLAY_WAIT;
}

bool loaded_request(struct loader *loader, struct loaded_aggregate *loaded, struct job *job)
{
    int64_t after = 0;
    if (!choose_page(loader, loaded, &after))
        return false;

    struct needs *needs = needs_of(job);
    struct stream_need *stream = ARENA_PUSH(&job->arena, needs->streams, needs->stream_count);
    if (!stream)
        return true; /* the job's arena has failed, so it will not be sent */
    *stream = (struct stream_need){.type = loaded->type->state->name,
                                   .id = loaded->id,
                                   .after = after,
                                   .limit = PAGE_EVENTS,
                                   .whole = loaded->as_of.time.unix_us};
    if (loaded->as_of.version && loaded->as_of.version - after < PAGE_EVENTS)
        stream->limit = (int32_t)(loaded->as_of.version - after);
    if (may_skip(loaded) && loader->store->snapshots && !loaded->no_snapshot &&
        !loaded->type->is_personal)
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
    return true;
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

/* False if the page does not follow on what the load has, which then starts afresh. */
static bool follows_on(struct loader *loader, struct loaded_aggregate *loaded,
                       const struct stream_need *stream)
{
    if (stream->snapshot.version) {
        loaded->no_snapshot = true;
        if (!snapshot_restore(loaded->type, stream, &loaded->replay))
            return false;
        loaded->replaying = true;
        return true;
    }
    if (stream->after != aggregate_version(reached(loaded)))
        return false; /* it was meant for a shared replay, which has started over */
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

static gesta_status complete_replay(struct loader *loader, struct loaded_aggregate *loaded,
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
    if (!status && !loaded_is_past(loaded) && may_publish(loader))
        store_learn(loader->store, loaded->aggregate);
    return status;
}

/* True if the load is complete, with its aggregate or its failure. */
static bool apply_page(struct loader *loader, struct loaded_aggregate *loaded,
                       const struct stream_need *stream, const struct held_need *held)
{
    if (!follows_on(loader, loaded, stream))
        return false;

    gesta_error error;
    bool complete = false;
    gesta_status status = replay_page(loader, loaded, stream, &complete, &error);
    if (!status && loaded->is_redacted)
        status = replay_with_keys((struct replay_plan){&loader->store->binding, loaded->type,
                                                       loaded->id, .erased = loader->erased},
                                  &loaded->redacted, stream->records, stream->record_count, &error);
    if (!status && !complete)
        return false;

    if (!status && loaded->replaying)
        status = complete_replay(loader, loaded, held, &error);
    else if (!status && may_publish(loader))
        cache_confirm(&loader->store->cache, loaded->aggregate);
    if (status)
        loaded->failure = arena_copy(&loader->arena, &error, sizeof error);

    /* An event that cannot be read has not touched the state, and other users need not redo it. */
    if (status != GESTA_INCOMPATIBLE)
        loaded->replaying = false;
    return true;
}

static int64_t page_start(const struct stream_need *stream)
{
    return stream->snapshot.version ? stream->snapshot.version : stream->after;
}

/* Another load may have replayed this page, or its first part, while it was on its way. False if
 * the cache is past it and another page is needed in any case. */
static bool skip_cached_events(struct loader *loader, struct loaded_aggregate *loaded,
                               struct stream_need *page)
{
    struct aggregate *cached = cache_get(&loader->store->cache, loaded->type, loaded->id, NULL);
    int64_t known = aggregate_version(cached) - page_start(page);
    bool is_past_page = known > (int64_t)page->record_count;
    if (known <= 0 || is_past_page || !gesta_id_equal(page->records[known - 1].id, cached->head)) {
        aggregate_release(cached);
        return !(is_past_page && page->more);
    }

    page->snapshot.version = 0;
    page->after = cached->version;
    page->anchor = cached->head;
    page->records += known;
    page->record_count -= (size_t)known;
    offer_start(loaded, cached);
    return true;
}

static struct progress progress_of(const struct loaded_aggregate *loaded)
{
    return (struct progress){loaded->aggregate, loaded->replay, loaded->replaying};
}

static void set_progress(struct loaded_aggregate *loaded, const struct progress *progress)
{
    loaded->aggregate = progress->aggregate;
    loaded->replay = progress->replay;
    loaded->replaying = progress->is_replaying;
}

static bool apply_shared_page(struct loader *loader, struct loaded_aggregate *loaded,
                              const struct stream_need *page, const struct held_need *held)
{
    struct progress progress = progress_of(loaded);
    if (!shared_replay_take(loaded->shared, page->after, page_start(page), &progress))
        return false;
    set_progress(loaded, &progress);

    bool is_complete = apply_page(loader, loaded, page, held);
    if (is_complete && !loaded->failure) {
        shared_replay_finish(loaded->shared, loaded->aggregate);
    } else {
        progress = progress_of(loaded);
        shared_replay_park(loaded->shared, loaded, &progress);
        set_progress(loaded, &progress);
    }
    return is_complete;
}

bool loaded_absorb(struct loader *loader, struct loaded_aggregate *loaded,
                   const struct stream_need *stream, const struct held_need *held)
{
    if (!stream->served)
        return false;

    /* A caller's transaction may have started over because it cannot use the cached state. Other
     * threads would put that back in time for each of its pages. */
    struct stream_need page = *stream;
    bool may_use_cache = may_skip(loaded) && !loaded->shared && may_publish(loader);
    if (page.record_count && may_use_cache && !skip_cached_events(loader, loaded, &page))
        return false;
    if (page.more || page.record_count >= EVENTS_WORTH_SHARING)
        try_sharing(loader, loaded, true);

    bool is_complete = loaded->shared ? apply_shared_page(loader, loaded, &page, held)
                                      : apply_page(loader, loaded, &page, held);
    if (is_complete) {
        stop_sharing(loaded);
        replay_free(&loaded->replay);
        loaded->replaying = false;
    }
    return is_complete;
}
