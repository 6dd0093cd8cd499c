#include "handlers/sets/shapes.h"

#include "domain/base/error.h"
#include "domain/json/tree.h"
#include "domain/shape/plan.h"

enum {
    LONGEST_PAUSE_US = 800000
};

struct opening {
    gesta_store *store;
    gesta_arena arena;
    const char *aggregates; /* their names, as JSON */
    bool only_check;
    int64_t deadline_us;
    gesta_error *error;
};

static const char *list_aggregates(gesta_arena *arena, const gesta_domain *domain)
{
    const char **names = gesta_arena_alloc(arena, (domain->aggregate_count + 1) * sizeof *names);
    for (size_t i = 0; names && i < domain->aggregate_count; i++)
        names[i] = domain->aggregates[i]->state->name;
    return names ? json_of_names(arena, names) : NULL;
}

static gesta_status read_shapes(struct opening *o, struct json_tree *known)
{
    struct job *answer = NULL;
    gesta_status status =
        store_call(o->store, CALL("read_shapes", o->aggregates), o->deadline_us, &answer, o->error);
    if (status)
        return status;
    gesta_bytes json = column_bytes(answer->rows, 0, 0);
    status = json_tree_parse((struct json_text){json.data, json.size}, 0, NULL, known, o->error);
    job_free(answer);
    return status;
}

/* GESTA_PENDING: read again, to see what came of it. */
static gesta_status carry_out(struct opening *o, const json_t *known, const json_t *plan)
{
    if (o->only_check && !json_array_size(json_object_get(plan, "misfits")))
        return GESTA_PENDING;
    struct json_text json;
    struct job *answer = NULL;
    int64_t revision = json_integer_value(json_object_get(known, "revision"));
    gesta_status status = json_tree_print(&o->arena, plan, true, SIZE_MAX / 4, &json, o->error);
    if (!status)
        status = store_call(
            o->store, CALL("register_shapes", NUMBER(revision), json.text, NUMBER(o->only_check)),
            o->deadline_us, &answer, o->error);
    if (status)
        return status;
    int32_t verdict = column_int4(answer->rows, 0, 0);
    job_free(answer);
    if (verdict > 0) {
        const json_t *reason =
            json_array_get(json_object_get(plan, "reasons"), (size_t)verdict - 1);
        return error_set(o->error, GESTA_INCOMPATIBLE, "%s", json_string_value(reason));
    }
    if (verdict < 0 && !poll_pause(20, LONGEST_PAUSE_US, o->deadline_us - LONGEST_PAUSE_US / 4))
        return error_set(o->error, GESTA_BUSY,
                         "cannot register the changed event types while a commit is unfinished");
    return GESTA_PENDING;
}

static gesta_status try_open(struct opening *o, int32_t *fences)
{
    struct json_tree known = {0};
    gesta_status status = read_shapes(o, &known);
    if (status)
        return status;
    json_t *plan = shape_plan(o->store->binding.domain, json_object_get(known.root, "shapes"));
    if (!plan)
        status = error_no_memory(o->error);
    else if (!shape_plan_is_empty(plan))
        status = carry_out(o, known.root, plan);
    const json_t *codes = json_object_get(known.root, "fences");
    for (size_t i = 0; !status && i < json_array_size(codes); i++)
        fences[i] = (int32_t)json_integer_value(json_array_get(codes, i));
    json_decref(plan);
    json_decref(known.root);
    return status;
}

static gesta_status open_shapes(gesta_store *store, bool only_check, int32_t *fences,
                                gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!domain->aggregate_count)
        return GESTA_OK;
    struct opening o = {.store = store,
                        .only_check = only_check,
                        .deadline_us = store_deadline_us(store, NULL),
                        .error = error};
    o.aggregates = list_aggregates(&o.arena, domain);
    gesta_status status = o.aggregates ? try_open(&o, fences) : error_no_memory(error);
    while (status == GESTA_PENDING && !only_check)
        status = try_open(&o, fences);
    arena_free(&o.arena);
    return status;
}

gesta_status shapes_check(gesta_store *store, int32_t *fences, bool *are_recorded,
                          gesta_error *error)
{
    gesta_status status = open_shapes(store, true, fences, error);
    *are_recorded = status == GESTA_OK;
    return status == GESTA_PENDING ? GESTA_OK : status;
}

gesta_status shapes_record(gesta_store *store, int32_t *fences, gesta_error *error)
{
    return open_shapes(store, false, fences, error);
}
