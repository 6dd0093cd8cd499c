/* A trace and a correlation follow a command, and each step names its cause. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#define IDS "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-"
#define PARENT "00" IDS "01"
#define TRACED "\"traceparent\":\"" PARENT "\",\"tracestate\":\"v=1\",\"correlationid\":\"c\""
static const gesta_call traced = {
    .traceparent = PARENT, .tracestate = "v=1", .correlation_id = "c"};

#define NOTHING_WAITS "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'"

static gesta_status move(gesta_unit *unit, uint64_t wallet, int64_t amount)
{
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(wallet)),
                      GESTA_VALUE(moved, .amount = amount));
}

static const char *last_metadata(struct fixture *fixture)
{
    return db_text(fixture->db, "SELECT coalesce(metadata::text, 'none') FROM gesta.event "
                                "ORDER BY position DESC");
}

/* Each Moved as "amount trace correlation cause", with events' ids as their amounts or types.
 * Fails unless the tracestate has gone wherever its parent has. */
static const char *chains(struct fixture *fixture, const char *events)
{
    assert_int_equal(db_number(fixture->db,
                               "WITH e AS (%s) SELECT count(*) FROM e "
                               "WHERE (metadata ->> 'traceparent' = '" PARENT "') IS TRUE "
                               "<> (metadata ->> 'tracestate' = 'v=1') IS TRUE",
                               events),
                     0);
    return db_text(
        fixture->db,
        "WITH e AS (%s), n AS (SELECT id::text, coalesce(data ->> 'amount', data ->> 'step', "
        "'start')"
        "                      AS name FROM e) "
        "SELECT string_agg(concat_ws(' ', data ->> 'amount', left(metadata ->> 'traceparent', 7),"
        "  coalesce((SELECT name FROM n WHERE id = metadata ->> 'correlationid'),"
        "           metadata ->> 'correlationid'),"
        "  (SELECT name FROM n WHERE id = metadata ->> 'causationid')), ', '"
        "  ORDER BY (data ->> 'amount')::int) FROM e WHERE type = 'Moved'",
        events);
}

static void every_calling_style_stores_the_trace(void **state)
{
    struct fixture *fixture = *state;
    gesta_result result;
    assert_string_equal(run_with(fixture, traced, PAY(0, 1, 1)), "Ok");
    assert_false(gesta_execute_batch(fixture->store, &PAY(0, 1, 1), 1, &traced, &result));
    gesta_value_free(result.reply);
    gesta_queue *queue = NULL;
    assert_false(gesta_queue_open(fixture->store, NULL, &queue, NULL));
    assert_false(gesta_queue_submit(queue, PAY(0, 1, 1), &traced, NULL, NULL));
    gesta_queue_close(queue);
    gesta_unit *unit = NULL;
    assert_false(gesta_unit_open(fixture->store, &traced, &unit, NULL));
    move(unit, 1, 1);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_false(gesta_raw_append(fixture->store, "Raw", nth(1), 0, &(gesta_raw_event){"E", "{}"},
                                  1, &traced, NULL));
    gesta_call call = traced;
    call.transaction = db_connect(fixture->db);
    db_run_on(call.transaction, "BEGIN");
    assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Ok");
    db_run_on(call.transaction, "COMMIT");
    PQfinish(call.transaction);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event "
                                            "WHERE metadata::text = '{" TRACED "}'"),
                     6);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_string_equal(last_metadata(fixture), "none");
}

static void a_traceparent_is_read_as_w3c_says(void **state)
{
    struct fixture *fixture = *state;
    const char *const cases[][2] = {{" \t" PARENT "\t ", PARENT},
                                    {"00" IDS "03", "00" IDS "03"},
                                    {"cc" IDS "0b-what the future \" holds", PARENT},
                                    {"01" IDS "fe", "00" IDS "00"},
                                    {"cc" IDS "01.more"},
                                    {PARENT "-more"},
                                    {PARENT "\""},
                                    {PARENT "0"},
                                    {"ff" IDS "01"},
                                    {"0" IDS "01"},
                                    {"00" IDS "1"},
                                    {"00" IDS "0A"},
                                    {"00-4BF92F3577B34DA6A3CE929D0E0E4736-00f067aa0ba902b7-01"},
                                    {"00-00000000000000000000000000000000-00f067aa0ba902b7-01"},
                                    {"00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01"},
                                    {"00-4bf92f3577b34da6a3ce929d0e0e4736"},
                                    {""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_call call = {.traceparent = cases[i][0]};
        assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Ok");
        assert_string_equal(last_metadata(fixture),
                            cases[i][1] ? text_of("{\"traceparent\":\"%s\"}", cases[i][1])
                                        : "none");
    }
}

static void a_tracestate_is_kept_in_whole_entries_beside_a_valid_parent(void **state)
{
    struct fixture *fixture = *state;
    const char *entry = text_of("k=%0126d", 0);
    const char *three = text_of("%s,%s,%s", entry, entry, entry);
    const char *const cases[][2] = {{" a=1 ,\t,b@c=\"x\\ y", "a=1,b@c=\"x\\ y"},
                                    {text_of("a=%0510d", 0), text_of("a=%0510d", 0)},
                                    {text_of("a=1,b=%0510d,c=3", 0), "a=1,c=3"},
                                    {text_of("%s,%s,z=1", three, entry), three},
                                    {"a=1,b", "none"},
                                    {"a=1\n", "none"},
                                    {"a=é", "none"},
                                    {"", "none"}};
    const char *last = "SELECT coalesce(metadata ->> 'tracestate', 'none') FROM gesta.event "
                       "ORDER BY position DESC";
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_call call = {.traceparent = PARENT, .tracestate = cases[i][0]};
        assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Ok");
        assert_string_equal(db_text(fixture->db, "%s", last), cases[i][1]);
    }

    gesta_call orphan = {.traceparent = "no", .tracestate = "a=1", .correlation_id = "c"};
    assert_string_equal(run_with(fixture, orphan, PAY(0, 1, 1)), "Ok");
    assert_string_equal(last_metadata(fixture), "{\"correlationid\":\"c\"}");
}

