/* The "then" steps of a scenario, and its verdict. */
#include "handlers/testkit/scenario.h"

#include "domain/base/error.h"
#include "domain/saga/saga.h"
#include "domain/type/type.h"
#include "domain/unit/statement.h"

#include <stdlib.h>

/* NULL after a fault. */
static const char *json_of(gesta_scenario *scenario, gesta_value value, enum json_mode mode,
                           const char *call)
{
    gesta_error *fault = &scenario->store.fault;
    const char *json = NULL;
    if (!value.type)
        error_set(fault, GESTA_MISUSE, "a value needs a type");
    else if (!type_check(value.type, fault))
        json = scenario_json(scenario, value, mode, fault);

    if (!json)
        error_wrap(fault, fault->status, "%s()", call);
    return json;
}

/* NULL after a fault. */
static const struct aggregate_type *identify(gesta_scenario *scenario, const gesta_type *state,
                                             gesta_id id)
{
    const struct aggregate_type *type = NULL;
    struct memory_store *store = &scenario->store;
    return domain_identify(store->binding.domain, state, id, &type, &store->fault) ? NULL : type;
}

void gesta_then(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                gesta_value event)
{
    if (!scenario_has_run(scenario, __func__) || !identify(scenario, aggregate, id))
        return;

    bool is_erasure = event.type == &gesta_forgotten_type; /* whose subject is the aggregate */
    const char *json = is_erasure ? "{}" : json_of(scenario, event, JSON_EVENT, __func__);
    if (json)
        transcript_event(&scenario->expected, aggregate->name, id, event.type->name, json);
}

void gesta_then_refused(gesta_scenario *scenario, const gesta_reason *reason)
{
    if (scenario_has_run(scenario, __func__))
        transcript_failure(&scenario->expected,
                           &(gesta_error){.status = GESTA_REFUSED, .reason = reason});
}

void gesta_then_fails(gesta_scenario *scenario, gesta_status status)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    if (status == GESTA_REFUSED)
        error_set(&scenario->store.fault, GESTA_MISUSE,
                  "expect a refusal with gesta_then_refused()");
    else
        transcript_failure(&scenario->expected, &(gesta_error){.status = status});
}

void gesta_then_reply(gesta_scenario *scenario, gesta_value reply)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    const char *json = json_of(scenario, reply, JSON_EVENT, __func__);
    if (json)
        transcript_reply(&scenario->expected, reply.type->name, json);
}

void gesta_then_sent(gesta_scenario *scenario, gesta_value command, const gesta_schedule *schedule)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    const char *json = json_of(scenario, command, JSON_COMMAND, __func__);
    if (json)
        transcript_sent(&scenario->expected, command.type->name, json,
                        schedule ? *schedule : (gesta_schedule){0});
}

void gesta_then_sql(gesta_scenario *scenario, const char *sql, gesta_value parameters)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    gesta_error *fault = &scenario->store.fault;
    struct change_statement statement;
    size_t bytes = 0;
    if ((parameters.type && type_check(parameters.type, fault)) ||
        statement_make(&scenario->store.arena, sql, parameters, &statement, &bytes, fault))
        error_wrap(fault, fault->status, "%s()", __func__);
    else
        transcript_statement(&scenario->expected, &statement);
}

/* As gesta_get() would give it now. It lasts until the next step. NULL after a fault. */
static const void *state_of(gesta_scenario *scenario, const struct aggregate_type *type,
                            gesta_id id)
{
    struct memory_store *store = &scenario->store;
    struct memory_stream *stream = memory_log_stream(&store->log, type, id);
    if (!stream)
        return type->blank;
    if (memory_log_catch_up(&store->log, stream, &store->fault))
        return NULL;
    return stream->replay.aggregate->ended ? type->blank : stream->replay.aggregate->state;
}

static void note_state(gesta_scenario *scenario, struct transcript *transcript, gesta_id id,
                       gesta_value state)
{
    const char *json = json_of(scenario, state, JSON_STATE, "gesta_then_state");
    const char *description = json ? arena_print(transcript->arena, "is %s", json) : NULL;
    if (description)
        transcript_state(transcript, state.type->name, id, description);
}

void gesta_then_state(gesta_scenario *scenario, gesta_id id, gesta_value state)
{
    if (!scenario_has_run(scenario, __func__))
        return;

    const struct aggregate_type *type = identify(scenario, state.type, id);
    const void *found = type ? state_of(scenario, type, id) : NULL;
    if (found)
        note_state(scenario, &scenario->expected, id, state);
    if (found && !scenario->store.fault.status)
        note_state(scenario, &scenario->actual, id, (gesta_value){state.type, found});
}

void gesta_then_saga(gesta_scenario *scenario, const gesta_saga *saga, gesta_id id,
                     gesta_saga_phase phase)
{
    static const char *const phases[] = {"has not started", "is running",    "is compensating",
                                         "is stuck",        "has completed", "is compensated"};
    if (!scenario_has_run(scenario, __func__))
        return;

    const struct saga *known = domain_saga(scenario->store.binding.domain, saga);
    if (!known || (unsigned)phase > GESTA_SAGA_COMPENSATED) {
        error_set(&scenario->store.fault, GESTA_MISUSE, "%s() needs a declared saga and a phase",
                  __func__);
        return;
    }

    const struct aggregate_type *type = identify(scenario, &known->state, id);
    const struct saga_state *state = type ? state_of(scenario, type, id) : NULL;
    if (!state)
        return;
    transcript_state(&scenario->expected, saga->data->name, id, phases[phase]);
    transcript_state(&scenario->actual, saga->data->name, id, phases[saga_phase(state)]);
}

void gesta_then_ignore_others(gesta_scenario *scenario)
{
    if (scenario_has_run(scenario, __func__))
        scenario->ignores_others = true;
}

static void report_difference(const gesta_scenario *scenario, const struct comparison *comparison,
                              FILE *report)
{
    (void)fprintf(report, "%s did not go as expected (- expected, + actual):\n", scenario->subject);
    comparison_print(comparison, report);
    if (scenario->last_failure.status)
        (void)fprintf(report, "  (%s)\n", scenario->last_failure.message);
}

static bool judge(gesta_scenario *scenario, FILE *report)
{
    struct comparison comparison = {0};
    if (scenario_has_run(scenario, "gesta_scenario_end"))
        comparison =
            transcript_compare(&scenario->expected, &scenario->actual, scenario->ignores_others);

    if (!scenario || memory_store_check(&scenario->store)) {
        if (report)
            (void)fprintf(report, "the scenario could not run: %s\n",
                          scenario ? scenario->store.fault.message : "out of memory");
        return false;
    }

    bool has_passed = comparison_is_equal(&comparison);
    if (!has_passed && report)
        report_difference(scenario, &comparison, report);
    return has_passed;
}

bool gesta_scenario_end(gesta_scenario *scenario, FILE *report)
{
    bool has_passed = judge(scenario, report);
    if (scenario) {
        memory_subscriptions_free(&scenario->subscriptions);
        memory_store_free(&scenario->store);
    }
    free(scenario);
    return has_passed;
}
