#include "handlers/store/loader.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/lookup.h"

enum {
    /* Each is asked for again until it is complete, and one answer cannot complete many more. */
    MAX_STREAMS = 2 * GESTA_MAX_FLUSH_ITEMS,
    LONGEST_POLL_US = 20000
};

void loader_free(struct loader *loader)
{
    if (!loader->arena.size && !loader->arena.failed) /* as after every warm command */
        return;

    for (size_t i = 0; i < loader->aggregate_count; i++)
        loaded_free(loader->aggregates[i]);
    arena_free(&loader->arena);
    *loader = loader_after(loader);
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

void loader_reopen(struct loader *loader, struct loaded_aggregate *loaded)
{
    if (loaded->round)
        loader->open++;
    loaded->round = 0;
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
    if (!loaded)
        return NULL;
    place->number = loader->lookup_count;
    *loaded = (struct loaded_lookup){.lookup = *lookup};
    loaded->lookup.answer = (gesta_bytes){0};
    loader->open++;
    return loaded;
}

/* Whether a read asks nothing, because others are fetching all that the loader waits for. Such a
 * job serves only as a timer. */
static bool is_poll(const struct job *job)
{
    return !job->arena.failed && !needs_of(job)->stream_count && !needs_of(job)->lookup_count;
}

struct job *loader_request(struct loader *loader)
{
    struct job *job = job_new(&read_operation);
    if (!job)
        return NULL;
    job->is_for_write = loader->is_for_write;

    struct needs *needs = needs_of(job);
    for (size_t i = 0; i < loader->aggregate_count; i++) {
        struct loaded_aggregate *loaded = loader->aggregates[i];
        loaded->is_requested = !loaded->round && needs->stream_count < MAX_STREAMS &&
                               loaded_request(loader, loaded, job);
    }
    for (size_t i = 0; i < loader->lookup_count; i++)
        if (!loader->lookups[i].round &&
            ARENA_PUSH(&job->arena, needs->lookups, needs->lookup_count))
            needs->lookups[needs->lookup_count - 1] = loader->lookups[i].lookup;

    if (loader->open && is_poll(job))
        job->not_before_us = time_monotonic_us() + backoff_us(loader->polls++, LONGEST_POLL_US);
    return job;
}

static void absorb_streams(struct loader *loader, const struct needs *needs)
{
    size_t streams = 0;
    size_t held = 0;
    for (size_t i = 0; i < loader->aggregate_count; i++) {
        struct loaded_aggregate *loaded = loader->aggregates[i];
        if (!loaded->is_requested)
            continue;

        size_t sets = loaded->keyless ? 0 : loaded->type->set_count;
        if (loaded_absorb(loader, loaded, &needs->streams[streams],
                          sets ? &needs->held[held] : NULL)) {
            loaded->round = loader->round;
            loader->open--;
        }
        streams++;
        held += sets;
    }
}

static gesta_status absorb_lookups(struct loader *loader, const struct needs *needs,
                                   gesta_error *error)
{
    size_t lookups = 0;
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
    return GESTA_OK;
}

gesta_status loader_absorb(struct loader *loader, const struct job *job, gesta_error *error)
{
    loader->round++;
    absorb_streams(loader, needs_of(job));
    gesta_status status = absorb_lookups(loader, needs_of(job), error);
    return !status && loader->arena.failed ? error_no_memory(error) : status;
}

static gesta_status fetch_round(struct loader *loader, int64_t deadline_us, gesta_error *error)
{
    struct job *job = loader_request(loader);
    if (job && is_poll(job)) { /* a thread can wait without the server's help */
        job_free(job);
        poll_pause(loader->polls - 1, LONGEST_POLL_US, deadline_us);
        return GESTA_OK;
    }

    gesta_status status =
        standby_run(loader->store, &loader->reading, loader->transaction, &job, deadline_us, error);
    if (!status)
        status = loader_absorb(loader, job, error);
    job_free(job);
    return status == GESTA_PENDING ? GESTA_OK : status;
}

gesta_status loader_fetch(struct loader *loader, int64_t deadline_us, gesta_error *error)
{
    gesta_status status =
        loader->arena.failed ? error_no_memory(error) : store_check(loader->store, error);
    while (!status && loader->open) {
        status = fetch_round(loader, deadline_us, error);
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
            if (loaded->failure)
                status = error_copy(error, loaded->failure);
            if (loaded->round != loader->round)
                together = false;
        }
        if (status || together)
            return status;

        for (size_t i = 0; i < loader->aggregate_count; i++)
            loader_reopen(loader, loader->aggregates[i]);
    }
}
