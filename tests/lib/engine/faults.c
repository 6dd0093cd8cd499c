/* Lost connections and errors from the server. */
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

#include <stdio.h>
#include <unistd.h>

#define OTHERS \
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'gesta'"

static struct proxy *open_through_proxy(struct fixture *fixture)
{
    struct proxy *proxy = proxy_start(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    return proxy;
}

static void close_with_proxy(struct fixture *fixture, struct proxy *proxy)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

static void a_lost_commit_lands_once_wherever_it_is_cut(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER, FAULT_HOLD_BACK};
    for (uint64_t i = 0; i < COUNT(faults); i++) {
        proxy_spoil(proxy, faults[i], 0, false);
        assert_runs(fixture, JOIN(i + 1, (char[]){(char)('a' + i), '\0'}));
        proxy_spoil(proxy, faults[i], 0, false);
        assert_runs(fixture, PAY(0, 1, 10));
        proxy_spoil(proxy, faults[i], 0, false);
        assert_outcome(fixture, JOIN(9, "a"), "LoginTaken");
    }
    assert_int_equal(proxy_faults(proxy), 9);
    close_with_proxy(fixture, proxy);
    assert_string_equal(row_counts(fixture), "6 3 0");
}

static void a_commit_that_was_refused_on_resending_never_lands_later(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    assert_runs(fixture, JOIN(1, "ada"));
    proxy_spoil(proxy, FAULT_HOLD_BACK, 0, false);
    assert_outcome(fixture, JOIN(2, "ada"), "LoginTaken");
    assert_runs(fixture, GESTA_VALUE(leave, nth(1))); /* the original would now pass its checks */
    close_with_proxy(fixture, proxy);
    assert_string_equal(row_counts(fixture), "2 0 0");
}

static void an_answer_that_never_comes_is_asked_for_again(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    proxy_spoil(proxy, FAULT_SILENCE, 0, false);
    assert_string_equal(run_within(fixture, 3000, JOIN(1, "ada")), "Ok");
    assert_int_equal(proxy_faults(proxy), 1);
    close_with_proxy(fixture, proxy);
    assert_string_equal(row_counts(fixture), "1 1 0");
}

static void only_a_deadline_makes_an_outcome_unknown(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, true);
    assert_string_equal(run_within(fixture, 300, PAY(0, 1, 10)), "Unknown");
    assert_contains(fixture->error.message, "may have landed");
    assert_string_equal(run_within(fixture, 300, PAY(0, 1, 100)), "Unavailable");
    assert_contains(fixture->error.message, "nothing was written");
    proxy_refuse(proxy, false);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_int_equal(balance_of(fixture->store, 1), 11);
    close_with_proxy(fixture, proxy);
}

/* At a timeout each, these commands would outlast the test's limit. */
static void a_batch_gives_up_on_an_absent_server_after_one_timeout(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    static gesta_value commands[5000];
    static gesta_result results[COUNT(commands)];
    gesta_value pay = PAY(0, 1, 1);
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = pay;
    assert_runs(fixture, pay);
    proxy_spoil(proxy, FAULT_CUT_AFTER, 1, true);
    size_t failures = gesta_execute_batch(fixture->store, commands, COUNT(commands),
                                          &(gesta_call){.timeout_ms = 1000}, results);
    size_t counts[GESTA_PENDING] = {0};
    for (size_t i = 0; i < COUNT(commands); i++) {
        counts[results[i].error.status]++;
        gesta_value_free(results[i].reply);
    }
    assert_true(counts[GESTA_UNKNOWN] > 0 && counts[GESTA_UNAVAILABLE] > 0);
    assert_int_equal(counts[GESTA_UNKNOWN] + counts[GESTA_UNAVAILABLE], failures);
    close_with_proxy(fixture, proxy);
    assert_in_range(db_number(fixture->db, "SELECT count(*) - 1 FROM gesta.event"),
                    counts[GESTA_OK], counts[GESTA_OK] + counts[GESTA_UNKNOWN]);
}

static void reads_behind_a_table_lock_leave_no_backends_waiting(void **state)
{
    struct fixture *fixture = *state;
    PGconn *locker = db_connect(fixture->db);
    db_run_on(locker, "BEGIN; LOCK TABLE gesta.event");
    for (int i = 0; i < 8; i++)
        assert_string_not_equal(run_within(fixture, 30, PAY(0, 1, 1)), "Ok");
    db_await(fixture->db, "SELECT count(*) = 0 " OTHERS " AND wait_event_type = 'Lock'");
    PQfinish(locker);
    assert_runs(fixture, PAY(0, 1, 1));
}

/* Each refusal would become a success if it were judged after the deposit that follows it. */
static void a_batch_keeps_its_order_across_a_lost_answer(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    enum {
        PAIRS = 40
    };
    struct pay pays[2 * PAIRS];
    gesta_value commands[COUNT(pays)];
    gesta_result results[COUNT(pays)];
    for (uint64_t round = 0; round < 4; round++) {
        for (uint64_t i = 0; i < COUNT(pays); i++) {
            gesta_id id = nth(round * PAIRS + i / 2 + 1);
            pays[i] =
                i % 2 ? (struct pay){.to = id, .amount = 5} : (struct pay){.from = id, .amount = 5};
            commands[i] = (gesta_value){&pay_type, &pays[i]};
            if (i % 2)
                assert_runs(fixture, GESTA_VALUE(pay, .to = id, .amount = 0));
        }
        proxy_spoil(proxy, round % 2 ? FAULT_CUT_BEFORE : FAULT_CUT_AFTER, (int)round / 2, false);
        assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(pays), NULL, results),
                         PAIRS);
        for (size_t i = 0; i < COUNT(pays); i++) {
            assert_string_equal(gesta_error_name(&results[i].error), i % 2 ? "Ok" : "NoFunds");
            gesta_value_free(results[i].reply);
        }
    }
    assert_in_range(proxy_faults(proxy), 2, 4);
    close_with_proxy(fixture, proxy);
    assert_string_equal(row_counts(fixture), "320 0 0");
}

