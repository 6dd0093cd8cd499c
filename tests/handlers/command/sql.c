#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const gesta_reason note_taken = {"NoteTaken", NULL};
static const gesta_reason sold_out = {"SoldOut", NULL};

struct line {
    gesta_id wallet;
    int64_t version, balance;
    const char *note;
};
static GESTA_TYPE(line, "Line", GESTA_FIELD(line, wallet), GESTA_FIELD(line, version),
                  GESTA_FIELD(line, balance), GESTA_OPTIONAL(line, note));

static gesta_status add_line(gesta_unit *unit, const gesta_event *event)
{
    return gesta_sql(unit, "INSERT INTO line VALUES ($1, $2, $3, $4)",
                     GESTA_VALUE(line, event->aggregate_id, event->version,
                                 ((const struct wallet *)event->state)->balance,
                                 GESTA_AS(event->body, moved)->note),
                     1, NULL);
}

static int setup(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain_free(fixture->domain);
    fixture->domain = club_new();
    gesta_subscribe(fixture->domain, &(gesta_subscription){.name = "lines",
                                                           .listener = add_line,
                                                           .aggregates = GESTA_TYPES(&wallet_type),
                                                           .needs_state = true,
                                                           .at_flush = true});
    gesta_sql_constraint(fixture->domain, "one_note", &note_taken);
    db_run(fixture->db, "DROP TABLE IF EXISTS line, stock;"
                        "CREATE TABLE line (wallet uuid, version int, balance numeric,"
                        "                   note text CONSTRAINT one_note UNIQUE);"
                        "CREATE TABLE stock AS SELECT 10 AS n");
    return fixture_setup(state);
}

/* Runs `sql`, which must affect `rows`; and deposits 1 with `note`, unless `wallet` is 0. */
struct work {
    uint64_t wallet;
    const char *note, *sql;
    int64_t rows;
};

static gesta_status do_work(gesta_unit *unit, void *argument)
{
    const struct work *work = argument;
    if (work->wallet)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(work->wallet)),
                   GESTA_VALUE(moved, 1, work->note));
    return work->sql ? gesta_sql(unit, work->sql, (gesta_value){0}, work->rows, &sold_out)
                     : GESTA_OK;
}
#define WORK(...) SCRIPT(do_work, (&(struct work){__VA_ARGS__}))
#define SELL .sql = "UPDATE stock SET n = n - 1 WHERE n > 0", .rows = 1
#define LINES(fixture) db_number((fixture)->db, "SELECT count(*) FROM line")

static void statements_commit_with_their_events_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 10));
    assert_runs(fixture, PAY(1, 2, 4));
    assert_outcome(fixture, PAY(1, 2, 7), "NoFunds");
    assert_outcome(fixture, WORK(3, .sql = "UPDATE stock SET n = 0 WHERE false", .rows = 1),
                   "SoldOut");
    assert_outcome(fixture, WORK(3, .sql = "SELECT 1 / 0", .rows = GESTA_ANY_ROWS), "Failed");
    assert_string_equal(fixture->error.sqlstate, "22012");
    assert_outcome(fixture, WORK(3, .sql = "SELECT FROM nowhere"), "Failed");
    assert_contains(fixture->error.message, "nowhere");
    assert_string_equal(
        db_text(fixture->db,
                "SELECT string_agg(balance::text, ' ' ORDER BY wallet, version) FROM line"),
        "10 6 4");
    assert_string_equal(row_counts(fixture), "3 0 0");
    assert_int_equal(gesta_query_state(fixture->store, &wallet_type, nth(3), NULL, NULL,
                                       &(gesta_value){0}, NULL, NULL),
                     GESTA_NOT_FOUND);
}

