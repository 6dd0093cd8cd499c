#include "handlers/scheduler/task.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/model/retry.h"
#include "domain/type/value.h"
#include "domain/unit/message.h"
#include "domain/unit/reply.h"
#include "domain/unit/subject.h"

#include <stdlib.h>

/* The columns of sql/functions/scheduler/claim_commands.sql. */
enum {
    ID,
    TYPE,
    COMMAND,
    METADATA,
    ATTEMPTS,
    CLAIMS,
    OVERDUE_MS
};

/* See sql/functions/scheduler/finish_command.sql. */
struct ending {
    const char *state;
    int64_t pause_ms;
    uint32_t attempts;
    const char *reply_type, *reply;
};

static gesta_status finish(gesta_unit *unit, const struct task *task, struct ending ending)
{
    const gesta_error *outcome = &task->outcome;
    const char *message =
        outcome->status ? message_to_store(&unit->arena, outcome, &task->exposure) : NULL;
    return statement_stage_once(unit, CALL("finish_command", gesta_id_format(task->id).text,
                                           ending.state, NUMBER(ending.pause_ms),
                                           NUMBER(ending.attempts), NUMBER(outcome->status),
                                           outcome->reason ? outcome->reason->name : NULL, message,
                                           ending.reply_type, ending.reply));
}

static struct ending done(const gesta_unit *unit, const struct task *task)
{
    return (struct ending){.state = "done",
                           .pause_ms = 1000 * (int64_t)unit->binding->token_retention_s,
                           .attempts = task->attempts};
}

static gesta_status perform_command(gesta_unit *unit, const struct task *task)
{
    const gesta_domain *domain = unit->binding->domain;
    const gesta_type *type = task->command.type;
    gesta_value command = {type, value_copy(&unit->arena, task->command)};
    if (unit_accept(unit, GESTA_OK, "") || subject_open(unit, command) ||
        unit_accept(unit, domain_command(domain, type)->handler(unit, command), type->name))
        return unit->error.status;
    struct ending ending = done(unit, task);
    type = unit->reply.type;
    if (type && domain_reply_named(domain, type->name) == type) {
        ending.reply_type = type->name;
        ending.reply = reply_encode(unit, &unit->arena).text;
    }
    return finish(unit, task, ending);
}

static gesta_status record(gesta_unit *unit, struct task *task)
{
    struct retry retry = retry_sent_command(
        (struct failed_try){.status = task->outcome.status,
                            .is_saga_task = task->saga,
                            .attempts = task->attempts,
                            .overdue_ms = (time_monotonic_us() - task->due_us) / 1000});
    if (retry.action == RETRY_REFUSED)
        return finish(unit, task, done(unit, task));

    task->parks = retry.action == RETRY_PARK;
    return finish(unit, task,
                  (struct ending){.state = task->parks ? "parked" : "waiting",
                                  .pause_ms = retry.pause_ms,
                                  .attempts = retry.attempts});
}

static gesta_status run_task(gesta_unit *unit, struct task *task)
{
    const struct saga_task *saga_task = task->command.data;
    if (task->stage == TASK_PERFORM) {
        saga_perform(unit, task->saga, saga_task);
    } else {
        /* The saga's events are for ever, and are exported, so they get no envelope. */
        gesta_error outcome;
        error_copy(&outcome, &task->outcome);
        message_withhold(&outcome, &task->exposure);
        saga_report(unit, task->saga, saga_task, &outcome, &task->parks);
    }
    return finish(
        unit, task,
        (struct ending){.state = task->parks ? "parked" : NULL, .attempts = saga_task->attempt});
}

static gesta_status run_stage(gesta_unit *unit, void *context)
{
    struct task *task = context;
    task->parks = false;
    if (task->stage == TASK_RECORD)
        return record(unit, task);

    gesta_status status = task->saga ? run_task(unit, task) : perform_command(unit, task);

    /* Even after a success, since its statements may yet fail, and the unit is gone by then. */
    exposure_add_unit(&task->exposure, &task->arena, unit);
    return status;
}