struct storm {
    struct fixture *fixture;
    _Atomic int surprises, running;
};

static void deposit_through_storm(void *context, size_t number)
{
    struct storm *storm = context;
    for (int i = 0; number == 0 && storm->running && i < 2000; i++) {
        PQclear(PQexec(storm->fixture->db->admin, "SELECT pg_terminate_backend(pid) " OTHERS));
        usleep(storm->fixture->db->citus ? 600000 : 60000); /* long enough for a commit */
    }
    for (size_t i = 0; number > 0 && i < 150; i++)
        storm->surprises += strcmp(run_on(storm->fixture->store, PAY(0, 1 + i % 3, 1)), "Ok") != 0;
    storm->running -= number > 0;
}

static void killed_backends_neither_lose_nor_double_a_command(void **state)
{
    struct fixture *fixture = *state;
    struct storm storm = {fixture, 0, 12};
    in_threads(13, deposit_through_storm, &storm);
    assert_int_equal(storm.surprises, 0);
    assert_string_equal(row_counts(fixture), "1800 0 0");
}

static void fail_inserts(struct fixture *fixture, const char *sqlstate, int times, bool at_commit)
{
    skip_on_citus(fixture);
    db_run(fixture->db,
           "DROP FUNCTION IF EXISTS gesta.trip CASCADE; DROP SEQUENCE IF EXISTS gesta.trips;"
           "CREATE SEQUENCE gesta.trips;"
           "CREATE FUNCTION gesta.trip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "IF nextval('gesta.trips') <= %d THEN RAISE 'tripped' USING ERRCODE = '%s'; END IF;"
           "RETURN NULL; END $$;"
           "CREATE CONSTRAINT TRIGGER trip AFTER INSERT ON gesta.event %s FOR EACH ROW "
           "EXECUTE FUNCTION gesta.trip()",
           times, sqlstate, at_commit ? "INITIALLY DEFERRED" : "");
}

static void a_passing_error_is_retried_and_writes_everything_once(void **state)
{
    struct fixture *fixture = *state;
    const char *const states[] = {"40P01", "40001", "55P03", "57014", "53200", "25006", "23505"};
    for (uint64_t i = 0; i < COUNT(states); i++) {
        fail_inserts(fixture, states[i], 2, i % 2);
        assert_runs(fixture, JOIN(i + 1, states[i], .email = states[i], .team = "t"));
        assert_int_equal(db_number(fixture->db, "SELECT last_value FROM gesta.trips"), 3);
    }
    assert_string_equal(row_counts(fixture), "7 14 7");
}

static void an_error_at_the_very_commit_is_a_failure(void **state)
{
    struct fixture *fixture = *state;
    fail_inserts(fixture, "53100", 1, true);
    assert_outcome(fixture, JOIN(1, "ada"), "Failed");
    assert_string_equal(fixture->error.sqlstate, "53100");
    assert_contains(fixture->error.message, "tripped");
    assert_string_equal(row_counts(fixture), "0 0 0");
    assert_runs(fixture, JOIN(1, "ada"));
}

static void a_careless_default_weakens_neither_durability_nor_the_checks(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db,
           "ALTER DATABASE %s SET synchronous_commit = off;"
           "ALTER DATABASE %s SET default_transaction_isolation = 'repeatable read'",
           fixture->db->name, fixture->db->name);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    db_run(fixture->db,
           "CREATE TABLE gesta.seen (settings text);"
           "CREATE FUNCTION gesta.see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "INSERT INTO gesta.seen VALUES (current_setting('synchronous_commit') || ', ' || "
           "current_setting('transaction_isolation')); RETURN NULL; END $$;"
           "CREATE CONSTRAINT TRIGGER see AFTER INSERT ON gesta.event INITIALLY DEFERRED "
           "FOR EACH ROW EXECUTE FUNCTION gesta.see()");
    assert_runs(fixture, PAY(0, 1, 1));
    fail_inserts(fixture, "40001", 1, false);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_string_equal(db_text(fixture->db, "SELECT string_agg(settings, '; ') FROM gesta.seen"),
                        "on, read committed; on, read committed");
}

static void a_connection_that_died_while_idle_is_replaced_without_doubt(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "SELECT pg_terminate_backend(pid, 10000) " OTHERS);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.abandoned_attempt"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_lost_commit_lands_once_wherever_it_is_cut),
        BARE_TEST(a_commit_that_was_refused_on_resending_never_lands_later),
        BARE_TEST(an_answer_that_never_comes_is_asked_for_again),
        BARE_TEST(only_a_deadline_makes_an_outcome_unknown),
        BARE_TEST(a_batch_gives_up_on_an_absent_server_after_one_timeout),
        BARE_TEST(a_batch_keeps_its_order_across_a_lost_answer),
        FIXTURE_TEST(reads_behind_a_table_lock_leave_no_backends_waiting),
        FIXTURE_TEST(killed_backends_neither_lose_nor_double_a_command),
        FIXTURE_TEST(a_passing_error_is_retried_and_writes_everything_once),
        FIXTURE_TEST(an_error_at_the_very_commit_is_a_failure),
        BARE_TEST(a_careless_default_weakens_neither_durability_nor_the_checks),
        FIXTURE_TEST(a_connection_that_died_while_idle_is_replaced_without_doubt),
    };
    return RUN_FIXTURE_TESTS(tests);
}
