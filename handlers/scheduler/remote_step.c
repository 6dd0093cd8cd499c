/* A saga's step in another store. It runs there under a token. Before the saga takes it to have
 * failed, that token is used up, so that a try which is still on its way cannot land afterwards. */
#include "handlers/scheduler/task.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "domain/unit/message.h"
#include "handlers/command/repository.h"

enum {
    TOKEN_RETENTION_S = 366 * 24 * 60 * 60
};

struct visit {
    struct task *task;
    const gesta_instance *instance;
    const gesta_error *failure; /* to call the step off with, or NULL to do it */
    const char *kept;           /* what the other store may keep of that failure's message */
};

static gesta_status run_there(gesta_unit *unit, void *context)
{
    const struct visit *visit = context;
    const gesta_error *failure = visit->failure;
    unit->token_retention_s = TOKEN_RETENTION_S;
    if (failure)
        return gesta_reply(unit, GESTA_VALUE(called_off, gesta_error_name(failure), visit->kept));

    struct task *task = visit->task;
    saga_call_step(unit, task->saga, visit->instance, task->command.data);

    /* This store's subjects have no keys in the saga's, where a failure is recorded. */
    struct exposure exposure = {0};
    exposure_add_unit(&exposure, &unit->arena, unit);
    task->exposure.has_others |= !exposure_is_empty(&exposure);
    return unit->error.status;
}

static void take_outcome(struct visit visit, const struct called_off *off)
{
    struct task *task = visit.task;
    if (visit.failure && strcmp(off->message, visit.kept) == 0) {
        error_copy(&task->outcome, visit.failure); /* which may say more */
        return;
    }

    task->reason.name = arena_text(&task->arena, off->reason, strlen(off->reason));
    error_set(&task->outcome, task->reason.name ? GESTA_REFUSED : GESTA_BUSY, "%s", off->message);
    task->outcome.reason = task->reason.name ? &task->reason : NULL;
}

/* Whether the token has been used, now or before. The outcome is that of its first use. */
static bool settle(struct visit visit, gesta_store *home, gesta_store *there)
{
    struct task *task = visit.task;
    const struct saga_task *saga_task = task->command.data;
    gesta_id_text scope = gesta_id_format(home->plan.store);
    gesta_call call = task->call;
    call.token_scope = scope.text;
    call.token = arena_print(&task->arena, "%s/%s/%s/%s", task->saga->task.name,
                             gesta_id_format(saga_task->saga).text, saga_task->step,
                             saga_task->action == TASK_COMPENSATE ? "compensate" : "run");
    gesta_value reply = {0};
    int64_t since_us = time_monotonic_us();
    gesta_status status =
        there && call.token
            ? gesta_execute(there, GESTA_VALUE(internal_command, "", run_there, &visit, NULL),
                            &call, &reply, &task->outcome)
            : error_set(&task->outcome, GESTA_UNAVAILABLE, "the step's store is not open");
    if (reply.type)
        take_outcome(visit, reply.data);
    gesta_value_free(reply);
    message_suspect_tables(task->domain, &task->outcome, &task->exposure);
    if (!visit.failure)
        stats_command(&home->stats, task->command, &task->outcome, 0,
                      time_monotonic_us() - since_us);
    return !status;
}

/* Whether the saga can be told the outcome. */
static bool visit_store(struct task *task, gesta_store *home, const gesta_instance *instance)
{
    const struct saga_task *saga_task = task->command.data;
    const gesta_step *step = saga_step_named(task->saga, saga_task->step);
    gesta_error failure = saga_timed_out;
    if (saga_task->action != TASK_TIME_OUT) {
        if (settle((struct visit){task, instance, NULL, NULL}, home, *step->store))
            return !is_transient(task->outcome.status);
        failure = task->outcome;
        if (is_transient(failure.status) || saga_task->action == TASK_COMPENSATE ||
            !saga_gives_up(step, saga_task, failure.status))
            return !is_transient(failure.status);
    }

    gesta_error kept = failure;
    message_withhold(&kept, &task->exposure);
    return settle((struct visit){task, instance, &failure, kept.message}, home, *step->store) &&
           !is_transient(task->outcome.status);
}

void task_perform_remotely(struct task *task, gesta_store *home)
{
    const struct saga_task *saga_task = task->command.data;
    if (task->stage != TASK_PERFORM || !task->saga ||
        !saga_step_named(task->saga, saga_task->step)->store)
        return;
    struct repository reading;
    gesta_unit *unit = &reading.unit;
    repository_init(&reading, home, NULL, (gesta_value){0});
    const struct saga_state *state = gesta_get(unit, &task->saga->state, saga_task->saga);
    gesta_instance instance;
    if (saga_awaits_task(state, saga_task) &&
        saga_step_state(state, saga_task->step).phase != STEP_AWAITING &&
        !saga_read_instance(unit, task->saga, saga_task->saga, state, &instance)) {
        exposure_add_unit(&task->exposure, &task->arena, unit);
        task->stage = visit_store(task, home, &instance) ? TASK_REPORT : TASK_RECORD;
    }
    if (unit->error.status) {
        error_copy(&task->outcome, &unit->error);
        task->stage = TASK_RECORD;
    }
    repository_free(&reading);
}
