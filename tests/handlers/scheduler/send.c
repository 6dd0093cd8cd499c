/* Commands that are sent for now or later. */
#include "tests/support/forks.h"
#include "tests/support/works.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct tick {
    int left;
};
static GESTA_TYPE(tick, "Tick", GESTA_FIELD(tick, left));
static atomic_int tick_answer;

/* Pays, and sends itself again under one name. A negative count kills the process. */
static gesta_status on_tick(gesta_unit *unit, gesta_value command)
{
    int left = GESTA_AS(command, tick)->left;
    if (left < 0)
        abort();
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(9)), GESTA_VALUE(moved, .amount = left));
    if (left > 1)
        gesta_send(unit, GESTA_VALUE(tick, left - 1),
                   &(gesta_schedule){.after_ms = 5, .name = "tick"}, NULL);
    return (gesta_status)tick_answer;
}

static int setup(void **state)
{
    gesta_on_command(works_domain(*state), &tick_type, on_tick);
    tick_answer = GESTA_OK;
    return fixture_setup(state);
}

static gesta_id send_one(struct fixture *fixture, gesta_value command, gesta_schedule schedule)
{
    gesta_id id;
    gesta_unit *unit = NULL;
    assert_false(
        gesta_unit_open(fixture->store, &(gesta_call){.metadata = "{\"by\":1}"}, &unit, NULL));
    gesta_send(unit, command, &schedule, &id);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    return id;
}

static gesta_status await(struct fixture *fixture, gesta_id id, uint32_t timeout_ms,
                          gesta_outcome *outcome)
{
    return gesta_await(fixture->store, id, &(gesta_call){.timeout_ms = timeout_ms}, outcome,
                       &fixture->error);
}

static void an_outcome_can_be_awaited(void **state)
{
    struct fixture *fixture = *state;
    gesta_outcome outcome;
    gesta_id id = send_one(fixture, PAY(0, 1, 7), (gesta_schedule){0});
    assert_int_equal(await(fixture, id, 20, &outcome), GESTA_BUSY);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_status(await(fixture, id, 0, &outcome), GESTA_OK, fixture->error);
    assert_int_equal(outcome.error.status, GESTA_OK);
    assert_int_equal(GESTA_AS(outcome.reply, wallet)->balance, 7);
    gesta_value_free(outcome.reply);
    assert_int_equal(db_number(fixture->db, "SELECT metadata ->> 'by' FROM gesta.event"), 1);

    assert_runs(fixture, JOIN(1, "ada"));
    const char *const names[] = {"NoFunds", "LoginTaken", "NotFound"};
    const gesta_value commands[] = {PAY(1, 2, 8), JOIN(2, "ada"), RENAME(3, "bob")};
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_false(
            await(fixture, send_one(fixture, commands[i], (gesta_schedule){0}), 0, &outcome));
        assert_string_equal(gesta_error_name(&outcome.error), names[i]);
    }
    assert_int_equal(await(fixture, nth(1), 0, &outcome), GESTA_NOT_FOUND);
    gesta_worker_stop(worker);
}

static void it_is_stored_with_its_flush_and_can_be_replaced_or_cancelled(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, PAY(0, 1, 1), NULL, NULL);
    gesta_emit(unit, gesta_create(unit, &member_type, nth(2)), GESTA_VALUE(joined, .login = "ada"));
    assert_string_equal(fixture_flush(fixture, unit), "LoginTaken");
    gesta_id replaced = send_one(fixture, PAY(0, 1, 10), (gesta_schedule){.name = "a"});
    gesta_id later =
        send_one(fixture, PAY(0, 1, 100), (gesta_schedule){.after_ms = 300, .name = "a"});
    send_one(fixture, PAY(0, 1, 1000), (gesta_schedule){.at = {1}, .name = "b"});
    send_one(fixture, PAY(0, 1, 10000), (gesta_schedule){.after_ms = 3600000});
    assert_string_equal(status_at(fixture, "overdue_commands,0,name"), "b");
    assert_string_equal(status_at(fixture, "overdue_command_count"), "1");
    unit = fixture_unit(fixture);
    gesta_cancel(unit, "b");
    gesta_cancel(unit, "nobody's");
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    const char *due =
        db_text(fixture->db, "SELECT due_at FROM gesta.scheduled_command WHERE name = 'a'");
    db_run(fixture->db, "SET test.due = '%s'", due);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_outcome outcome;
    assert_int_equal(await(fixture, replaced, 0, &outcome), GESTA_NOT_FOUND);
    assert_false(await(fixture, later, 0, &outcome));
    gesta_value_free(outcome.reply);
    assert_int_equal(balance_of(fixture->store, 1), 100);
    assert_string_equal(
        db_text(
            fixture->db,
            "SELECT max(recorded_at) >= current_setting('test.due')::timestamptz FROM gesta.event"),
        "t");
    gesta_worker_stop(worker);

    unit = fixture_unit(fixture);
    assert_int_equal(gesta_send(unit, PAY(0, 1, 1), &(gesta_schedule){.after_ms = -1}, NULL),
                     GESTA_INVALID);
    gesta_unit_close(unit);
    unit = fixture_unit(fixture);
    assert_int_equal(gesta_send(unit, GESTA_EMPTY(closed), NULL, NULL), GESTA_MISUSE);
    gesta_unit_close(unit);
}

