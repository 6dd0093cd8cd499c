/* Events that a subscription's listener fails on, or dies on. */
#include "tests/support/forks.h"
#include "tests/support/works.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const gesta_reason unlucky = {"Unlucky", "three is unlucky"};

static _Atomic enum {
    SUCCEEDS,
    RETURNS,
    REFUSES,
    BREAKS_SQL,
    IS_AWAY,
    ABORTS
} on_three;
static atomic_int tries;

static gesta_status add_but_three(gesta_unit *unit, const gesta_event *event)
{
    add_line(unit, event);
    if (GESTA_AS(event->body, moved)->amount != 3)
        return GESTA_OK;
    tries++;
    if (on_three == ABORTS)
        abort();
    if (on_three == BREAKS_SQL)
        return gesta_sql(unit, "SELECT 1 / 0", (gesta_value){0}, GESTA_ANY_ROWS, NULL);
    if (on_three == REFUSES)
        return gesta_refuse(unit, &unlucky);
    return on_three == RETURNS ? GESTA_FAILED : on_three == IS_AWAY ? GESTA_UNAVAILABLE : GESTA_OK;
}

static gesta_status ignore(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return GESTA_OK;
}

/* Wallet 1 gets 1, 3 and 5, and wallet 2 gets 2 and 4. */
static void prepare(struct fixture *fixture, const gesta_subscription *subscription)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, subscription);
    gesta_subscribe(domain,
                    &(gesta_subscription){.name = "other", .listener = ignore, .attempts = 1});
    fixture->store = fixture_open(fixture, (gesta_options){0});
    for (int64_t amount = 1; amount <= 5; amount++)
        assert_runs(fixture, PAY(0, 2 - (uint64_t)amount % 2, amount));
    tries = 0;
}

#define LINES_ROW " FROM gesta.subscription WHERE name = 'lines'"

static void retry(struct fixture *fixture, const char *name, int64_t expected)
{
    int64_t count = 0;
    assert_false(gesta_retry(fixture->store, name, NULL, &count, NULL));
    assert_int_equal(count, expected);
}

static void it_stops_visibly_after_its_attempts_and_others_carry_on(void **state)
{
    struct fixture *fixture = *state;
    const char *const messages[] = {
        [RETURNS] = "returned Failed", [REFUSES] = "is unlucky", [BREAKS_SQL] = "division by zero"};
    for (unsigned how = RETURNS; how <= BREAKS_SQL; how++) {
        prepare(fixture, LINES(.listener = add_but_three, .attempts = 3));
        on_three = how;
        gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
        assert_int_equal(gesta_subscription_wait(fixture->store, "lines", NULL, &fixture->error),
                         GESTA_FAILED);
        assert_contains(fixture->error.message, messages[how]);
        assert_string_equal(status_at(fixture, "subscriptions,0,stopped"), "true");
        assert_string_equal(status_at(fixture, "subscriptions,0,attempts"), "3");
        assert_string_equal(amounts(fixture), "1 2");
        assert_in_range(tries, 3, 4);
        assert_catches_up(fixture, "other");

        on_three = SUCCEEDS;
        retry(fixture, "other", 0);
        retry(fixture, "lines", 1);
        assert_catches_up(fixture, "lines");
        assert_string_equal(amounts(fixture), "1 2 3 4 5");
        assert_string_equal(status_at(fixture, "subscriptions,0,error"), "");
        gesta_worker_stop(worker);
        fixture_teardown(state);
    }
}

static void what_is_away_is_waited_for_without_counting(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_but_three, .attempts = 1));
    on_three = IS_AWAY;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    while (tries < 6)
        usleep(1000);
    assert_contains(status_at(fixture, "subscriptions,0,error"), "Unavailable");
    on_three = SUCCEEDS;
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2 3 4 5");
    gesta_worker_stop(worker);
}

static void a_parked_event_holds_only_its_aggregate_back_until_it_is_replayed(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture,
            LINES(.listener = add_but_three, .attempts = 2, .parks = true, .needs_state = true));
    on_three = BREAKS_SQL;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 6));
    assert_runs(fixture, PAY(0, 2, 7));
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2 4 7");
    assert_string_equal(status_at(fixture, "parked_events,0,aggregateversion"), "2");

    on_three = REFUSES;
    retry(fixture, NULL, 1);
    db_await(fixture->db, "SELECT error LIKE '%unlucky' AND NOT retry FROM gesta.parked_event");
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < 2100; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 8));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2 4 7");

    on_three = SUCCEEDS;
    retry(fixture, "lines", 1);
    assert_runs(fixture, PAY(0, 1, 9));
    db_await(fixture->db, "SELECT count(*) = 0 FROM gesta.parked_event");
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
}