static void four_failures_stay_distinct_in_a_schema_named_like_a_table(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){.schema = "set_constraint"});
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, JOIN(1, "ada")), "Ok");
    assert_runs(fixture, WORK(1, .note = "first"));
    assert_outcome(fixture, JOIN(2, "ada"), "LoginTaken");
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, JOIN(2, "bob")),
                        "TokenMismatch");
    assert_outcome(fixture, WORK(2, .note = "first"), "NoteTaken");
    gesta_unit *unit = fixture_unit(fixture);
    do_work(unit, &(struct work){1, .note = "first"});
    gesta_emit(unit, gesta_create(unit, &member_type, nth(2)), GESTA_VALUE(joined, .login = "ada"));
    assert_runs(fixture, PAY(0, 1, 1));
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
    db_run(fixture->db, "DROP SCHEMA set_constraint CASCADE");
}

struct kinds {
    bool flag;
    double real;
    const char *text;
    gesta_time time;
    gesta_bytes bytes;
    int color;
    const int64_t *absent;
    gesta_json json;
    const int32_t *list;
    size_t count;
};
static const char *const colors[] = {"red", "green", NULL};
static GESTA_TYPE(kinds, "Kinds", GESTA_FIELD(kinds, flag), GESTA_FIELD(kinds, real),
                  GESTA_FIELD(kinds, text), GESTA_FIELD(kinds, time), GESTA_FIELD(kinds, bytes),
                  GESTA_FIELD(kinds, color, .names = colors), GESTA_OPTIONAL(kinds, absent),
                  GESTA_FIELD(kinds, json), GESTA_LIST(kinds, list, count));

