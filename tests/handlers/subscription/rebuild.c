/* Rebuilding projections while they are in use. */
#include "tests/support/works.h"

#include <stdatomic.h>
#include <unistd.h>

struct scene {
    struct fixture *fixture;
    atomic_bool is_over;
    atomic_int faults;
    int reports, abandon_at;
    gesta_status status;
};

static void prepare(struct fixture *fixture, const gesta_subscription *subscription)
{
    gesta_subscribe(works_domain(fixture), subscription);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    for (uint64_t i = 0; i < 2500; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1 + i % 9)),
                   GESTA_VALUE(moved, .amount = 1));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

#define SPOIL "UPDATE line SET amount = -1 WHERE version = 1"
#define SPOILED(fixture) db_number((fixture)->db, "SELECT count(*) FROM line WHERE amount = -1")

static bool see_old_rows(void *context, int64_t position, int64_t last)
{
    struct scene *scene = context;
    scene->faults += position > last || last < 2500 || SPOILED(scene->fixture) != 9;
    return ++scene->reports != scene->abandon_at;
}

static void rebuild_or_write(void *context, size_t number)
{
    struct scene *scene = context;
    struct fixture *fixture = scene->fixture;
    if (!number) {
        scene->status =
            gesta_rebuild(fixture->store, "lines", see_old_rows, scene, NULL, &fixture->error);
        scene->is_over = true;
    }
    for (int after = 0; number && after < 5; after += scene->is_over)
        scene->faults += strcmp(run_on(fixture->store, PAY(0, number, 2)), "Ok") != 0;
}

static void rebuild_beside_writers(struct fixture *fixture)
{
    assert_catches_up(fixture, "lines");
    db_run(fixture->db, SPOIL "; CREATE VIEW total AS SELECT sum(amount) FROM line");
    struct scene scene = {.fixture = fixture};
    in_threads(4, rebuild_or_write, &scene);
    assert_status(scene.status, GESTA_OK, fixture->error);
    assert_int_equal(scene.faults, 0);
    assert_true(scene.reports >= 3);
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    assert_true(db_number(fixture->db, "TABLE total") > 2500);
}

static void an_inline_projection_is_rebuilt_beside_its_writers(void **state)
{
    prepare(*state, LINES(.listener = add_line, .needs_state = true, .at_flush = true));
    rebuild_beside_writers(*state);
}

static void a_subscribed_projection_is_rebuilt_beside_its_workers(void **state)
{
    prepare(*state, LINES(.listener = add_line, .needs_state = true, .parts = 2));
    gesta_worker *worker = works_start(*state, (gesta_worker_options){0});
    rebuild_beside_writers(*state);
    gesta_worker_stop(worker);
}

static void a_projection_that_was_inline_for_a_while_starts_afresh(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_line));
    struct fixture flushing = {.db = fixture->db, .domain = club_new()};
    gesta_subscribe(flushing.domain, LINES(.listener = add_line, .at_flush = true));
    gesta_worker_stop(works_start(fixture, (gesta_worker_options){0}));
    assert_runs(fixture, PAY(0, 1, 6));

    flushing.store = fixture_open(&flushing, (gesta_options){0});
    assert_runs(&flushing, PAY(0, 1, 7));
    assert_lines_match(fixture);
    gesta_store_close(flushing.store);
    gesta_domain_free(flushing.domain);

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_lines_match(fixture);
}

static const char *misdeed;

static gesta_status misbehave(gesta_unit *unit, const gesta_event *event)
{
    if (!event->record)
        return add_line(unit, event);
    return misdeed ? gesta_sql(unit, misdeed, (gesta_value){0}, GESTA_ANY_ROWS, NULL)
                   : gesta_send(unit, PAY(0, 1, 1), NULL, NULL);
}

static void a_rebuild_that_fails_or_is_abandoned_changes_nothing(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = misbehave, .at_flush = true));
    db_run(fixture->db, SPOIL);
    misdeed = NULL;
    assert_int_equal(gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error),
                     GESTA_MISUSE);
    assert_contains(fixture->error.message, "emits or sends");
    misdeed = "DELETE FROM public.line";
    assert_int_equal(gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error),
                     GESTA_MISUSE);
    assert_contains(fixture->error.message, "only the tables that it lists");
    misdeed = "SELECT";
    struct scene scene = {.fixture = fixture, .abandon_at = 2};
    assert_int_equal(gesta_rebuild(fixture->store, "lines", see_old_rows, &scene, NULL, NULL),
                     GESTA_FAILED);
    assert_int_equal(gesta_rebuild(fixture->store, "other", NULL, NULL, NULL, NULL), GESTA_MISUSE);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_int_equal(SPOILED(fixture), 9);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM line"), 2501);
}

static void await_queue(PGconn *connection, int length)
{
    for (int tries = 0, found = 0; found < length && tries < 10000; tries++, usleep(1000)) {
        PGresult *waiters = PQexec(
            connection, "SELECT FROM pg_locks WHERE relation = 'line'::regclass AND NOT granted");
        found = PQntuples(waiters);
        PQclear(waiters);
    }
}

