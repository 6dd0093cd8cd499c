/* `gesta tail` and `gesta status` across restarts of a server of their own. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *folder;
static const char *dsn;

/* It runs until program_finish(). Its socket moves with each start, so `dsn` names a link. */
static struct program *start_server(void)
{
    struct program *server = program_start((struct launch){
        .argv = WORDS(gesta_program, "dev", "--data", text_of("%s/data", folder), "--", "sh", "-c",
                      "ln -sfn \"$PGHOST\" \"$0\" && echo \"$GESTA_DSN\" && exec cat",
                      text_of("%s/socket", folder)),
        .keeps_input_open = true});
    dsn = text_of("%s host=%s/socket", text_lines(program_await(server, "\n"), &(size_t){0})[0],
                  folder);
    return server;
}

static void run_sql(const char *sql)
{
    assert_exit(RUN("psql", "-X", dsn, "-c", sql), 0);
}

static void append(const char *json, PGconn *transaction)
{
    gesta_store *store;
    gesta_error error;
    assert_status(gesta_raw_open(&(gesta_options){.dsn = dsn}, &store, &error), GESTA_OK, error);
    assert_status(gesta_raw_append(store, "Note", gesta_id_new(), 0,
                                   &(gesta_raw_event){"Noted", json}, 1,
                                   &(gesta_call){.transaction = transaction}, &error),
                  GESTA_OK, error);
    gesta_store_close(store);
}

static void prepare(const char *json, const char *name)
{
    PGconn *connection = PQconnectdb(dsn);
    db_run_on(connection, "BEGIN");
    append(json, connection);
    db_run_on(connection, "PREPARE TRANSACTION '%s'", name);
    PQfinish(connection);
}

static void assert_holds_the_horizon(const char *name)
{
    const char *json = assert_exit(RUN(gesta_program, "status", "--json", "--dsn", dsn), 0)->out;
    assert_contains(json,
                    text_of("\"horizon\":\"1\",\"holding_horizon\":[{\"pid\":null,\"application\":"
                            "null,\"user\":\"postgres\",\"prepared\":\"%s\",\"since\":\"2",
                            name));
    assert_contains(json, "+00:00\"}],\"in_doubt\"");
    assert_contains(assert_exit(RUN(gesta_program, "status", "--dsn", dsn), 0)->out,
                    text_of("Z  %s\n", name));
}

static void a_follower_and_a_prepared_transaction_outlast_restarts(UNUSED void **state)
{
    struct program *server = start_server();
    run_sql("ALTER SYSTEM SET max_prepared_transactions = 2");
    append("1", NULL);
    struct program *follower = program_start(
        (struct launch){.argv = WORDS(gesta_program, "tail", "--follow", "--dsn", dsn)});
    program_await(follower, "\"data\":1}\n");
    assert_exit(program_finish(server), 0);

    server = start_server();
    run_sql("BEGIN; CREATE TABLE other (); PREPARE TRANSACTION 'unrelated'");
    prepare("2", "in doubt");
    append("3", NULL);
    assert_holds_the_horizon("in doubt");
    assert_exit(program_finish(server), 0);

    server = start_server();
    assert_holds_the_horizon("in doubt");
    run_sql("COMMIT PREPARED 'in doubt'");
    size_t count;
    const char **lines = text_lines(program_await(follower, "\"data\":3}\n"), &count);
    assert_int_equal(count, 3);
    assert_contains(lines[1], "\"data\":2}");
    assert_int_equal(kill(follower->pid, SIGTERM), 0);
    assert_int_equal(program_finish(follower)->signal, SIGTERM);
    assert_exit(program_finish(server), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_follower_and_a_prepared_transaction_outlast_restarts),
    };
    unsetenv("GESTA_SCHEMA");
    folder = scratch_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove(folder);
    return failures;
}
