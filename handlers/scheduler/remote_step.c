/* A saga's step in another store. It runs there under a token. Before the saga takes it to have
 * failed, that token is used up, so that a try which is still on its way cannot land afterwards. */
#include "handlers/scheduler/task.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/model/subscription.h"
#include "domain/unit/message.h"
#include "handlers/command/repository.h"

enum {
    TOKEN_RETENTION_S = 366 * 24 * 60 * 60
};

struct visit {
    struct claim *claim;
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

    struct claim *claim = visit->claim;
    saga_call_step(unit, claim->saga, visit->instance, claim->command.data);

    /* This store's subjects have no keys in the saga's, where a failure is recorded. */
    struct exposure exposure = {0};
    exposure_add_unit(&exposure, &unit->arena, unit);
    claim->exposure.has_others |= !exposure_is_empty(&exposure);
    return unit->error.status;
}

static void take_outcome(struct visit visit, const struct called_off *off)
{
    struct claim *claim = visit.claim;
    if (visit.failure && strcmp(off->message, visit.kept) == 0) {
        error_copy(&claim->outcome, visit.failure); /* which may say more */
        return;
    }

    claim->reason.name = arena_text(&claim->arena, off->reason, strlen(off->reason));
    error_set(&claim->outcome, claim->reason.name ? GESTA_REFUSED : GESTA_BUSY, "%s", off->message);
    claim->outcome.reason = claim->reason.name ? &claim->reason : NULL;
}

/* Whether the token has been used, now or before. The outcome is that of its first use. */
static bool settle(struct visit visit, gesta_store *home, gesta_store *there)
{
    struct claim *claim = visit.claim;
    const struct saga_task *task = claim->command.data;
    gesta_id_text scope = gesta_id_format(home->plan.store);
    gesta_call call = claim->call;
    call.token_scope = scope.text;
    call.token = arena_print(&claim->arena, "%s/%s/%s/%s", claim->saga->task.name,
                             gesta_id_format(task->saga).text, task->step,
                             task->action == TASK_COMPENSATE ? "compensate" : "run");
    gesta_value reply = {0};
    int64_t since_us = time_monotonic_us();
    gesta_status status =
        there && call.token
            ? gesta_execute(there, GESTA_VALUE(errand, "", run_there, &visit, NULL), &call, &reply,
                            &claim->outcome)
            : error_set(&claim->outcome, GESTA_UNAVAILABLE, "the step's store is not open");
    if (reply.type)
        take_outcome(visit, reply.data);
    gesta_value_free(reply);
    message_suspect_tables(claim->domain, &claim->outcome, &claim->exposure);
    if (!visit.failure)
        tally_command(&home->tally, claim->command, &claim->outcome, 0,
                      time_monotonic_us() - since_us);
    return !status;
}

/* Whether the saga can be told the outcome. */
static bool visit_store(struct claim *claim, gesta_store *home, const gesta_instance *instance)
{
    const struct saga_task *task = claim->command.data;
    const gesta_step *step = saga_step_named(claim->saga, task->step);
    gesta_error failure = saga_timed_out;
    if (task->action != TASK_TIME_OUT) {
        if (settle((struct visit){claim, instance, NULL, NULL}, home, *step->store))
            return !is_passing(claim->outcome.status);
        failure = claim->outcome;
        if (is_passing(failure.status) || task->action == TASK_COMPENSATE ||
            !saga_gives_up(step, task, failure.status))
            return !is_passing(failure.status);
    }

    gesta_error kept = failure;
    message_withhold(&kept, &claim->exposure);
    return settle((struct visit){claim, instance, &failure, kept.message}, home, *step->store) &&
           !is_passing(claim->outcome.status);
}

void claim_perform_remotely(struct claim *claim, gesta_store *home)
{
    const struct saga_task *task = claim->command.data;
    if (claim->stage != CLAIM_PERFORM || !claim->saga ||
        !saga_step_named(claim->saga, task->step)->store)
        return;
    struct repository reading;
    gesta_unit *unit = &reading.unit;
    repository_init(&reading, home, NULL, (gesta_value){0});
    const struct saga_state *state = gesta_get(unit, &claim->saga->state, task->saga);
    gesta_instance instance;
    if (saga_awaits_task(state, task) &&
        saga_step_state(state, task->step).phase != STEP_AWAITING &&
        !saga_read_instance(unit, claim->saga, task->saga, state, &instance)) {
        exposure_add_unit(&claim->exposure, &claim->arena, unit);
        claim->stage = visit_store(claim, home, &instance) ? CLAIM_REPORT : CLAIM_RECORD;
    }
    if (unit->error.status) {
        error_copy(&claim->outcome, &unit->error);
        claim->stage = CLAIM_RECORD;
    }
    repository_free(&reading);
}
