/* Errors that arrive with a commit: some follow it, and only those that precede it are rollbacks.
 */
#include "lib/pg/session.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <unistd.h>

static gesta_status deposit_with_sql(gesta_unit *unit, void *rows)
{
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 10));
    return gesta_sql(unit, "INSERT INTO note VALUES (1)", (gesta_value){0}, *(int64_t *)rows, NULL);
}

static gesta_status write_only_sql(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "INSERT INTO note VALUES (1)", (gesta_value){0}, 1, NULL);
}

#define DEPOSIT_WITH_SQL(rows) SCRIPT(deposit_with_sql, &(int64_t){rows})

/* Installs a store, with a table for users' SQL, on a server that logs every statement's duration.
 */
static void prepare(struct fixture *fixture)
{
    skip_on_citus(fixture);
    gesta_store_close(fixture_open(fixture, (gesta_options){0}));
    db_run(fixture->db,
           "CREATE TABLE gesta.note (n int); ALTER DATABASE %s SET log_min_duration_statement = 0",
           fixture->db->name);
    pooler_renew(fixture->db);
}

/* Has the commit of the first few rows of a table end by evaluating an expression. */
static void at_commit(struct fixture *fixture, const char *table, int times, const char *expression)
{
    db_run(fixture->db,
           "CREATE SEQUENCE gesta.trips;"
           "CREATE FUNCTION gesta.trip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "RETURN CASE WHEN nextval('gesta.trips') > %d THEN NEW WHEN %s THEN NEW END; END $$;"
           "CREATE CONSTRAINT TRIGGER trip AFTER INSERT ON gesta.%s INITIALLY DEFERRED "
           "FOR EACH ROW EXECUTE FUNCTION gesta.trip()",
           times, expression, table);
}

/* The server finds this cancel only when it logs the COMMIT. */
#define CANCEL_ITSELF "pg_cancel_backend(pg_backend_pid())"

static int64_t notes(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT count(*) FROM gesta.note");
}

static void a_cancel_that_follows_the_commit_does_not_repeat_a_command(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    at_commit(fixture, "note", 3, CANCEL_ITSELF);
    fixture->store = fixture_open(fixture, (gesta_options){0});

    assert_runs(fixture, DEPOSIT_WITH_SQL(1));
    assert_runs(fixture, DEPOSIT_WITH_SQL(GESTA_ANY_ROWS));
    assert_runs(fixture, SCRIPT(write_only_sql, NULL));
    assert_int_equal(balance_of(fixture->store, 1), 20);
    assert_int_equal(notes(fixture), 3);
}

static void a_cancel_that_follows_a_scripts_commit_is_no_failure(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    at_commit(fixture, "note", 1, CANCEL_ITSELF);

    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_sql_setup(domain, "first note", "INSERT INTO note VALUES (1)");
    gesta_store *store = NULL;
    assert_status(gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn}, &store,
                                   &fixture->error),
                  GESTA_OK, fixture->error);
    gesta_store_close(store);
    gesta_domain_free(domain);
    assert_int_equal(notes(fixture), 1);
}

static void an_error_that_may_follow_the_commit_is_resolved(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});

    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_string_equal(run_on(store, PAY(0, 1, 10)), "Ok");

    proxy_aim(proxy, "COMMIT");
    assert_int_equal(balance_of(store, 1), 10);
    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_string_equal(run_on(store, DEPOSIT_WITH_SQL(1)), "Ok");

    assert_int_equal(balance_of(store, 1), 20);
    assert_int_equal(notes(fixture), 1);
    assert_int_equal(proxy_faults(proxy), 2);
    gesta_store_close(store);
    proxy_stop(proxy);
}

