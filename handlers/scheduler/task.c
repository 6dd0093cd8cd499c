#include "handlers/scheduler/task.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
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
    CLAIMS
};

/* See sql/functions/scheduler/finish_command.sql. A negative pause is left to it. */
struct ending {
    const char *state;
    int64_t pause_ms;
    uint32_t attempts;
    const char *reply_type, *reply;
};

static gesta_status finish(gesta_unit *unit, const struct claim *claim, struct ending ending)
{
    const gesta_error *outcome = &claim->outcome;
    const char *message =
        outcome->status ? message_to_store(&unit->arena, outcome, &claim->exposure) : NULL;
    return statement_stage_once(
        unit, CALL("finish_command", gesta_id_format(claim->id).text, ending.state,
                   ending.pause_ms < 0 ? NULL : NUMBER(ending.pause_ms), NUMBER(ending.attempts),
                   NUMBER(outcome->status), outcome->reason ? outcome->reason->name : NULL, message,
                   ending.reply_type, ending.reply));
}

static struct ending done(const gesta_unit *unit, const struct claim *claim)
{
    return (struct ending){.state = "done",
                           .pause_ms = 1000 * (int64_t)unit->binding->token_retention_s,
                           .attempts = claim->attempts};
}

static gesta_status perform_command(gesta_unit *unit, const struct claim *claim)
{
    const gesta_domain *domain = unit->binding->domain;
    const gesta_type *type = claim->command.type;
    gesta_value command = {type, value_copy(&unit->arena, claim->command)};
    if (unit_accept(unit, GESTA_OK, "") || subject_open(unit, command) ||
        unit_accept(unit, domain_command(domain, type)->handler(unit, command), type->name))
        return unit->error.status;
    struct ending ending = done(unit, claim);
    type = unit->reply.type;
    if (type && domain_reply_named(domain, type->name) == type) {
        ending.reply_type = type->name;
        ending.reply = reply_encode(unit, &unit->arena).text;
    }
    return finish(unit, claim, ending);
}

static gesta_status record(gesta_unit *unit, struct claim *claim)
{
    gesta_status status = claim->outcome.status;
    uint32_t attempts = claim->attempts + 1;
    if (is_refusal(status) && !claim->saga)
        return finish(unit, claim, done(unit, claim));
    if (is_passing(status))
        return finish(
            unit, claim,
            (struct ending){.state = "waiting", .pause_ms = -1, .attempts = attempts - 1});
    claim->parks = attempts >= DEFAULT_ATTEMPTS;
    return finish(unit, claim,
                  (struct ending){.state = claim->parks ? "parked" : "waiting",
                                  .pause_ms = retry_pause_ms(0, attempts),
                                  .attempts = attempts});
}

static gesta_status run_task(gesta_unit *unit, struct claim *claim)
{
    const struct saga_task *task = claim->command.data;
    if (claim->stage == CLAIM_PERFORM) {
        saga_perform(unit, claim->saga, task);
    } else {
        /* The saga's events are for ever, and are exported, so they get no envelope. */
        gesta_error outcome;
        error_copy(&outcome, &claim->outcome);
        message_withhold(&outcome, &claim->exposure);
        saga_report(unit, claim->saga, task, &outcome, &claim->parks);
    }
    return finish(
        unit, claim,
        (struct ending){.state = claim->parks ? "parked" : NULL, .attempts = task->attempt});
}

static gesta_status run_stage(gesta_unit *unit, void *context)
{
    struct claim *claim = context;
    claim->parks = false;
    if (claim->stage == CLAIM_RECORD)
        return record(unit, claim);

    gesta_status status = claim->saga ? run_task(unit, claim) : perform_command(unit, claim);

    /* Even after a success, since its statements may yet fail, and the unit is gone by then. */
    exposure_add_unit(&claim->exposure, &claim->arena, unit);
    return status;
}

