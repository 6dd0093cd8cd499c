/* Reading states and sets outside any command. */
#include "domain/base/error.h"
#include "domain/type/value.h"
#include "domain/unit/lookup.h"
#include "handlers/store/loader.h"

#include <inttypes.h>

static gesta_status not_found(const struct loaded_aggregate *loaded, gesta_error *error)
{
    const gesta_type *type = loaded->type->state;
    int64_t version = aggregate_version(loaded->aggregate);
    gesta_id_text id = gesta_id_format(loaded->id);
    if (!version)
        error_set(error, GESTA_NOT_FOUND, "there %s no %s %s",
                  loaded->as_of.time.unix_us ? "was as yet" : "is", type->name, id.text);
    else if (loaded->aggregate->ended)
        error_set(error, GESTA_NOT_FOUND, "%s %s has been deleted", type->name, id.text);
    else
        error_set(error, GESTA_NOT_FOUND, "%s %s is only at version %" PRId64, type->name, id.text,
                  version);

    if (error) {
        error->aggregate = type;
        error->id = loaded->id;
    }
    return GESTA_NOT_FOUND;
}

static gesta_status copy_state(const struct loaded_aggregate *loaded, gesta_value *state,
                               int64_t *version, gesta_error *error)
{
    if (loaded->failure)
        return error_copy(error, loaded->failure);

    int64_t reached = aggregate_version(loaded->aggregate);
    bool exists = reached && !loaded->aggregate->ended;
    bool is_short_of_version = reached < loaded->as_of.version && !loaded->as_of.time.unix_us;
    if (!exists || is_short_of_version)
        return not_found(loaded, error);

    if (version)
        *version = reached;
    return value_clone((gesta_value){loaded->type->state, loaded->aggregate->state}, false, state,
                       error);
}

gesta_status gesta_query_state(gesta_store *store, const gesta_type *type, gesta_id id,
                               const gesta_as_of *as_of, const gesta_call *call, gesta_value *state,
                               int64_t *version, gesta_error *error)
{
    *state = (gesta_value){0};
    if (version)
        *version = 0;
    error_clear(error);

    const struct aggregate_type *aggregate = NULL;
    gesta_status status = domain_identify(store->binding.domain, type, id, &aggregate, error);
    if (status)
        return status;
    if (as_of && as_of->version < 0)
        return error_set(error, GESTA_INVALID, "a version cannot be negative");

    struct loader loader = loader_for_query(store, call);
    struct loaded_aggregate *loaded = loader_want(&loader, aggregate, id, NULL);
    if (loaded) {
        loaded->as_of = as_of ? *as_of : (gesta_as_of){0};
        loaded->keyless = loaded_is_past(loaded) || loader.from_standby || !store->cache.capacity;
    }
    status = loaded ? loader_fetch(&loader, store_deadline_us(store, call), error)
                    : error_no_memory(error);
    if (!status)
        status = copy_state(loaded, state, version, error);
    loader_free(&loader);
    return status;
}

static gesta_status want_all(struct loader *loader, const gesta_ref *refs, size_t count,
                             const struct loaded_aggregate **wanted, gesta_error *error)
{
    if (count > GESTA_MAX_FLUSH_ITEMS) {
        error_set(error, GESTA_INVALID, "one read holds at most %d aggregates",
                  GESTA_MAX_FLUSH_ITEMS);
        return GESTA_INVALID;
    }
    for (size_t i = 0; i < count; i++) {
        const struct aggregate_type *type = NULL;
        gesta_status status =
            domain_identify(loader->store->binding.domain, refs[i].type, refs[i].id, &type, error);
        if (status)
            return status;
        struct loaded_aggregate *loaded = loader_want(loader, type, refs[i].id, NULL);
        if (!loaded)
            return error_no_memory(error);
        loaded->keyless = loader->from_standby || !loader->store->cache.capacity;
        wanted[i] = loaded;
    }
    return GESTA_OK;
}

gesta_status gesta_query_states(gesta_store *store, const gesta_ref *refs, size_t count,
                                const gesta_call *call, gesta_value *states, int64_t *versions,
                                gesta_error *error)
{
    const struct loaded_aggregate *wanted[GESTA_MAX_FLUSH_ITEMS];
    struct loader loader = loader_for_query(store, call);
    error_clear(error);
    gesta_status status = want_all(&loader, refs, count, wanted, error);
    if (!status)
        status = loader_fetch_together(&loader, store_deadline_us(store, call), error);

    for (size_t i = 0; i < count; i++) {
        const struct aggregate *aggregate = status ? NULL : wanted[i]->aggregate;
        states[i] = (gesta_value){0};
        if (aggregate && !aggregate->ended)
            status = copy_state(wanted[i], &states[i], NULL, error);
        if (versions)
            versions[i] = aggregate && states[i].type ? aggregate->version : 0;
    }

    /* After a failure the caller gets nothing. */
    for (size_t i = 0; status && i < count; i++) {
        gesta_value_free(states[i]);
        states[i] = (gesta_value){0};
        if (versions)
            versions[i] = 0;
    }
    loader_free(&loader);
    return status;
}

/* The answer lives in `loader`, which the caller frees. It is empty after a failure. */
static gesta_status run_lookup(struct loader *loader, gesta_value key, size_t capacity,
                               const gesta_call *call, struct lookup *lookup, gesta_error *error)
{
    error_clear(error);
    gesta_status status = lookup_prepare(&loader->store->binding, key, capacity, lookup, error);
    if (status || gesta_id_is_nil(lookup->hash))
        return status;
    return loader_lookup(loader, lookup, store_deadline_us(loader->store, call), error);
}

gesta_status gesta_query_owner(gesta_store *store, gesta_value key, const gesta_call *call,
                               gesta_ref *owner, gesta_error *error)
{
    struct loader loader = loader_for_query(store, call);
    struct lookup lookup = {.kind = LOOKUP_OWNER};
    gesta_status status = run_lookup(&loader, key, 0, call, &lookup, error);
    *owner = lookup_owner(&store->binding, &lookup);
    loader_free(&loader);
    if (!status && gesta_id_is_nil(owner->id))
        return error_set(error, GESTA_NOT_FOUND, "nobody holds this key of \"%s\"", key.type->name);
    return status;
}

gesta_status gesta_query_count(gesta_store *store, gesta_value key, const gesta_call *call,
                               int64_t *count, gesta_error *error)
{
    struct loader loader = loader_for_query(store, call);
    struct lookup lookup = {.kind = LOOKUP_COUNT};
    gesta_status status = run_lookup(&loader, key, 0, call, &lookup, error);
    *count = lookup_count(&lookup);
    loader_free(&loader);
    return status;
}

gesta_status gesta_query_members(gesta_store *store, gesta_value key, gesta_id after,
                                 const gesta_call *call, gesta_id *ids, size_t capacity,
                                 size_t *count, gesta_error *error)
{
    struct loader loader = loader_for_query(store, call);
    struct lookup lookup = {.kind = LOOKUP_MEMBERS, .after = after};
    gesta_status status = run_lookup(&loader, key, capacity, call, &lookup, error);
    *count = lookup_members(&lookup, ids);
    loader_free(&loader);
    return status;
}
