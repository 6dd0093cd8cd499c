/* The wallet as a process: its command line, its shutdown, and a database that fails it. */
#include "tests/support/proxy.h"
#include "tests/support/test.h"
#include "tests/support/wallet.h"

#include <signal.h>
#include <unistd.h>

#define CREDIT POST "credit?accountId=1&amount=1"

/* Until the connection is finished, nobody else can read or write the statement. */
static PGconn *lock_statement(struct test_db *db)
{
    PGconn *holder = db_connect(db);
    db_run_on(holder, "BEGIN; LOCK gesta.wallet_statement");
    return holder;
}

static void await_waiter(struct test_db *db, const char *mode)
{
    db_await(db, text_of("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND mode = '%s'"
                         " AND relation = 'gesta.wallet_statement'::regclass AND database ="
                         " (SELECT oid FROM pg_database WHERE datname = current_database())",
                         mode));
}

static void usage_mistakes_exit_with_2(void **state)
{
    const struct test_db *db = *state;
    assert_contains(assert_exit(RUN(wallet_program, "--help"), 0)->out, "Usage: wallet serve");
    assert_string_equal(assert_exit(RUN(wallet_program, "--version"), 0)->out,
                        "wallet " GESTA_VERSION "\n");
    assert_contains(assert_exit(RUN(wallet_program), 2)->err, "expected serve");
    assert_contains(assert_exit(RUN(wallet_program, "admin", "show"), 2)->err, "show takes");
    assert_contains(assert_exit(RUN(wallet_program, "serve"), 2)->err, "--port");

    const char *cases[][3] = {
        {"--port", "65536", "--port"},        {"--port", "-1", "--port"},
        {"--port", "http", "--port"},         {"--port", NULL, "needs a value"},
        {"--host", "localhost", "--host"},    {"--timeout-ms", "0", "--timeout-ms"},
        {"--schema", "", "schema name"},      {"--dsn", "password=secret x", "malformed"},
        {"--secret", NULL, "unknown option"}, {"password=secret", NULL, "no operands"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct program *program = program_finish(WALLET_LAUNCH(db->dsn, cases[i][0], cases[i][1]));
        assert_contains(assert_exit(program, 2)->err, cases[i][2]);
        assert_null(strstr(program->err, "secret"));
    }
}

static void a_port_in_use_exits_with_3_and_is_free_after_a_stop(void **state)
{
    const struct test_db *db = *state;
    struct wallet first = WALLET_START(db->dsn);
    const char *port = text_of("%d", first.port);
    struct program *second = program_finish(WALLET_LAUNCH(db->dsn, "--port", port));
    assert_contains(assert_exit(second, 3)->err, "Address already in use");

    int idle = wallet_send(first, POST "open?accountId=1", "key");
    assert_balance(http_receive(idle), "0.00");
    assert_int_equal(kill(first.program->pid, SIGINT), 0);
    assert_exit(program_finish(first.program), 0);
    close(idle);

    struct wallet third = WALLET_START(db->dsn, "--port", port);
    assert_int_equal(third.port, first.port);
    assert_balance(wallet_ask(third, POST "open?accountId=1", "key"), "0.00");
    wallet_stop(third);
}

static void a_missing_database_exits_with_3(void **state)
{
    const struct test_db *db = *state;
    struct program *program =
        program_finish(WALLET_LAUNCH(text_of("%s dbname=%s_absent", db->dsn, db->name)));
    assert_contains(assert_exit(program, 3)->err, "_absent");
    assert_string_equal(program->out, "");
}

static void each_schema_has_its_own_statement(void **state)
{
    struct test_db *db = *state;
    struct wallet plain = WALLET_START(db->dsn);
    struct wallet odd = WALLET_START(db->dsn, "--schema", "It's \"$1\" %s");
    wallet_fund(plain, 1, "1.00");
    wallet_fund(odd, 1, "2.00");
    assert_contains(wallet_ask(plain, GET "statement?accountId=1", NULL).body, "\"1.00\"}],");
    assert_contains(wallet_ask(odd, GET "statement?accountId=1", NULL).body, "\"2.00\"}],");
    wallet_stop(plain);
    wallet_stop(odd);
}

static void sigterm_lets_requests_under_way_finish(void **state)
{
    struct test_db *db = *state;
    struct wallet wallet = WALLET_START(db->dsn, "--timeout-ms", "60000");
    wallet_fund(wallet, 1, "1.00");
    int silent = http_connect(wallet.port);
    int unfinished = http_connect(wallet.port);
    http_send(unfinished, CREDIT, "");

    PGconn *holder = lock_statement(db);
    int reader = wallet_send(wallet, GET "statement?accountId=1", NULL);
    await_waiter(db, "AccessShareLock");
    int writer = wallet_send(wallet, CREDIT, NULL);
    await_waiter(db, "RowExclusiveLock");

    assert_int_equal(kill(wallet.program->pid, SIGTERM), 0);
    for (int tries = 0; wallet_ask(wallet, "GET /", NULL).status == 404; tries++, usleep(2000))
        assert_true(tries < 10000);
    assert_error(wallet_ask(wallet, CREDIT, NULL), 503, "Stopping");
    PQfinish(holder);

    assert_balance(http_finish(writer), "2.00");
    assert_int_equal(http_finish(reader).status, 200);
    assert_string_equal(assert_exit(program_finish(wallet.program), 0)->err, "");
    assert_int_equal(http_finish(silent).status, 0);
    assert_int_equal(http_finish(unfinished).status, 0);
    assert_int_equal(db_number(db, "SELECT count(*) FROM gesta.event"), 3);
    wallet_audit(db);
}

/* A wallet with a short timeout. Another has opened account 1, so that only the step which is meant
 * to time out depends on it. */
static struct wallet start_impatient(const char *dsn, struct wallet *patient)
{
    *patient = WALLET_START(dsn);
    wallet_fund(*patient, 1, "1.00");
    return WALLET_START(dsn, "--timeout-ms", "1000");
}

static void a_blocked_request_gets_503_and_changes_nothing(void **state)
{
    struct test_db *db = *state;
    struct wallet patient;
    struct wallet wallet = start_impatient(db->dsn, &patient);
    PGconn *holder = lock_statement(db);
    int reader = wallet_send(wallet, GET "statement?accountId=1", NULL);
    assert_error(wallet_ask(wallet, CREDIT, "key"), 503, "Busy");
    assert_error(http_finish(reader), 503, "Busy");
    PQfinish(holder);
    assert_balance(wallet_ask(patient, CREDIT, NULL), "2.00");
    assert_balance(wallet_ask(patient, CREDIT, "key"), "3.00");
    assert_contains(wallet_stop(wallet), "Busy");
    wallet_stop(patient);
}

static void an_unanswered_commit_gets_504_and_its_key_settles_it(void **state)
{
    struct test_db *db = *state;
    struct proxy *proxy = proxy_start(db);
    struct wallet patient;
    struct wallet wallet = start_impatient(proxy_dsn(proxy), &patient);
    proxy_aim(proxy, "COMMIT");
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, true);
    assert_error(wallet_ask(wallet, CREDIT, "key"), 504, "Unknown");
    assert_error(wallet_ask(wallet, GET "balance?accountId=1", NULL), 503, "Unavailable");

    proxy_refuse(proxy, false);
    assert_balance(wallet_ask(patient, CREDIT, "key"), "2.00");
    assert_contains(wallet_ask(patient, GET "statement?accountId=1", NULL).body, "\"2.00\"}],");
    wallet_audit(db);
    wallet_stop(wallet);
    wallet_stop(patient);
    proxy_stop(proxy);
}