static void a_lease_whose_release_is_in_doubt_is_not_reported_lost(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    gesta_lease lease = {"job", "me", 60000, 0};
    proxy_aim(proxy, "lease_batch");

    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_status(gesta_lease_acquire(store, &lease, 0, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_status(gesta_lease_release(store, &lease, NULL, &fixture->error), GESTA_OK,
                  fixture->error);

    assert_int_equal(proxy_faults(proxy), 2);
    gesta_store_close(store);
    proxy_stop(proxy);
}

static void a_script_whose_commit_is_in_doubt_is_not_taken_for_undone(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    struct proxy *proxy = proxy_start(fixture->db);
    struct target target;
    struct session session;
    assert_int_equal(target_init(&target, &(gesta_options){.dsn = proxy_dsn(proxy)}, NULL), 0);
    assert_int_equal(session_open(&session, &target, 30000000, NULL), GESTA_OK);
    assert_int_equal(session_begin(&session, NULL), GESTA_OK);
    assert_int_equal(session_script(&session, "INSERT INTO gesta.note VALUES (1)", NULL), GESTA_OK);

    proxy_aim(proxy, "COMMIT");
    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_status(session_script(&session, "COMMIT", &fixture->error), GESTA_UNAVAILABLE,
                  fixture->error);
    assert_int_equal(notes(fixture), 1);
    session_close(&session);
    target_free(&target);
    proxy_stop(proxy);
}

static void a_deferred_constraint_fails_its_command_at_once_and_beyond_doubt(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    db_run(fixture->db, "ALTER TABLE gesta.note ADD UNIQUE (n) INITIALLY DEFERRED");
    fixture->store = fixture_open(fixture, (gesta_options){0});

    assert_runs(fixture, DEPOSIT_WITH_SQL(1));
    assert_outcome(fixture, DEPOSIT_WITH_SQL(1), "Failed");
    assert_string_equal(fixture->error.sqlstate, "23505");
    assert_int_equal(balance_of(fixture->store, 1), 10);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.abandoned_attempt"), 0);
}

/* Nothing says that "too many elements" cannot follow a commit, so the store has to ask. */
static void an_error_in_doubt_that_proves_a_rollback_is_not_tried_again(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    at_commit(fixture, "note", 1000, "array_fill(0, ARRAY[2000000000 + NEW.n]) IS NULL");
    fixture->store = fixture_open(fixture, (gesta_options){0});

    assert_outcome(fixture, DEPOSIT_WITH_SQL(1), "Failed");
    assert_string_equal(fixture->error.sqlstate, "54000");
    assert_int_equal(db_number(fixture->db, "SELECT last_value FROM gesta.trips"), 1);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.abandoned_attempt"), 1);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static gesta_status fail_always(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return GESTA_FAILED;
}

/* A second reset would have a worker repeat what it had done since the first. */
static void an_operators_call_whose_commit_is_in_doubt_is_done_once(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = fail_always, .attempts = 1));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    db_await(fixture->db, "SELECT stopped FROM gesta.subscription");
    gesta_worker_stop(worker);
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    proxy_aim(proxy, "COMMIT");

    int64_t retried = 0;
    proxy_spoil(proxy, FAULT_LATE_ERROR, 0, false);
    assert_status(gesta_retry(store, NULL, NULL, &retried, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_int_equal(retried, 1);

    const enum fault faults[] = {FAULT_LATE_ERROR, FAULT_CUT_BEFORE, FAULT_CUT_AFTER,
                                 FAULT_HOLD_BACK};
    const char *revision = "SELECT revision FROM gesta.subscription";
    int64_t before = db_number(fixture->db, "%s", revision);
    for (size_t i = 0; i < COUNT(faults); i++) {
        proxy_spoil(proxy, faults[i], 0, false);
        assert_status(gesta_subscription_reset(store, "lines", NULL, &fixture->error), GESTA_OK,
                      fixture->error);
    }
    assert_int_equal(proxy_faults(proxy), 1 + COUNT(faults));
    gesta_store_close(store);
    proxy_stop(proxy);
    assert_int_equal(db_number(fixture->db, "%s", revision) - before, COUNT(faults));
}

enum {
    STORM_CANCELS = 500,
    MOST_STORM_ROUNDS = 50000
};

struct storm {
    struct fixture *fixture;
    _Atomic int cancels, with_sql, plain, surprises;
    _Atomic bool is_over;
};

static void cancel_often(struct storm *storm)
{
    for (int i = 0; storm->cancels < STORM_CANCELS && i < MOST_STORM_ROUNDS; i++, usleep(2000)) {
        PGresult *rows = PQexec(storm->fixture->db->admin,
                                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE "
                                "datname = current_database() AND state = 'active' AND "
                                "backend_type = 'client backend' AND pid <> pg_backend_pid()");
        storm->cancels += PQntuples(rows);
        PQclear(rows);
    }
    storm->is_over = true;
}

static void deposit_or_cancel(void *context, size_t number)
{
    struct storm *storm = context;
    if (number == 0)
        cancel_often(storm);

    bool has_sql = number % 2;
    while (!storm->is_over) {
        gesta_value command = has_sql ? DEPOSIT_WITH_SQL(1) : PAY(0, 2, 10);
        storm->surprises += strcmp(run_on(storm->fixture->store, command), "Ok") != 0;
        ++*(has_sql ? &storm->with_sql : &storm->plain);
    }
}

static void a_storm_of_cancels_neither_loses_nor_doubles_a_command(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    struct storm storm = {.fixture = fixture};
    in_threads(4, deposit_or_cancel, &storm);

    assert_true(storm.cancels >= STORM_CANCELS);
    assert_int_equal(storm.surprises, 0);
    assert_int_equal(notes(fixture), storm.with_sql);
    assert_int_equal(balance_of(fixture->store, 1), 10 * storm.with_sql);
    assert_int_equal(balance_of(fixture->store, 2), 10 * storm.plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_cancel_that_follows_the_commit_does_not_repeat_a_command),
        BARE_TEST(a_cancel_that_follows_a_scripts_commit_is_no_failure),
        BARE_TEST(an_error_that_may_follow_the_commit_is_resolved),
        BARE_TEST(a_lease_whose_release_is_in_doubt_is_not_reported_lost),
        BARE_TEST(a_script_whose_commit_is_in_doubt_is_not_taken_for_undone),
        BARE_TEST(a_deferred_constraint_fails_its_command_at_once_and_beyond_doubt),
        BARE_TEST(an_error_in_doubt_that_proves_a_rollback_is_not_tried_again),
        BARE_TEST(an_operators_call_whose_commit_is_in_doubt_is_done_once),
        BARE_TEST(a_storm_of_cancels_neither_loses_nor_doubles_a_command),
    };
    return RUN_FIXTURE_TESTS(tests);
}