#define NONE_WAITS "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state = 'waiting'"

static void each_runs_once_although_several_workers_claim_it(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    for (uint64_t i = 0; i < 600; i++)
        gesta_send(unit, PAY(0, 1 + i % 3, 1), NULL, NULL);
    gesta_send(unit, GESTA_VALUE(tick, 4), NULL, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    /* Claims expire at once, as if their workers had died. */
    db_run(fixture->db,
           "CREATE FUNCTION gesta.expire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
           "  NEW.try_at := OLD.try_at; NEW.claims := 0; RETURN NEW; END $$;"
           "CREATE TRIGGER expire BEFORE UPDATE ON gesta.scheduled_command FOR EACH ROW"
           "  WHEN (NEW.claims > 0 AND random() < 0.3) EXECUTE FUNCTION gesta.expire()");
    struct fixture other = {.db = fixture->db, .domain = fixture->domain};
    gesta_worker *workers[] = {works_start(fixture, (gesta_worker_options){0}),
                               works_start(&other, (gesta_worker_options){0})};
    db_await(fixture->db, NONE_WAITS);
    gesta_worker_stop(workers[0]);
    gesta_worker_stop(workers[1]);
    gesta_store_close(other.store);
    for (uint64_t wallet = 1; wallet <= 3; wallet++)
        assert_int_equal(balance_of(fixture->store, wallet), 200);
    assert_int_equal(balance_of(fixture->store, 9), 4 + 3 + 2 + 1);
}

static void one_that_keeps_failing_is_parked_and_one_that_is_blocked_stalls_no_other(void **state)
{
    struct fixture *fixture = *state;
    tick_answer = GESTA_FAILED;
    gesta_id failing = send_one(fixture, GESTA_VALUE(tick, 1), (gesta_schedule){0});
    db_run(fixture->db, "UPDATE gesta.scheduled_command SET attempts = 9");
    PGconn *blocker = block_key(fixture, LOGIN("ada"));
    gesta_id blocked = send_one(fixture, JOIN(1, "ada"), (gesta_schedule){0});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_outcome outcome;
    assert_int_equal(await(fixture, failing, 0, &outcome), GESTA_FAILED);
    assert_contains(status_at(fixture, "parked_commands,0,error"), "returned Failed");
    tick_answer = GESTA_OK;
    assert_false(gesta_retry(fixture->store, "Tick", NULL, NULL, NULL));
    assert_false(await(fixture, failing, 0, &outcome));
    assert_int_equal(balance_of(fixture->store, 9), 1);
    assert_int_equal(await(fixture, blocked, 1, &outcome), GESTA_BUSY);
    PQfinish(blocker);
    assert_false(await(fixture, blocked, 0, &outcome));
    assert_int_equal(outcome.error.status, GESTA_OK);
    gesta_worker_stop(worker);
}

static void the_test_kit_runs_them_when_their_time_comes(void **state)
{
    struct fixture *fixture = *state;
    for (int64_t ms = 9; ms <= 10; ms++) {
        gesta_scenario *scenario = gesta_scenario_new(fixture->domain);
        gesta_when(scenario, GESTA_VALUE(tick, 7));
        gesta_when(scenario, GESTA_VALUE(tick, 3)); /* whose next replaces the first's */
        gesta_when_time_passes(scenario, ms);
        const int64_t paid[] = {7, 3, 2, 1};
        for (size_t i = 0; i < COUNT(paid); i++)
            gesta_then(scenario, &wallet_type, nth(9), GESTA_VALUE(moved, .amount = paid[i]));
        assert_int_equal(gesta_scenario_end(scenario, NULL), ms == 10);
    }
}

static void a_long_wait_is_not_taken_for_the_death_of_its_worker(void **state)
{
    struct fixture *fixture = *state;
    PGconn *blocker = block_key(fixture, LOGIN("ada"));
    gesta_id id = send_one(fixture, JOIN(1, "ada"), (gesta_schedule){0});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.lease_ms = 100});
    gesta_outcome outcome;
    gesta_status blocked = await(fixture, id, 2500, &outcome);
    PQfinish(blocker);
    gesta_status freed = await(fixture, id, 0, &outcome);
    gesta_worker_stop(worker);
    assert_int_equal(blocked, GESTA_BUSY);
    assert_int_equal(freed, GESTA_OK);
}

