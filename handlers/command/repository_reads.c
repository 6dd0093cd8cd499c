/* A repository as its unit's host. A read gives a state that was stored or, if the repository is
 * optimistic, one that a commit under way will store. Where it has neither, it waits. */
#include "handlers/command/repository.h"

#include "domain/base/error.h"
#include "domain/base/id.h"

static gesta_status fetch(struct repository *repository, gesta_error *error)
{
    if (repository->waiter)
        return repository->waiter->fetch(repository, error);
    return loader_fetch(&repository->loader, repository_deadline_us(repository), error);
}

static void note_round(struct provenance *provenance, unsigned round)
{
    if (!provenance->oldest_round || round < provenance->oldest_round)
        provenance->oldest_round = round;
}

/* An aggregate as this process best knows it. */
struct sighting {
    struct aggregate *aggregate; /* a reference, or NULL if it has no events */
    uint64_t chain;              /* if it is pending */
    unsigned round;              /* if it is the loader's answer */
};

/* A pending state comes first, then the later of the cache's and the loader's. `loaded` may be
 * NULL, or open. */
static struct sighting look(struct repository *repository, const struct aggregate_type *type,
                            gesta_id id, const struct loaded_aggregate *loaded)
{
    struct sighting cached = {0};
    if (repository->is_optimistic)
        cached.aggregate = cache_get(&repository->loader.store->cache, type, id, &cached.chain);

    if (!loaded || !loaded->round || cached.chain ||
        aggregate_version(cached.aggregate) > aggregate_version(loaded->aggregate))
        return cached;
    aggregate_release(cached.aggregate);
    return (struct sighting){aggregate_retain(loaded->aggregate), .round = loaded->round};
}

/* The unit adds an entry for each aggregate that it is given, so the chains line up with those. */
static gesta_status hand_over(struct repository *repository, struct sighting seen,
                              struct aggregate **aggregate, gesta_error *error)
{
    struct provenance *provenance = &repository->provenance;
    if (seen.round)
        note_round(provenance, seen.round);
    else
        provenance->has_guess = true;

    if (repository->is_optimistic) {
        if (!ARENA_PUSH(&repository->unit.arena, provenance->chains, provenance->chain_count)) {
            aggregate_release(seen.aggregate);
            return error_no_memory(error);
        }
        provenance->chains[provenance->chain_count - 1] = seen.chain;
    }
    *aggregate = seen.aggregate;
    return GESTA_OK;
}

/* A command that runs ahead of its turn has found no aggregate where it needs one. An earlier
 * command may be about to create it, and run one at a time the handler would never see it blank.
 * So it waits for its turn. By then the cache has what they created, unless it has lost that. */
static gesta_status await_creation(struct repository *repository, struct loaded_aggregate *loaded,
                                   gesta_error *error)
{
    gesta_status status = repository->waiter->await_turn(repository, error);
    if (status || repository->cache_losses == cache_losses(&repository->loader.store->cache))
        return status;

    struct aggregate *created = look(repository, loaded->type, loaded->id, NULL).aggregate;
    if (created) {
        aggregate_release(created);
        return GESTA_OK;
    }
    loader_reopen(&repository->loader, loaded);
    return fetch(repository, error);
}

static gesta_status read_aggregate(void *context, const struct aggregate_type *type, gesta_id id,
                                   enum wish wish, struct aggregate **aggregate, gesta_error *error)
{
    struct repository *repository = context;
    struct loaded_aggregate *loaded = loader_find(&repository->loader, type, id);
    if (!loaded) {
        struct sighting cached = look(repository, type, id, NULL);
        bool may_assume_new = repository->is_optimistic || repository->is_held;
        if (cached.aggregate)
            counter_add(&repository->loader.store->stats.cache_hits, 1);
        if (cached.aggregate || (wish == WISH_NEW && may_assume_new))
            return hand_over(repository, cached, aggregate, error);

        loaded = loader_want(&repository->loader, type, id, NULL);
        if (!loaded)
            return error_no_memory(error);
    }

