/* Concurrent loads of one aggregate share a replay, which outlives their deadlines. */
#include "tests/support/fixture.h"
#include "tests/support/plant.h"

#include <stdatomic.h>
#include <time.h>

enum {
    EVENTS = 5500,
    LOADS = 16
};

static atomic_int applied, right_answers;
static long pause_ms; /* at every 500th event */
static gesta_domain *domain;

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct wallet *)state)->balance += GESTA_AS(event, moved)->amount;
    if (++applied % 500 == 0)
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
}

static gesta_status check_balance(gesta_unit *unit, UNUSED gesta_value command)
{
    const struct wallet *wallet = gesta_load(unit, &wallet_type, nth(1));
    right_answers += wallet->balance == EVENTS;
    return GESTA_OK;
}

#define CHECK GESTA_VALUE(leave, nth(1))

static void write_history(struct fixture *fixture, int64_t amount, int events)
{
    gesta_store *store = fixture_open(fixture, (gesta_options){.no_snapshots = true});
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(store, NULL, &unit, NULL), GESTA_OK);
    for (int i = 0; i < events; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)),
                   GESTA_VALUE(moved, .amount = amount));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_store_close(store);
}

/* Gives the fixture a cold store that counts what it applies. */
static gesta_store *open_cold(struct fixture *fixture, gesta_options options, long pause)
{
    gesta_store_close(fixture->store);
    options.dsn = fixture->db->dsn;
    options.no_snapshots = true;
    assert_status(gesta_store_open(domain, &options, &fixture->store, &fixture->error), GESTA_OK,
                  fixture->error);
    applied = right_answers = 0;
    pause_ms = pause;
    return fixture->store;
}

static gesta_status query(gesta_store *store, uint32_t timeout_ms)
{
    gesta_value state;
    gesta_status status =
        gesta_query_state(store, &wallet_type, nth(1), NULL,
                          &(gesta_call){.timeout_ms = timeout_ms}, &state, NULL, NULL);
    right_answers += !status && GESTA_AS(state, wallet)->balance == EVENTS;
    gesta_value_free(state);
    return status;
}

static void query_or_execute(void *store, size_t number)
{
    if (number % 2)
        query(store, 0);
    else
        run_on(store, CHECK);
}

static gesta_queue *submit_checks(gesta_store *store, bool ordered)
{
    gesta_queue *queue = NULL;
    assert_int_equal(
        gesta_queue_open(store, &(gesta_queue_options){.ordered = ordered}, &queue, NULL), 0);
    for (int i = 0; i < LOADS; i++)
        assert_int_equal(gesta_queue_submit(queue, CHECK, NULL, NULL, NULL), GESTA_OK);
    return queue;
}

static void threads_share_one_replay(void **state)
{
    write_history(*state, 1, EVENTS);
    in_threads(LOADS, query_or_execute, open_cold(*state, (gesta_options){0}, 10));
    assert_int_equal(right_answers, LOADS);
    assert_int_equal(applied, EVENTS);
}

static void a_queue_shares_one_even_without_a_cache(void **state)
{
    write_history(*state, 1, EVENTS);
    for (int ordered = 0; ordered <= 1; ordered++) {
        gesta_queue_close(
            submit_checks(open_cold(*state, (gesta_options){.no_cache = true}, 0), ordered));
        assert_int_equal(right_answers, LOADS);
        assert_int_equal(applied, EVENTS);
    }
}

static void a_short_history_is_replayed_once_too(void **state)
{
    write_history(*state, EVENTS / 10, 10);
    gesta_queue_close(submit_checks(open_cold(*state, (gesta_options){0}, 0), false));
    assert_int_equal(right_answers, LOADS);
    assert_int_equal(applied, 10);
}

/* Each page takes longer than a call may. */
static void a_replay_outlives_its_callers_deadlines(void **state)
{
    write_history(*state, 1, EVENTS);
    gesta_store *store = open_cold(*state, (gesta_options){0}, 100);
    int calls = 1;
    while (calls < 100 && query(store, 150) == GESTA_BUSY)
        calls++;
    assert_in_range(calls, 6, 99);
    assert_int_equal(right_answers, 1);
    assert_int_equal(applied, EVENTS);
}

static void a_queue_that_is_left_alone_holds_nobody_up(void **state)
{
    write_history(*state, 1, EVENTS);
    gesta_store *store = open_cold(*state, (gesta_options){0}, 0);
    gesta_queue *queue = submit_checks(store, false);
    while (!applied)
        assert_false(gesta_queue_next(queue, false, &(gesta_result){0}));

    assert_int_equal(query(store, 0), GESTA_OK);
    gesta_queue_close(queue);
    assert_int_equal(right_answers, LOADS + 1);
    assert_int_equal(applied, EVENTS);
}

static void a_replay_of_another_past_starts_over(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 7, EVENTS);
    gesta_store *store = open_cold(fixture, (gesta_options){0}, 100);
    while (!applied)
        assert_int_equal(query(store, 150), GESTA_BUSY);

    db_run(fixture->db, "SET session_replication_role = replica; DELETE FROM gesta.event; RESET "
                        "session_replication_role");
    write_history(fixture, 1, EVENTS);
    pause_ms = 0;
    in_threads(LOADS, query_or_execute, store);
    assert_int_equal(right_answers, LOADS);
}

static void all_its_users_learn_of_an_event_that_cannot_be_read(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1, EVENTS);
    plant_event(fixture->db, "Wallet", nth(1), (gesta_raw_event){"Frozen", "{}"});
    gesta_queue *queue = submit_checks(open_cold(fixture, (gesta_options){0}, 0), false);
    for (int i = 0; i < LOADS; i++) {
        gesta_result result;
        assert_true(gesta_queue_next(queue, true, &result));
        assert_contains(result.error.message, "event 5501 (\"Frozen\")");
    }
    gesta_queue_close(queue);
    assert_int_equal(applied, EVENTS);
}

int main(void)
{
    domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &wallet_type, apply, GESTA_TYPES(&moved_type));
    gesta_on_command(domain, &leave_type, check_balance);
    const struct CMUnitTest tests[] = {
        BARE_TEST(threads_share_one_replay),
        BARE_TEST(a_queue_shares_one_even_without_a_cache),
        BARE_TEST(a_short_history_is_replayed_once_too),
        BARE_TEST(a_replay_outlives_its_callers_deadlines),
        BARE_TEST(a_queue_that_is_left_alone_holds_nobody_up),
        BARE_TEST(a_replay_of_another_past_starts_over),
        BARE_TEST(all_its_users_learn_of_an_event_that_cannot_be_read),
    };
    int failures = RUN_PLAIN_FIXTURE_TESTS(tests);
    gesta_domain_free(domain);
    return failures;
}
