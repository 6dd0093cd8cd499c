/* Calls that join a transaction which the application owns. */
#include "tests/support/fixture.h"

static PGconn *begin(struct fixture *fixture)
{
    PGconn *pg = db_connect(fixture->db);
    db_run_on(pg, "BEGIN");
    return pg;
}

#define IN(pg) ((gesta_call){.transaction = (pg)})

static int64_t log_length(struct fixture *fixture)
{
    gesta_cursor cursor = {0};
    assert_status(
        gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, &fixture->error),
        GESTA_OK, fixture->error);
    return db_number(fixture->db, "SELECT count(*) FROM gesta.event WHERE position <= %ld",
                     (long)cursor.position);
}

static void commands_see_each_other_and_commit_with_the_caller(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = begin(fixture);
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 10)), "Ok");
    assert_string_equal(run_with(fixture, IN(pg), PAY(1, 2, 10)), "Ok");
    assert_string_equal(run_with(fixture, IN(pg), PAY(1, 2, 1)), "NoFunds");
    assert_string_equal(run_with(fixture, IN(pg), JOIN(1, "ada")), "Ok");
    assert_string_equal(run_with(fixture, IN(pg), JOIN(2, "ADA")), "LoginTaken");
    assert_string_equal(run_with(fixture, IN(pg), JOIN(1, "bob")), "AlreadyExists");
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(fixture->store, LOGIN("ada"), &IN(pg), &owner, NULL),
                     GESTA_OK);
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 0);
    assert_string_equal(run_within(fixture, 100, JOIN(3, "ada")), "Busy");
    assert_runs(fixture, JOIN(2, "grace")); /* the refused command has left no lock */
    assert_int_equal(log_length(fixture), 0);
    assert_false(PQisnonblocking(pg));
    db_run_on(pg, "COMMIT");
    PQfinish(pg);
    assert_int_equal(balance_of(fixture->store, 2), 10);
    assert_int_equal(log_length(fixture), 5);
}

static gesta_status deposit_much(gesta_unit *unit, UNUSED void *argument)
{
    for (int i = 0; i < 2000; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    return GESTA_OK;
}

static void a_rollback_leaves_nothing_in_the_cache_a_snapshot_or_a_token(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 5));
    PGconn *pg = begin(fixture);
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(fixture->store, &IN(pg), &unit, NULL), GESTA_OK);
    deposit_much(unit, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_string_equal(
        run_with(fixture, (gesta_call){.transaction = pg, .token = "t"}, PAY(1, 0, 99)), "Ok");
    db_run_on(pg, "ROLLBACK");
    PQfinish(pg);
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, PAY(1, 0, 99)), "NoFunds");
    assert_int_equal(balance_of(fixture->store, 1), 5);
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.snapshot"), 0);
}

static gesta_status deposit_and_run(gesta_unit *unit, void *sql)
{
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    return gesta_sql(unit, sql, (gesta_value){0}, 1, NULL);
}

static void a_failed_statement_leaves_the_transaction_as_it_was(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = begin(fixture);
    db_run_on(pg, "CREATE TABLE own (n int PRIMARY KEY); INSERT INTO own VALUES (1)");
    assert_string_equal(
        run_with(fixture, IN(pg), SCRIPT(deposit_and_run, "INSERT INTO own VALUES (1)")), "Failed");
    assert_string_equal(
        run_with(fixture, IN(pg), SCRIPT(deposit_and_run, "DELETE FROM own WHERE n = 5")),
        "Failed");
    assert_contains(fixture->error.message, "0 rows, not 1");
    assert_string_equal(
        run_with(fixture, IN(pg), SCRIPT(deposit_and_run, "INSERT INTO own VALUES (2)")), "Ok");
    db_run_on(pg, "COMMIT");
    PQfinish(pg);
    assert_int_equal(db_number(fixture->db, "SELECT sum(n) FROM own"), 3);
    assert_int_equal(balance_of(fixture->store, 1), 1);
    db_run(fixture->db, "DROP TABLE own");
}

