/* The test kit. Expected and actual outcomes are both written as lines of text, which are compared
 * and shown side by side. */
#include <gesta/scenario.h>

#include "domain/base/error.h"
#include "domain/saga/saga.h"
#include "domain/type/type.h"
#include "domain/unit/statement.h"
#include "handlers/testkit/memory_store.h"

#include <stdlib.h>

static const gesta_time DEFAULT_NOW = {946684800000000};

enum {
    MOST_RUNS = 10000
};

struct lines {
    char **texts;
    size_t count;
};

struct gesta_scenario {
    struct memory_store memory_store;
    const gesta_type *command;
    struct lines expected, actual; /* the events, or the failure */
    struct lines expected_sql, sql, expected_sagas, sagas;
    char *expected_reply, *reply;
    gesta_error outcome;
    gesta_error mistake; /* in the scenario itself */
};

gesta_scenario *gesta_scenario_new(gesta_domain *domain)
{
    gesta_scenario *scenario = calloc(1, sizeof *scenario);
    if (scenario) {
        memory_store_init(&scenario->memory_store, domain, &scenario->mistake);
        scenario->memory_store.now = DEFAULT_NOW;
    }
    return scenario;
}

static bool at_step(gesta_scenario *scenario, bool after_when, const char *call)
{
    if (!scenario || scenario->mistake.status)
        return false;
    if (after_when == (scenario->command != NULL))
        return true;
    error_set(&scenario->mistake, GESTA_MISUSE, "%s() must come %s gesta_when()", call,
              after_when ? "after" : "before any");
    return false;
}

#define TEXT_OF(scenario, ...) arena_print(&(scenario)->memory_store.arena, __VA_ARGS__)

static void add_line(gesta_scenario *scenario, struct lines *lines, char *text)
{
    if (text && ARENA_PUSH(&scenario->memory_store.arena, lines->texts, lines->count))
        lines->texts[lines->count - 1] = text;
}

static void add_event(gesta_scenario *scenario, struct lines *lines, const char *aggregate,
                      gesta_id id, const char *type, const char *json)
{
    add_line(scenario, lines,
             TEXT_OF(scenario, "%s %s: %s %s", aggregate, gesta_id_format(id).text, type, json));
}

static void add_statement(gesta_scenario *scenario, struct lines *lines,
                          const struct change_statement *statement)
{
    add_line(scenario, lines, TEXT_OF(scenario, "sql: %s", statement->sql));
    for (int i = 0; i < statement->value_count; i++) {
        const char *value = statement->values[i];
        const char *quote = value ? "'" : "";
        add_line(scenario, lines,
                 TEXT_OF(scenario, "  $%d = %s%s%s", i + 1, quote, value ? value : "NULL", quote));
    }
}

static void add_failure(gesta_scenario *scenario, struct lines *lines, const gesta_error *error)
{
    add_line(scenario, lines,
             TEXT_OF(scenario, "%s: %s", error->status == GESTA_REFUSED ? "refused" : "fails",
                     gesta_error_name(error)));
}

static const char *json_of(gesta_scenario *scenario, gesta_value value, const char *step)
{
    struct json_text json = {0};
    gesta_error *mistake = &scenario->mistake;
    if (!value.type)
        error_set(mistake, GESTA_MISUSE, "a value needs a type");
    if (mistake->status || type_check(value.type, mistake) ||
        json_encode(&scenario->memory_store.arena, value, JSON_EVENT, GESTA_MAX_FLUSH_BYTES, &json,
                    mistake))
        error_wrap(mistake, mistake->status, "%s", step);
    return json.text;
}

static char *reply_line(gesta_scenario *scenario, gesta_value reply, const char *step)
{
    const char *json = json_of(scenario, reply, step);
    return json ? TEXT_OF(scenario, "reply: %s %s", reply.type->name, json) : NULL;
}

void gesta_given(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                 gesta_value event)
{
    if (at_step(scenario, false, __func__) &&
        memory_store_append(&scenario->memory_store, aggregate, id, event, &scenario->mistake))
        error_wrap(&scenario->mistake, scenario->mistake.status, "%s()", __func__);
}

void gesta_given_time(gesta_scenario *scenario, gesta_time now)
{
    if (at_step(scenario, false, __func__))
        scenario->memory_store.now = now;
}

void gesta_given_step(gesta_scenario *scenario, const char *step, gesta_status status,
                      const gesta_reason *reason)
{
    if (!scenario || scenario->mistake.status)
        return;
    struct memory_store *memory_store = &scenario->memory_store;
    const gesta_step *named = NULL;
    for (size_t i = 0; !named && i < memory_store->binding.domain->saga_count; i++)
        named = saga_step_named(memory_store->binding.domain->sagas[i], step);
    if (!named || (status == GESTA_REFUSED) != (reason != NULL))
        error_set(&scenario->mistake, GESTA_MISUSE,
                  "%s() needs a step of a declared saga, and a reason just for a refusal",
                  __func__);
    else if (ARENA_PUSH(&memory_store->arena, memory_store->stand_ins,
                        memory_store->stand_in_count))
        memory_store->stand_ins[memory_store->stand_in_count - 1] =
            (struct stand_in){named->name, {.status = status, .reason = reason}};
}

