/* A role's time limits, which long work outlasts, and the library's own, which end its work. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <gesta/backfill.h>
#include <gesta/transfer.h>
#include <gesta/verify.h>

#include <signal.h>
#include <unistd.h>

/* Each is twice the limits that are set below. */
#define SLEEP "pg_sleep(1)"
enum {
    SLEEP_US = 1000000
};

static void limit_new_sessions(struct fixture *fixture)
{
    db_run(fixture->db,
           "DO $$ DECLARE setting text; BEGIN "
           "FOR setting IN SELECT name FROM pg_settings WHERE name IN ('statement_timeout', "
           "'transaction_timeout', 'lock_timeout', 'idle_session_timeout', "
           "'idle_in_transaction_session_timeout') LOOP "
           "EXECUTE format('ALTER DATABASE %s SET %%s = 500', setting); END LOOP; END $$",
           fixture->db->name);
    pooler_renew(fixture->db);
}

/* Takes a lock now, and lets go of it when the limits have passed. */
static void lock_for_a_while(PGconn *locker, const char *lock)
{
    PQclear(PQexec(locker, "")); /* which waits for the last time */
    db_run_on(locker, "BEGIN; %s", lock);
    assert_true(PQsendQuery(locker, "SELECT " SLEEP "; COMMIT"));
}

static bool count_slowly(void *count, UNUSED const gesta_record *record)
{
    if (++*(int *)count == 1)
        usleep(SLEEP_US);
    return true;
}

