/* Sagas on workers, with steps in the saga's own store and in another. */
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <unistd.h>

/* A trip takes 1 from each of wallets 1 to 3, and waits for a visa. */
struct trip {
    int64_t fare;
};
static GESTA_TYPE(trip, "Trip", GESTA_FIELD(trip, fare));
static const gesta_reason denied = {"Denied", NULL};

static atomic_int hotel_answer, refund_answer, hotel_tries;
static atomic_bool hotel_hangs;
static gesta_store *abroad;

static gesta_status move(gesta_unit *unit, uint64_t number, int64_t amount, const char *note)
{
    const struct wallet *wallet = gesta_get(unit, &wallet_type, nth(number));
    if (wallet->balance + amount < 0)
        return gesta_refuse(unit, &no_funds);
    return gesta_emit(unit, wallet, GESTA_VALUE(moved, amount, note));
}

static int64_t fare_of(const gesta_instance *instance)
{
    return GESTA_AS(instance->data, trip)->fare;
}

static gesta_status book_flight(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 1, -fare_of(instance), "flight");
}

static gesta_status book_car(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 2, -fare_of(instance), "car");
}

static gesta_status book_hotel(gesta_unit *unit, const gesta_instance *instance)
{
    if (move(unit, 3, -fare_of(instance), "hotel"))
        return gesta_unit_status(unit, NULL);
    hotel_tries++;
    while (hotel_hangs)
        usleep(1000);
    return (gesta_status)hotel_answer;
}

static gesta_status refund_flight(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 1, fare_of(instance), instance->failure);
}

static gesta_status refund_car(gesta_unit *unit, const gesta_instance *instance)
{
    return refund_answer ? (gesta_status)refund_answer : move(unit, 2, fare_of(instance), "no car");
}

static gesta_status refund_hotel(gesta_unit *unit, const gesta_instance *instance)
{
    return move(unit, 3, fare_of(instance), "no hotel");
}

static gesta_step steps[4];
static const gesta_saga trip_saga = {&trip_type, steps, COUNT(steps)};

static gesta_worker *start(struct fixture *fixture, gesta_step hotel, uint32_t visa_ms)
{
    hotel.name = "hotel";
    hotel.run = book_hotel;
    hotel.compensate = refund_hotel;
    hotel.attempts = 3;
    hotel.retry_ms = 1;
    steps[0] = (gesta_step){"flight", book_flight, .compensate = refund_flight};
    steps[1] = (gesta_step){"car", book_car, refund_car, .attempts = 2, .retry_ms = 1};
    steps[2] = hotel;
    steps[3] = (gesta_step){"visa", .awaits = true, .timeout_ms = visa_ms};
    hotel_answer = refund_answer = hotel_tries = 0;
    gesta_declare_saga(works_domain(fixture), &trip_saga);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (uint64_t wallet = 1; wallet <= 3; wallet++)
        assert_runs(fixture, PAY(0, wallet, wallet == 3 ? 50 : 100));
    return worker;
}

struct input {
    uint64_t saga;
    int64_t fare; /* starts it; 0 signals */
    const gesta_reason *failure;
};

static gesta_status give(gesta_unit *unit, void *argument)
{
    const struct input *input = argument;
    if (input->fare)
        return gesta_saga_start(unit, &trip_saga, nth(input->saga), GESTA_VALUE(trip, input->fare));
    return gesta_saga_signal(unit, &trip_saga, nth(input->saga), "visa", input->failure);
}
#define START(saga, fare) SCRIPT(give, (&(struct input){saga, fare, NULL}))
#define SIGNAL(saga, failure) SCRIPT(give, (&(struct input){saga, 0, failure}))

static void await_phase(struct fixture *fixture, uint64_t saga, gesta_saga_phase wanted)
{
    gesta_saga_phase phase = GESTA_SAGA_NOT_STARTED;
    for (int i = 0; i < 6000; i++, usleep(5000)) {
        assert_false(gesta_query_saga(fixture->store, &trip_saga, nth(saga), NULL, &phase, NULL));
        if (phase == wanted)
            break;
    }
    assert_int_equal(phase, wanted);
}

