/* What a saga does next. After each event, advance() starts whatever has become due:
 *
 * - Until a step fails, steps start in order. One marked `with_previous` starts with the one
 *   before.
 * - After a failure, once no step is running, those that ran are compensated in reverse order.
 * - A step has a timeout for just as long as it is running or awaiting its signal.
 *
 * For example, with steps reserve, charge and ship: if charge is refused, it is STEP_FAILED,
 * reserve goes from STEP_DONE through STEP_COMPENSATING to STEP_COMPENSATED, and ship stays
 * STEP_IDLE. */
#include "domain/saga/saga.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "domain/type/value.h"
#include "domain/unit/schedule.h"
#include "domain/unit/subject.h"

#include <stdio.h>

#define TIMED_OUT "the step's timeout passed"

static const gesta_reason timed_out = {"TimedOut", TIMED_OUT};
const gesta_error saga_timed_out = {
    .status = GESTA_REFUSED, .reason = &timed_out, .message = TIMED_OUT};

struct instance {
    gesta_unit *unit;
    const struct saga *saga;
    gesta_id id;
    const struct saga_state *state;
};

static struct instance load_instance(gesta_unit *unit, const struct saga *saga, gesta_id id)
{
    return (struct instance){unit, saga, id, gesta_get(unit, &saga->state, id)};
}

static enum step_phase phase_of(struct instance it, const gesta_step *step)
{
    return saga_step_state(it.state, step->name).phase;
}

uint32_t saga_queue(const gesta_domain *domain, const gesta_step *step)
{
    gesta_store *const *stores[LAST_QUEUE] = {NULL};
    uint32_t count = 1;
    for (size_t i = 0; step->store && i < domain->saga_count; i++) {
        const gesta_saga *saga = domain->sagas[i]->given;
        for (size_t k = 0; k < saga->step_count; k++) {
            uint32_t queue = 0;
            while (queue < count && stores[queue] != saga->steps[k].store)
                queue++;
            if (saga->steps[k].store == step->store)
                return queue;
            if (queue == count && count < LAST_QUEUE)
                stores[count++] = saga->steps[k].store;
        }
    }
    return 0;
}

static void send_task(struct instance it, const gesta_step *step, enum task_action action,
                      uint32_t attempt, const gesta_schedule *schedule)
{
    struct saga_task task = {it.id, step->name, action, attempt};
    send_stage(it.unit, (gesta_value){&it.saga->task, &task}, schedule,
               saga_queue(it.unit->binding->domain, step), NULL);
}

static bool is_under_way(enum step_phase phase)
{
    return phase == STEP_RUNNING || phase == STEP_AWAITING;
}

/* Also starts or cancels the step's timeout. */
static void set_phase(struct instance it, const gesta_step *step, enum step_phase phase,
                      const char *failure, const char *message)
{
    if (step->timeout_ms && is_under_way(phase) != is_under_way(phase_of(it, step))) {
        char name[GESTA_MAX_NAME_BYTES + 1];
        (void)snprintf(name, sizeof name, "%s/%s/%s", it.saga->task.name,
                       gesta_id_format(it.id).text, step->name);
        if (is_under_way(phase))
            send_task(it, step, TASK_TIME_OUT, 1,
                      &(gesta_schedule){.after_ms = step->timeout_ms, .name = name});
        else
            send_cancel(it.unit, name);
    }
    gesta_emit(it.unit, it.state, GESTA_VALUE(step_changed, step->name, phase, failure, message));
}

static enum step_phase phase_after_run(const gesta_step *step)
{
    return step->awaits ? STEP_AWAITING : STEP_DONE;
}

/* Starts the step, or takes in its signal. Gives whether it is done. */
static bool go_forward(struct instance it, const gesta_step *step)
{
    if (phase_of(it, step) == STEP_IDLE) {
        set_phase(it, step, step->run ? STEP_RUNNING : phase_after_run(step), NULL, NULL);
        if (step->run)
            send_task(it, step, TASK_RUN, 1, NULL);
    }

    struct step_state now = saga_step_state(it.state, step->name);
    if (now.phase == STEP_AWAITING && now.signalled)
        set_phase(it, step, now.signalled_failure ? STEP_ABANDONED : STEP_DONE,
                  now.signalled_failure, NULL);
    return phase_of(it, step) == STEP_DONE;
}

