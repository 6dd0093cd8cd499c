/* `gesta import` beside writers, readers, other imports and faults. */
#include "tests/support/proxy.h"
#include "tests/support/transfer.h"

#include <signal.h>
#include <stdlib.h>

#define STORED "SELECT count(*) FROM gesta.event"

static struct program *start_import(const struct fixture *fixture, const char *lines)
{
    return program_start((struct launch){
        .argv = GESTA(fixture, "import", "-"), .input = lines, .keeps_input_open = !lines});
}

static void it_resumes_after_it_is_killed(void **state)
{
    struct fixture *fixture = *state;
    struct program *run = start_import(fixture, NULL);
    program_write(run, text_of("%s{\"specv", foreign_lines(0, 100, 7)));
    db_await(fixture->db, "SELECT count(*) = 100 FROM gesta.event");
    assert_int_equal(kill(run->pid, SIGKILL), 0);
    program_finish(run);
    const char *lines = foreign_lines(0, 300, 7);
    assert_string_equal(import_text(fixture, lines)->out, "200 imported, 100 already there\n");
    assert_string_equal(exported(fixture), exported_by_copy(fixture, lines));
}

static void imports_of_one_file_at_once_store_it_once(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = foreign_lines(0, 3000, 1500);
    struct program *runs[] = {start_import(fixture, lines), start_import(fixture, lines),
                              start_import(fixture, lines)};
    long stored = 0;
    for (size_t i = 0; i < COUNT(runs); i++)
        stored += strtol(assert_exit(program_finish(runs[i]), 0)->out, NULL, 10);
    assert_int_equal(stored, 3000);
    assert_int_equal(db_number(fixture->db, STORED " WHERE version = data::text::int / 1500 + 1"),
                     3000);
    assert_no_faults(fixture);
}

static void a_lost_connection_doubles_nothing(void **state)
{
    struct fixture *fixture = *state;
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER, FAULT_HOLD_BACK};
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct proxy *proxy = proxy_start(fixture->db);
        proxy_aim(proxy, "import_batch");
        proxy_spoil(proxy, faults[i], 0, false);
        struct launch launch = {.argv =
                                    WORDS(gesta_program, "--dsn", proxy_dsn(proxy), "import", "-"),
                                .input = foreign_lines(5 * i, 5, 2)};
        assert_exit(program_run(launch), 0);
        assert_int_equal(proxy_faults(proxy), 1);
        proxy_stop(proxy);
        assert_int_equal(db_number(fixture->db, STORED), 5 * (i + 1));
    }
}

static void append(struct fixture *fixture, PGconn *transaction, uint64_t n, int64_t version)
{
    assert_status(gesta_raw_append(fixture->store, "/shop", nth(n), version,
                                   &(gesta_raw_event){"Own", "0"}, 1,
                                   &(gesta_call){.transaction = transaction}, &fixture->error),
                  GESTA_OK, fixture->error);
}

static void it_waits_for_a_writer_of_its_aggregate(void **state)
{
    struct fixture *fixture = *state;
    PGconn *writer = db_connect(fixture->db);
    db_run_on(writer, "BEGIN");
    append(fixture, writer, 1, 0);
    struct program *run =
        start_import(fixture, foreign_line("a", gesta_id_format(nth(1)).text, ""));
    db_await(fixture->db, "SELECT count(*) > 0 FROM pg_stat_activity "
                          "WHERE datname = current_database() AND wait_event = 'advisory'");
    append(fixture, writer, 1, 1);
    db_run_on(writer, "COMMIT");
    PQfinish(writer);
    assert_exit(program_finish(run), 0);
    assert_int_equal(
        db_number(fixture->db, "SELECT version FROM gesta.event WHERE type = 'Placed'"), 3);
}

static void readers_of_the_log_do_not_pass_a_batch_under_way(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           "CREATE FUNCTION gesta.stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS "
           "'BEGIN PERFORM pg_advisory_xact_lock(7, 7); RETURN NULL; END';"
           "CREATE TRIGGER stall AFTER INSERT ON gesta.event FOR EACH ROW "
           "WHEN (NEW.type = 'Placed') EXECUTE FUNCTION gesta.stall();"
           "SELECT pg_advisory_lock(7, 7)");
    struct program *run = start_import(fixture, foreign_lines(0, 1, 1));
    db_await(fixture->db, "SELECT last_value = 1 FROM gesta.event_position");
    append(fixture, NULL, 1, 0);
    gesta_cursor cursor = {0};
    assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);
    assert_int_equal(cursor.position, 0);
    db_run(fixture->db, "SELECT pg_advisory_unlock(7, 7)");
    assert_exit(program_finish(run), 0);
    assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);
    assert_int_equal(cursor.position, 2);
}

static void a_declared_type_is_refused_and_its_writers_go_on(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(2, "bob"));
    const char *own = exported(fixture);
    const char *const types[] = {"Member", "Wallet"}; /* with sets, and without */
    for (size_t i = 0; i < COUNT(types); i++) {
        const char *lines = text_of(
            "%s%s{\"specversion\":\"1.0\",\"id\":\"1\",\"source\":\"%s\",\"type\":\"Odd\"}\n%s",
            own, foreign_lines(0, 1, 1), types[i], foreign_lines(1, 1, 1));
        const char *said = assert_exit(import_text(fixture, lines), 1)->err;
        assert_contains(said, text_of("line 3: a domain has declared \"%s\"", types[i]));
        assert_contains(said, "`admin import`");
    }
    assert_int_equal(db_number(fixture->db, STORED), 2);
    assert_runs(fixture, JOIN(3, "ada"));
    assert_no_faults(fixture);
}

static void an_old_id_after_new_ones_is_still_known(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = text_of("%s%s", foreign_lines(0, 2500, 2500), foreign_lines(0, 1, 2500));
    assert_string_equal(import_text(fixture, lines)->out, "2500 imported, 1 already there\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(it_resumes_after_it_is_killed),
        FIXTURE_TEST(imports_of_one_file_at_once_store_it_once),
        FIXTURE_TEST(an_old_id_after_new_ones_is_still_known),
        FIXTURE_TEST(a_lost_connection_doubles_nothing),
        FIXTURE_TEST(it_waits_for_a_writer_of_its_aggregate),
        FIXTURE_TEST(readers_of_the_log_do_not_pass_a_batch_under_way),
        FIXTURE_TEST(a_declared_type_is_refused_and_its_writers_go_on),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