static void the_statement_is_read_despite_a_dead_or_silent_connection(void **state)
{
    struct test_db *db = *state;
    struct proxy *proxy = proxy_start(db);
    struct wallet patient;
    struct wallet wallet = start_impatient(proxy_dsn(proxy), &patient);
    const char *read = GET "statement?accountId=1";
    assert_contains(wallet_ask(patient, read, NULL).body, "\"1.00\"}],");
    assert_int_equal(db_number(db, "SELECT count(pg_terminate_backend(pid, 30000))"
                                   " FROM pg_stat_activity WHERE datname = current_database()"
                                   " AND query LIKE 'SELECT pg_catalog.row_to_json%%'"),
                     1);
    assert_contains(wallet_ask(patient, read, NULL).body, "\"1.00\"}],");

    proxy_aim(proxy, "wallet_statement WHERE");
    proxy_spoil(proxy, FAULT_SILENCE, 0, false);
    assert_error(wallet_ask(wallet, read, NULL), 503, "Unavailable");
    assert_contains(wallet_ask(wallet, read, NULL).body, "\"1.00\"}],");
    assert_int_equal(proxy_faults(proxy), 1);
    wallet_stop(wallet);
    assert_string_equal(wallet_stop(patient), "");
    proxy_stop(proxy);
}

static void a_line_that_cannot_be_written_gets_500_and_undoes_its_transfer(void **state)
{
    struct test_db *db = *state;
    struct wallet wallet = WALLET_START(db->dsn);
    wallet_fund(wallet, 1, "5.00");
    wallet_fund(wallet, 2, "5.00");
    db_run(db, "ALTER TABLE gesta.wallet_statement ADD CONSTRAINT capped CHECK (balance < 600)");
    struct http_answer answer = wallet_ask(wallet, POST "transfer?from=1&to=2&amount=1", NULL);
    assert_error(answer, 500, "Failed");
    assert_null(strstr(answer.body, "capped"));
    assert_balance(wallet_ask(wallet, GET "balance?accountId=1", NULL), "5.00");
    wallet_audit(db);
    assert_contains(wallet_stop(wallet), "capped");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, db_setup, db_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(usage_mistakes_exit_with_2),
        TEST(a_port_in_use_exits_with_3_and_is_free_after_a_stop),
        TEST(a_missing_database_exits_with_3),
        TEST(each_schema_has_its_own_statement),
        TEST(sigterm_lets_requests_under_way_finish),
        TEST(a_blocked_request_gets_503_and_changes_nothing),
        TEST(an_unanswered_commit_gets_504_and_its_key_settles_it),
        TEST(the_statement_is_read_despite_a_dead_or_silent_connection),
        TEST(a_line_that_cannot_be_written_gets_500_and_undoes_its_transfer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