static const char *notes(struct fixture *fixture, const char *schema)
{
    return db_text(fixture->db,
                   "SELECT coalesce(string_agg(data ->> 'note', ', ' ORDER BY position), '') "
                   "FROM %s.event",
                   schema);
}

#define NOTHING_WAITS "SELECT count(*) = 0 FROM gesta.scheduled_command"

static void start_racing(void *context, size_t number)
{
    gesta_store **stores = context;
    if (strcmp(run_on(stores[number % 2], START(1, 1)), "Ok") != 0)
        hotel_tries += 1000;
}

static void racing_starts_early_signals_and_late_input_leave_one_run(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start(fixture, (gesta_step){0}, 20000);
    gesta_worker *second = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, SIGNAL(1, NULL));
    await_phase(fixture, 1, GESTA_SAGA_NOT_STARTED);
    gesta_store *stores[] = {fixture->store, fixture_open(fixture, (gesta_options){0})};
    in_threads(8, start_racing, stores);
    await_phase(fixture, 1, GESTA_SAGA_COMPLETED);
    assert_in_range(hotel_tries, 1, 999);
    int64_t events = db_number(fixture->db, "SELECT count(*) FROM gesta.event");
    assert_runs(fixture, SIGNAL(1, &denied));
    assert_runs(fixture, START(1, 2));
    db_run(fixture->db,
           "SELECT gesta.schedule_command(gen_random_uuid(), NULL, 'saga:Trip', '{\"saga\":\"%s\","
           "\"step\":\"visa\",\"action\":\"TimeOut\",\"attempt\":1}', NULL, 0, 0, NULL)",
           gesta_id_format(nth(1)).text);
    db_await(fixture->db, NOTHING_WAITS);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), events);
    assert_string_equal(notes(fixture, "gesta"), "flight, car, hotel");
    gesta_store_close(stores[1]);
    gesta_worker_stop(second);
    gesta_worker_stop(worker);
}

static void a_refusal_a_bad_signal_or_a_timeout_undoes_the_steps_in_reverse(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start(fixture, (gesta_step){0}, 100);
    assert_runs(fixture, START(1, 60));
    await_phase(fixture, 1, GESTA_SAGA_COMPENSATED);
    assert_runs(fixture, SIGNAL(2, &denied));
    assert_runs(fixture, START(2, 1));
    await_phase(fixture, 2, GESTA_SAGA_COMPENSATED);
    assert_runs(fixture, START(3, 1));
    await_phase(fixture, 3, GESTA_SAGA_COMPENSATED);
    assert_string_equal(notes(fixture, "gesta"), "flight, car, no car, NoFunds, "
                                                 "flight, car, hotel, no hotel, no car, Denied, "
                                                 "flight, car, hotel, no hotel, no car, TimedOut");
    db_await(fixture->db, NOTHING_WAITS);
    gesta_worker_stop(worker);
}

static void a_failing_step_has_its_attempts_and_a_failing_compensation_is_parked(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start(fixture, (gesta_step){.with_previous = true}, 0);
    hotel_answer = refund_answer = GESTA_FAILED;
    assert_runs(fixture, START(1, 1));
    await_phase(fixture, 1, GESTA_SAGA_STUCK);
    assert_int_equal(db_number(fixture->db,
                               "SELECT count(*) FROM gesta.event WHERE data ->> 'step' = "
                               "'hotel' AND data ->> 'message' LIKE '%%returned Failed'"),
                     3);
    assert_string_equal(status_at(fixture, "stuck_sagas,0,step"), "car");
    assert_string_equal(notes(fixture, "gesta"), "flight, car");
    refund_answer = GESTA_OK;
    int64_t count = 0;
    assert_false(gesta_retry(fixture->store, "Trip", NULL, &count, NULL));
    assert_int_equal(count, 1);
    await_phase(fixture, 1, GESTA_SAGA_COMPENSATED);
    assert_string_equal(notes(fixture, "gesta"), "flight, car, no car, Failed");
    assert_string_equal(status_at(fixture, "stuck_saga_count"), "0");
    gesta_worker_stop(worker);
}

