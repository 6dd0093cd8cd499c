/* What `gesta` and `accounts` have in common: options, exit codes, and secrecy about passwords. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define SOME_ID "0190a6a0-0000-7000-8000-000000000001"

static const char *const programs[] = {gesta_program, accounts_program};

/* An empty folder: as a host, it names a server that is not running. */
static const char *nowhere;

static void help_and_version_need_no_server(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT(programs); i++) {
        assert_contains(assert_exit(RUN(programs[i], "--help"), 0)->out, "--dsn");
        assert_contains(assert_exit(RUN(programs[i], "--version"), 0)->out, GESTA_VERSION);
    }
    assert_contains(assert_exit(RUN(gesta_program, "read", "--help"), 0)->out, "CloudEvents");
    assert_contains(assert_exit(RUN(gesta_program, "dev", "--help"), 0)->out, ".local/share/gesta");
    assert_contains(assert_exit(RUN(gesta_program, "lease", "run", "-h"), 0)->out, "--ttl TIME");
}

static void a_wrong_command_line_exits_with_2_and_says_why(UNUSED void **state)
{
    const struct {
        const char *const *argv;
        const char *cause;
    } cases[] = {
        {WORDS(gesta_program), "no subcommand"},
        {WORDS(gesta_program, "migrat"), "unknown subcommand \"migrat\""},
        {WORDS(gesta_program, "migrate", "--shema=x"), "unknown option --shema;"},
        {WORDS(gesta_program, "migrate", "-x"), "unknown option -x;"},
        {WORDS(gesta_program, "migrate", "--dsn"), "--dsn needs a value"},
        {WORDS(gesta_program, "migrate", "extra"), "usage: gesta migrate"},
        {WORDS(gesta_program, "migrate", "--data", "x"),
         "unknown option --data; see gesta migrate --help"},
        {WORDS(gesta_program, "migrate", "--help=x"), "--help takes no value"},
        {WORDS(gesta_program, "lease"), "\"lease\" needs a second word"},
        {WORDS(gesta_program, "lease", "ru"), "unknown subcommand \"lease ru\""},
        {WORDS(gesta_program, "lease", "run", "job"), "usage: gesta lease run NAME --"},
        {WORDS(gesta_program, "lease", "run", "--", "env", "true"), "usage: gesta lease run"},
        {WORDS(gesta_program, "lease", "run", "job", "--ttl", "999ms", "true"), "at least 1s"},
        {WORDS(gesta_program, "lease", "run", "job", "--ttl=50d", "true"), "up to 49d"},
        {WORDS(gesta_program, "lease", "run", "job", "--wait=-1", "true"), "--wait needs a time"},
        {WORDS(gesta_program, "lease", "run", "job", "--wait=1,5s", "true"), "not \"1,5s\""},
        {WORDS(gesta_program, "lease", "run", "job", "--wait", "true"), "usage: gesta lease run"},
        {WORDS(gesta_program, "schema", "--schema", text_of("%064d", 0)), "63"},
        {WORDS(gesta_program, "read", "Order"), "usage: gesta read SOURCE SUBJECT"},
        {WORDS(gesta_program, "import"), "usage: gesta import FILE"},
        {WORDS(gesta_program, "import", "-", "--message-db=x"), "usage: gesta import FILE"},
        {WORDS(gesta_program, "import", "7\033[2J"), "cannot read 7?[2J: No such file"},
        {WORDS(gesta_program, "import", "/"), "Is a directory"},
        {WORDS(gesta_program, "export", "file"), "usage: gesta export"},
        {WORDS(gesta_program, "retire"), "usage: gesta retire NAME"},
        {WORDS(gesta_program, "tail", "5"), "usage: gesta tail"},
        {WORDS(gesta_program, "tail", "--from", "-1"), "not \"-1\""},
        {WORDS(gesta_program, "tail", "--from=1e3"), "--from needs a position"},
        {WORDS(gesta_program, "tail", "--from=9223372036854775808"), "--from needs a position"},
        {WORDS(gesta_program, "reset"), "usage: gesta reset NAME"},
        {WORDS(gesta_program, "retry", "a", "b"), "usage: gesta retry [NAME]"},
        {WORDS(gesta_program, "dev", "--"), "usage: gesta dev"},
        {WORDS(gesta_program, "dev", "--data=", "true"), "--data needs a value"},
        {WORDS(gesta_program, "dev", "--dsn", "x", "true"), "does not take --dsn"},
        {WORDS(accounts_program), "expected register"},
        {WORDS(accounts_program, "register", "ada"), "LOGIN EMAIL"},
        {WORDS(accounts_program, "batch", "file"), "standard input"},
        {WORDS(accounts_program, "show", "-ada"), "put -- before"},
        {WORDS(accounts_program, "show", "ada", "--schema"), "need a value"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct program *run = assert_exit(program_run((struct launch){.argv = cases[i].argv}), 2);
        assert_contains(run->err, cases[i].cause);
        assert_string_equal(run->out, "");
    }
}

static void no_server_exits_with_3_and_names_the_address(UNUSED void **state)
{
    const char *dsn = text_of("host=%s", nowhere);
    const char *const *cases[] = {
        WORDS(gesta_program, "--dsn", dsn, "migrate"),
        WORDS(gesta_program, "--dsn", dsn, "read", "Order", SOME_ID),
        WORDS(gesta_program, "--dsn", dsn, "tail", "--follow"),
        WORDS(gesta_program, "--dsn", dsn, "status"),
        WORDS(gesta_program, "--dsn", dsn, "lease", "run", "job", "echo", "ran"),
        WORDS(accounts_program, "--dsn", dsn, "show", "ada"),
        WORDS(accounts_program, "--dsn", dsn, "batch")};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct program *run = assert_exit(program_run((struct launch){.argv = cases[i]}), 3);
        assert_contains(run->err, nowhere);
        assert_string_equal(run->out, "");
    }
    struct launch unset = {.argv = WORDS(accounts_program, "show", "ada"),
                           .env = WORDS("GESTA_DSN", text_of("PGHOST=%s", nowhere))};
    assert_contains(assert_exit(program_run(unset), 3)->err, "gesta dev -- accounts");
}

