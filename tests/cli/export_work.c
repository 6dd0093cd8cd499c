/* What an export does about work that is no event. */
#include "tests/support/server.h"
#include "tests/support/transfer.h"
#include "tests/support/works.h"

#include <stdlib.h>

static size_t count_lines(const char *text)
{
    size_t count;
    text_lines(text, &count);
    return count;
}

static void assert_leaves(struct fixture *fixture, const char *work)
{
    struct program *run = assert_exit(RUN_GESTA(fixture, "export"), 1);
    assert_contains(run->err, text_of("but not the store's %s;", work));
    assert_int_equal(count_lines(run->out),
                     db_number(fixture->db, "SELECT count(*) FROM gesta.event"));
}

static void assert_leaves_nothing(struct fixture *fixture)
{
    struct program *run = assert_exit(RUN_GESTA(fixture, "export"), 0);
    assert_string_equal(run->err, "");
    assert_null(strstr(run->out, "workleft"));
}

static gesta_status pay_later(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_send(unit, PAY(0, 2, 1), &(gesta_schedule){.after_ms = 3600000}, NULL);
}

static struct program *import_copy(struct fixture *fixture, const char *lines, const char *option)
{
    return program_run((struct launch){
        .argv = GESTA(fixture, "import", "--schema=copy", "-", option), .input = lines});
}

static void drop_copy(struct fixture *fixture)
{
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA copy CASCADE");
}

static void a_move_that_would_drop_a_timer_fails_at_both_ends_unless_told(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 5));
    assert_runs(fixture, PAY(0, 1, 6));
    assert_runs(fixture, SCRIPT(pay_later, NULL));
    assert_leaves(fixture, "1 timer or sent command");

    const char *marked = RUN_GESTA(fixture, "export")->out;
    assert_contains(assert_exit(import_copy(fixture, marked, NULL), 1)->err,
                    "1 timer or sent command");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM copy.event"), 0);
    assert_exit(import_copy(fixture, marked, "--leave-work"), 0);
    const char *copied = assert_exit(RUN_GESTA(fixture, "export", "--schema=copy"), 0)->out;
    assert_int_equal(count_lines(copied), 2);
    assert_null(strstr(copied, "workleft"));
    drop_copy(fixture);

    struct program *told = assert_exit(RUN_GESTA(fixture, "export", "--leave-work"), 0);
    assert_string_equal(told->out, marked);
    assert_contains(told->err, "left behind: 1 timer or sent command");

    db_run(fixture->db, "UPDATE gesta.scheduled_command SET state = 'parked'");
    assert_leaves(fixture, "1 parked command");
    db_run(fixture->db, "UPDATE gesta.scheduled_command SET state = 'done'");
    assert_leaves_nothing(fixture);
}

struct trip {
    int64_t fare;
};
static GESTA_TYPE(trip, "Trip", GESTA_FIELD(trip, fare));

static gesta_status fly(gesta_unit *unit, UNUSED const gesta_instance *instance)
{
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
}

static const gesta_step steps[] = {{.name = "fly", .run = fly}};
static const gesta_saga trip_saga = {&trip_type, steps, COUNT(steps)};

static gesta_status start_trip(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_saga_start(unit, &trip_saga, gesta_new_id(unit), GESTA_VALUE(trip, 1));
}

static void a_saga_counts_until_it_has_ended(void **state)
{
    struct fixture *fixture = *state;
    gesta_declare_saga(works_domain(fixture), &trip_saga);
    fixture_setup(state);
    assert_runs(fixture, SCRIPT(start_trip, NULL));
    assert_runs(fixture, SCRIPT(start_trip, NULL));
    assert_leaves(fixture, "2 running sagas");

    /* A tail has no note of them, but an import sees that they have not ended. */
    const char *log = assert_exit(RUN_GESTA(fixture, "tail"), 0)->out;
    assert_contains(assert_exit(import_copy(fixture, log, NULL), 1)->err, "nothing will run on: 2");
    assert_exit(import_copy(fixture, log, "--leave-work"), 0);
    drop_copy(fixture);

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'");
    gesta_worker_stop(worker);
    assert_leaves_nothing(fixture);
}

static gesta_status charge(gesta_unit *unit, const gesta_event *event)
{
    static const gesta_reason declined = {"Declined", NULL};
    return GESTA_AS(event->body, moved)->amount == 13 ? gesta_refuse(unit, &declined) : GESTA_OK;
}

static void a_listener_counts_and_so_does_what_it_has_parked(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(
        works_domain(fixture),
        &(gesta_subscription){
            .name = "charge", .listener = charge, .parts = 2, .attempts = 1, .parks = true});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 5));
    assert_runs(fixture, PAY(0, 2, 13));
    assert_catches_up(fixture, "charge");
    gesta_worker_stop(worker);
    assert_leaves(fixture, "1 parked event, 1 subscription with effects");
}

static void a_projection_does_not_count(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 5));
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_leaves_nothing(fixture);
}

static bool count(void *context, UNUSED const gesta_record *record)
{
    return ++*(size_t *)context;
}

static void the_library_refuses_before_the_first_event_while_a_token_lasts(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, PAY(0, 1, 5)), "Ok");
    size_t seen = 0;
    assert_status(gesta_export(fixture->store, NULL, count, &seen, &fixture->error), GESTA_REFUSED,
                  fixture->error);
    assert_ptr_equal(fixture->error.reason, &gesta_work_left);
    assert_int_equal(seen, 0);

    gesta_work_text left;
    assert_int_equal(gesta_export_events(fixture->store, NULL, &left, count, &seen, NULL),
                     GESTA_OK);
    assert_string_equal(left.text, "1 unexpired token");
    assert_int_equal(seen, 1);

    db_run(fixture->db, "UPDATE gesta.token SET expires_at = now()");
    assert_int_equal(gesta_export(fixture->store, NULL, count, &seen, NULL), GESTA_OK);
    assert_int_equal(seen, 2);
}

static void a_share_in_doubt_counts(UNUSED void **state)
{
    struct server *server = server_create("max_prepared_transactions = 1");
    struct fixture fixture = {.db = &server->db};
    assert_exit(RUN_GESTA(&fixture, "migrate"), 0);
    const char *store = text_of("%s", db_text(fixture.db, "SELECT id FROM gesta.gesta_store"));
    db_run(fixture.db, "BEGIN; PREPARE TRANSACTION 'gesta:%s:%s:1:%s'", store, store, store);
    assert_leaves(&fixture, "1 share in doubt");
    server_remove(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_move_that_would_drop_a_timer_fails_at_both_ends_unless_told),
        BARE_TEST(a_saga_counts_until_it_has_ended),
        BARE_TEST(a_listener_counts_and_so_does_what_it_has_parked),
        BARE_TEST(a_projection_does_not_count),
        FIXTURE_TEST(the_library_refuses_before_the_first_event_while_a_token_lasts),
        cmocka_unit_test(a_share_in_doubt_counts),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
