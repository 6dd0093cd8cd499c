/* A call names its caller, which handlers read, events keep, and tokens are scoped by. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#define NOTHING_WAITS "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'"
#define ODD_NAME "a \"b\" \\é"

/* Moves as much as the caller's name has bytes, or 100 for nobody, so that the log shows who. */
static gesta_status sign(gesta_unit *unit, uint64_t wallet)
{
    const char *caller = gesta_caller(unit);
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(wallet)),
                      GESTA_VALUE(moved, .amount = caller ? (int64_t)strlen(caller) : 100));
}

static gesta_status sign_first(gesta_unit *unit, void *argument UNUSED)
{
    return sign(unit, 1);
}

static const char *signatures(struct fixture *fixture, const char *events)
{
    return db_text(fixture->db,
                   "SELECT string_agg(concat_ws(':', data ->> 'amount', "
                   "metadata ->> 'gesta_caller'), ' ' ORDER BY (data ->> 'amount')::int) "
                   "FROM (%s) e WHERE type = 'Moved'",
                   events);
}

static void a_handler_and_a_repository_read_the_caller_that_the_events_keep(void **state)
{
    struct fixture *fixture = *state;
    gesta_call call = {.caller = "ada"};
    assert_string_equal(run_with(fixture, call, SCRIPT(sign_first, NULL)), "Ok");
    assert_runs(fixture, SCRIPT(sign_first, NULL));

    gesta_unit *unit = NULL;
    assert_false(gesta_unit_open(fixture->store, &(gesta_call){.caller = ODD_NAME}, &unit, NULL));
    assert_string_equal(gesta_caller(unit), ODD_NAME);
    sign(unit, 1);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    char name[] = "grace";
    gesta_queue *queue = NULL;
    assert_false(gesta_queue_open(fixture->store, NULL, &queue, NULL));
    assert_false(
        gesta_queue_submit(queue, PAY(0, 1, 5), &(gesta_call){.caller = name}, NULL, NULL));
    name[0] = '?';
    gesta_queue_close(queue);

    assert_string_equal(signatures(fixture, "TABLE gesta.event"),
                        "3:ada 5:grace 9:" ODD_NAME " 100");
}

static void metadata_cannot_name_a_caller(void **state)
{
    struct fixture *fixture = *state;
    const gesta_call calls[] = {{.metadata = "{\"gesta_caller\":\"root\"}"},
                                {.metadata = "{\"gesta\\u005fcaller\":\"root\",\"a\":1}"},
                                {.metadata = "{\"gesta_caller\":\"root\"}", .caller = "ada"},
                                {.metadata = "{ \"a\": \"gesta_caller\" }"}};
    for (size_t i = 0; i < COUNT(calls); i++)
        assert_string_equal(run_with(fixture, calls[i], SCRIPT(sign_first, NULL)), "Ok");

    assert_string_equal(signatures(fixture, "TABLE gesta.event"), "3:ada 100 100 100");
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(metadata::text, ' ' ORDER BY position) "
                                "FROM gesta.event"),
                        "{} {\"a\":1} {\"gesta_caller\":\"ada\"} { \"a\": \"gesta_caller\" }");
}

static void a_caller_is_a_name(void **state)
{
    struct fixture *fixture = *state;
    const char *const bad[] = {"", "a\nb", "\xff", text_of("%0201d", 1)};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_string_equal(run_with(fixture, (gesta_call){.caller = bad[i]}, PAY(0, 1, 1)),
                            "Invalid");
        assert_contains(fixture->error.message, "caller");
    }
}

static void tokens_are_scoped_by_the_caller_unless_a_scope_is_given(void **state)
{
    struct fixture *fixture = *state;
    const struct {
        gesta_call call;
        int events;
    } steps[] = {{{.token = "t", .token_scope = "ada"}, 1},
                 {{.token = "t", .caller = "ada"}, 1},
                 {{.token = "t", .caller = "grace"}, 2},
                 {{.token = "t", .caller = "grace"}, 2},
                 {{.token = "t", .caller = "alan", .token_scope = "ada"}, 2},
                 {{.token = "t"}, 3},
                 {{.token = "t", .caller = "alan", .token_scope = ""}, 3}};
    for (size_t i = 0; i < COUNT(steps); i++) {
        assert_string_equal(run_with(fixture, steps[i].call, PAY(0, 1, 1)), "Ok");
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"),
                         steps[i].events);
    }
}

static gesta_status sign_and_send(gesta_unit *unit, const gesta_event *event)
{
    if (!gesta_id_equal(event->aggregate_id, nth(1)))
        return GESTA_OK;
    sign(unit, 2);
    return gesta_send(unit, PAY(0, 3, 10 * GESTA_AS(event->body, moved)->amount), NULL, NULL);
}

