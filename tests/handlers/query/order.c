/* What the log's order rests on, and where it cannot be had. */
#include "tests/support/fixture.h"
#include "tests/support/server.h"

#include <sched.h>
#include <stdio.h>

enum {
    MEMBERS = 6,
    ROUNDS = 40
};

/* Each member tries for one login and gives it up again: alone, or in a batch with its neighbour.
 */
static void pass_login_around(void *context, size_t number)
{
    gesta_store **stores = context;
    char own[2][16];
    uint64_t me = 1 + 2 * number;
    for (uint64_t i = 0; i < 2; i++)
        (void)snprintf(own[i], sizeof own[i], "m%d", (int)(me + i));
    const gesta_value commands[] = {RENAME(me, "prize"), RENAME(me, own[0]),
                                    RENAME(me + 1, "prize"), RENAME(me + 1, own[1])};
    gesta_result results[COUNT(commands)];
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; round % 2 && i < COUNT(commands); i++)
            run_on(stores[number], commands[i]);
        if (round % 2 == 0 &&
            gesta_execute_batch(stores[number], commands, COUNT(commands), NULL, results))
            sched_yield(); /* to the holder */
    }
}

struct custody {
    gesta_id holder;
    int claims, overlaps;
};

static bool follow_login(void *context, const gesta_record *record,
                         UNUSED const gesta_type *aggregate, gesta_value event)
{
    struct custody *custody = context;
    if (event.type == &renamed_type &&
        strcmp(((const struct named *)event.data)->login, "prize") == 0) {
        custody->claims++;
        custody->overlaps += !gesta_id_is_nil(custody->holder);
        custody->holder = record->aggregate_id;
    } else if (gesta_id_equal(custody->holder, record->aggregate_id)) {
        custody->holder = (gesta_id){0};
    }
    return true;
}

static void a_release_comes_before_the_claim_that_follows_it(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *stores[MEMBERS / 2];
    for (uint64_t n = 1; n <= MEMBERS; n++)
        assert_runs(fixture, JOIN(n, text_of("m%d", (int)n)));
    for (size_t i = 0; i < COUNT(stores); i++)
        stores[i] = fixture_open(fixture, (gesta_options){0});
    in_threads(COUNT(stores), pass_login_around, stores);
    for (size_t i = 0; i < COUNT(stores); i++)
        gesta_store_close(stores[i]);
    struct custody custody = {0};
    assert_false(
        gesta_log_read(fixture->store, &(gesta_cursor){0}, NULL, follow_login, &custody, NULL));
    assert_true(custody.claims > 1);
    assert_int_equal(custody.overlaps, 0);
}

#define READ_LOG "SELECT * FROM gesta.read_log(0, NULL, 10, 1000)"

static void the_log_is_not_read_in_a_snapshot_older_than_the_horizon(void **state)
{
    struct fixture *fixture = *state;
    PGconn *reader = db_connect(fixture->db);
    db_run_on(reader, READ_LOG);
    db_run_on(reader, "BEGIN ISOLATION LEVEL REPEATABLE READ");
    PGresult *result = PQexec(reader, READ_LOG);
    assert_contains(PQresultErrorMessage(result), "needs READ COMMITTED");
    PQclear(result);
    PQfinish(reader);
}

/* A reader in SQL may start from the horizon, which a commit that was undone has moved on. */
static void sql_reads_an_empty_page_beyond_the_last_event(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "SELECT nextval('gesta.event_position')");
    assert_int_equal(
        db_number(fixture->db,
                  "SELECT count(*) FROM gesta.read_log(gesta.horizon(), NULL, 10, 1000)"),
        0);
}

static void the_log_is_not_read_on_a_standby(UNUSED void **state)
{
    struct server *primary = server_create("");
    gesta_options options = {.dsn = primary->db.dsn, .schema = "gesta"};
    assert_int_equal(gesta_schema_migrate(&options, NULL), GESTA_OK);
    struct server *standby = server_follow(primary, "");
    struct program *run = RUN("psql", "-X", "-d", standby->db.dsn, "-c", READ_LOG);
    server_remove(standby);
    server_remove(primary);
    assert_contains(assert_exit(run, 1)->err, "read the log on the primary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_release_comes_before_the_claim_that_follows_it),
        FIXTURE_TEST(the_log_is_not_read_in_a_snapshot_older_than_the_horizon),
        FIXTURE_TEST(sql_reads_an_empty_page_beyond_the_last_event),
        cmocka_unit_test(the_log_is_not_read_on_a_standby),
    };
    return RUN_FIXTURE_TESTS(tests);
}