static void a_worker_does_not_spin_on_one_that_is_being_cancelled(void **state)
{
    struct fixture *fixture = *state;
    gesta_id id = send_one(fixture, PAY(0, 1, 1), (gesta_schedule){.name = "a"});
    db_run(fixture->db, "CREATE SEQUENCE gesta.looks;"
                        "CREATE FUNCTION gesta.count() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
                        "  PERFORM nextval('gesta.looks'); RETURN NULL; END $$;"
                        "CREATE TRIGGER count AFTER DELETE ON gesta.scheduled_command"
                        "  EXECUTE FUNCTION gesta.count()");
    PGconn *slow = db_connect(fixture->db);
    db_run_on(slow, "BEGIN; DELETE FROM gesta.scheduled_command");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.poll_ms = 60000});
    gesta_outcome outcome;
    assert_int_equal(await(fixture, id, 500, &outcome), GESTA_BUSY);
    int64_t looks = db_number(fixture->db, "SELECT last_value FROM gesta.looks");
    PQfinish(slow);
    assert_false(await(fixture, id, 0, &outcome));
    gesta_value_free(outcome.reply);
    gesta_worker_stop(worker);
    assert_in_range(looks, 1, 30);
}

static bool work_until_none_waits(void *context, UNUSED size_t number)
{
    struct fixture *fixture = context;
    gesta_worker *worker = NULL;
    PGconn *own = PQconnectdb(fixture->db->dsn);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)signal(SIGABRT, SIG_DFL);
    if (gesta_store_open(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn},
                         &fixture->store, NULL) ||
        gesta_worker_start(fixture->store, NULL, &worker, NULL))
        return false;
    for (bool waits = true; waits; usleep(5000)) {
        PGresult *rows = PQexec(own, "SELECT FROM gesta.scheduled_command WHERE state = 'waiting'");
        waits = PQntuples(rows);
        PQclear(rows);
    }
    gesta_worker_stop(worker);
    return true;
}

static void one_that_kills_its_workers_is_parked_and_takes_no_other_with_it(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 4; i++)
        send_one(fixture, i == 2 ? GESTA_VALUE(tick, -1) : PAY(0, 1, 1), (gesta_schedule){0});
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    for (size_t lived = 0, lives = 0; !lived; lives++) {
        assert_in_range(lives, 0, 30);
        db_run(fixture->db,
               "UPDATE gesta.scheduled_command SET try_at = due_at WHERE state = 'waiting'");
        forks_start(1, work_until_none_waits, fixture);
        while (forks_running(&lived))
            usleep(1000);
    }
    assert_string_equal(db_text(fixture->db, "SELECT string_agg(state, ' ' ORDER BY due_at) "
                                             "FROM gesta.scheduled_command"),
                        "done done parked done");
}

static void a_task_whose_step_has_left_another_store_is_still_run(void **state)
{
    struct fixture *fixture = *state;
    gesta_id id = send_one(fixture, JOIN(1, "ada"), (gesta_schedule){0});
    db_run(fixture->db, "UPDATE gesta.scheduled_command SET lane = 2");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_outcome outcome;
    gesta_status status = await(fixture, id, 5000, &outcome);
    gesta_worker_stop(worker);
    assert_int_equal(status, GESTA_OK);
}

#define SEND_TEST(name) cmocka_unit_test_setup_teardown(name, setup, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEND_TEST(an_outcome_can_be_awaited),
        SEND_TEST(it_is_stored_with_its_flush_and_can_be_replaced_or_cancelled),
        SEND_TEST(each_runs_once_although_several_workers_claim_it),
        SEND_TEST(one_that_keeps_failing_is_parked_and_one_that_is_blocked_stalls_no_other),
        SEND_TEST(the_test_kit_runs_them_when_their_time_comes),
        SEND_TEST(a_long_wait_is_not_taken_for_the_death_of_its_worker),
        SEND_TEST(a_worker_does_not_spin_on_one_that_is_being_cancelled),
        SEND_TEST(one_that_kills_its_workers_is_parked_and_takes_no_other_with_it),
        SEND_TEST(a_task_whose_step_has_left_another_store_is_still_run),
    };
    return RUN_FIXTURE_TESTS(tests);
}
