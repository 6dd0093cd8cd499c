/* The "given" and "when" steps of a scenario, and the transcript of what they do. */
#include "handlers/testkit/scenario.h"

#include "domain/base/error.h"
#include "domain/saga/saga.h"
#include "domain/unit/schedule.h"
#include "handlers/testkit/memory_past.h"

#include <stdlib.h>

const char *scenario_json(gesta_scenario *scenario, gesta_value value, enum json_mode mode,
                          gesta_error *error)
{
    struct json_text json = {0};
    gesta_status status =
        json_encode(&scenario->store.arena, value, mode, GESTA_MAX_FLUSH_BYTES, &json, error);
    return status ? NULL : json.text;
}

/* Sagas' events are left out, and of an erasure's only those of the subject's own aggregates. */
static void note_events(gesta_scenario *scenario, const gesta_unit *unit)
{
    for (size_t i = 0; i < unit->changes.event_count; i++) {
        const struct change_event *event = &unit->changes.events[i];
        const struct entry *entry = unit->entries[event->aggregate];
        if (entry->type->is_saga || strcmp(event->type, ERASURE_REDACTED) == 0)
            continue;

        const char *json = event->plain_json ? event->plain_json : event->json.text;
        transcript_event(&scenario->actual, entry->type->state->name, entry->id, event->type,
                         event->is_erasure ? "{}" : json);
    }
}

/* As a worker would read it now. Cancellations and sagas' tasks are left out. */
static void note_send(gesta_scenario *scenario, const struct send *send)
{
    struct memory_store *store = &scenario->store;
    const gesta_type *type =
        send->type ? domain_command_named(store->binding.domain, send->type) : NULL;
    if (!type)
        return;

    gesta_arena *arena = &store->arena;
    gesta_record record = {.keys = memory_log_keys_for(&store->log, arena, send->command.text)};
    void *data = NULL;
    if (memory_store_check(store) ||
        json_decode(arena, type, send->command, JSON_COMMAND, &data, &store->fault) ||
        personal_open_record(&store->binding, &record, arena, (gesta_value){type, data},
                             &store->fault))
        return;

    const char *json =
        scenario_json(scenario, (gesta_value){type, data}, JSON_COMMAND, &store->fault);
    if (json)
        transcript_sent(&scenario->actual, type->name, json,
                        (gesta_schedule){send->at, send->after_ms, send->name});
}

/* A reply that is not stored need not fit JSON, so that is no fault. */
static void note_reply(gesta_scenario *scenario, gesta_value reply)
{
    gesta_error error;
    const char *json = scenario_json(scenario, reply, JSON_EVENT, &error);
    transcript_reply(&scenario->actual, reply.type->name, json ? json : error.message);
}

static void note_outcome(void *context, const gesta_unit *unit)
{
    gesta_scenario *scenario = context;
    if (unit->error.status) {
        error_copy(&scenario->last_failure, &unit->error);
        transcript_failure(&scenario->actual, &unit->error);
        return;
    }

    note_events(scenario, unit);
    for (size_t i = 0; i < unit->changes.statement_count; i++) {
        const struct change_statement *statement = &unit->changes.statements[i];
        if (statement->kind == STATEMENT_SQL)
            transcript_statement(&scenario->actual, statement);
        else if (statement->kind == STATEMENT_SEND)
            note_send(scenario, statement->send);
    }
    if (unit->reply.type)
        note_reply(scenario, unit->reply);
}

gesta_scenario *gesta_scenario_new(gesta_domain *domain)
{
    gesta_scenario *scenario = calloc(1, sizeof *scenario);
    if (!scenario)
        return NULL;

    struct memory_store *store = &scenario->store;
    struct memory_observer observer = {note_outcome, scenario};
    memory_store_init(store, domain);
    scenario->scheduler = (struct memory_scheduler){.store = store, .observer = observer};
    scenario->subscriptions = (struct memory_subscriptions){.store = store, .observer = observer};
    scenario->expected.arena = scenario->actual.arena = &store->arena;
    return scenario;
}

static bool is_sound(gesta_scenario *scenario)
{
    return scenario && !memory_store_check(&scenario->store);
}

static bool is_in_past(gesta_scenario *scenario, const char *call)
{
    if (is_sound(scenario) && scenario->subject)
        error_set(&scenario->store.fault, GESTA_MISUSE, "%s() must come before any gesta_when()",
                  call);
    return is_sound(scenario);
}

