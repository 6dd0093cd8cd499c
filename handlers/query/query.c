#include "domain/base/error.h"
#include "domain/type/value.h"
#include "domain/unit/lookup.h"
#include "handlers/store/loader.h"

#include <inttypes.h>

static gesta_status hand_over(const struct fact *fact, gesta_value *state, int64_t *version,
                              gesta_error *error)
{
    if (fact->failure)
        return error_copy(error, fact->failure);
    const gesta_type *type = fact->type->state;
    int64_t reached = image_version(fact->image);
    bool ended = reached && fact->image->ended;
    if (reached && !ended && (reached >= fact->as_of.version || fact->as_of.time.unix_us)) {
        if (version)
            *version = reached;
        return value_clone((gesta_value){type, fact->image->state}, false, state, error);
    }
    gesta_id_text id = gesta_id_format(fact->id);
    if (ended)
        error_set(error, GESTA_NOT_FOUND, "%s %s has been deleted", type->name, id.text);
    else if (reached)
        error_set(error, GESTA_NOT_FOUND, "%s %s is only at version %" PRId64, type->name, id.text,
                  reached);
    else
        error_set(error, GESTA_NOT_FOUND, "there %s no %s %s",
                  fact->as_of.time.unix_us ? "was as yet" : "is", type->name, id.text);
    if (error) {
        error->aggregate = type;
        error->id = fact->id;
    }
    return GESTA_NOT_FOUND;
}

gesta_status gesta_query_state(gesta_store *store, const gesta_type *type, gesta_id id,
                               const gesta_as_of *as_of, const gesta_call *call, gesta_value *state,
                               int64_t *version, gesta_error *error)
{
    *state = (gesta_value){0};
    if (version)
        *version = 0;
    error_clear(error);
    const struct aggregate *aggregate = NULL;
    gesta_status status = domain_identify(store->binding.domain, type, id, &aggregate, error);
    if (status)
        return status;
    if (as_of && as_of->version < 0)
        return error_set(error, GESTA_INVALID, "a version cannot be negative");
    struct facts facts = facts_for_query(store, call);
    struct fact *fact = facts_want(&facts, aggregate, id, NULL);
    if (fact) {
        fact->as_of = as_of ? *as_of : (gesta_as_of){0};
        fact->keyless = fact_is_past(fact) || facts.is_apart || !store->cache.capacity;
    }
    status =
        fact ? facts_fetch(&facts, store_deadline_us(store, call), error) : error_no_memory(error);
    if (!status)
        status = hand_over(fact, state, version, error);
    facts_free(&facts);
    return status;
}

static gesta_status want_all(struct facts *facts, const gesta_ref *refs, size_t count,
                             const struct fact **wanted, gesta_error *error)
{
    if (count > GESTA_MAX_FLUSH_ITEMS) {
        error_set(error, GESTA_INVALID, "one read holds at most %d aggregates",
                  GESTA_MAX_FLUSH_ITEMS);
        return GESTA_INVALID;
    }
    for (size_t i = 0; i < count; i++) {
        const struct aggregate *type = NULL;
        gesta_status status =
            domain_identify(facts->store->binding.domain, refs[i].type, refs[i].id, &type, error);
        if (status)
            return status;
        struct fact *fact = facts_want(facts, type, refs[i].id, NULL);
        if (!fact)
            return error_no_memory(error);
        fact->keyless = facts->is_apart || !facts->store->cache.capacity;
        wanted[i] = fact;
    }
    return GESTA_OK;
}

gesta_status gesta_query_states(gesta_store *store, const gesta_ref *refs, size_t count,
                                const gesta_call *call, gesta_value *states, int64_t *versions,
                                gesta_error *error)
{
    const struct fact *wanted[GESTA_MAX_FLUSH_ITEMS];
    struct facts facts = facts_for_query(store, call);
    error_clear(error);
    gesta_status status = want_all(&facts, refs, count, wanted, error);
    if (!status)
        status = facts_fetch_together(&facts, store_deadline_us(store, call), error);
    for (size_t i = 0; i < count; i++) {
        const struct image *image = status ? NULL : wanted[i]->image;
        states[i] = (gesta_value){0};
        if (image && !image->ended)
            status = hand_over(wanted[i], &states[i], NULL, error);
        if (versions)
            versions[i] = image && states[i].type ? image->version : 0;
    }
    for (size_t i = 0; status && i < count; i++) {
        gesta_value_free(states[i]);
        states[i] = (gesta_value){0};
        if (versions)
            versions[i] = 0;
    }
    facts_free(&facts);
    return status;
}

/* The answer lives in `facts`, which the caller frees. It is empty after a failure. */
static gesta_status ask(struct facts *facts, gesta_value key, size_t capacity,
                        const gesta_call *call, struct look *look, gesta_error *error)
{
    error_clear(error);
    gesta_status status = look_prepare(&facts->store->binding, key, capacity, look, error);
    if (status || gesta_id_is_nil(look->hash))
        return status;
    return facts_look(facts, look, store_deadline_us(facts->store, call), error);
}

gesta_status gesta_query_owner(gesta_store *store, gesta_value key, const gesta_call *call,
                               gesta_ref *owner, gesta_error *error)
{
    struct facts facts = facts_for_query(store, call);
    struct look look = {.kind = LOOK_OWNER};
    gesta_status status = ask(&facts, key, 0, call, &look, error);
    *owner = look_owner(&store->binding, &look);
    facts_free(&facts);
    if (!status && gesta_id_is_nil(owner->id))
        return error_set(error, GESTA_NOT_FOUND, "nobody holds this key of \"%s\"", key.type->name);
    return status;
}

gesta_status gesta_query_count(gesta_store *store, gesta_value key, const gesta_call *call,
                               int64_t *count, gesta_error *error)
{
    struct facts facts = facts_for_query(store, call);
    struct look look = {.kind = LOOK_COUNT};
    gesta_status status = ask(&facts, key, 0, call, &look, error);
    *count = look_count(&look);
    facts_free(&facts);
    return status;
}

gesta_status gesta_query_members(gesta_store *store, gesta_value key, gesta_id after,
                                 const gesta_call *call, gesta_id *ids, size_t capacity,
                                 size_t *count, gesta_error *error)
{
    struct facts facts = facts_for_query(store, call);
    struct look look = {.kind = LOOK_MEMBERS, .after = after};
    gesta_status status = ask(&facts, key, capacity, call, &look, error);
    *count = look_members(&look, ids);
    facts_free(&facts);
    return status;
}
