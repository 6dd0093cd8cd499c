/* Why a sent command takes effect once, although its handler may run several times.
 *
 * Invariants:
 * 1. A sent command is one row of scheduled_command, stored in its sender's commit.
 * 2. Every commit of a task begins with a report, which updates or deletes that row if it is still
 *    waiting. If it is not, the whole commit is refused as `statement_overtaken`.
 * 3. The commit that holds the handler's work has a report that ends the waiting. So at most one
 *    such commit lands, and none after a cancel.
 * 4. A claim is no lock. It only hides the row from other workers for a while, to save work. A
 *    command whose worker dies is claimed again, so none is lost.
 *
 * Example: worker A claims Pay, runs its handler, and stalls. The claim expires. B claims Pay, runs
 * the handler too, and commits its events with the report "done". A wakes and commits. Its report
 * finds no waiting row, so its events are not stored, and it drops the task.
 *
 * So if a command seems to have run twice, look for one of these:
 * - Its handler acts outside its unit, as by sending mail. That is repeated on every run: after an
 *   expired claim, a crash, a failed attempt or a conflict.
 * - It was sent twice, and has two ids: by a sender that was repeated without a token, or by a
 *   subscription that was reset. A name replaces only a command that has not run yet.
 * - It is a saga's step in another store, which cannot share a commit with the report. There a
 *   token keeps it from landing twice: see remote_step.c.
 *
 * domain/model/retry.c decides when a command that has failed is tried again. */
#include "handlers/scheduler/task.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/erasure/message.h"
#include "domain/model/retry.h"
#include "domain/unit/perform.h"

#include <assert.h>
#include <stdlib.h>

/* Completes the report with the task's id and outcome. */
static gesta_status stage_report(gesta_unit *unit, const struct task *task,
                                 struct command_report report)
{
    const gesta_error *outcome = &task->outcome;
    report.id = task->id;
    report.outcome.status = outcome->status;
    if (outcome->reason)
        report.outcome.reason = outcome->reason->name;
    if (outcome->status)
        report.outcome.message = message_to_store(&unit->arena, outcome, &task->exposure);
    return db_stage_command_report(unit, &report);
}

/* An outcome is kept as long as a token is. */
static struct command_report report_done(const gesta_unit *unit, const struct task *task)
{
    return (struct command_report){.outcome.state = COMMAND_DONE,
                                   .attempts = task->attempts,
                                   .pause_ms = 1000 * (int64_t)unit->binding->token_retention_s};
}

static gesta_status perform_command(gesta_unit *unit, const struct task *task)
{
    struct stored_reply reply;
    if (send_perform(unit, task->command, &reply))
        return unit->error.status;

    struct command_report report = report_done(unit, task);
    report.outcome.reply_type = reply.type;
    report.outcome.reply = reply.json;
    return stage_report(unit, task, report);
}

/* A saga keeps the outcome in its own events, and sends a new task for each further attempt. So the
 * row is deleted, unless the saga is stuck on it. */
static gesta_status advance_saga(gesta_unit *unit, struct task *task)
{
    const struct saga_task *saga_task = task->command.data;
    if (task->stage == TASK_PERFORM) {
        saga_perform(unit, task->saga, saga_task);
    } else {
        /* Those events are permanent and are exported, so they must quote no personal data. */
        gesta_error outcome;
        error_copy(&outcome, &task->outcome);
        message_withhold(&outcome, &task->exposure);
        saga_report(unit, task->saga, saga_task, &outcome, &task->parks);
    }

    struct command_report report = {.outcome.state = task->parks ? COMMAND_PARKED : COMMAND_ABSENT,
                                    .attempts = saga_task->attempt};
    return stage_report(unit, task, report);
}

static gesta_status record_failure(gesta_unit *unit, struct task *task)
{
    struct retry retry = retry_sent_command(
        (struct failed_try){.status = task->outcome.status,
                            .is_saga_task = task->saga != NULL,
                            .attempts = task->attempts,
                            .overdue_ms = (time_monotonic_us() - task->due_us) / 1000});
    if (retry.action == RETRY_REFUSED)
        return stage_report(unit, task, report_done(unit, task));

    task->parks = retry.action == RETRY_PARK;
    struct command_report report = {.outcome.state = task->parks ? COMMAND_PARKED : COMMAND_WAITING,
                                    .attempts = retry.attempts,
                                    .pause_ms = retry.pause_ms};
    return stage_report(unit, task, report);
}

