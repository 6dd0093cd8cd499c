/* The steps of a case, each done either in a scenario or on a real store with its workers. On the
 * store, what happens is written into the same transcript as a scenario keeps. */
#ifndef TESTS_HANDLERS_TESTKIT_TRIAL_H
#define TESTS_HANDLERS_TESTKIT_TRIAL_H

#include "handlers/testkit/transcript.h"
#include "tests/handlers/testkit/post.h"
#include "tests/support/works.h"

struct trial {
    gesta_scenario *scenario; /* or else the rest */
    struct fixture *fixture;
    gesta_cursor cursor; /* the events before it are given, or in the transcript */
    gesta_arena arena;
    struct transcript expected, actual;
    bool ignores_others;
    const char *refusal; /* a part of the report that the scenario must end with, or NULL */
};

static const char *json_of(struct trial *t, gesta_value value)
{
    char *json = NULL;
    gesta_error error;
    if (value.type == &gesta_forgotten_type)
        return "{}";
    if (gesta_value_to_json(value, &json, &error))
        return "no JSON";
    const char *kept = arena_print(&t->arena, "%s", json);
    free(json);
    return kept;
}

static gesta_store *store_of(struct trial *t)
{
    struct fixture *fixture = t->fixture;
    if (fixture->store)
        return fixture->store;

    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_status(
        gesta_log_read_raw(fixture->store, &t->cursor, NULL, keep_going, NULL, &fixture->error),
        GESTA_OK, fixture->error);
    return fixture->store;
}

static bool note_event(void *context, const gesta_record *record, const gesta_type *aggregate,
                       gesta_value event)
{
    struct trial *t = context;
    bool is_shown =
        aggregate == &person_type || aggregate == &parcel_type || aggregate == &diary_type;
    if (is_shown && strcmp(record->type, "gesta:Redacted") != 0)
        transcript_event(&t->actual, aggregate->name, record->aggregate_id, event.type->name,
                         json_of(t, event));
    return true;
}

static void note_events(struct trial *t)
{
    struct fixture *fixture = t->fixture;
    int64_t last = db_number(fixture->db, "SELECT coalesce(max(position), 0) FROM gesta.event");
    do
        assert_status(
            gesta_log_read(fixture->store, &t->cursor, NULL, note_event, t, &fixture->error),
            GESTA_OK, fixture->error);
    while (t->cursor.position < last);
}

/* On the store, as an earlier program wrote it. */
static void given(struct trial *t, const gesta_type *aggregate, uint64_t n, gesta_value event)
{
    if (t->scenario) {
        gesta_given(t->scenario, aggregate, nth(n), event);
        return;
    }

    struct fixture *fixture = t->fixture;
    gesta_store *raw = NULL;
    gesta_error error;
    assert_status(gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn}, &raw, &error), GESTA_OK,
                  error);
    int64_t version =
        db_number(fixture->db, "SELECT count(*) FROM gesta.event WHERE aggregate_id = '%s'",
                  gesta_id_format(nth(n)).text);
    gesta_raw_event stored = {event.type->name, json_of(t, event)};
    assert_status(gesta_raw_append(raw, aggregate->name, nth(n), version, &stored, 1, NULL, &error),
                  GESTA_OK, error);
    gesta_store_close(raw);
}

static void when_with(struct trial *t, gesta_value command, gesta_call call)
{
    if (t->scenario) {
        gesta_when_with(t->scenario, command, &call);
        return;
    }

    gesta_value reply = {0};
    gesta_error error;
    if (gesta_execute(store_of(t), command, &call, &reply, &error))
        transcript_failure(&t->actual, &error);
    if (reply.type)
        transcript_reply(&t->actual, reply.type->name, json_of(t, reply));
    gesta_value_free(reply);
    note_events(t);
}

static void when(struct trial *t, gesta_value command)
{
    when_with(t, command, (gesta_call){0});
}

static void note_failures(struct trial *t, const char *count, gesta_error failure)
{
    for (int64_t left = db_number(t->fixture->db, "%s", count); left > 0; left--)
        transcript_failure(&t->actual, &failure);
}

/* In this step and the next, a case's failures must come before its events. */
static void when_sent_commands_run(struct trial *t)
{
    if (t->scenario) {
        gesta_when_time_passes(t->scenario, 1000);
        return;
    }

    struct fixture *fixture = t->fixture;
    gesta_worker *worker =
        works_start(fixture, (gesta_worker_options){.subscriptions = (const char *[]){NULL}});
    db_await(fixture->db,
             "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state = 'waiting'");
    gesta_worker_stop(worker);

    note_failures(t, "SELECT count(*) FROM gesta.scheduled_command WHERE attempts > 0",
                  (gesta_error){.status = GESTA_FAILED});
    note_failures(t, "SELECT count(*) FROM gesta.scheduled_command WHERE reason = 'Declined'",
                  (gesta_error){.status = GESTA_REFUSED, .reason = &declined});
    db_run(fixture->db, "DELETE FROM gesta.scheduled_command");
    note_events(t);
}