static void note_outcome(gesta_scenario *scenario, const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    if (unit->error.status) {
        error_copy(&scenario->outcome, &unit->error);
        add_failure(scenario, &scenario->actual, &unit->error);
        return;
    }
    for (size_t i = 0; i < changes->event_count; i++) {
        const struct change_event *event = &changes->events[i];
        const struct change_aggregate *aggregate = &changes->aggregates[event->aggregate];
        bool is_expected = !unit->entries[event->aggregate]->type->is_saga &&
                           strcmp(event->type, ERASURE_REDACTED) != 0;
        const char *json = event->plain_json ? event->plain_json : event->json.text;
        if (is_expected)
            add_event(scenario, &scenario->actual, aggregate->type, aggregate->id, event->type,
                      event->is_erasure ? "{}" : json);
    }
    for (size_t i = 0; i < changes->statement_count; i++)
        if (changes->statements[i].kind == STATEMENT_SQL)
            add_statement(scenario, &scenario->sql, &changes->statements[i]);
    if (unit->reply.type)
        scenario->reply = reply_line(scenario, unit->reply, "the reply");
}

void gesta_when(gesta_scenario *scenario, gesta_value command)
{
    if (!scenario || scenario->mistake.status ||
        memory_store_check_past(&scenario->memory_store, &scenario->mistake))
        return;
    gesta_unit unit;
    memory_store_open_unit(&scenario->memory_store, &unit);
    const struct command *handler = unit_admit(&unit, command);
    if (unit.error.status == GESTA_MISUSE) {
        error_copy(&scenario->mistake, &unit.error);
    } else {
        scenario->command = command.type;
        unit_run(&unit, handler, command);
        memory_store_commit(&scenario->memory_store, &unit);
        note_outcome(scenario, &unit);
    }
    unit_free(&unit);
}

void gesta_when_time_passes(gesta_scenario *scenario, int64_t ms)
{
    if (!at_step(scenario, true, __func__))
        return;
    struct memory_store *memory_store = &scenario->memory_store;
    if (ms < 0 || ms > LONGEST_DELAY_MS) {
        error_set(&scenario->mistake, GESTA_MISUSE, "time passes by 0 to 1,000 years");
        return;
    }
    gesta_time until = {memory_store->now.unix_us + 1000 * ms};
    gesta_unit unit;
    for (int runs = 0;
         !scenario->mistake.status && memory_store_run_next(memory_store, until, &unit); runs++) {
        note_outcome(scenario, &unit);
        unit_free(&unit);
        if (runs == MOST_RUNS)
            error_set(&scenario->mistake, GESTA_MISUSE,
                      "over %d sent commands and steps fell due; let less time pass", MOST_RUNS);
    }
    memory_store->now = until;
}

void gesta_then_saga(gesta_scenario *scenario, const gesta_saga *saga, gesta_id id,
                     gesta_saga_phase phase)
{
    static const char *const names[] = {"has not started", "is running",    "is compensating",
                                        "is stuck",        "has completed", "is compensated"};
    if (!at_step(scenario, true, __func__))
        return;
    const struct saga *known = domain_saga(scenario->memory_store.binding.domain, saga);
    if (!known || (unsigned)phase > GESTA_SAGA_COMPENSATED) {
        error_set(&scenario->mistake, GESTA_MISUSE, "%s() needs a declared saga and a phase",
                  __func__);
        return;
    }
    gesta_unit unit;
    memory_store_open_unit(&scenario->memory_store, &unit);
    gesta_saga_phase found = saga_phase(gesta_get(&unit, &known->state, id));
    error_copy(&scenario->mistake, &unit.error);
    unit_free(&unit);
    gesta_id_text name = gesta_id_format(id);
    add_line(scenario, &scenario->expected_sagas,
             TEXT_OF(scenario, "%s %s %s", saga->data->name, name.text, names[phase]));
    add_line(scenario, &scenario->sagas,
             TEXT_OF(scenario, "%s %s %s", saga->data->name, name.text, names[found]));
}