static void many_at_once_on_two_workers_keep_the_sums(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start(fixture, (gesta_step){.with_previous = true}, 0);
    struct fixture other = {.db = fixture->db, .domain = fixture->domain};
    gesta_worker *second = works_start(&other, (gesta_worker_options){0});
    for (uint64_t saga = 1; saga <= 80; saga++) {
        assert_runs(fixture, START(saga, 1));
        assert_runs(fixture, SIGNAL(saga, NULL));
    }
    db_await(fixture->db, "SELECT count(*) = 80 FROM gesta.event WHERE type = 'SagaEnded'");
    assert_int_equal(balance_of(fixture->store, 1), 50);
    assert_int_equal(balance_of(fixture->store, 2), 50);
    assert_int_equal(balance_of(fixture->store, 3), 0);
    gesta_worker_stop(second);
    gesta_store_close(other.store);
    gesta_worker_stop(worker);
}

static void lost_connections_neither_fail_nor_double_a_step(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker_stop(start(fixture, (gesta_step){.with_previous = true}, 0));
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    for (size_t i = 0; i < COUNT(steps); i++)
        steps[i].attempts = 1;
    gesta_declare_saga(works_domain(fixture), &trip_saga);
    gesta_subscribe(fixture->domain, LINES(.listener = add_line, .attempts = 1, .parts = 2));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (uint64_t saga = 1; saga <= 50; saga++) {
        assert_runs(fixture, START(saga, 1));
        assert_runs(fixture, SIGNAL(saga, NULL));
        usleep(10000);
        db_run(fixture->db,
               "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
               "WHERE datname = current_database() AND application_name = 'gesta'"
               "  AND (state <> 'idle' OR %d %% 10 = 0)",
               (int)saga);
    }
    db_await(fixture->db, "SELECT count(*) = 50 FROM gesta.event WHERE type = 'SagaEnded'");
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_lines_match(fixture);
    for (uint64_t wallet = 1; wallet <= 3; wallet++)
        assert_int_equal(balance_of(fixture->store, wallet), wallet == 3 ? 0 : 50);
}

static gesta_worker *start_abroad(struct fixture *fixture, const char *dsn, uint32_t timeout_ms)
{
    gesta_worker_stop(start(fixture, (gesta_step){.store = &abroad, .timeout_ms = timeout_ms}, 0));
    abroad = fixture_open(fixture, (gesta_options){.dsn = dsn, .schema = "abroad"});
    assert_string_equal(run_on(abroad, PAY(0, 3, 5)), "Ok");
    return works_start(fixture, (gesta_worker_options){0});
}

static void stop_abroad(struct fixture *fixture, gesta_worker *worker)
{
    gesta_worker_stop(worker);
    gesta_store_close(abroad);
    db_run(fixture->db, "DROP SCHEMA abroad CASCADE");
}

static void a_step_in_another_store_happens_once_and_is_undone_there(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_worker *worker = start_abroad(fixture, proxy_dsn(proxy), 0);
    /* Its saga cannot be told, as if the worker had died in between. */
    db_run(fixture->db, "ALTER TABLE gesta.event ADD CONSTRAINT not_yet "
                        "CHECK (data::text NOT LIKE '%%hotel\",\"phase\":\"Done%%')");
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    assert_runs(fixture, START(1, 2));
    db_await(fixture->db, "SELECT bool_or(attempts > 1) IS TRUE FROM gesta.scheduled_command");
    db_run(fixture->db, "ALTER TABLE gesta.event DROP CONSTRAINT not_yet");
    assert_runs(fixture, SIGNAL(1, NULL));
    await_phase(fixture, 1, GESTA_SAGA_COMPLETED);
    assert_int_equal(proxy_faults(proxy), 1);

    assert_runs(fixture, START(2, 4));
    await_phase(fixture, 2, GESTA_SAGA_COMPENSATED);
    assert_runs(fixture, SIGNAL(3, &denied));
    assert_runs(fixture, START(3, 1));
    await_phase(fixture, 3, GESTA_SAGA_COMPENSATED);
    assert_string_equal(notes(fixture, "abroad"), "hotel, hotel, no hotel");
    assert_string_equal(notes(fixture, "gesta"),
                        "flight, car, flight, car, no car, NoFunds, flight, car, no car, Denied");
    assert_int_equal(balance_of(abroad, 3), 3);
    stop_abroad(fixture, worker);
    proxy_stop(proxy);
}