/* Starts the step's compensation if it needs one. Gives whether it has nothing left to undo. */
static bool go_back(struct instance it, const gesta_step *step)
{
    enum step_phase phase = phase_of(it, step);
    bool has_run = phase == STEP_DONE || phase == STEP_ABANDONED;
    if (!has_run || !step->compensate)
        return phase != STEP_COMPENSATING && phase != STEP_STUCK;

    set_phase(it, step, STEP_COMPENSATING, NULL, NULL);
    send_task(it, step, TASK_COMPENSATE, 1, NULL);
    return false;
}

/* Gives whether all steps are done. */
static bool complete(struct instance it)
{
    const gesta_saga *given = it.saga->given;
    bool done = true;
    for (size_t i = 0; i < given->step_count && !it.state->failure; i++) {
        if (!done && !given->steps[i].with_previous)
            break;
        done &= go_forward(it, &given->steps[i]);
    }
    return done && !it.state->failure;
}

/* Gives whether all steps are undone. A step that is still running may yet succeed, so nothing is
 * undone before it has ended. */
static bool compensate(struct instance it)
{
    const gesta_saga *given = it.saga->given;
    bool is_any_running = false;
    for (size_t i = 0; i < given->step_count; i++) {
        if (phase_of(it, &given->steps[i]) == STEP_AWAITING)
            set_phase(it, &given->steps[i], STEP_ABANDONED, NULL, NULL);
        is_any_running |= phase_of(it, &given->steps[i]) == STEP_RUNNING;
    }
    if (is_any_running)
        return false;

    bool done = true;
    for (size_t i = given->step_count; i-- > 0;) {
        done &= go_back(it, &given->steps[i]);
        if (!done && !given->steps[i].with_previous)
            break;
    }
    return done;
}

static gesta_status advance(struct instance it)
{
    for (size_t i = 0; i < it.state->step_count; i++)
        if (!saga_step_named(it.saga, it.state->steps[i].name))
            return unit_fail(it.unit, GESTA_INCOMPATIBLE,
                             "%s %s has a step \"%s\" that this program lacks", it.saga->state.name,
                             gesta_id_format(it.id).text, it.state->steps[i].name);

    if (it.unit->error.status || !it.state->data)
        return it.unit->error.status;
    if (complete(it) || (it.state->failure && compensate(it)))
        gesta_emit(it.unit, it.state, GESTA_VALUE(saga_ended, !it.state->failure));
    return it.unit->error.status;
}

static const struct saga *find_declared(gesta_unit *unit, const gesta_saga *given)
{
    const struct saga *saga = domain_saga(unit->binding->domain, given);
    if (!saga)
        unit_fail(unit, GESTA_MISUSE, "the saga is unknown; call gesta_declare_saga()");
    return saga;
}

gesta_status gesta_saga_start(gesta_unit *unit, const gesta_saga *saga, gesta_id id,
                              gesta_value data)
{
    const struct saga *known = find_declared(unit, saga);
    if (!known || data.type != saga->data)
        return unit_fail(unit, GESTA_MISUSE, "a saga is started with data of its own type");

    struct instance it = load_instance(unit, known, id);
    if (!unit_is_open(unit) || it.state->data)
        return unit->error.status;

    size_t size = 0;
    if (value_measure(data, true, &size, &unit->error))
        return error_wrap(&unit->error, unit->error.status, "saga \"%s\"", data.type->name);

    struct json_text json = subject_encode(unit, &unit->arena, data, JSON_EVENT, (gesta_id){0});
    gesta_emit(unit, it.state, GESTA_VALUE(saga_started, {json.text}));
    return advance(it);
}

gesta_status gesta_saga_signal(gesta_unit *unit, const gesta_saga *saga, gesta_id id,
                               const char *step, const gesta_reason *failure)
{
    const struct saga *known = find_declared(unit, saga);
    const gesta_step *named = known ? saga_step_named(known, step) : NULL;
    if (!named || !named->awaits || (failure && !failure->name))
        return unit_fail(unit, GESTA_MISUSE,
                         "a signal needs a step that awaits, and a reason with a name or none");

    struct instance it = load_instance(unit, known, id);
    struct step_state now = saga_step_state(it.state, step);
    if (unit->error.status || it.state->ended || it.state->failure || now.signalled)
        return unit->error.status;

    gesta_emit(unit, it.state, GESTA_VALUE(step_signalled, step, failure ? failure->name : NULL));
    return advance(it);
}