static void the_callers_members_keep_their_bytes_and_a_correlation_stays_text(void **state)
{
    struct fixture *fixture = *state;
    gesta_call call = {.metadata = " { \"a\\\"\" : [1.50, {\"correlationid\":\"}\\\\\"}] ,\n"
                                   "\"correlationid\" : {}, \"causationid\":\"x\", \"n\":1e2}",
                       .correlation_id = "\",\"b\":\"\\é"};
    assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Ok");
    assert_string_equal(last_metadata(fixture),
                        "{\"a\\\"\" : [1.50, {\"correlationid\":\"}\\\\\"}],\"causationid\":\"x\","
                        "\"n\":1e2,\"correlationid\":\"\\\",\\\"b\\\":\\\"\\\\é\"}");
    const char *const bad[] = {"", "a\nb", "\xff", text_of("%0201d", 1)};
    for (size_t i = 0; i < COUNT(bad); i++) {
        call.correlation_id = bad[i];
        assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Invalid");
        assert_contains(fixture->error.message, "correlation");
    }
}

static gesta_status move_twice_and_send(gesta_unit *unit, void *argument)
{
    int64_t base = *(const int64_t *)argument;
    move(unit, 1, base + 1);
    move(unit, 1, base + 2);
    return gesta_send(unit, PAY(0, 2, base + 3), &(gesta_schedule){.after_ms = 1}, NULL);
}

static void a_timer_carries_the_trace_even_beside_metadata_at_its_limit(void **state)
{
    struct fixture *fixture = *state;
    gesta_call call = traced;
    call.metadata = text_of("{\"a\":\"%0*d\"}", GESTA_MAX_METADATA_BYTES - 8, 0);
    assert_string_equal(run_with(fixture, call, SCRIPT(move_twice_and_send, &(int64_t){10})), "Ok");
    assert_runs(fixture, SCRIPT(move_twice_and_send, &(int64_t){20}));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    assert_string_equal(chains(fixture, "TABLE gesta.event"),
                        "11 00-4bf9 c, 12 00-4bf9 c, 13 00-4bf9 c 12, 21, 22, 23 21 22");
    assert_int_equal(db_number(fixture->db, "SELECT count(metadata -> 'a') FROM gesta.event"), 3);
    call.metadata = text_of("{\"a\":\"%0*d\"}", GESTA_MAX_METADATA_BYTES - 7, 0);
    assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), "Invalid");
}

/* Of n below 10 come 10n, 100n by a command, and of the first 1000n. */
static gesta_status echo(gesta_unit *unit, const gesta_event *event)
{
    int64_t amount = GESTA_AS(event->body, moved)->amount;
    if (amount >= 100)
        return GESTA_OK;
    if (amount >= 10)
        return move(unit, 4, 100 * amount);
    move(unit, 2, 10 * amount);
    return gesta_send(unit, PAY(0, 3, 100 * amount), NULL, NULL);
}

static void each_event_of_a_listeners_batch_has_its_own_consequences(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), &(gesta_subscription){.name = "echo", .listener = echo});
    fixture_setup(state);
    assert_string_equal(run_with(fixture, traced, PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 1, 2));
    gesta_call odd = {.metadata = "{\"by\":1,\"traceparent\":\"no\",\"correlationid\":\"d\"}"};
    assert_string_equal(run_with(fixture, odd, PAY(0, 1, 3)), "Ok");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT count(*) = 12 FROM gesta.event");
    gesta_worker_stop(worker);
    assert_string_equal(chains(fixture, "TABLE gesta.event"),
                        "1 00-4bf9 c, 2, 3 no d, 10 00-4bf9 c 1, 20 2 2, 30 d 3, "
                        "100 00-4bf9 c 1, 200 2 2, 300 d 3, "
                        "1000 00-4bf9 c 10, 2000 2 20, 3000 d 30");
    assert_int_equal(db_number(fixture->db, "SELECT count(DISTINCT recorded_at) FROM gesta.event "
                                            "WHERE data ->> 'amount' IN ('10', '20', '30')"),
                     1);
    assert_int_equal(db_number(fixture->db, "SELECT count(metadata -> 'by') FROM gesta.event"), 1);
}

