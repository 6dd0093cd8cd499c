/* A saga's declaration, its events and the state that they give. */
#include "domain/saga/saga.h"

#include "domain/model/wiring.h"

enum {
    LONGEST_SAGA_BYTES = 100, /* both fit in the name of a timeout */
    LONGEST_STEP_BYTES = 50,
    MOST_STEPS = 100
};

static const char *const phases[] = {"Idle",        "Running",   "Awaiting",     "Done",
                                     "Failed",      "Abandoned", "Compensating", "Stuck",
                                     "Compensated", NULL};
static const char *const actions[] = {"Run", "Compensate", "TimeOut", NULL};

GESTA_TYPE(saga_started, "SagaStarted", GESTA_FIELD(saga_started, data));
GESTA_TYPE(step_changed, "StepChanged", GESTA_FIELD(step_changed, step),
           GESTA_FIELD(step_changed, phase, .names = phases), GESTA_OPTIONAL(step_changed, failure),
           GESTA_OPTIONAL(step_changed, message));
GESTA_TYPE(step_signalled, "StepSignalled", GESTA_FIELD(step_signalled, step),
           GESTA_OPTIONAL(step_signalled, failure));
GESTA_TYPE(saga_ended, "SagaEnded", GESTA_FIELD(saga_ended, completed));
static GESTA_TYPE(step_state, "Step", GESTA_FIELD(step_state, name),
                  GESTA_FIELD(step_state, phase, .names = phases),
                  GESTA_FIELD(step_state, signalled),
                  GESTA_OPTIONAL(step_state, signalled_failure));
static GESTA_TYPE(saga_state, "Saga", GESTA_OPTIONAL(saga_state, data),
                  GESTA_OPTIONAL(saga_state, failure), GESTA_FIELD(saga_state, ended),
                  GESTA_LIST(saga_state, steps, step_count, .of = &step_state_type));
static GESTA_TYPE(saga_task, "Task", GESTA_FIELD(saga_task, saga), GESTA_FIELD(saga_task, step),
                  GESTA_FIELD(saga_task, action, .names = actions),
                  GESTA_FIELD(saga_task, attempt));

static struct step_state *find_step(const struct saga_state *state, const char *name)
{
    for (size_t i = 0; i < state->step_count; i++)
        if (strcmp(state->steps[i].name, name) == 0)
            return &state->steps[i];
    return NULL;
}

struct step_state saga_step_state(const struct saga_state *state, const char *name)
{
    const struct step_state *step = find_step(state, name);
    return step ? *step : (struct step_state){.name = name};
}

/* NULL when out of memory. */
static struct step_state *find_or_add_step(struct saga_state *state, const char *name,
                                           gesta_arena *arena)
{
    struct step_state *step = find_step(state, name);
    if (step)
        return step;

    struct step_state *steps =
        gesta_arena_grow(arena, state->steps, state->step_count, sizeof *steps);
    if (!steps)
        return NULL;
    state->steps = steps;
    steps[state->step_count] = (struct step_state){.name = name};
    return &steps[state->step_count++];
}

static void apply_change(struct saga_state *state, const struct step_changed *changed,
                         gesta_arena *arena)
{
    struct step_state *step = find_or_add_step(state, changed->step, arena);
    if (!step)
        return;
    step->phase = changed->phase;
    if (!state->failure)
        state->failure = changed->failure;
}

static void apply_signal(struct saga_state *state, const struct step_signalled *signalled,
                         gesta_arena *arena)
{
    struct step_state *step = find_or_add_step(state, signalled->step, arena);
    if (!step)
        return;
    step->signalled = true;
    step->signalled_failure = signalled->failure;
}

static void apply(void *data, gesta_value event, gesta_arena *arena)
{
    struct saga_state *state = data;
    if (event.type == &saga_started_type)
        state->data = GESTA_AS(event, saga_started)->data.text;
    else if (event.type == &step_changed_type)
        apply_change(state, event.data, arena);
    else if (event.type == &step_signalled_type)
        apply_signal(state, event.data, arena);
    else if (event.type == &saga_ended_type)
        state->ended = true;
}

gesta_saga_phase saga_phase(const struct saga_state *state)
{
    if (state->ended)
        return state->failure ? GESTA_SAGA_COMPENSATED : GESTA_SAGA_COMPLETED;
    for (size_t i = 0; i < state->step_count; i++)
        if (state->steps[i].phase == STEP_STUCK)
            return GESTA_SAGA_STUCK;
    if (state->failure)
        return GESTA_SAGA_COMPENSATING;
    return state->data ? GESTA_SAGA_RUNNING : GESTA_SAGA_NOT_STARTED;
}

const gesta_step *saga_step_named(const struct saga *saga, const char *name)
{
    for (size_t i = 0; name && i < saga->given->step_count; i++)
        if (strcmp(saga->given->steps[i].name, name) == 0)
            return &saga->given->steps[i];
    return NULL;
}

void gesta_declare_saga(gesta_domain *domain, const gesta_saga *saga)
{
    if (!wiring_accepts(domain, saga->data, __func__) ||
        !wiring_accepts_name(domain, "a saga", saga->data->name, LONGEST_SAGA_BYTES) ||
        !REQUIRE(domain, saga->steps && saga->step_count && saga->step_count <= MOST_STEPS,
                 "saga \"%s\" needs 1 to %d steps", saga->data->name, MOST_STEPS))
        return;

    struct saga *kept = ARENA_NEW(&domain->arena, struct saga);
    if (!kept)
        return;
    *kept = (struct saga){saga, saga_state_type, saga_task_type};
    kept->state.name = saga->data->name;
    kept->task.name = arena_print(&domain->arena, "saga:%s", saga->data->name);

    for (size_t i = 0; i < saga->step_count; i++) {
        const gesta_step *step = &saga->steps[i];
        if (!wiring_accepts_name(domain, "a step", step->name, LONGEST_STEP_BYTES) ||
            !REQUIRE(domain, saga_step_named(kept, step->name) == step,
                     "saga \"%s\" has two steps named \"%s\"", saga->data->name, step->name))
            return;
    }

    gesta_aggregate(domain, &kept->state, apply,
                    GESTA_TYPES(&saga_started_type, &step_changed_type, &step_signalled_type,
                                &saga_ended_type));
    struct aggregate_type *type = domain_find(domain, &kept->state, ROLE_AGGREGATE);
    if (!type)
        return;
    type->is_saga = true;
    if (ARENA_PUSH(&domain->arena, domain->sagas, domain->saga_count))
        domain->sagas[domain->saga_count - 1] = kept;
}