bool scenario_has_run(gesta_scenario *scenario, const char *call)
{
    if (is_sound(scenario) && !scenario->subject)
        error_set(&scenario->store.fault, GESTA_MISUSE, "%s() must come after gesta_when()", call);
    return is_sound(scenario);
}

void gesta_given(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                 gesta_value event)
{
    if (!is_in_past(scenario, __func__))
        return;

    gesta_error *fault = &scenario->store.fault;
    memory_past_add(&scenario->store, aggregate, id, event);
    if (fault->status)
        error_wrap(fault, fault->status, "%s()", __func__);
}

void gesta_given_time(gesta_scenario *scenario, gesta_time now)
{
    if (is_in_past(scenario, __func__))
        scenario->store.now = now;
}

void gesta_given_step(gesta_scenario *scenario, const char *step, gesta_status status,
                      const gesta_reason *reason)
{
    if (!is_sound(scenario))
        return;

    struct memory_store *store = &scenario->store;
    const gesta_domain *domain = store->binding.domain;
    const gesta_step *named = NULL;
    for (size_t i = 0; !named && i < domain->saga_count; i++)
        named = saga_step_named(domain->sagas[i], step);

    struct memory_scheduler *scheduler = &scenario->scheduler;
    if (!named || (status == GESTA_REFUSED) != (reason != NULL))
        error_set(&store->fault, GESTA_MISUSE,
                  "%s() needs a step of a declared saga, and a reason just for a refusal",
                  __func__);
    else if (ARENA_PUSH(&store->arena, scheduler->stand_ins, scheduler->stand_in_count))
        scheduler->stand_ins[scheduler->stand_in_count - 1] =
            (struct step_stand_in){named->name, {.status = status, .reason = reason}};
}

/* The first "when" ends the past. Gives whether the step can go on. */
static bool begin_when(gesta_scenario *scenario, bool subscriptions_have_handled_past)
{
    if (is_sound(scenario) && !scenario->subject) {
        scenario->subject = "the subscriptions";
        memory_past_end(&scenario->store);
        memory_subscriptions_start(&scenario->subscriptions, subscriptions_have_handled_past);
    }
    return is_sound(scenario);
}

struct execution {
    gesta_value command;
    const gesta_call *call;
    struct preconditions preconditions;
};

static void run_command(gesta_unit *unit, void *context)
{
    struct execution *execution = context;
    const struct command *handler = unit_admit(unit, execution->command);
    const gesta_call *call = execution->call;
    unit->collect_failures = call && call->failures;
    if (!unit->error.status)
        trace_begin(&unit->outgoing, call, &unit->changes.metadata, &unit->error);
    if (!unit->error.status && !preconditions_make(unit->binding, call, execution->command, 0,
                                                   &execution->preconditions, &unit->error))
        unit->preconditions = &execution->preconditions;

    unit_run(unit, handler, execution->command);
}

void gesta_when_with(gesta_scenario *scenario, gesta_value command, const gesta_call *call)
{
    if (!begin_when(scenario, true))
        return;

    struct memory_store *store = &scenario->store;
    if (call && call->transaction) {
        error_set(&store->fault, GESTA_MISUSE, "a scenario cannot join a transaction");
        return;
    }

    gesta_unit unit;
    if (domain_command(store->binding.domain, command.type)) {
        struct execution execution = {.command = command, .call = call};
        scenario->subject = command.type->name;
        struct memory_work work = {command.type->name, call ? call->metadata : NULL, run_command,
                                   &execution};
        memory_store_run(store, work, &unit);
        note_outcome(scenario, &unit);
        unit_hand_over(&unit, NULL, call ? call->failures : NULL, NULL);
    } else {
        memory_store_open_unit(store, &unit, NULL);
        unit_admit(&unit, command); /* for its message */
        error_copy(&store->fault, &unit.error);
    }
    unit_free(&unit);
}

void gesta_when(gesta_scenario *scenario, gesta_value command)
{
    gesta_when_with(scenario, command, NULL);
}

void gesta_when_time_passes(gesta_scenario *scenario, int64_t ms)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    struct memory_store *store = &scenario->store;
    if (ms < 0 || ms > LONGEST_DELAY_MS)
        error_set(&store->fault, GESTA_MISUSE, "time passes by 0 to 1,000 years");
    else
        memory_scheduler_run(&scenario->scheduler, (gesta_time){store->now.unix_us + 1000 * ms});
}

void gesta_when_subscriptions_run(gesta_scenario *scenario, const char *name)
{
    if (begin_when(scenario, false))
        memory_subscriptions_run(&scenario->subscriptions, name);
}