static void a_step_in_another_store_cannot_land_after_its_timeout(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start_abroad(fixture, NULL, 400);
    hotel_hangs = true;
    assert_runs(fixture, START(1, 1));
    await_phase(fixture, 1, GESTA_SAGA_COMPENSATED);
    assert_true(hotel_tries > 0);
    hotel_hangs = false;
    gesta_worker_stop(worker);
    assert_string_equal(notes(fixture, "abroad"), "");
    assert_string_equal(notes(fixture, "gesta"), "flight, car, no car, TimedOut");
    stop_abroad(fixture, NULL);
}

static void a_timeout_waits_for_a_store_that_is_away_while_other_work_goes_on(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_worker *worker = start_abroad(fixture, proxy_dsn(proxy), 50);
    proxy_refuse(proxy, true);
    assert_runs(fixture, START(1, 1));
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.scheduled_command WHERE command ->> "
                          "'action' = 'TimeOut' AND (claims > 1 OR message IS NOT NULL)");
    assert_runs(fixture, START(2, 1000));
    await_phase(fixture, 2, GESTA_SAGA_COMPENSATED);
    await_phase(fixture, 1, GESTA_SAGA_RUNNING);
    assert_string_equal(notes(fixture, "gesta"), "flight, car");

    assert_runs(fixture, SIGNAL(1, &denied)); /* the step and its timeout now race */
    proxy_refuse(proxy, false);
    await_phase(fixture, 1, GESTA_SAGA_COMPENSATED);
    assert_int_equal(balance_of(fixture->store, 1), 100);
    assert_int_equal(balance_of(abroad, 3), 5);
    stop_abroad(fixture, worker);
    proxy_stop(proxy);
}

static void a_store_that_hangs_holds_up_no_step_in_another(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker_stop(start_abroad(fixture, NULL, 0));
    steps[1].store = &fixture->store;
    assert_string_equal(run_on(abroad, PAY(0, 3, 100)), "Ok");
    hotel_hangs = true;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (uint64_t saga = 1; saga <= 8; saga++)
        assert_runs(fixture, START(saga, 1));
    for (int i = 0; i < 2000 && hotel_tries < 8; i++)
        usleep(5000);
    assert_runs(fixture, START(9, 1));
    for (int i = 0; i < 2000 && balance_of(fixture->store, 2) != 100 - 9; i++)
        usleep(5000);
    int64_t left = balance_of(fixture->store, 2);
    int hanging = hotel_tries;
    hotel_hangs = false;
    stop_abroad(fixture, worker);
    assert_int_equal(hanging, 8);
    assert_int_equal(left, 100 - 9);
}

static gesta_scenario *trip_scenario(struct fixture *fixture)
{
    gesta_scenario *scenario = gesta_scenario_new(fixture->domain);
    for (uint64_t wallet = 1; wallet <= 3; wallet++)
        gesta_given(scenario, &wallet_type, nth(wallet), GESTA_VALUE(moved, .amount = 5));
    gesta_when(scenario, START(1, 1));
    gesta_then(scenario, &wallet_type, nth(1), GESTA_VALUE(moved, -1, "flight"));
    gesta_then(scenario, &wallet_type, nth(2), GESTA_VALUE(moved, -1, "car"));
    return scenario;
}