static void each_event_of_a_listeners_batch_passes_on_its_own_caller(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture),
                    &(gesta_subscription){.name = "sign", .listener = sign_and_send});
    fixture_setup(state);
    assert_string_equal(run_with(fixture, (gesta_call){.caller = "ada"}, PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 1, 2));
    assert_string_equal(run_with(fixture, (gesta_call){.caller = "grace"}, PAY(0, 1, 4)), "Ok");

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT count(*) = 9 FROM gesta.event");
    gesta_worker_stop(worker);
    assert_string_equal(signatures(fixture, "TABLE gesta.event"),
                        "1:ada 2 3:ada 4:grace 5:grace 10:ada 20 40:grace 100");
}

/* Imports a Moved of the first wallet. */
static void import_move(struct fixture *fixture, int amount, const char *metadata)
{
    gesta_record record = {.id = gesta_id_new(),
                           .aggregate_type = "Wallet",
                           .aggregate_id = nth(1),
                           .time = {1},
                           .type = "Moved",
                           .json = text_of("{\"amount\":%d}", amount),
                           .metadata = metadata};
    gesta_import *import = NULL;
    assert_false(gesta_import_open(fixture->store, NULL, &import, NULL));
    gesta_import_configure(import, &(gesta_import_options){.run_listeners = true});
    assert_status(gesta_import_add(import, &record, &fixture->error), GESTA_OK, fixture->error);
    assert_status(gesta_import_flush(import, &fixture->error), GESTA_OK, fixture->error);
    gesta_import_close(import);
}

/* Such a caller would make each sent command invalid. */
static void a_stored_caller_that_no_call_could_name_counts_as_none(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture),
                    &(gesta_subscription){.name = "sign", .listener = sign_and_send});
    fixture_setup(state);
    import_move(fixture, 1, "{\"gesta_caller\":\"a\\nb\"}");
    import_move(fixture, 2, text_of("{\"gesta_caller\":\"%0201d\"}", 1));
    import_move(fixture, 4, "{\"gesta_caller\":\"\"}");
    import_move(fixture, 5, "{\"gesta_caller\":\"\\u0061da\"}");

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "sign");
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    assert_string_equal(signatures(fixture, "SELECT * FROM gesta.event WHERE position > "
                                            "(SELECT position FROM gesta.event "
                                            "WHERE data ->> 'amount' = '5')"),
                        "3:ada 10 20 40 50:ada 100 100 100");
}

static gesta_status send_signature(gesta_unit *unit, const gesta_event *event)
{
    const char *caller = gesta_caller(unit);
    if (!gesta_id_equal(event->aggregate_id, nth(1)))
        return GESTA_OK;
    return gesta_send(unit, PAY(0, 2, caller ? (int64_t)strlen(caller) : 100), NULL, NULL);
}

static void a_listener_at_flush_has_the_caller_of_an_imported_event(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(
        works_domain(fixture),
        &(gesta_subscription){.name = "sign", .listener = send_signature, .at_flush = true});
    fixture_setup(state);
    import_move(fixture, 1, "{\"gesta_caller\":\"ada\"}");
    import_move(fixture, 2, NULL);

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    assert_string_equal(signatures(fixture, "TABLE gesta.event"), "1:ada 2 3:ada 100");
}

static GESTA_EMPTY_TYPE(tour, "Tour");
static gesta_store *abroad;

static gesta_status sign_step(gesta_unit *unit, const gesta_instance *instance UNUSED)
{
    return sign(unit, 1);
}

static const gesta_step steps[] = {{.name = "here", .run = sign_step},
                                   {.name = "there", .run = sign_step, .store = &abroad}};
static const gesta_saga tour_saga = {&tour_type, steps, COUNT(steps)};

static gesta_status start_tour(gesta_unit *unit, void *argument UNUSED)
{
    return gesta_saga_start(unit, &tour_saga, gesta_new_id(unit), GESTA_EMPTY(tour));
}

static void a_sagas_steps_read_the_caller_in_any_store(void **state)
{
    struct fixture *fixture = *state;
    gesta_declare_saga(works_domain(fixture), &tour_saga);
    abroad = fixture_open(fixture, (gesta_options){.schema = "abroad"});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_string_equal(
        run_with(fixture, (gesta_call){.caller = ODD_NAME}, SCRIPT(start_tour, NULL)), "Ok");

    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
    gesta_store_close(abroad);
    assert_string_equal(signatures(fixture, "TABLE gesta.event UNION ALL TABLE abroad.event"),
                        "9:" ODD_NAME " 9:" ODD_NAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_handler_and_a_repository_read_the_caller_that_the_events_keep),
        FIXTURE_TEST(metadata_cannot_name_a_caller),
        FIXTURE_TEST(a_caller_is_a_name),
        FIXTURE_TEST(tokens_are_scoped_by_the_caller_unless_a_scope_is_given),
        BARE_TEST(each_event_of_a_listeners_batch_passes_on_its_own_caller),
        BARE_TEST(a_stored_caller_that_no_call_could_name_counts_as_none),
        BARE_TEST(a_listener_at_flush_has_the_caller_of_an_imported_event),
        BARE_TEST(a_sagas_steps_read_the_caller_in_any_store)};
    return RUN_FIXTURE_TESTS(tests);
}