static void assert_fails_in_secret(struct launch launch)
{
    struct program *run = program_run(launch);
    assert_in_range(run->code, 2, 3);
    assert_string_not_equal(run->err, "");
    if (strstr(run->err, "hunter") || strstr(run->out, "hunter"))
        fail_msg("the password is in: %s%s", run->err, run->out);
}

static void a_password_is_in_no_message_about_its_dsn(UNUSED void **state)
{
    const char *dsns[] = {
        text_of("host=%s password=hunter2", nowhere),
        text_of("%s dbname=missing password=hunter2", getenv("GESTA_DSN")),
        text_of("host=%s password='hunter2", nowhere),
        text_of("host=%s password=my hunter2", nowhere),
        text_of("host=%s password=my hunter2=x", nowhere),
        text_of("host=%s port= password=hunter2", nowhere),
        text_of("postgresql://ada:hunter2@/db?host=%s", nowhere),
        text_of("postgresql:///db?host=%s&password=hunter2", nowhere),
        text_of("postgresql:///db?host=%s&password=my&hunter2", nowhere),
        text_of("postgresql://ada:hunter2%%zz@/db?host=%s", nowhere),
        text_of("postgresql://ada:hunter/2@/db?host=%s", nowhere),
        text_of("postgresql://ada:hunter2@[::1/db?host=%s", nowhere),
        "postgre://ada:hunter2@/db",
    };
    const char *default_host = text_of("PGHOST=%s", nowhere);
    for (size_t i = 0; i < COUNT(dsns); i++) {
        assert_fails_in_secret((struct launch){
            .argv = WORDS(gesta_program, "migrate", "--dsn", dsns[i]), .env = WORDS(default_host)});
        assert_fails_in_secret(
            (struct launch){.argv = WORDS(accounts_program, "show", "ada"),
                            .env = WORDS(default_host, text_of("GESTA_DSN=%s", dsns[i]))});
    }
}