static void a_savepoint_rollback_does_not_let_readers_pass_a_later_flush(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = begin(fixture);
    db_run_on(pg, "SAVEPOINT mine");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Ok");
    db_run_on(pg, "ROLLBACK TO mine");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 2, 1));
    assert_int_equal(log_length(fixture), 0);
    db_run_on(pg, "COMMIT; BEGIN");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 2, 1));
    assert_int_equal(log_length(fixture), 2);
    PQfinish(pg);
}

static gesta_status append(struct fixture *fixture, PGconn *pg, uint64_t id, int64_t version)
{
    return gesta_raw_append(fixture->store, "Note", nth(id), version, &(gesta_raw_event){"N", "1"},
                            1, &IN(pg), &fixture->error);
}

static void locks_do_not_pile_up_past_the_limit(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = begin(fixture);
    for (int64_t version = 0; version < 1100; version++)
        assert_status(append(fixture, pg, 1, version), GESTA_OK, fixture->error);
    assert_in_range(db_number(fixture->db,
                              "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' "
                              "AND pid = %d",
                              PQbackendPID(pg)),
                    1, 5);
    for (uint64_t id = 2; id <= GESTA_MAX_FLUSH_ITEMS; id++)
        assert_status(append(fixture, pg, id, 0), GESTA_OK, fixture->error);
    assert_status(append(fixture, pg, 5000, 0), GESTA_INVALID, fixture->error);
    db_run_on(pg, "COMMIT");
    PQfinish(pg);
    assert_string_equal(row_counts(fixture), "2099 0 0");
}

static void a_connection_that_is_unfit_is_refused(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = db_connect(fixture->db);
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Misuse");
    assert_contains(fixture->error.message, "BEGIN");
    db_run_on(pg, "BEGIN ISOLATION LEVEL REPEATABLE READ");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Misuse");
    assert_contains(fixture->error.message, "READ COMMITTED");
    db_run_on(pg, "ROLLBACK; BEGIN READ ONLY");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Failed");
    db_run_on(pg, "ROLLBACK; BEGIN; SET client_encoding = 'LATIN1'");
    assert_string_equal(run_with(fixture, IN(pg), PAY(0, 1, 1)), "Misuse");
    gesta_result result;
    assert_int_equal(gesta_execute_batch(fixture->store, &PAY(0, 1, 1), 1, &IN(pg), &result), 1);
    assert_int_equal(result.error.status, GESTA_MISUSE);
    PQfinish(pg);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void a_deadline_ends_a_wait_and_nothing_lands_later(void **state)
{
    struct fixture *fixture = *state;
    PGconn *blocker = block_key(fixture, LOGIN("ada"));
    PGconn *pg = begin(fixture);
    gesta_call brief = {.transaction = pg, .timeout_ms = 100};
    assert_string_equal(run_with(fixture, brief, JOIN(1, "ada")), "Busy");
    assert_int_equal(PQtransactionStatus(pg), PQTRANS_INTRANS);
    assert_string_equal(run_with(fixture, brief, SCRIPT(deposit_and_run, "SELECT pg_sleep(1)")),
                        "Unavailable");
    PQclear(PQexec(pg, "COMMIT"));
    PQfinish(pg);
    PQfinish(blocker);
    assert_runs(fixture, PAY(0, 1, 7));
    assert_int_equal(balance_of(fixture->store, 1), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(commands_see_each_other_and_commit_with_the_caller),
        FIXTURE_TEST(a_rollback_leaves_nothing_in_the_cache_a_snapshot_or_a_token),
        FIXTURE_TEST(a_failed_statement_leaves_the_transaction_as_it_was),
        FIXTURE_TEST(a_savepoint_rollback_does_not_let_readers_pass_a_later_flush),
        FIXTURE_TEST(locks_do_not_pile_up_past_the_limit),
        FIXTURE_TEST(a_connection_that_is_unfit_is_refused),
        FIXTURE_TEST(a_deadline_ends_a_wait_and_nothing_lands_later)};
    return RUN_FIXTURE_TESTS(tests);
}
