#include "domain/shape/plan.h"

#include "domain/base/error.h"
#include "domain/model/upcast.h"
#include "domain/shape/shape.h"

#include <gesta/personal.h>

/* Plans one aggregate type. The program's own shapes are held as rows like the recorded ones. */
struct planner {
    json_t *plan, *aggregate;
    json_t *own, *recorded; /* by event name: one shape, and a list of them */
    bool has_new_shape;     /* that no running program has */
    const char *new_name;   /* a name that it writes and the store has never seen */
    bool shuts_out;         /* running programs would misread this one's events */
    bool failed;
};

static const json_t *get(const json_t *row, const char *member)
{
    return json_object_get(row, member);
}

static bool has(const json_t *row, const char *flag)
{
    return json_is_true(get(row, flag));
}

static const char *name_of(const json_t *row)
{
    return json_string_value(get(row, "name"));
}

static bool are_same(const json_t *a, const json_t *b)
{
    return has(a, "written") == has(b, "written") && json_equal(get(a, "shape"), get(b, "shape"));
}

static void add(struct planner *p, const char *list, const json_t *item)
{
    p->failed |= json_array_append(json_object_get(p->plan, list), (json_t *)item) != 0;
}

static enum misfit compare(struct planner *p, const json_t *writer, const json_t *reader,
                           gesta_error *why)
{
    enum misfit misfit = MISFIT_NONE;
    p->failed |=
        shape_compare(get(writer, "shape"), get(reader, "shape"), &misfit, why) != GESTA_OK;
    return misfit;
}

static void describe(struct planner *p, const char *name, const gesta_type *type, bool written)
{
    json_t *row = json_pack("{sO ss sb so}", "aggregate", p->aggregate, "name", name, "written",
                            written, "shape", shape_describe(type));
    p->failed |= json_object_set_new(p->own, name, row) != 0;
}

/* Keeps or adds one of its own shapes, and sees whether running programs can read it. */
static void plan_own(struct planner *p, const json_t *own)
{
    const json_t *rows = get(p->recorded, name_of(own));
    bool is_rollback = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!are_same(row, own))
            continue;
        if (has(row, "in_use")) {
            add(p, "kept", get(row, "id"));
            return;
        }
        is_rollback = true;
    }

    add(p, "added", own);
    p->has_new_shape = true;
    if (!rows && has(own, "written") && strcmp(name_of(own), gesta_forgotten_type.name) != 0)
        p->new_name = name_of(own);

    /* In a rolling deploy, old programs may fail on new events, since they are about to be
     * replaced; they may not misread them. But if this shape was in use before, the other program
     * is the newer one and will stay, so it must be able to read all that this one writes. */
    enum misfit tolerated = is_rollback ? MISFIT_NONE : MISFIT_LOUD;
    for (size_t i = 0; has(own, "written") && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        p->shuts_out |= has(row, "in_use") && compare(p, own, row, NULL) > tolerated;
    }
}

/* Sees whether the program can read the events of a recorded shape. */
static void plan_recorded(struct planner *p, const json_t *row)
{
    const json_t *own = get(p->own, name_of(row));
    bool has_events = has(row, "written") && !has(row, "eventless");
    bool is_unchanged = own && are_same(row, own);
    bool is_dropped = !own && !p->new_name; /* with a new name beside it, it may be a rename */
    if (!has_events || is_unchanged || is_dropped)
        return;

    gesta_error why;
    enum misfit misfit = own ? compare(p, row, own, &why) : MISFIT_LOUD;
    if (misfit == MISFIT_NONE || (misfit == MISFIT_LOUD && !p->has_new_shape))
        return;

    if (!own)
        error_set(&why, GESTA_INCOMPATIBLE,
                  "the type has gone while \"%s\" is new; keep it, or read it with "
                  "gesta_event_was() or gesta_upcast()",
                  p->new_name);
    error_wrap(&why, GESTA_INCOMPATIBLE, "stored events \"%s\" of \"%s\" %s", name_of(row),
               json_string_value(p->aggregate),
               misfit == MISFIT_LOUD ? "could not be read" : "would be misread");
    json_t *reason = json_string(why.message);
    add(p, "reasons", reason);
    json_decref(reason);
    add(p, "misfits", get(row, "id"));
    p->shuts_out |= has(row, "in_use");
}

static void collect(struct planner *p, const struct aggregate_type *type, const json_t *recorded)
{
    for (size_t i = 0; i < type->event_count; i++)
        describe(p, type->events[i].type->name, type->events[i].type, true);
    for (size_t i = 0; i < type->former_count; i++)
        describe(p, type->formers[i]->name, type->formers[i]->type, false);
    for (size_t i = 0; i < json_array_size(recorded); i++) {
        json_t *row = json_array_get(recorded, i);
        if (!json_equal(get(row, "aggregate"), p->aggregate))
            continue;
        if (!get(p->recorded, name_of(row)))
            json_object_set_new(p->recorded, name_of(row), json_array());
        p->failed |= json_array_append(json_object_get(p->recorded, name_of(row)), row) != 0;
    }
}

static bool plan_aggregate(json_t *plan, const struct aggregate_type *type, const json_t *recorded)
{
    struct planner p = {.plan = plan,
                        .aggregate = json_string(type->state->name),
                        .own = json_object(),
                        .recorded = json_object()};
    collect(&p, type, recorded);
    for (void *at = json_object_iter(p.own); at; at = json_object_iter_next(p.own, at))
        plan_own(&p, json_object_iter_value(at));
    for (size_t i = 0; i < json_array_size(recorded); i++)
        if (json_equal(get(json_array_get(recorded, i), "aggregate"), p.aggregate))
            plan_recorded(&p, json_array_get(recorded, i));
    if (p.shuts_out)
        add(&p, "fenced", p.aggregate);

    json_decref(p.aggregate);
    json_decref(p.own);
    json_decref(p.recorded);
    return !p.failed;
}

json_t *shape_plan(const gesta_domain *domain, const json_t *recorded)
{
    json_t *plan =
        json_pack("{s[] s[] s[] s[] s[]}", "added", "kept", "misfits", "reasons", "fenced");
    for (size_t i = 0; plan && i < domain->aggregate_count; i++) {
        if (!plan_aggregate(plan, domain->aggregates[i], recorded)) {
            json_decref(plan);
            return NULL;
        }
    }
    return plan;
}

bool shape_plan_is_empty(const json_t *plan)
{
    return !json_array_size(get(plan, "added")) && !json_array_size(get(plan, "misfits"));
}