static gesta_status run_stage(gesta_unit *unit, void *context)
{
    struct task *task = context;
    assert(task->stage != TASK_REPORT || task->saga);
    task->parks = false;

    gesta_status status = GESTA_OK;
    if (task->stage == TASK_RECORD) {
        status = record_failure(unit, task);
    } else {
        status = task->saga ? advance_saga(unit, task) : perform_command(unit, task);

        /* Even after a success, since its statements may yet fail, and the unit is gone by then. */
        exposure_add_unit(&task->exposure, &task->arena, unit);
    }

    assert(status || unit->changes.statements[0].reason == &statement_overtaken); /* invariant 2 */
    return status;
}

static gesta_status decode(struct task *task, const struct claimed_command *claimed)
{
    task->saga = domain_saga_of_task(task->domain, claimed->type);
    const gesta_type *type =
        task->saga ? &task->saga->task : domain_command_named(task->domain, claimed->type);

    struct json_text json = {claimed->json.data, claimed->json.size};
    void *data = NULL;
    if (json_decode(&task->arena, type, json, JSON_COMMAND, &data, &task->outcome))
        return error_wrap(&task->outcome, GESTA_INCOMPATIBLE, "command \"%s\"", claimed->type);
    task->command = (gesta_value){type, data};

    const struct saga_task *saga_task = data;
    if (task->saga && !saga_step_named(task->saga, saga_task->step))
        return error_set(&task->outcome, GESTA_INCOMPATIBLE,
                         "saga \"%s\" has no step \"%s\" in this program", task->saga->state.name,
                         saga_task->step);
    return GESTA_OK;
}

struct task *task_new(const gesta_store *store, const struct claimed_command *claimed)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task)
        return NULL;

    task->domain = store->binding.domain;
    task->monitor = &store->monitor;
    task->id = claimed->id;
    task->type = arena_print(&task->arena, "%s", claimed->type);
    if (claimed->metadata)
        task->call.metadata = arena_print(&task->arena, "%s", claimed->metadata);
    task->call.caller = trace_caller(&task->arena, task->call.metadata);
    task->attempts = claimed->attempts;
    task->lost_claims = claimed->lost_claims;
    task->due_us = time_monotonic_us() - 1000 * claimed->overdue_ms;
    task->internal_command =
        (struct internal_command){.label = "", .function = run_stage, .context = task};

    task->stage = decode(task, claimed) ? TASK_RECORD : TASK_PERFORM;
    if (task->arena.failed) {
        task_free(task);
        return NULL;
    }
    return task;
}

void task_free(struct task *task)
{
    if (task)
        arena_free(&task->arena);
    free(task);
}

gesta_value task_command(struct task *task)
{
    task->internal_command.counts_as = task->stage == TASK_PERFORM ? task->command.type : NULL;
    return (gesta_value){&internal_command_type, &task->internal_command};
}

/* For a task whose outcome has been stored. A refusal is an answer rather than a failure, so it is
 * logged only if the saga's events lack its message. */
static void log_outcome(struct task *task)
{
    const gesta_error *outcome = &task->outcome;
    const struct saga_task *saga_task = task->saga ? task->command.data : NULL;
    bool compensates = saga_task && saga_task->action == TASK_COMPENSATE;
    bool is_answer = is_refusal(outcome->status) && !compensates;
    bool is_withheld = saga_task && message_may_quote(outcome, &task->exposure);
    if (!outcome->status || (is_answer && !is_withheld))
        return;

    const char *what =
        saga_task ? arena_print(&task->arena, "%s %s, step %s", task->type,
                                gesta_id_format(saga_task->saga).text, saga_task->step)
                  : arena_print(&task->arena, "%s %s", task->type, gesta_id_format(task->id).text);
    if (!what)
        return;

    if (is_answer)
        monitor_log(task->monitor, GESTA_INFO, "%s was refused: %s", what, outcome->message);
    else if (task->parks)
        monitor_log(task->monitor, GESTA_ERROR, "%s is parked: %s", what, outcome->message);
    else
        monitor_log_limited(task->monitor, "%s failed: %s", what, outcome->message);
}

bool task_advance(struct task *task, const gesta_error *result)
{
    if (result->reason == &statement_overtaken)
        return false;

    if (!result->status) {
        if (task->stage != TASK_PERFORM)
            log_outcome(task);
        return false;
    }

    if (task->stage == TASK_RECORD) {
        monitor_log_limited(task->monitor,
                            "cannot record what became of a %s, so it will come again: %s",
                            task->type, result->message);
        return false;
    }

    error_copy(&task->outcome, result);
    message_suspect_tables(task->domain, result, &task->exposure);
    bool tells_saga = task->saga && task->stage == TASK_PERFORM && !is_transient(result->status);
    task->stage = tells_saga ? TASK_REPORT : TASK_RECORD;
    return true;
}
