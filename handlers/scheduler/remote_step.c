/* A step in another store cannot share a commit with its saga. It runs there under a token, which
 * is the same for all its attempts, so it lands at most once.
 *
 * Before the saga is told that the step has failed for good, the step is called off: its token is
 * used up by a command that only replies. An attempt that is still on its way then cannot land. If
 * one has landed already, the token gives that outcome instead, and the saga is told of it. */
#include "handlers/scheduler/remote_step.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/erasure/message.h"
#include "domain/model/retry.h"
#include "handlers/command/repository.h"

enum {
    TOKEN_RETENTION_S = 366 * 24 * 60 * 60
};

struct remote_call {
    struct task *task;
    const gesta_instance *instance;
    gesta_store *home, *remote; /* `remote` is NULL if the application has not opened it */

    const gesta_error *failure; /* to call the step off with, or NULL to run it */
    const char *kept_message;   /* as much of its message as the remote store may keep */
};

static gesta_status handle_remotely(gesta_unit *unit, void *context)
{
    const struct remote_call *remote_call = context;
    unit->token_retention_s = TOKEN_RETENTION_S;
    if (remote_call->failure)
        return gesta_reply(unit, GESTA_VALUE(called_off, gesta_error_name(remote_call->failure),
                                             remote_call->kept_message));

    struct task *task = remote_call->task;
    saga_call_step(unit, task->saga, remote_call->instance, task->command.data);

    /* This store's subjects have no keys in the saga's, where a failure is recorded. */
    struct exposure exposure = {0};
    exposure_add_unit(&exposure, &unit->arena, unit);
    if (!exposure_is_empty(&exposure))
        task->exposure.has_others = true;
    return unit->error.status;
}

/* Makes the task's outcome the failure that the step was called off with, now or before. */
static void take_called_off(const struct remote_call *remote_call, const struct called_off *off)
{
    struct task *task = remote_call->task;
    if (remote_call->failure && strcmp(off->message, remote_call->kept_message) == 0) {
        error_copy(&task->outcome, remote_call->failure); /* which may say more */
        return;
    }

    task->reason.name = arena_text(&task->arena, off->reason, strlen(off->reason));
    error_set(&task->outcome, task->reason.name ? GESTA_REFUSED : GESTA_BUSY, "%s", off->message);
    task->outcome.reason = task->reason.name ? &task->reason : NULL;
}

/* Tells whether the token has been used, now or before. If so, the task's outcome is that of its
 * first use; if not, it is this call's failure. */
static bool use_token(struct remote_call *remote_call)
{
    struct task *task = remote_call->task;
    const struct saga_task *saga_task = task->command.data;
    gesta_id_text scope = gesta_id_format(remote_call->home->plan.store);
    gesta_call call = task->call;
    call.token_scope = scope.text;
    call.token = arena_print(&task->arena, "%s/%s/%s/%s", task->saga->task.name,
                             gesta_id_format(saga_task->saga).text, saga_task->step,
                             saga_task->action == TASK_COMPENSATE ? "compensate" : "run");

    int64_t since_us = time_monotonic_us();
    gesta_value command = GESTA_VALUE(internal_command, "", handle_remotely, remote_call, NULL);
    gesta_value reply = {0};
    gesta_status status = GESTA_OK;
    if (remote_call->remote && call.token)
        status = gesta_execute(remote_call->remote, command, &call, &reply, &task->outcome);
    else
        status = error_set(&task->outcome, GESTA_UNAVAILABLE, "the step's store is not open");

    if (reply.type)
        take_called_off(remote_call, reply.data);
    gesta_value_free(reply);
    message_suspect_tables(task->domain, &task->outcome, &task->exposure);
    if (!remote_call->failure)
        stats_command(&remote_call->home->stats, task->command, &task->outcome, 0,
                      time_monotonic_us() - since_us);
    return !status;
}

/* This and run_step() tell whether the saga can be told the task's outcome. */
static bool call_off(struct remote_call remote_call, gesta_error failure)
{
    gesta_error kept = failure;
    message_withhold(&kept, &remote_call.task->exposure);
    remote_call.failure = &failure;
    remote_call.kept_message = kept.message;
    return use_token(&remote_call) && !is_transient(remote_call.task->outcome.status);
}

static bool run_step(struct task *task, gesta_store *home, const gesta_instance *instance)
{
    const struct saga_task *saga_task = task->command.data;
    const gesta_step *step = saga_step_named(task->saga, saga_task->step);
    struct remote_call remote_call = {task, instance, .home = home, .remote = *step->store};
    if (saga_task->action == TASK_TIME_OUT)
        return call_off(remote_call, saga_timed_out);

    bool is_final = use_token(&remote_call);
    gesta_status status = task->outcome.status;
    if (is_transient(status))
        return false;

    /* A compensation is never called off: an operator can have it tried again. */
    bool gives_up = saga_task->action == TASK_RUN && saga_gives_up(step, saga_task, status);
    if (!is_final && gives_up)
        return call_off(remote_call, task->outcome);
    return true;
}

static bool is_remote(const struct task *task)
{
    const struct saga_task *saga_task = task->command.data;
    return task->saga && saga_step_named(task->saga, saga_task->step)->store;
}

void remote_step_perform(struct task *task, gesta_store *home)
{
    if (task->stage != TASK_PERFORM || !is_remote(task))
        return;

    const struct saga_task *saga_task = task->command.data;
    struct repository reading;
    gesta_unit *unit = &reading.unit;
    repository_init(&reading, home, NULL, (gesta_value){0});
    const struct saga_state *state = gesta_get(unit, &task->saga->state, saga_task->saga);

    /* A step that has run, and only waits for its signal, times out in the saga's own store. */
    bool is_wanted = saga_awaits_task(state, saga_task) &&
                     saga_step_state(state, saga_task->step).phase != STEP_AWAITING;
    gesta_instance instance;
    if (is_wanted && !saga_read_instance(unit, task->saga, saga_task->saga, state, &instance)) {
        exposure_add_unit(&task->exposure, &task->arena, unit);
        task->stage = run_step(task, home, &instance) ? TASK_REPORT : TASK_RECORD;
    }

    if (unit->error.status) {
        error_copy(&task->outcome, &unit->error);
        task->stage = TASK_RECORD;
    }
    repository_free(&reading);
}