static bool work_until_done(void *context, UNUSED size_t number)
{
    struct fixture *fixture = context;
    gesta_worker *worker = NULL;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)signal(SIGABRT, SIG_DFL);
    return !gesta_store_open(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn},
                             &fixture->store, NULL) &&
           !gesta_worker_start(fixture->store, &(gesta_worker_options){.lease_ms = 300}, &worker,
                               NULL) &&
           gesta_subscription_wait(fixture->store, "lines", NULL, NULL) != GESTA_BUSY &&
           !gesta_subscription_wait(fixture->store, "other", NULL, NULL) &&
           (gesta_worker_stop(worker), true);
}

/* Restarts a worker's process until one lives, and gives how many died. */
static int count_deaths(struct fixture *fixture)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    on_three = ABORTS;
    int deaths = -1;
    for (size_t lived = 0; !lived && deaths < 10; deaths++) {
        forks_start(1, work_until_done, fixture);
        while (forks_running(&lived))
            usleep(1000);
    }
    return deaths;
}

static void deaths_are_counted_against_the_event_that_causes_them(void **state)
{
    struct fixture *fixture = *state;
    for (int parks = 0; parks < 2; parks++) {
        prepare(fixture, LINES(.listener = add_but_three, .attempts = 2, .parks = parks));
        assert_in_range(count_deaths(fixture), 3, 4);
        assert_string_equal(amounts(fixture), parks ? "1 2 4" : "1 2");
        assert_string_equal(db_text(fixture->db, "SELECT attempts || ' ' || stopped" LINES_ROW),
                            parks ? "0 false" : "2 true");
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.parked_event "
                                                "WHERE version = 2 AND error LIKE '%%died%%'"),
                         parks);
        fixture_teardown(state);
    }
}

static gesta_status fail_once(UNUSED gesta_unit *unit)
{
    return tries++ == 1 ? GESTA_FAILED : GESTA_OK;
}

static void nothing_commits_that_the_end_of_its_batch_has_refused(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_line, .end_batch = fail_once));
    tries = 1;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_true(tries > 2);
    assert_string_equal(amounts(fixture), "1 2 3 4 5");
}

static void a_missing_table_is_shown_and_waited_for(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_line, .attempts = 1));
    db_run(fixture->db, "ALTER TABLE line RENAME TO later");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT error LIKE '%\"line\"%' IS TRUE" LINES_ROW);
    db_run(fixture->db, "ALTER TABLE later RENAME TO line");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2 3 4 5");
    gesta_worker_stop(worker);
}

static gesta_status add_slowly(gesta_unit *unit, const gesta_event *event)
{
    gesta_sql(unit, "SELECT pg_sleep(0.04)", (gesta_value){0}, GESTA_ANY_ROWS, NULL);
    return add_but_three(unit, event);
}

static void a_batch_whose_sql_outlasts_the_timeout_is_cut_short(void **state)
{
    struct fixture *fixture = *state;
    for (int parks = 0; parks < 2; parks++) {
        prepare(fixture, LINES(.listener = add_slowly, .attempts = 1, .parks = true));
        on_three = parks ? RETURNS : SUCCEEDS;
        for (int i = 0; i < 30; i++)
            assert_runs(fixture, PAY(0, 1, 1));
        struct fixture hasty = {.db = fixture->db, .domain = fixture->domain};
        hasty.store = fixture_open(fixture, (gesta_options){.timeout_ms = 500});
        gesta_worker *worker = works_start(&hasty, (gesta_worker_options){0});
        assert_catches_up(fixture, "lines");
        on_three = SUCCEEDS;
        retry(fixture, "lines", parks);
        db_await(fixture->db, "SELECT count(*) = 0 FROM gesta.parked_event");
        assert_lines_match(fixture);
        gesta_worker_stop(worker);
        gesta_store_close(hasty.store);
        fixture_teardown(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(it_stops_visibly_after_its_attempts_and_others_carry_on),
        BARE_TEST(what_is_away_is_waited_for_without_counting),
        BARE_TEST(a_parked_event_holds_only_its_aggregate_back_until_it_is_replayed),
        BARE_TEST(deaths_are_counted_against_the_event_that_causes_them),
        BARE_TEST(nothing_commits_that_the_end_of_its_batch_has_refused),
        BARE_TEST(a_missing_table_is_shown_and_waited_for),
        BARE_TEST(a_batch_whose_sql_outlasts_the_timeout_is_cut_short),
    };
    return RUN_FIXTURE_TESTS(tests);
}