static void when_subscription_runs(struct trial *t, const char *name)
{
    if (t->scenario) {
        gesta_when_subscriptions_run(t->scenario, name);
        return;
    }

    struct fixture *fixture = t->fixture;
    gesta_store *store = store_of(t);
    gesta_worker *worker = works_start(
        fixture, (gesta_worker_options){.subscriptions = GESTA_NAMES(name), .no_commands = true});
    gesta_status status = gesta_subscription_wait(store, name, NULL, &fixture->error);
    gesta_worker_stop(worker);

    gesta_error refusal = {.status = GESTA_REFUSED, .reason = &declined};
    if (status == GESTA_FAILED) /* it has stopped */
        transcript_failure(&t->actual, &refusal);
    else
        assert_status(status, GESTA_OK, fixture->error);
    note_failures(t, "SELECT count(*) FROM gesta.parked_event", refusal);
    note_events(t);
}

static void then(struct trial *t, const gesta_type *aggregate, uint64_t n, gesta_value event)
{
    if (t->scenario)
        gesta_then(t->scenario, aggregate, nth(n), event);
    else
        transcript_event(&t->expected, aggregate->name, nth(n), event.type->name,
                         json_of(t, event));
}

static void then_noted(struct trial *t, const char *text)
{
    then(t, &diary_type, (uint64_t)number_of(DIARY), TEXT(noted, text));
}

static void then_refused(struct trial *t, const gesta_reason *reason)
{
    if (t->scenario)
        gesta_then_refused(t->scenario, reason);
    else
        transcript_failure(&t->expected, &(gesta_error){GESTA_REFUSED, .reason = reason});
}

static void then_fails(struct trial *t, gesta_status status)
{
    if (t->scenario)
        gesta_then_fails(t->scenario, status);
    else
        transcript_failure(&t->expected, &(gesta_error){.status = status});
}

static void then_reply(struct trial *t, gesta_value reply)
{
    if (t->scenario)
        gesta_then_reply(t->scenario, reply);
    else
        transcript_reply(&t->expected, reply.type->name, json_of(t, reply));
}

static void then_state(struct trial *t, uint64_t n, gesta_value state)
{
    if (t->scenario) {
        gesta_then_state(t->scenario, nth(n), state);
        return;
    }

    gesta_value found = {0};
    gesta_error error;
    assert_status(
        gesta_query_state(store_of(t), state.type, nth(n), NULL, NULL, &found, NULL, &error),
        GESTA_OK, error);
    transcript_state(&t->expected, state.type->name, nth(n), json_of(t, state));
    transcript_state(&t->actual, state.type->name, nth(n), json_of(t, found));
    gesta_value_free(found);
}

static void then_ignore_others(struct trial *t)
{
    if (t->scenario)
        gesta_then_ignore_others(t->scenario);
    t->ignores_others = true;
}

static void then_past_is_refused(struct trial *t, const char *cause)
{
    if (t->scenario) {
        gesta_when(t->scenario, ACT(REPLY, 1, .text = ""));
        t->refusal = cause;
        return;
    }

    struct fixture *fixture = t->fixture;
    gesta_options options = {.dsn = fixture->db->dsn};
    assert_status(gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, cause);
}

typedef void trial_case(struct trial *t);

static bool passes_in_a_scenario(gesta_domain *domain, trial_case *steps)
{
    struct trial t = {.scenario = gesta_scenario_new(domain)};
    has_failed_once = false;
    steps(&t);
    if (!t.refusal)
        return gesta_scenario_end(t.scenario, stderr);

    char text[1024] = "";
    FILE *report = fmemopen(text, sizeof text - 1, "w");
    bool has_passed = gesta_scenario_end(t.scenario, report);
    assert_int_equal(fclose(report), 0);
    return !has_passed && strstr(text, t.refusal);
}

static bool passes_on_a_store(struct fixture *fixture, trial_case *steps)
{
    struct trial t = {.fixture = fixture, .expected.arena = &t.arena, .actual.arena = &t.arena};
    has_failed_once = false;
    steps(&t);

    struct comparison comparison = transcript_compare(&t.expected, &t.actual, t.ignores_others);
    bool has_passed = comparison_is_equal(&comparison) && !t.arena.failed;
    if (!has_passed)
        comparison_print(&comparison, stderr);
    arena_free(&t.arena);
    return has_passed;
}

#endif