void gesta_then(gesta_scenario *scenario, const gesta_type *aggregate, gesta_id id,
                gesta_value event)
{
    const struct aggregate_type *type = NULL;
    if (!at_step(scenario, true, __func__) ||
        domain_identify(scenario->memory_store.binding.domain, aggregate, id, &type,
                        &scenario->mistake))
        return;
    bool is_erasure = event.type == &gesta_forgotten_type; /* whose subject is the aggregate */
    const char *json = is_erasure ? "{}" : json_of(scenario, event, "gesta_then()");
    if (json)
        add_event(scenario, &scenario->expected, aggregate->name, id, event.type->name, json);
}

void gesta_then_reply(gesta_scenario *scenario, gesta_value reply)
{
    if (at_step(scenario, true, __func__))
        scenario->expected_reply = reply_line(scenario, reply, "gesta_then_reply()");
}

void gesta_then_sql(gesta_scenario *scenario, const char *sql, gesta_value parameters)
{
    struct change_statement statement;
    size_t bytes = 0;
    if (!at_step(scenario, true, __func__))
        return;
    gesta_error *mistake = &scenario->mistake;
    if ((parameters.type && type_check(parameters.type, mistake)) ||
        statement_make(&scenario->memory_store.arena, sql, parameters, &statement, &bytes, mistake))
        error_wrap(mistake, mistake->status, "%s()", __func__);
    else
        add_statement(scenario, &scenario->expected_sql, &statement);
}

void gesta_then_refused(gesta_scenario *scenario, const gesta_reason *reason)
{
    if (at_step(scenario, true, __func__))
        add_failure(scenario, &scenario->expected,
                    &(gesta_error){.status = GESTA_REFUSED, .reason = reason});
}

void gesta_then_fails(gesta_scenario *scenario, gesta_status status)
{
    if (!at_step(scenario, true, __func__))
        return;
    if (status == GESTA_REFUSED)
        error_set(&scenario->mistake, GESTA_MISUSE, "expect a refusal with gesta_then_refused()");
    else
        add_failure(scenario, &scenario->expected, &(gesta_error){.status = status});
}

static const char *line_at(const struct lines *lines, size_t place)
{
    return place < lines->count ? lines->texts[place] : NULL;
}

static bool same(const char *expected, const char *actual)
{
    return expected && actual && strcmp(expected, actual) == 0;
}

static void show(const gesta_scenario *scenario, size_t count, FILE *report)
{
    (void)fprintf(report, "%s did not go as expected (- expected, + actual):\n",
                  scenario->command->name);
    if (!scenario->expected.count)
        (void)fputs("- no events\n", report);
    for (size_t i = 0; i < count; i++) {
        const char *expected = line_at(&scenario->expected, i);
        const char *actual = line_at(&scenario->actual, i);
        if (expected)
            (void)fprintf(report, "%c %s\n", same(expected, actual) ? ' ' : '-', expected);
        if (actual && !same(expected, actual))
            (void)fprintf(report, "+ %s\n", actual);
    }
    if (!scenario->actual.count)
        (void)fputs("+ no events\n", report);
    if (scenario->outcome.status)
        (void)fprintf(report, "  (%s)\n", scenario->outcome.message);
}

static void add_lines(gesta_scenario *scenario, struct lines *to, const struct lines *from)
{
    for (size_t i = 0; i < from->count; i++)
        add_line(scenario, to, from->texts[i]);
}

static bool judge(gesta_scenario *scenario, FILE *report)
{
    bool ran = at_step(scenario, true, "gesta_scenario_end");
    if (ran && scenario->expected_sql.count) {
        add_lines(scenario, &scenario->expected, &scenario->expected_sql);
        add_lines(scenario, &scenario->actual, &scenario->sql);
    }
    if (ran) {
        add_lines(scenario, &scenario->expected, &scenario->expected_sagas);
        add_lines(scenario, &scenario->actual, &scenario->sagas);
    }
    if (ran && scenario->expected_reply) {
        add_line(scenario, &scenario->expected, scenario->expected_reply);
        add_line(scenario, &scenario->actual,
                 scenario->reply ? scenario->reply : TEXT_OF(scenario, "no reply"));
    }
    if (!scenario || scenario->mistake.status || scenario->memory_store.arena.failed) {
        if (report)
            (void)fprintf(report, "the scenario could not run: %s\n",
                          scenario && scenario->mistake.status ? scenario->mistake.message
                                                               : "out of memory");
        return false;
    }
    size_t count = scenario->expected.count > scenario->actual.count ? scenario->expected.count
                                                                     : scenario->actual.count;
    bool passed = true;
    for (size_t i = 0; i < count; i++)
        passed &= same(line_at(&scenario->expected, i), line_at(&scenario->actual, i));
    if (!passed && report)
        show(scenario, count, report);
    return passed;
}

bool gesta_scenario_end(gesta_scenario *scenario, FILE *report)
{
    bool passed = judge(scenario, report);
    if (scenario)
        memory_store_free(&scenario->memory_store);
    free(scenario);
    return passed;
}