    gesta_status status = loaded->round ? GESTA_OK : fetch(repository, error);
    bool is_missing = !status && !loaded->failure && !loaded->aggregate;
    if (is_missing && wish == WISH_EXISTING && repository->was_ahead)
        status = await_creation(repository, loaded, error);
    if (status)
        return status;
    if (loaded->failure)
        return error_copy(error, loaded->failure);
    return hand_over(repository, look(repository, type, id, loaded), aggregate, error);
}

bool repository_is_current(struct repository *repository)
{
    const gesta_unit *unit = &repository->unit;
    bool is_current = true;
    for (size_t i = 0; is_current && i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        struct sighting seen = look(repository, entry->type, entry->id,
                                    loader_find(&repository->loader, entry->type, entry->id));
        if (seen.aggregate && entry->base)
            is_current = gesta_id_equal(seen.aggregate->head, entry->base->head);
        else
            is_current = !seen.aggregate && !entry->base;

        repository->provenance.chains[i] = seen.chain;
        aggregate_release(seen.aggregate);
    }
    return is_current;
}

/* A look-up that comes with an answer is a guess, which the commit can check. Only a command can
 * run again after a wrong one, but a wrong guess at a lease means that it is lost in any case. */
static bool may_guess(const struct repository *repository, const struct lookup *lookup)
{
    if (!repository->is_optimistic)
        return lookup->kind == LOOKUP_LEASE;
    return lookup->answer.data && !loader_find_lookup(&repository->loader, lookup);
}

static gesta_status read_lookup(void *context, struct lookup *lookup, gesta_error *error)
{
    struct repository *repository = context;
    if (may_guess(repository, lookup)) {
        repository->provenance.has_guess = true;
        return GESTA_OK;
    }

    const struct loaded_lookup *loaded = loader_want_lookup(&repository->loader, lookup);
    if (!loaded)
        return error_no_memory(error);
    gesta_status status = loaded->round ? GESTA_OK : fetch(repository, error);
    if (status)
        return status;

    note_round(&repository->provenance, loaded->round);
    lookup->answer = loaded->lookup.answer;
    return GESTA_OK;
}

static gesta_status read_redactions(void *context, struct subject_ids erased,
                                    struct redaction **wanted, size_t count, gesta_error *error)
{
    struct repository *repository = context;
    gesta_status status = loader_redact(&repository->loader, erased, wanted, count, error);
    if (status != GESTA_PENDING)
        return status;
    status = fetch(repository, error);
    return status ? status : loader_redact(&repository->loader, erased, wanted, count, error);
}

/* A unit cannot read more than a flush holds, so further hints would only cost memory. */
static bool has_room_to_prefetch(const struct loader *loader)
{
    return loader->open < GESTA_MAX_FLUSH_ITEMS;
}

static void prefetch_aggregate(void *context, const struct aggregate_type *type, gesta_id id)
{
    struct repository *repository = context;
    struct aggregate *cached = look(repository, type, id, NULL).aggregate;
    if (!cached && has_room_to_prefetch(&repository->loader))
        loader_want(&repository->loader, type, id, NULL);
    aggregate_release(cached);
}

static void prefetch_lookup(void *context, const struct lookup *lookup)
{
    struct repository *repository = context;
    if (!may_guess(repository, lookup) && has_room_to_prefetch(&repository->loader))
        loader_want_lookup(&repository->loader, lookup);
}

static gesta_id new_id(void *context, uint32_t n)
{
    struct repository *repository = context;
    if (gesta_id_is_nil(repository->seed))
        repository->seed = gesta_id_new();
    return id_derive(repository->seed, n);
}

const struct unit_host repository_host = {.aggregate = read_aggregate,
                                          .lookup = read_lookup,
                                          .new_id = new_id,
                                          .redact = read_redactions,
                                          .prefetch_aggregate = prefetch_aggregate,
                                          .prefetch_lookup = prefetch_lookup};