static void every_kind_of_field_arrives_as_its_value(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_sql(unit,
              "-- a comment\n (select where $1 and $2::float8 = 0.1::float8 + 0.2::float8 and "
              "$3 = '''); drop table line; -- é' and $4 = timestamptz '1970-01-01 00:00:01.5Z' and "
              "$5 = '\\x00ff'::bytea and $6 = 'green' and $7::int is null and "
              "$8::jsonb = '\"x\"' and $9::jsonb = '[1, 2]')",
              GESTA_VALUE(kinds, true, 0.1 + 0.2, "'); drop table line; -- é", {1500000},
                          {"\0\xff", 2}, 1, NULL, {"\"x\""}, (int32_t[]){1, 2}, 2),
              1, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void a_statement_that_could_end_the_transaction_is_refused(void **state)
{
    struct fixture *fixture = *state;
    const char *const bad[] = {"COMMIT", "", "-- select\nROLLBACK", "SET x = 1", "selects"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_outcome(fixture, WORK(1, .sql = bad[i]), "Misuse");
    assert_outcome(fixture, WORK(1, .sql = "SELECT 1; COMMIT", .rows = 1), "Failed");
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void a_batch_gives_the_results_of_one_at_a_time(void **state)
{
    struct fixture *fixture = *state;
    static const char *const notes[] = {"a", "b", "c", "d", "e", "f", "g", NULL, NULL, NULL};
    struct work works[120];
    struct script_call calls[COUNT(works)];
    struct script scripts[COUNT(works)];
    gesta_value commands[COUNT(works)];
    gesta_result results[COUNT(works)];
    uint64_t seed = 4;
    for (size_t i = 0; i < COUNT(works); i++) {
        works[i] = random_below(&seed, 4) ? (struct work){0} : (struct work){SELL};
        works[i].wallet = 1 + random_below(&seed, 30);
        works[i].note = notes[random_below(&seed, COUNT(notes))];
        calls[i] = (struct script_call){do_work, &works[i]};
        scripts[i] = (struct script){{&calls[i], sizeof *calls}};
        commands[i] = (gesta_value){&script_type, &scripts[i]};
    }
    size_t failures = gesta_execute_batch(fixture->store, commands, COUNT(works), NULL, results);
    bool used[128] = {false};
    int stock = 10;
    for (size_t i = 0; i < COUNT(works); i++) {
        bool *note = &used[works[i].note ? (size_t)*works[i].note : 0];
        const char *expected = *note ? "NoteTaken" : works[i].sql && !stock ? "SoldOut" : "Ok";
        assert_string_equal(gesta_error_name(&results[i].error), expected);
        if (!results[i].error.status) {
            *note = works[i].note;
            stock -= works[i].sql != NULL;
        }
    }
    assert_int_equal(LINES(fixture), COUNT(works) - failures);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), LINES(fixture));
}

struct crowd {
    gesta_store *stores[2];
    atomic_int sold, refused;
};

static void sell(void *context, size_t number)
{
    struct crowd *crowd = context;
    const char *outcome = run_on(crowd->stores[number % 2], WORK(number % 5, SELL));
    crowd->sold += strcmp(outcome, "Ok") == 0;
    crowd->refused += strcmp(outcome, "SoldOut") == 0;
}

static void a_race_on_a_row_sells_exactly_the_stock(void **state)
{
    struct fixture *fixture = *state;
    struct crowd crowd = {.stores = {fixture->store, fixture_open(fixture, (gesta_options){0})}};
    in_threads(40, sell, &crowd);
    gesta_store_close(crowd.stores[1]);
    assert_int_equal(crowd.sold, 10);
    assert_int_equal(crowd.refused, 30);
}

static void a_deferred_constraint_judges_each_command_alone(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "ALTER TABLE line DROP CONSTRAINT one_note,"
                        "  ADD CONSTRAINT one_note UNIQUE (note) DEFERRABLE INITIALLY DEFERRED");
    const gesta_value commands[] = {
        WORK(1, .note = "a"), WORK(2, .note = "a"),
        WORK(.sql = "DELETE FROM line WHERE note = 'a'", .rows = GESTA_ANY_ROWS)};
    /* Held back together, so that they would share a transaction. */
    const gesta_value all[] = {JOIN(1, "ada"), PAY(0, 9, 1), commands[0], commands[1], commands[2]};
    gesta_result results[COUNT(all)];
    assert_int_equal(gesta_execute_batch(fixture->store, all, COUNT(all), NULL, results), 1);
    gesta_value_free(results[1].reply);
    assert_ptr_equal(results[3].error.reason, &note_taken);
}

static void *sell_blocked(void *store)
{
    return (void *)run_on(store, WORK(1, SELL));
}

static void *sleep_in_sql(void *store)
{
    return (void *)run_on(store, WORK(2, .sql = "SELECT pg_sleep(0.4)", .rows = 1));
}

static void a_blocked_or_slow_statement_does_not_stop_the_others(void **state)
{
    struct fixture *fixture = *state;
    PGconn *blocker = db_connect(fixture->db);
    db_run_on(blocker, "BEGIN; SELECT FROM stock FOR UPDATE");
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_create(&threads[i], NULL, i ? sell_blocked : sleep_in_sql, fixture->store);
    void *outcome = NULL;
    for (uint64_t wallet = 10; pthread_tryjoin_np(threads[0], &outcome) != 0; wallet++)
        assert_string_equal(run_within(fixture, 5000, PAY(0, wallet, 1)), "Ok");
    assert_string_equal(outcome, "Ok");
    assert_string_equal(run_within(fixture, 100, WORK(3, SELL)), "Busy");
    PQfinish(blocker);
    for (size_t i = 1; i < COUNT(threads); i++) {
        pthread_join(threads[i], &outcome);
        assert_string_equal(outcome, "Ok");
    }
    assert_int_equal(db_number(fixture->db, "SELECT n FROM stock"), 8);
}

static void a_lost_connection_never_doubles_a_statement(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    db_run(fixture->db, "UPDATE stock SET n = 100");
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER, FAULT_HOLD_BACK};
    int count = 0;
    for (size_t i = 0; i < COUNT(faults); i++) {
        for (int kind = 0; kind < (faults[i] == FAULT_HOLD_BACK ? 2 : 4); kind++, count++) {
            proxy_aim(proxy, kind < 2 ? "COMMIT" : "commit_batch");
            proxy_spoil(proxy, faults[i], 0, false);
            assert_string_equal(run_on(store, WORK((uint64_t)kind % 2, SELL)), "Ok");
        }
    }
    assert_int_equal(proxy_faults(proxy), count);
    gesta_store_close(store);
    proxy_stop(proxy);
    assert_int_equal(db_number(fixture->db, "SELECT n FROM stock"), 100 - count);
    assert_int_equal(LINES(fixture), count / 2);
}

