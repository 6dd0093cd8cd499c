#include "handlers/sets/shapes.h"

#include "domain/base/error.h"
#include "domain/shape/plan.h"
#include "handlers/sets/plan.h"
#include "lib/db/shapes.h"

struct comparison {
    gesta_store *store;
    const char *const *types; /* of the domain's aggregates */
    bool only_check;
    int64_t deadline_us;
};

/* GESTA_PENDING: the plan may have been carried out, or have become outdated; compare again. */
static gesta_status submit_plan(const struct comparison *comparison, int64_t revision,
                                const json_t *plan, gesta_error *error)
{
    if (comparison->only_check && !json_array_size(json_object_get(plan, "misfits")))
        return GESTA_PENDING;

    struct shapes_request request = {
        .revision = revision, .plan = plan, .only_check = comparison->only_check};
    struct shapes_outcome outcome;
    gesta_status status = db_register_shapes(&comparison->store->db, &request, &outcome,
                                             comparison->deadline_us, error);
    if (status)
        return status;

    if (outcome.has_misfit) {
        const json_t *reason = json_array_get(json_object_get(plan, "reasons"), outcome.misfit);
        return error_set(error, GESTA_INCOMPATIBLE, "%s", json_string_value(reason));
    }
    if (outcome.is_blocked && !sets_pause(comparison->deadline_us))
        return error_set(error, GESTA_BUSY,
                         "cannot register the changed event types while a commit is unfinished");
    return GESTA_PENDING;
}

/* GESTA_OK: the recorded shapes are the domain's. */
static gesta_status compare(const struct comparison *comparison, int32_t *fences,
                            gesta_error *error)
{
    gesta_store *store = comparison->store;
    struct recorded_shapes recorded;
    gesta_status status = db_read_shapes(&store->db, comparison->types, &recorded, fences,
                                         comparison->deadline_us, error);
    if (status)
        return status;

    json_t *plan = shape_plan(store->binding.domain, recorded.shapes);
    if (!plan)
        status = error_no_memory(error);
    else if (!shape_plan_is_empty(plan))
        status = submit_plan(comparison, recorded.revision, plan, error);
    json_decref(plan);
    json_decref(recorded.shapes);

    /* The codes are the right to write, which only a program whose shapes are recorded has. */
    if (status)
        memset(fences, 0, store->binding.domain->aggregate_count * sizeof *fences);
    return status;
}

static const char *const *list_types(gesta_arena *arena, const gesta_domain *domain)
{
    const char **names = gesta_arena_alloc(arena, (domain->aggregate_count + 1) * sizeof *names);
    for (size_t i = 0; names && i < domain->aggregate_count; i++)
        names[i] = domain->aggregates[i]->state->name;
    return names;
}

static gesta_status check_or_record(gesta_store *store, bool only_check, int32_t *fences,
                                    gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!domain->aggregate_count)
        return GESTA_OK;

    gesta_arena arena = {0};
    struct comparison comparison = {.store = store,
                                    .types = list_types(&arena, domain),
                                    .only_check = only_check,
                                    .deadline_us = store_deadline_us(store, NULL)};
    gesta_status status =
        comparison.types ? compare(&comparison, fences, error) : error_no_memory(error);
    while (status == GESTA_PENDING && !only_check)
        status = compare(&comparison, fences, error);
    arena_free(&arena);
    return status;
}

gesta_status shapes_check(gesta_store *store, int32_t *fences, bool *are_recorded,
                          gesta_error *error)
{
    gesta_status status = check_or_record(store, true, fences, error);
    *are_recorded = status == GESTA_OK;
    return status == GESTA_PENDING ? GESTA_OK : status;
}

gesta_status shapes_record(gesta_store *store, int32_t *fences, gesta_error *error)
{
    return check_or_record(store, false, fences, error);
}
