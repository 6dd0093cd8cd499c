/* The life of `gesta dev`'s server. The tests share one data folder, since initdb is slow. */
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEV(...) WORDS(gesta_program, "dev", "--data", data, "--", __VA_ARGS__)
#define RUN_DEV(...) program_run((struct launch){.argv = DEV(__VA_ARGS__)})

static const char *data;

static const char *query(const char *sql)
{
    return assert_exit(RUN_DEV("sh", "-c", "psql -XqAt \"$GESTA_DSN\" -c \"$0\"", sql), 0)->out;
}

static const char *pid_file(void)
{
    return text_of("%s/cluster/postmaster.pid", data);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Starts a run whose command waits for a line of SQL, and gives the folder of its socket. */
static struct program *start_session(const char **socket_folder)
{
    struct program *run = program_start((struct launch){
        .argv = DEV("sh", "-c", "echo $PGHOST; read -r sql; exec psql -XqAt -c \"$sql\""),
        .keeps_input_open = true});
    size_t count;
    *socket_folder = text_lines(program_await(run, "\n"), &count)[0];
    return run;
}

static void assert_session_works(struct program *run)
{
    program_write(run, "SELECT 'answer ' || 42\n");
    assert_contains(assert_exit(program_finish(run), 0)->out, "answer 42");
}

static void the_server_is_durable_utf8_and_has_a_superuser(UNUSED void **state)
{
    assert_string_equal(query("SELECT current_setting('server_encoding'), current_setting('fsync'),"
                              " current_setting('synchronous_commit'),"
                              " current_setting('full_page_writes'), rolsuper"
                              " FROM pg_roles WHERE rolname = current_user"),
                        "UTF8|on|on|on|t\n");
}

static void the_server_has_only_a_private_socket(UNUSED void **state)
{
    assert_string_equal(query("SHOW listen_addresses"), "\n");
    const char *socket_folder;
    struct program *run = start_session(&socket_folder);
    struct stat status;
    assert_int_equal(lstat(socket_folder, &status), 0);
    assert_int_equal(status.st_mode, S_IFDIR | 0700);
    assert_session_works(run);
    assert_false(exists(socket_folder));
    assert_false(exists(pid_file()));
}

static void data_is_kept_and_the_dsn_can_be_extended(UNUSED void **state)
{
    query("CREATE DATABASE kept");
    struct program *run =
        RUN_DEV("sh", "-c", "psql -XAt \"$GESTA_DSN dbname=kept\" -c 'SELECT current_database()'");
    assert_string_equal(assert_exit(run, 0)->out, "kept\n");
}

static void the_callers_settings_lead_nowhere_else(UNUSED void **state)
{
    struct launch launch = {.argv =
                                WORDS(gesta_program, "dev", "--schema=shop", "--data", data, "sh",
                                      "-c", "echo $GESTA_SCHEMA; psql -XAt -c 'SELECT 1'"),
                            .env = WORDS("PGHOST=/missing", "PGHOSTADDR=no address", "PGPORT=1",
                                         "PGUSER=missing", "PGSERVICE=missing", "PGDATA=/missing")};
    assert_string_equal(assert_exit(program_run(launch), 0)->out, "shop\n1\n");
}

static void the_command_has_its_own_streams_options_and_exit_code(UNUSED void **state)
{
    struct launch launch = {.argv = DEV("sh", "-c", "cat; echo $0 >&2; exit 42", "--help"),
                            .input = "typed\n"};
    struct program *run = assert_exit(program_run(launch), 42);
    assert_string_equal(run->out, "typed\n");
    assert_string_equal(run->err, "--help\n");
}

static void a_missing_command_is_named(UNUSED void **state)
{
    assert_contains(assert_exit(RUN_DEV("no-such-command"), 3)->err, "cannot run no-such-command");
    assert_false(exists(pid_file()));
}

static void a_signal_reaches_the_command_and_ends_the_run(UNUSED void **state)
{
    const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct program *run =
            program_start((struct launch){.argv = DEV("sh", "-c", "echo up; exec sleep 100")});
        program_await(run, "up");
        assert_int_equal(kill(run->pid, signals[i]), 0);
        assert_int_equal(program_finish(run)->signal, signals[i]);
        assert_false(exists(pid_file()));
    }
}

static void a_command_that_survives_an_interrupt_keeps_its_server(UNUSED void **state)
{
    const char *script = "trap 'trap \"\" INT; psql -XAt -c \"SELECT 42\"; exit 7' INT; echo up;"
                         "while :; do sleep 0.1; done";
    struct program *run = program_start((struct launch){.argv = DEV("sh", "-c", script)});
    program_await(run, "up");
    assert_int_equal(kill(-run->pid, SIGINT), 0); /* the whole group, as a terminal does */
    assert_contains(assert_exit(program_finish(run), 7)->out, "42");
}