static void export_and_verify_outlast_the_limits_of_the_role(void **state)
{
    struct fixture *fixture = *state;
    club_join_many(fixture->store, 2000);
    PGconn *locker = db_connect(fixture->db);
    limit_new_sessions(fixture);
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){0});

    int events = 0;
    lock_for_a_while(locker, "LOCK gesta.event");
    assert_status(gesta_export(fixture->store, NULL, count_slowly, &events, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(events, 2000);

    lock_for_a_while(locker, "LOCK gesta.set_constraint");
    assert_status(gesta_store_verify(fixture->store, NULL, NULL, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    PQfinish(locker);
}

static void a_migration_and_a_setup_outlast_the_limits_of_the_role(void **state)
{
    struct fixture *fixture = *state;
    PGconn *locker = db_connect(fixture->db);
    limit_new_sessions(fixture);
    gesta_sql_setup(works_domain(fixture), "slow", "SELECT " SLEEP);

    /* As another installer would. */
    lock_for_a_while(locker, "SELECT pg_advisory_xact_lock(x'67657331'::int, hashtext('gesta'))");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.sql_setup"), 1);
    PQfinish(locker);
}

static void a_setup_that_meets_the_roles_lock_timeout_is_tried_again(void **state)
{
    struct fixture *fixture = *state;
    gesta_sql_setup(works_domain(fixture), "alter", "ALTER TABLE public.line ADD note text");
    assert_int_equal(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    PGconn *reader = db_connect(fixture->db);
    limit_new_sessions(fixture);

    lock_for_a_while(reader, "SELECT FROM line");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(db_number(fixture->db, "SELECT count(note) FROM line"), 0);
    PQfinish(reader);
}

static bool pause_once(void *has_paused, UNUSED int64_t position, UNUSED int64_t last)
{
    if (!*(bool *)has_paused)
        usleep(SLEEP_US);
    *(bool *)has_paused = true;
    return true;
}

static void a_backfill_outlasts_the_limits_of_the_role(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *before = club_without_sets();
    gesta_options options = {.dsn = fixture->db->dsn};
    gesta_store *store = NULL;
    assert_int_equal(gesta_store_open(before, &options, &store, NULL), GESTA_OK);
    club_join_many(store, 200);
    gesta_store_close(store);
    gesta_domain_free(before);

    db_run(fixture->db,
           "CREATE FUNCTION gesta.dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "PERFORM " SLEEP " FROM added HAVING count(*) > 0; RETURN NULL; END $$;"
           "CREATE TRIGGER dawdle AFTER INSERT ON gesta.set_constraint REFERENCING NEW "
           "TABLE AS added EXECUTE FUNCTION gesta.dawdle()");
    limit_new_sessions(fixture);
    assert_status(gesta_backfill(works_domain(fixture), &options, pause_once, NULL, &(bool){false},
                                 &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 200);
}

static gesta_status add_line_slowly(gesta_unit *unit, const gesta_event *event)
{
    gesta_sql(unit, "SELECT " SLEEP, (gesta_value){0}, 1, NULL);
    return add_line(unit, event);
}

static void a_rebuild_outlasts_the_limits_of_the_role(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line_slowly));
    limit_new_sessions(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = fixture->db->direct_dsn});
    assert_runs(fixture, PAY(0, 1, 7));

    assert_status(
        gesta_rebuild(fixture->store, "lines", pause_once, &(bool){false}, NULL, &fixture->error),
        GESTA_OK, fixture->error);
    assert_string_equal(amounts(fixture), "7");
}

static void await_no_waiter(struct fixture *fixture)
{
    db_await(fixture->db, "SELECT count(*) = 0 FROM pg_locks JOIN pg_stat_activity USING (pid) "
                          "WHERE NOT granted AND datname = current_database()");
}

static void a_setup_that_is_given_up_leaves_the_queue_for_its_table(void **state)
{
    struct fixture *fixture = *state;
    gesta_sql_setup(works_domain(fixture), "alter", "ALTER TABLE public.line ADD note text");
    assert_int_equal(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    PGconn *reader = db_connect(fixture->db);
    db_run_on(reader, "BEGIN; SELECT FROM line");

    gesta_options options = {.dsn = fixture->db->dsn, .timeout_ms = 1000};
    assert_int_not_equal(
        gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error), 0);
    assert_contains(fixture->error.message, "setup \"alter\"");
    await_no_waiter(fixture);
    PQfinish(reader);
}

/* The program has no chance to send anything, and its own limit is far off. */
static void what_a_killed_program_waited_for_is_cancelled(void **state)
{
    struct fixture *fixture = *state;
    PGconn *locker = db_connect(fixture->db);
    db_run_on(locker, "BEGIN; LOCK gesta.set_constraint");
    struct program *verify = program_start(
        (struct launch){.argv = WORDS(gesta_program, "verify", "--dsn", fixture->db->dsn)});
    db_await(fixture->db, "SELECT count(*) = 1 FROM pg_locks "
                          "WHERE NOT granted AND relation = 'gesta.set_constraint'::regclass");

    assert_int_equal(kill(verify->pid, SIGKILL), 0);
    program_finish(verify);
    await_no_waiter(fixture);
    PQfinish(locker);
}

static gesta_status clear_lines(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "DELETE FROM public.line", (gesta_value){0}, GESTA_ANY_ROWS, NULL);
}

static void what_is_given_up_in_the_applications_transaction_is_cancelled(void **state)
{
    struct fixture *fixture = *state;
    works_domain(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    PGconn *locker = db_connect(fixture->db);
    PGconn *own = db_connect(fixture->db);
    db_run_on(locker, "BEGIN; LOCK line");
    db_run_on(own, "BEGIN");

    gesta_call call = {.transaction = own, .timeout_ms = 500};
    assert_string_equal(run_with(fixture, call, SCRIPT(clear_lines, NULL)), "Unavailable");
    await_no_waiter(fixture);
    PQfinish(own);
    PQfinish(locker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(export_and_verify_outlast_the_limits_of_the_role),
        BARE_TEST(a_migration_and_a_setup_outlast_the_limits_of_the_role),
        BARE_TEST(a_setup_that_meets_the_roles_lock_timeout_is_tried_again),
        BARE_TEST(a_backfill_outlasts_the_limits_of_the_role),
        BARE_TEST(a_rebuild_outlasts_the_limits_of_the_role),
        BARE_TEST(a_setup_that_is_given_up_leaves_the_queue_for_its_table),
        FIXTURE_TEST(what_a_killed_program_waited_for_is_cancelled),
        BARE_TEST(what_is_given_up_in_the_applications_transaction_is_cancelled),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
