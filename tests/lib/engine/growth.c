/* What the store costs the server: buffers as the tables grow, and room in its lock table. */
#include "tests/support/fixture.h"
#include "tests/support/forks.h"

#include <stdio.h>

/* Every statement that the store has, on one connection. */
static void use_everything(struct fixture *fixture, uint64_t n)
{
    char login[32];
    (void)snprintf(login, sizeof login, "m%d", (int)n);
    assert_runs(fixture, JOIN(n, login, .email = login, .team = login, .seated = true));
    assert_int_equal(owner_of(fixture, LOGIN(login)), n);
    gesta_id ids[4];
    size_t count = 0;
    assert_int_equal(gesta_query_members(fixture->store, TEAM(login), nth(0), NULL, ids, COUNT(ids),
                                         &count, NULL),
                     GESTA_OK);
    assert_int_equal(count, 1);
    assert_runs(fixture, GESTA_VALUE(leave, nth(n)));
    gesta_cursor cursor = {
        db_number(fixture->db, "SELECT last_value - 1 FROM gesta.event_position"), {{0}}};
    for (int i = 0; i < 2; i++)
        assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                         0);
}

static void grow(struct fixture *fixture)
{
    db_run(
        fixture->db,
        "CREATE TEMP TABLE many AS SELECT gen_random_uuid() AS id FROM generate_series(1, 100000);"
        "INSERT INTO gesta.event SELECT nextval('gesta.event_position'), 1, now(), id, id, 2, "
        "'Member', 'Closed', '{}' FROM many;"
        "INSERT INTO gesta.set_constraint SELECT id, id, 1 FROM many;"
        "INSERT INTO gesta.set_secondary_index SELECT gen_random_uuid(), id, 3 FROM many;"
        "INSERT INTO gesta.snapshot SELECT 1, id, id, id, id, 'Member', '{}' FROM many;"
        "INSERT INTO gesta.abandoned_attempt SELECT id FROM many; DROP TABLE many");
}

static int64_t buffers_read(struct fixture *fixture)
{
    db_run(fixture->db, "SELECT pg_stat_force_next_flush()");
    return db_number(fixture->db, "SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + "
                                  "idx_blks_hit) FROM pg_statio_user_tables");
}

/* A scan of any one table or index would read 400 buffers or more each time. */
static void plans_made_on_empty_tables_stay_right_when_they_grow(void **state)
{
    struct fixture *fixture = *state;
    for (int analyzed = 0; analyzed < 3; analyzed++) {
        fixture->store = fixture_open(fixture, (gesta_options){.no_cache = true});
        const char *const tables[] = {"event", "set_constraint", "set_secondary_index", "snapshot",
                                      "abandoned_attempt"};
        if (analyzed == 2)
            assert_runs(fixture, JOIN(99, "first", .team = "first"));
        for (size_t i = 0; i < COUNT(tables); i++)
            db_run(fixture->db, "ALTER TABLE gesta.%s SET (autovacuum_enabled = off); %s%s",
                   tables[i], analyzed ? "ANALYZE gesta." : "--", tables[i]);
        for (uint64_t n = 1; n <= 6; n++)
            use_everything(fixture, n);
        grow(fixture);
        int64_t before = buffers_read(fixture);
        for (uint64_t n = 11; n <= 40; n++)
            use_everything(fixture, n);
        gesta_store_close(fixture->store);
        fixture->store = NULL;
        db_await(fixture->db, "SELECT count(*) = 0 FROM pg_stat_activity WHERE "
                              "datname = current_database() AND application_name = 'gesta'");
        assert_in_range((buffers_read(fixture) - before) / 30, 30, 250);
        db_run(fixture->db, "DROP SCHEMA gesta CASCADE");
    }
}

enum {
    PROCESSES = 32,
    COMMANDS = 600,
    LARGE_FLUSH = 333
};

/* A full batch, and then one flush that needs as many locks as a flush may. */
static bool send_full_batches(void *context, size_t number)
{
    struct fixture *fixture = context;
    static char logins[COMMANDS + LARGE_FLUSH][16];
    static struct join joins[COMMANDS + LARGE_FLUSH];
    static gesta_value commands[COMMANDS + LARGE_FLUSH];
    static gesta_result results[COMMANDS];
    for (size_t i = 0; i < COUNT(joins); i++) {
        (void)snprintf(logins[i], sizeof logins[i], "m%zu", number * 1000 + i);
        joins[i] =
            (struct join){.id = nth(number * 1000 + i + 1), .login = logins[i], .team = logins[i]};
        commands[i] = (gesta_value){&join_type, &joins[i]};
    }
    gesta_options options = {.dsn = fixture->db->dsn, .connections = 2, .timeout_ms = 120000};
    gesta_unit *unit = NULL;
    bool fine = !gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error) &&
                !gesta_execute_batch(fixture->store, commands, COMMANDS, NULL, results) &&
                !gesta_unit_open(fixture->store, NULL, &unit, &fixture->error);
    for (size_t i = COMMANDS; fine && i < COUNT(joins); i++)
        gesta_emit(unit, gesta_create(unit, &member_type, joins[i].id),
                   GESTA_VALUE(joined, .login = logins[i], .team = logins[i]));
    fine = fine && !gesta_unit_flush(unit, &fixture->error);
    gesta_unit_close(unit);
    gesta_store_close(fixture->store);
    return fine;
}

/* Slow commits make the transactions pile up. Without a bound they would hold 32,000 locks. */
static void many_processes_leave_room_in_the_lock_table(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(fixture_open(fixture, (gesta_options){0}));
    db_run(fixture->db, "CREATE FUNCTION gesta.dawdle() RETURNS trigger LANGUAGE plpgsql AS "
                        "'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';"
                        "CREATE TRIGGER dawdle AFTER INSERT ON gesta.event "
                        "EXECUTE FUNCTION gesta.dawdle()");
    int64_t room =
        db_number(fixture->db, "SELECT current_setting('max_locks_per_transaction')::int "
                               "* current_setting('max_connections')::int");
    int64_t most = 0;
    size_t successes = 0;
    forks_start(PROCESSES, send_full_batches, fixture);
    while (forks_running(&successes)) {
        int64_t held = db_number(fixture->db, "SELECT count(*) FROM pg_locks WHERE NOT fastpath");
        most = held > most ? held : most;
        db_run(fixture->db, "SELECT count(pg_advisory_xact_lock(n)), pg_sleep(0.02) "
                            "FROM generate_series(1, 1000) n"); /* another application */
    }
    assert_int_equal(successes, PROCESSES);
    assert_in_range(most, 1000, room);
    assert_string_equal(row_counts(fixture), "29856 29856 29856");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(plans_made_on_empty_tables_stay_right_when_they_grow),
        BARE_TEST(many_processes_leave_room_in_the_lock_table),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