static void runs_share_a_server_until_the_last_ends(UNUSED void **state)
{
    const char *first_socket;
    const char *second_socket;
    struct program *first = start_session(&first_socket);
    struct program *second = start_session(&second_socket);
    assert_string_equal(first_socket, second_socket);
    assert_session_works(first);
    assert_session_works(second);
    assert_false(exists(first_socket));
    assert_false(exists(pid_file()));
}

static void runs_that_start_and_stop_at_once_all_succeed(UNUSED void **state)
{
    query("CREATE TABLE visit ()");
    const char *script =
        "for i in 1 2 3; do \"$@\" psql -Xqc 'INSERT INTO visit SELECT' || exit; done";
    struct program *runs[6];
    for (size_t i = 0; i < COUNT(runs); i++)
        runs[i] = program_start((struct launch){
            .argv = WORDS("sh", "-c", script, "sh", gesta_program, "dev", "--data", data)});
    for (size_t i = 0; i < COUNT(runs); i++)
        assert_exit(program_finish(runs[i]), 0);
    assert_string_equal(query("SELECT count(*) FROM visit"), "18\n");
}

static void the_server_of_a_killed_run_stops_by_itself(UNUSED void **state)
{
    const char *socket_folder;
    struct program *run = start_session(&socket_folder);
    assert_int_equal(kill(run->pid, SIGKILL), 0);
    assert_int_equal(program_finish(run)->signal, SIGKILL);
    for (int polls = 0; exists(socket_folder); polls++, usleep(5000))
        assert_true(polls < 12000);
    assert_false(exists(pid_file()));
    assert_string_equal(query("SELECT 1"), "1\n");
}

static pid_t parent_of(pid_t pid)
{
    const char *line = strstr(text_of_file(text_of("/proc/%d/status", pid)), "PPid:");
    return line ? (pid_t)strtol(line + strlen("PPid:"), NULL, 10) : 0;
}

static void data_survives_when_every_process_is_killed(UNUSED void **state)
{
    const char *socket_folder;
    struct program *run = start_session(&socket_folder);
    query("CREATE TABLE survivor AS SELECT 42");
    pid_t postgres = (pid_t)strtol(text_of_file(pid_file()), NULL, 10);
    pid_t keeper = parent_of(postgres);
    assert_int_equal(parent_of(keeper), run->pid);

    assert_int_equal(kill(postgres, SIGKILL), 0);
    assert_int_equal(kill(keeper, SIGKILL), 0);
    assert_int_equal(kill(run->pid, SIGKILL), 0);
    program_finish(run);
    assert_true(exists(pid_file()));

    assert_string_equal(query("TABLE survivor"), "42\n");
    assert_false(exists(socket_folder));
}

static void a_server_that_cannot_start_shows_its_log(UNUSED void **state)
{
    const char *settings = text_of("%s/cluster/postgresql.auto.conf", data);
    query("SELECT");
    assert_exit(RUN("sh", "-c", "echo 'no_such_setting = 1' >>\"$0\"", settings), 0);
    struct program *run = RUN_DEV("echo", "ran");
    assert_int_equal(truncate(settings, 0), 0);
    assert_contains(assert_exit(run, 3)->err, "no_such_setting");
    assert_string_equal(run->out, "");
    assert_string_equal(query("SELECT 1"), "1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_is_durable_utf8_and_has_a_superuser),
        cmocka_unit_test(the_server_has_only_a_private_socket),
        cmocka_unit_test(data_is_kept_and_the_dsn_can_be_extended),
        cmocka_unit_test(the_callers_settings_lead_nowhere_else),
        cmocka_unit_test(the_command_has_its_own_streams_options_and_exit_code),
        cmocka_unit_test(a_missing_command_is_named),
        cmocka_unit_test(a_signal_reaches_the_command_and_ends_the_run),
        cmocka_unit_test(a_command_that_survives_an_interrupt_keeps_its_server),
        cmocka_unit_test(runs_share_a_server_until_the_last_ends),
        cmocka_unit_test(runs_that_start_and_stop_at_once_all_succeed),
        cmocka_unit_test(the_server_of_a_killed_run_stops_by_itself),
        cmocka_unit_test(data_survives_when_every_process_is_killed),
        cmocka_unit_test(a_server_that_cannot_start_shows_its_log),
    };
    data = scratch_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove(data);
    return failures;
}