static void a_password_is_in_no_message_about_a_misplaced_dsn(UNUSED void **state)
{
    const char *dsns[] = {"postgresql://ada:hunter2@/db", "user=ada password=hunter2"};
    for (size_t i = 0; i < COUNT(dsns); i++) {
        for (size_t p = 0; p < COUNT(programs); p++) {
            const char *program = programs[p];
            assert_fails_in_secret((struct launch){.argv = WORDS(program, dsns[i])});
            assert_fails_in_secret((struct launch){.argv = WORDS(program, "--dns", dsns[i])});
            assert_fails_in_secret(
                (struct launch){.argv = WORDS(program, text_of("--dns=%s", dsns[i]))});
            assert_fails_in_secret(
                (struct launch){.argv = WORDS(program, text_of("-d%s", dsns[i]))});
        }
        assert_fails_in_secret((struct launch){.argv = WORDS(gesta_program, "read", "A", dsns[i])});
    }
}

static void options_outrank_our_variables_which_outrank_libpqs(void **state)
{
    struct test_db *db = *state;
    const char *bad_dsn = text_of("GESTA_DSN=host=%s", nowhere);
    const char *good_dsn = text_of("GESTA_DSN=%s", db->dsn);
    const char *const *libpq =
        WORDS("GESTA_DSN", "GESTA_SCHEMA", text_of("PGHOST=%s", PQhost(db->admin)),
              text_of("PGPORT=%s", PQport(db->admin)), text_of("PGUSER=%s", PQuser(db->admin)),
              text_of("PGDATABASE=%s", db->name));
    const struct launch launches[] = {
        {.argv = WORDS(gesta_program, "--dsn", db->dsn, "migrate", "--schema=a"),
         .env = WORDS(bad_dsn, "GESTA_SCHEMA=wrong")},
        {.argv = WORDS(accounts_program, "--dsn", db->dsn, "batch", "--schema=b"),
         .env = WORDS(bad_dsn, "GESTA_SCHEMA=wrong")},
        {.argv = WORDS(gesta_program, "migrate"),
         .env = WORDS(good_dsn, "GESTA_SCHEMA=c", "PGDATABASE=missing")},
        {.argv = WORDS(gesta_program, "migrate"), .env = libpq},
    };
    for (size_t i = 0; i < COUNT(launches); i++)
        assert_exit(program_run(launches[i]), 0);
    assert_string_equal(db_text(db, "SELECT string_agg(schemaname, ' ' ORDER BY schemaname) "
                                    "FROM pg_tables WHERE tablename = 'event'"),
                        "a b c gesta");
}

static void output_that_cannot_be_written_is_a_failure(UNUSED void **state)
{
    const char *const *cases[] = {WORDS(gesta_program, "--version"), WORDS(gesta_program, "schema"),
                                  WORDS(accounts_program, "--help")};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct launch launch = {.argv = cases[i], .output_path = "/dev/full"};
        assert_contains(assert_exit(program_run(launch), 3)->err, "cannot write");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_need_no_server),
        cmocka_unit_test(a_wrong_command_line_exits_with_2_and_says_why),
        cmocka_unit_test(no_server_exits_with_3_and_names_the_address),
        cmocka_unit_test(a_password_is_in_no_message_about_its_dsn),
        cmocka_unit_test(a_password_is_in_no_message_about_a_misplaced_dsn),
        cmocka_unit_test_setup_teardown(options_outrank_our_variables_which_outrank_libpqs,
                                        db_setup, db_teardown),
        cmocka_unit_test(output_that_cannot_be_written_is_a_failure),
    };
    nowhere = scratch_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove(nowhere);
    return failures;
}