struct amount {
    int64_t n;
};
static GESTA_TYPE(amount, "Amount", GESTA_FIELD(amount, n));

static gesta_status set_stock(gesta_unit *unit, void *amount)
{
    return gesta_sql(unit, "UPDATE stock SET n = $1", (gesta_value){&amount_type, amount}, 1, NULL);
}

static void a_column_may_widen_under_a_prepared_statement(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, SCRIPT(set_stock, &(struct amount){1}));
    assert_outcome(fixture, SCRIPT(set_stock, &(struct amount){INT64_MAX}), "Failed");
    db_run(fixture->db, "ALTER TABLE stock ALTER n TYPE bigint");
    assert_runs(fixture, SCRIPT(set_stock, &(struct amount){INT64_MAX}));
    assert_int_equal(db_number(fixture->db, "SELECT n FROM stock"), INT64_MAX);
}

static gesta_status pass_a_line(gesta_unit *unit, void *sql)
{
    return gesta_sql(unit, sql, GESTA_VALUE(line, .wallet = nth(1)), GESTA_ANY_ROWS, NULL);
}

static void a_parameter_that_is_not_used_is_explained(void **state)
{
    struct fixture *fixture = *state;
    char *statements[] = {"DELETE FROM line WHERE wallet = $1", "DELETE FROM line WHERE note = $4"};
    for (size_t i = 0; i < COUNT(statements); i++) {
        assert_outcome(fixture, SCRIPT(pass_a_line, statements[i]), "Failed");
        assert_contains(fixture->error.message, "must use each of its 4 parameters");
    }
}

static void a_table_may_change_under_a_prepared_statement(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, WORK(1, .sql = "SELECT * FROM stock", .rows = 1));
    db_run(fixture->db,
           "ALTER TABLE stock ADD m int; ALTER TABLE line ALTER note TYPE int USING 0");
    assert_runs(fixture, WORK(1, "7", "SELECT * FROM stock", 1));
    assert_int_equal(LINES(fixture), 2);
}

static void a_scenario_shows_the_statements(void **state)
{
    const struct fixture *fixture = *state;
    for (int64_t balance = 5; balance <= 6; balance++) {
        gesta_scenario *s = gesta_scenario_new(fixture->domain);
        gesta_when(s, PAY(0, 1, 5));
        gesta_then(s, &wallet_type, nth(1), GESTA_VALUE(moved, .amount = 5));
        gesta_then_sql(s, "INSERT INTO line VALUES ($1, $2, $3, $4)",
                       GESTA_VALUE(line, nth(1), 1, balance, NULL));
        assert_int_equal(gesta_scenario_end(s, NULL), balance == 5);
    }
}

#define SQL_TEST(name) cmocka_unit_test_setup_teardown(name, setup, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SQL_TEST(statements_commit_with_their_events_or_not_at_all),
        SQL_TEST(four_failures_stay_distinct_in_a_schema_named_like_a_table),
        SQL_TEST(every_kind_of_field_arrives_as_its_value),
        SQL_TEST(a_statement_that_could_end_the_transaction_is_refused),
        SQL_TEST(a_batch_gives_the_results_of_one_at_a_time),
        SQL_TEST(a_race_on_a_row_sells_exactly_the_stock),
        SQL_TEST(a_deferred_constraint_judges_each_command_alone),
        SQL_TEST(a_blocked_or_slow_statement_does_not_stop_the_others),
        SQL_TEST(a_lost_connection_never_doubles_a_statement),
        SQL_TEST(a_column_may_widen_under_a_prepared_statement),
        SQL_TEST(a_parameter_that_is_not_used_is_explained),
        SQL_TEST(a_table_may_change_under_a_prepared_statement),
        SQL_TEST(a_scenario_shows_the_statements)};
    return RUN_FIXTURE_TESTS(tests);
}