static gesta_status send_tenfold(gesta_unit *unit, const gesta_event *event)
{
    int64_t amount = GESTA_AS(event->body, moved)->amount;
    return amount < 3 ? gesta_send(unit, PAY(0, 2, 10 * amount), NULL, NULL) : GESTA_OK;
}

static void a_cause_is_the_event_heard_at_flush_or_without_any_the_command(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(
        works_domain(fixture),
        &(gesta_subscription){.name = "now", .listener = send_tenfold, .at_flush = true});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_id id;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, PAY(0, 2, 30), NULL, &id);
    move(unit, 1, 1);
    move(unit, 1, 2);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    const char *sent = text_of("%s", gesta_id_format(id).text);
    assert_string_equal(chains(fixture, "TABLE gesta.event"),
                        text_of("1, 2, 10 1 1, 20 2 2, 30 %s", sent));
    assert_string_equal(db_text(fixture->db, "SELECT metadata ->> 'causationid' FROM gesta.event "
                                             "WHERE data ->> 'amount' = '30'"),
                        sent);
}

static gesta_status fine(gesta_unit *unit, const gesta_event *event, gesta_ref holder UNUSED)
{
    return gesta_send(unit, PAY(0, 1, event->version), NULL, NULL);
}

static void a_compensation_follows_the_claim_that_lost(void **state)
{
    struct fixture *fixture = *state;
    gesta_eventually(works_domain(fixture), &unique_login_type, fine);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(run_with(fixture, traced, JOIN(2, "ada")), "Ok");
    db_await(fixture->db, "SELECT count(*) = 3 FROM gesta.event");
    gesta_worker_stop(worker);
    const char *lost = db_text(fixture->db, "SELECT id FROM gesta.event WHERE aggregate_id = '%s'",
                               gesta_id_format(nth(2)).text);
    const char *expected = text_of("{" TRACED ",\"causationid\":\"%s\"}", lost);
    assert_string_equal(last_metadata(fixture), expected);
}

struct trip {
    int64_t fare;
};
static GESTA_TYPE(trip, "Trip", GESTA_FIELD(trip, fare));
static gesta_store *abroad;

static gesta_status fly(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 1, GESTA_AS(instance->data, trip)->fare);
}

static gesta_status stay(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 1, GESTA_AS(instance->data, trip)->fare + 1);
}

static const gesta_step steps[] = {{.name = "fly", .run = fly},
                                   {.name = "stay", .run = stay, .store = &abroad}};
static const gesta_saga trip_saga = {&trip_type, steps, COUNT(steps)};

static gesta_status start_trip(gesta_unit *unit, void *fare)
{
    return gesta_saga_start(unit, &trip_saga, gesta_new_id(unit),
                            GESTA_VALUE(trip, *(const int64_t *)fare));
}

static void a_sagas_steps_carry_the_trace_into_another_store(void **state)
{
    struct fixture *fixture = *state;
    gesta_declare_saga(works_domain(fixture), &trip_saga);
    abroad = fixture_open(fixture, (gesta_options){.schema = "abroad"});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_string_equal(run_with(fixture, traced, SCRIPT(start_trip, &(int64_t){10})), "Ok");
    assert_runs(fixture, SCRIPT(start_trip, &(int64_t){20}));
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    gesta_store_close(abroad);
    assert_string_equal(chains(fixture, "TABLE gesta.event UNION ALL TABLE abroad.event"),
                        "10 00-4bf9 c fly, 11 00-4bf9 c stay, 20 start fly, 21 start stay");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_calling_style_stores_the_trace),
        FIXTURE_TEST(a_traceparent_is_read_as_w3c_says),
        FIXTURE_TEST(a_tracestate_is_kept_in_whole_entries_beside_a_valid_parent),
        FIXTURE_TEST(the_callers_members_keep_their_bytes_and_a_correlation_stays_text),
        FIXTURE_TEST(a_timer_carries_the_trace_even_beside_metadata_at_its_limit),
        BARE_TEST(each_event_of_a_listeners_batch_has_its_own_consequences),
        BARE_TEST(a_cause_is_the_event_heard_at_flush_or_without_any_the_command),
        BARE_TEST(a_compensation_follows_the_claim_that_lost),
        BARE_TEST(a_sagas_steps_carry_the_trace_into_another_store)};
    return RUN_FIXTURE_TESTS(tests);
}