static gesta_status decode(struct claim *claim, const gesta_domain *domain, const char *name,
                           gesta_bytes json)
{
    claim->saga = domain_saga_of_task(domain, name);
    const gesta_type *type = claim->saga ? &claim->saga->task : domain_command_named(domain, name);
    void *data = NULL;
    if (json_decode(&claim->arena, type, (struct json_text){json.data, json.size}, JSON_COMMAND,
                    &data, &claim->outcome))
        return error_wrap(&claim->outcome, GESTA_INCOMPATIBLE, "command \"%s\"", name);
    claim->command = (gesta_value){type, data};
    const struct saga_task *task = data;
    if (claim->saga && !saga_step_named(claim->saga, task->step))
        return error_set(&claim->outcome, GESTA_INCOMPATIBLE,
                         "saga \"%s\" has no step \"%s\" in this program", claim->saga->state.name,
                         task->step);
    return GESTA_OK;
}

struct claim *claim_new(const gesta_store *store, const PGresult *rows, int row)
{
    struct claim *claim = calloc(1, sizeof *claim);
    if (!claim)
        return NULL;
    claim->id = column_id(rows, row, ID);
    claim->attempts = (uint32_t)column_int4(rows, row, ATTEMPTS);
    claim->unreported = (uint32_t)column_int4(rows, row, CLAIMS) - 1;
    claim->errand = (struct errand){.label = "", .function = run_stage, .context = claim};
    claim->domain = store->binding.domain;
    claim->monitor = &store->monitor;
    claim->type =
        arena_print(&claim->arena, "%s", (const char *)column_bytes(rows, row, TYPE).data);
    gesta_bytes metadata = column_bytes(rows, row, METADATA);
    if (metadata.data)
        claim->call.metadata = arena_text(&claim->arena, metadata.data, metadata.size);
    if (decode(claim, store->binding.domain, column_bytes(rows, row, TYPE).data,
               column_bytes(rows, row, COMMAND)))
        claim->stage = CLAIM_RECORD;
    if (!claim->arena.failed)
        return claim;
    claim_free(claim);
    return NULL;
}

void claim_free(struct claim *claim)
{
    if (claim)
        arena_free(&claim->arena);
    free(claim);
}

/* Tells of a failure once its record has been tried. A refusal is an outcome, and no failure; it is
 * told only if the saga's record of it lacks the message. */
static void log_failure(struct claim *claim, const gesta_error *result)
{
    const gesta_error *outcome = &claim->outcome;
    const struct saga_task *task = claim->saga ? claim->command.data : NULL;
    bool is_outcome = is_refusal(outcome->status) && !(task && task->action == TASK_COMPENSATE);
    bool is_withheld = task && message_may_quote(outcome, &claim->exposure);
    bool needs_no_line = !outcome->status || (is_outcome && !is_withheld);
    if (claim->stage == CLAIM_PERFORM || result->reason == &statement_overtaken ||
        (result->status ? claim->stage != CLAIM_RECORD : needs_no_line))
        return;

    const char *what = arena_print(&claim->arena, "%s %s%s%s", claim->type,
                                   gesta_id_format(task ? task->saga : claim->id).text,
                                   task ? ", step " : "", task ? task->step : "");
    if (!what)
        return;

    if (result->status)
        monitor_nag(claim->monitor, "cannot record what became of a %s, so it will come again: %s",
                    claim->type, result->message);
    else if (is_outcome)
        monitor_log(claim->monitor, GESTA_INFO, "%s was refused: %s", what, outcome->message);
    else if (claim->parks)
        monitor_log(claim->monitor, GESTA_ERROR, "%s is parked: %s", what, outcome->message);
    else
        monitor_nag(claim->monitor, "%s failed: %s", what, outcome->message);
}

bool claim_advance(struct claim *claim, const gesta_error *result)
{
    log_failure(claim, result);
    if (!result->status || result->reason == &statement_overtaken || claim->stage == CLAIM_RECORD)
        return false;
    error_copy(&claim->outcome, result);
    message_suspect_tables(claim->domain, result, &claim->exposure);
    bool reports = claim->saga && claim->stage == CLAIM_PERFORM && !is_passing(result->status);
    claim->stage = reports ? CLAIM_REPORT : CLAIM_RECORD;
    return true;
}
