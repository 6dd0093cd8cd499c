/* Whatever a snapshot holds, a state equals a full replay. */
#include "tests/support/fixture.h"

struct ledger {
    int64_t sum;
    int64_t *large; /* the amounts of 1,000 or more */
    size_t large_count;
    const char *note;
    bool listed, forgotten;
};
#define LEDGER_FIELDS                                                 \
    GESTA_FIELD(ledger, sum), GESTA_LIST(ledger, large, large_count), \
        GESTA_OPTIONAL(ledger, note), GESTA_FIELD(ledger, listed)
static GESTA_TYPE(ledger, "Wallet", LEDGER_FIELDS, GESTA_FIELD(ledger, forgotten));
static const gesta_type careless_type = {"Wallet", sizeof(struct ledger),
                                         (const gesta_field[]){LEDGER_FIELDS}, 4};

static int64_t applied, factor;

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    struct ledger *ledger = state;
    const struct moved *moved = GESTA_AS(event, moved);
    applied++;
    ledger->sum += factor * moved->amount;
    ledger->forgotten = true;
    ledger->note = moved->note ? moved->note : ledger->note;
    if (moved->amount >= 1000 && (ledger->large = gesta_arena_grow(
                                      arena, ledger->large, ledger->large_count, sizeof(int64_t))))
        ledger->large[ledger->large_count++] = moved->amount;
}

/* 1,500 events, the last 20 of them large. */
static void write_history(struct fixture *fixture, int64_t small)
{
    gesta_store *store = fixture->store =
        fixture_open(fixture, (gesta_options){.no_snapshots = true});
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < 1500; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)),
                   GESTA_VALUE(moved, i < 1480 ? small : 1000, i == 0 ? "first \u00e9" : NULL));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_store_close(store);
    fixture->store = NULL;
}

/* Loads the ledger in a store of its own, checks it, and gives how many events that applied. */
static int64_t load(struct fixture *fixture, const gesta_type *type, uint32_t revision, int64_t sum)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, type, apply, GESTA_TYPES(&moved_type));
    gesta_revision(domain, type, revision);
    factor = revision + 1;
    applied = 0;
    gesta_store *store = NULL;
    gesta_value state;
    assert_int_equal(
        gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn}, &store, NULL), 0);
    assert_status(gesta_query_state(store, type, nth(1), NULL, NULL, &state, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    const struct ledger *ledger = state.data;
    assert_int_equal(ledger->sum, sum);
    assert_int_equal(ledger->large_count, 20);
    assert_int_equal(ledger->large[19], 1000);
    assert_string_equal(ledger->note, "first \u00e9");
    assert_true(ledger->forgotten);
    gesta_value_free(state);
    gesta_store_close(store);
    gesta_domain_free(domain);
    return applied;
}

enum {
    SUM = 1480 + 20000
};

static void a_long_replay_leaves_a_snapshot_for_the_next(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.snapshot"), 0);
    assert_int_equal(load(fixture, &ledger_type, 0, SUM), 1500);
    assert_int_equal(load(fixture, &ledger_type, 0, SUM), 0);
}

static void commits_leave_snapshots_and_short_streams_have_none(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 2, 1));
    static gesta_value commands[2000];
    static gesta_result results[COUNT(commands)];
    gesta_value pay = PAY(0, 1, 1);
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = pay;
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    for (size_t i = 0; i < COUNT(commands); i++)
        gesta_value_free(results[i].reply);
    db_await(fixture->db, "SELECT coalesce(min(version), 0) > 1400 FROM gesta.snapshot");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.snapshot "
                                            "WHERE (state->>'balance')::int = version"),
                     1);
    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(balance_of(cold, 1), 2000);
    gesta_store_close(cold);
}

static void a_snapshot_of_other_code_is_not_used(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(balance_of(fixture->store, 1), SUM); /* another shape */
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.snapshot");
    assert_int_equal(load(fixture, &ledger_type, 0, SUM), 1500);
    assert_int_equal(load(fixture, &ledger_type, 1, 2L * SUM), 1500); /* another revision */
    assert_int_equal(load(fixture, &ledger_type, 1, 2L * SUM), 0);
}

static void a_damaged_snapshot_is_replayed_over_and_replaced(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1);
    load(fixture, &ledger_type, 0, SUM);
    const char *const damages[] = {"state = replace(state::text, '21480', '21481')::json",
                                   "state = '[]'", "version = 1499", "version = 9999",
                                   "head = gen_random_uuid()"};
    for (size_t i = 0; i < COUNT(damages); i++) {
        db_run(fixture->db, "UPDATE gesta.snapshot SET %s", damages[i]);
        assert_int_equal(load(fixture, &ledger_type, 0, SUM), 1500);
        assert_int_equal(load(fixture, &ledger_type, 0, SUM), 0);
    }
}

static void an_older_snapshot_is_caught_up_and_one_of_another_past_is_not_used(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1);
    load(fixture, &ledger_type, 0, SUM);
    db_run(fixture->db, "CREATE TABLE gesta.older AS TABLE gesta.snapshot");
    db_run(fixture->db,
           "INSERT INTO gesta.event SELECT position + 1500, version + 1500, recorded_at, "
           "gen_random_uuid(), aggregate_id, size, aggregate_type, type, data "
           "FROM gesta.event WHERE version <= 1000");
    assert_int_equal(load(fixture, &ledger_type, 0, SUM + 1000), 1000);
    db_run(fixture->db, "TRUNCATE gesta.snapshot; INSERT INTO gesta.snapshot TABLE gesta.older");
    assert_int_equal(load(fixture, &ledger_type, 0, SUM + 1000), 1000);

    db_run(fixture->db, "TRUNCATE gesta.snapshot, gesta.event; "
                        "INSERT INTO gesta.snapshot TABLE gesta.older");
    write_history(fixture, 2);
    assert_int_equal(load(fixture, &ledger_type, 0, SUM + 1480), 1500);
}

static void a_state_that_json_would_not_carry_whole_gets_no_snapshot(void **state)
{
    struct fixture *fixture = *state;
    write_history(fixture, 1);
    assert_int_equal(load(fixture, &careless_type, 0, SUM), 1500);
    assert_int_equal(load(fixture, &careless_type, 0, SUM), 1500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_long_replay_leaves_a_snapshot_for_the_next),
        FIXTURE_TEST(commits_leave_snapshots_and_short_streams_have_none),
        BARE_TEST(a_snapshot_of_other_code_is_not_used),
        BARE_TEST(a_damaged_snapshot_is_replayed_over_and_replaced),
        BARE_TEST(an_older_snapshot_is_caught_up_and_one_of_another_past_is_not_used),
        BARE_TEST(a_state_that_json_would_not_carry_whole_gets_no_snapshot),
    };
    return RUN_FIXTURE_TESTS(tests);
}