static gesta_status decode(struct task *task, const gesta_domain *domain, const char *name,
                           gesta_bytes json)
{
    task->saga = domain_saga_of_task(domain, name);
    const gesta_type *type = task->saga ? &task->saga->task : domain_command_named(domain, name);
    void *data = NULL;
    if (json_decode(&task->arena, type, (struct json_text){json.data, json.size}, JSON_COMMAND,
                    &data, &task->outcome))
        return error_wrap(&task->outcome, GESTA_INCOMPATIBLE, "command \"%s\"", name);
    task->command = (gesta_value){type, data};
    const struct saga_task *saga_task = data;
    if (task->saga && !saga_step_named(task->saga, saga_task->step))
        return error_set(&task->outcome, GESTA_INCOMPATIBLE,
                         "saga \"%s\" has no step \"%s\" in this program", task->saga->state.name,
                         saga_task->step);
    return GESTA_OK;
}

struct task *task_new(const gesta_store *store, const PGresult *rows, int row)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task)
        return NULL;
    task->id = column_id(rows, row, ID);
    task->attempts = (uint32_t)column_int4(rows, row, ATTEMPTS);
    task->unreported = (uint32_t)column_int4(rows, row, CLAIMS) - 1;
    task->due_us = time_monotonic_us() - 1000 * column_int8(rows, row, OVERDUE_MS);
    task->internal_command =
        (struct internal_command){.label = "", .function = run_stage, .context = task};
    task->domain = store->binding.domain;
    task->monitor = &store->monitor;
    task->type = arena_print(&task->arena, "%s", (const char *)column_bytes(rows, row, TYPE).data);
    gesta_bytes metadata = column_bytes(rows, row, METADATA);
    if (metadata.data)
        task->call.metadata = arena_text(&task->arena, metadata.data, metadata.size);
    task->call.caller = trace_caller(&task->arena, task->call.metadata);
    if (decode(task, store->binding.domain, column_bytes(rows, row, TYPE).data,
               column_bytes(rows, row, COMMAND)))
        task->stage = TASK_RECORD;
    if (!task->arena.failed)
        return task;
    task_free(task);
    return NULL;
}

void task_free(struct task *task)
{
    if (task)
        arena_free(&task->arena);
    free(task);
}

/* Tells of a failure once its record has been tried. A refusal is an outcome, and no failure; it is
 * told only if the saga's record of it lacks the message. */
static void log_failure(struct task *task, const gesta_error *result)
{
    const gesta_error *outcome = &task->outcome;
    const struct saga_task *saga_task = task->saga ? task->command.data : NULL;
    bool is_outcome =
        is_refusal(outcome->status) && !(saga_task && saga_task->action == TASK_COMPENSATE);
    bool is_withheld = saga_task && message_may_quote(outcome, &task->exposure);
    bool needs_no_line = !outcome->status || (is_outcome && !is_withheld);
    if (task->stage == TASK_PERFORM || result->reason == &statement_overtaken ||
        (result->status ? task->stage != TASK_RECORD : needs_no_line))
        return;

    const char *what = arena_print(&task->arena, "%s %s%s%s", task->type,
                                   gesta_id_format(saga_task ? saga_task->saga : task->id).text,
                                   saga_task ? ", step " : "", saga_task ? saga_task->step : "");
    if (!what)
        return;

    if (result->status)
        monitor_log_limited(task->monitor,
                            "cannot record what became of a %s, so it will come again: %s",
                            task->type, result->message);
    else if (is_outcome)
        monitor_log(task->monitor, GESTA_INFO, "%s was refused: %s", what, outcome->message);
    else if (task->parks)
        monitor_log(task->monitor, GESTA_ERROR, "%s is parked: %s", what, outcome->message);
    else
        monitor_log_limited(task->monitor, "%s failed: %s", what, outcome->message);
}

bool task_advance(struct task *task, const gesta_error *result)
{
    log_failure(task, result);
    if (!result->status || result->reason == &statement_overtaken || task->stage == TASK_RECORD)
        return false;
    error_copy(&task->outcome, result);
    message_suspect_tables(task->domain, result, &task->exposure);
    bool reports = task->saga && task->stage == TASK_PERFORM && !is_transient(result->status);
    task->stage = reports ? TASK_REPORT : TASK_RECORD;
    return true;
}