struct crossing {
    struct fixture *fixture;
    PGconn *early, *late;
    gesta_status rebuilt, paid;
};

/* The rebuild queues for the table behind an early writer, and a late one behind the rebuild. That
 * one has drawn its position, so it holds the horizon below the events that follow. */
static void cross(void *context, size_t number)
{
    struct crossing *it = context;
    struct fixture *fixture = it->fixture;
    if (number == 0) {
        it->rebuilt = gesta_rebuild(fixture->store, "lines", NULL, NULL,
                                    &(gesta_call){.timeout_ms = 10000}, &fixture->error);
    } else if (number == 1) {
        await_queue(it->late, 1);
        PQclear(PQexec(it->late, "BEGIN"));
        it->paid = gesta_execute(fixture->store, PAY(0, 2, 5),
                                 &(gesta_call){.transaction = it->late}, NULL, NULL);
        PQclear(PQexec(it->late, "COMMIT"));
    } else {
        await_queue(fixture->db->admin, 2);
        gesta_call call = {.transaction = it->early};
        if (!gesta_execute(fixture->store, PAY(0, 1, 3), &call, NULL, NULL))
            PQclear(PQexec(it->early, "COMMIT"));
    }
}

static void a_writer_that_waits_for_a_rebuild_does_not_hold_it_up(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_line, .at_flush = true));
    struct crossing it = {fixture, db_connect(fixture->db), db_connect(fixture->db), GESTA_OK,
                          GESTA_OK};
    db_run_on(it.early, "BEGIN; " SPOIL);
    in_threads(3, cross, &it);
    PQfinish(it.early);
    PQfinish(it.late);
    assert_status(it.rebuilt, GESTA_OK, fixture->error);
    assert_int_equal(it.paid, GESTA_OK);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM line"), 2502);
    assert_lines_match(fixture);
}

/* Keeps only the latest line, and a remark on it. */
static gesta_status keep_latest(gesta_unit *unit, const gesta_event *event)
{
    gesta_sql(unit, "DELETE FROM line", (gesta_value){0}, GESTA_ANY_ROWS, NULL);
    add_line(unit, event);
    return gesta_sql(unit, "INSERT INTO remark (line) SELECT n FROM line", (gesta_value){0}, 1,
                     NULL);
}

static void serial_columns_and_cascades_work_in_a_rebuild(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture),
                    &(gesta_subscription){.name = "latest",
                                          .listener = keep_latest,
                                          .events = GESTA_TYPES(&moved_type),
                                          .tables = GESTA_NAMES("line", "remark"),
                                          .at_flush = true});
    db_run(fixture->db, "ALTER TABLE line ADD PRIMARY KEY (n); CREATE TABLE remark ("
                        "  id serial PRIMARY KEY, line bigint REFERENCES line ON DELETE CASCADE)");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    for (int64_t amount = 1; amount <= 3; amount++)
        assert_runs(fixture, PAY(0, 1, amount));
    db_run(fixture->db, "DELETE FROM line; ALTER SEQUENCE remark_id_seq RESTART");
    assert_status(gesta_rebuild(fixture->store, "latest", NULL, NULL, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_string_equal(amounts(fixture), "3");
    assert_string_equal(db_text(fixture->db, "SELECT string_agg(id::text, ' ') FROM remark"), "3");
    assert_runs(fixture, PAY(0, 1, 4));
    assert_string_equal(db_text(fixture->db, "SELECT string_agg(id::text, ' ') FROM remark"), "4");
}

static void emptying_a_projection_never_cascades_into_another_table(void **state)
{
    struct fixture *fixture = *state;
    prepare(fixture, LINES(.listener = add_line));
    db_run(fixture->db, "ALTER TABLE line ADD PRIMARY KEY (n);"
                        "CREATE TABLE review (n bigint REFERENCES line ON DELETE CASCADE)");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    db_run(fixture->db, "INSERT INTO review SELECT min(n) FROM line");
    assert_status(gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "review_n_fkey");
    assert_false(gesta_subscription_reset(fixture->store, "lines", NULL, NULL));
    db_await(fixture->db, "SELECT error LIKE '%review_n_fkey%' IS TRUE FROM gesta.subscription");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM review"), 1);

    db_run(fixture->db, "DROP TABLE review");
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(an_inline_projection_is_rebuilt_beside_its_writers),
        BARE_TEST(a_subscribed_projection_is_rebuilt_beside_its_workers),
        BARE_TEST(a_projection_that_was_inline_for_a_while_starts_afresh),
        BARE_TEST(a_rebuild_that_fails_or_is_abandoned_changes_nothing),
        BARE_TEST(a_writer_that_waits_for_a_rebuild_does_not_hold_it_up),
        BARE_TEST(serial_columns_and_cascades_work_in_a_rebuild),
        BARE_TEST(emptying_a_projection_never_cascades_into_another_table),
    };
    return RUN_FIXTURE_TESTS(tests);
}