static void the_test_kit_runs_them_by_its_own_clock(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker_stop(start(fixture, (gesta_step){.timeout_ms = 3600000}, 1000));
    gesta_scenario *scenario = trip_scenario(fixture);
    gesta_when_time_passes(scenario, 999);
    gesta_then(scenario, &wallet_type, nth(3), GESTA_VALUE(moved, -1, "hotel"));
    gesta_then_saga(scenario, &trip_saga, nth(1), GESTA_SAGA_RUNNING);
    gesta_when(scenario, SIGNAL(1, NULL));
    gesta_when_time_passes(scenario, 5000);
    gesta_then_saga(scenario, &trip_saga, nth(1), GESTA_SAGA_COMPLETED);
    assert_true(gesta_scenario_end(scenario, stderr));

    scenario = trip_scenario(fixture);
    gesta_given_step(scenario, "hotel", GESTA_UNAVAILABLE, NULL);
    gesta_when_time_passes(scenario, 3599999);
    gesta_then_saga(scenario, &trip_saga, nth(1), GESTA_SAGA_RUNNING);
    gesta_when_time_passes(scenario, 1);
    gesta_then(scenario, &wallet_type, nth(2), GESTA_VALUE(moved, 1, "no car"));
    gesta_then(scenario, &wallet_type, nth(1), GESTA_VALUE(moved, 1, "TimedOut"));
    gesta_then_saga(scenario, &trip_saga, nth(1), GESTA_SAGA_COMPENSATED);
    assert_true(gesta_scenario_end(scenario, stderr));

    for (gesta_saga_phase phase = GESTA_SAGA_COMPENSATING; phase <= GESTA_SAGA_STUCK; phase++) {
        scenario = trip_scenario(fixture);
        refund_answer = GESTA_FAILED;
        gesta_given_step(scenario, "hotel", GESTA_REFUSED, &denied);
        gesta_when_time_passes(scenario, 10);
        gesta_then_saga(scenario, &trip_saga, nth(1), phase);
        assert_int_equal(gesta_scenario_end(scenario, NULL), phase == GESTA_SAGA_STUCK);
    }
}

static void no_caller_can_cancel_or_replace_a_timeout_by_its_name(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start(fixture, (gesta_step){0}, 3600000);
    assert_runs(fixture, START(1, 1));
    db_await(fixture->db,
             "SELECT count(*) = 1 FROM gesta.scheduled_command WHERE name IS NOT NULL");
    gesta_worker_stop(worker);
    const char *name =
        text_of("%s", db_text(fixture->db, "SELECT max(name) FROM gesta.scheduled_command"));

    gesta_unit *unit = fixture_unit(fixture);
    gesta_cancel(unit, name);
    assert_string_equal(fixture_flush(fixture, unit), "Invalid");
    assert_contains(fixture->error.message, "\"saga:Trip/\" are the saga's own");

    unit = fixture_unit(fixture);
    gesta_send(unit, PAY(0, 1, 1), &(gesta_schedule){.name = name}, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(racing_starts_early_signals_and_late_input_leave_one_run),
        BARE_TEST(a_refusal_a_bad_signal_or_a_timeout_undoes_the_steps_in_reverse),
        BARE_TEST(a_failing_step_has_its_attempts_and_a_failing_compensation_is_parked),
        BARE_TEST(many_at_once_on_two_workers_keep_the_sums),
        BARE_TEST(lost_connections_neither_fail_nor_double_a_step),
        BARE_TEST(a_step_in_another_store_happens_once_and_is_undone_there),
        BARE_TEST(a_step_in_another_store_cannot_land_after_its_timeout),
        BARE_TEST(a_timeout_waits_for_a_store_that_is_away_while_other_work_goes_on),
        BARE_TEST(a_store_that_hangs_holds_up_no_step_in_another),
        BARE_TEST(no_caller_can_cancel_or_replace_a_timeout_by_its_name),
        BARE_TEST(the_test_kit_runs_them_by_its_own_clock),
    };
    return RUN_FIXTURE_TESTS(tests);
}