bool saga_awaits_task(const struct saga_state *state, const struct saga_task *task)
{
    enum step_phase phase = saga_step_state(state, task->step).phase;
    if (task->action == TASK_COMPENSATE)
        return phase == STEP_COMPENSATING || phase == STEP_STUCK;
    return task->action == TASK_RUN ? phase == STEP_RUNNING : is_under_way(phase);
}

gesta_status saga_read_instance(gesta_unit *unit, const struct saga *saga, gesta_id id,
                                const struct saga_state *state, gesta_instance *instance)
{
    const gesta_type *type = saga->given->data;
    void *data = NULL;
    if (json_decode(&unit->arena, type, (struct json_text){state->data, strlen(state->data)},
                    JSON_EVENT, &data, &unit->error))
        return error_wrap(&unit->error, GESTA_INCOMPATIBLE, "the data of saga \"%s\"", type->name);
    *instance = (gesta_instance){id, {type, data}, state->failure};
    return subject_open(unit, instance->data);
}

gesta_status saga_call_step(gesta_unit *unit, const struct saga *saga,
                            const gesta_instance *instance, const struct saga_task *task)
{
    const gesta_step *step = saga_step_named(saga, task->step);
    gesta_step_handler *handler = task->action == TASK_RUN ? step->run : step->compensate;
    if (unit->error.status || !handler)
        return unit->error.status;

    unit_accept(unit, handler(unit, instance), step->name);
    gesta_value_free(unit->reply);
    unit->reply = (gesta_value){0};
    return unit->error.status;
}

bool saga_gives_up(const gesta_step *step, const struct saga_task *task, gesta_status status)
{
    return (is_refusal(status) && task->action != TASK_COMPENSATE) ||
           task->attempt >= (step->attempts ? step->attempts : DEFAULT_ATTEMPTS);
}

gesta_status saga_report(gesta_unit *unit, const struct saga *saga, const struct saga_task *task,
                         const gesta_error *outcome, bool *stuck)
{
    struct instance it = load_instance(unit, saga, task->saga);
    const gesta_step *step = saga_step_named(saga, task->step);
    enum step_phase phase = phase_of(it, step);
    bool is_compensation = task->action == TASK_COMPENSATE;
    *stuck = false;
    if (unit->error.status || !saga_awaits_task(it.state, task))
        return unit->error.status;

    if (!outcome->status && phase != STEP_AWAITING)
        set_phase(it, step, is_compensation ? STEP_COMPENSATED : phase_after_run(step), NULL, NULL);

    /* A timeout may find that its step has run in another store, and still awaits. */
    if (task->action == TASK_TIME_OUT && phase_of(it, step) == STEP_AWAITING) {
        if (!go_forward(it, step) && phase_of(it, step) == STEP_AWAITING)
            set_phase(it, step, STEP_ABANDONED, timed_out.name, saga_timed_out.message);
    } else if (outcome->status && !saga_gives_up(step, task, outcome->status)) {
        set_phase(it, step, phase, NULL, outcome->message);
        send_task(it, step, task->action, task->attempt + 1,
                  &(gesta_schedule){.after_ms = retry_pause_ms(step->retry_ms, task->attempt)});
    } else if (outcome->status) {
        *stuck = is_compensation;
        set_phase(it, step, is_compensation ? STEP_STUCK : STEP_FAILED,
                  is_compensation ? NULL : gesta_error_name(outcome), outcome->message);
    }
    return advance(it);
}

gesta_status saga_perform(gesta_unit *unit, const struct saga *saga, const struct saga_task *task)
{
    struct instance it = load_instance(unit, saga, task->saga);
    bool stuck = false;
    if (task->action == TASK_TIME_OUT)
        return saga_report(unit, saga, task, &saga_timed_out, &stuck);

    gesta_instance instance;
    if (!saga_awaits_task(it.state, task))
        return unit->error.status;
    if (saga_read_instance(unit, saga, task->saga, it.state, &instance) ||
        saga_call_step(unit, saga, &instance, task))
        return unit->error.status;
    return saga_report(unit, saga, task, &(gesta_error){0}, &stuck);
}
