/* Queries that a standby answers. */
#include "handlers/store/store.h"
#include "tests/support/pair.h"

#include <unistd.h>

static int64_t balance_from(struct fixture *fixture, gesta_source source)
{
    gesta_value state;
    assert_status(gesta_query_state(fixture->store, &wallet_type, nth(1), NULL,
                                    &(gesta_call){.source = source}, &state, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    int64_t balance = GESTA_AS(state, wallet)->balance;
    gesta_value_free(state);
    return balance;
}

static void await_connection(struct fixture *fixture)
{
    balance_from(fixture, GESTA_STANDBY);
    for (int tries = 0; !engine_is_connected(fixture->store->standby.engine); tries++, usleep(5000))
        assert_true(tries < 6000);
}

static void await_replay(struct pair *pair)
{
    db_await(&pair->standby->db,
             text_of("SELECT pg_last_wal_replay_lsn() >= '%s'",
                     db_text(pair->fixture.db, "SELECT pg_current_wal_flush_lsn()")));
}

/* The standby has a balance of 10, and goes on receiving but shows nothing more. */
static void fall_behind(struct pair *pair)
{
    assert_runs(&pair->fixture, PAY(0, 1, 10));
    await_replay(pair);
    await_connection(&pair->fixture);
    db_run(&pair->standby->db, "SELECT pg_wal_replay_pause()");
    db_await(&pair->standby->db, "SELECT pg_get_wal_replay_pause_state() = 'paused'");
}

static bool count_record(void *context, UNUSED const gesta_record *record)
{
    return ++*(int *)context;
}

static void each_kind_of_query_lags_only_if_it_may(void **state)
{
    struct fixture *fixture = *state;
    fall_behind(*state);
    assert_runs(fixture, PAY(0, 1, 5));
    assert_runs(fixture, JOIN(2, "ada", .team = "a"));
    const gesta_source sources[] = {GESTA_STANDBY, GESTA_STANDBY_CAUGHT_UP, GESTA_PRIMARY};
    for (size_t i = 0; i < COUNT(sources); i++) {
        const gesta_call call = {.source = sources[i]};
        bool is_current = sources[i] != GESTA_STANDBY;
        assert_int_equal(balance_from(fixture, sources[i]), is_current ? 15 : 10);
        assert_int_equal(
            gesta_query_owner(fixture->store, LOGIN("ada"), &call, &(gesta_ref){0}, NULL),
            is_current ? GESTA_OK : GESTA_NOT_FOUND);
        int64_t number = -1;
        assert_int_equal(gesta_query_count(fixture->store, TEAM("a"), &call, &number, NULL),
                         GESTA_OK);
        assert_int_equal(number, is_current);
        gesta_value wallet;
        assert_int_equal(gesta_query_states(fixture->store, &(gesta_ref){&wallet_type, nth(1)}, 1,
                                            &call, &wallet, &number, NULL),
                         GESTA_OK);
        gesta_value_free(wallet);
        assert_int_equal(number, 1 + is_current);
        int records = 0;
        assert_int_equal(gesta_raw_read(fixture->store, wallet_type.name, nth(1), 0, &call,
                                        count_record, &records, NULL),
                         GESTA_OK);
        assert_int_equal(records, 1 + is_current);
    }
}

static int64_t cached_version(struct fixture *fixture)
{
    const struct aggregate_type *type = domain_aggregate_named(fixture->domain, wallet_type.name);
    struct aggregate *image = cache_get(&fixture->store->cache, type, nth(1), NULL);
    int64_t version = aggregate_version(image);
    aggregate_release(image);
    return version;
}

static void a_standby_neither_touches_the_cache_nor_decides_a_command(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    const gesta_call call = {.source = GESTA_STANDBY};
    fall_behind(pair);
    assert_runs(fixture, PAY(0, 1, 5));
    assert_int_equal(balance_from(fixture, GESTA_STANDBY), 10);
    assert_int_equal(cached_version(fixture), 2);

    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = pair->dsn});
    await_connection(fixture);
    assert_int_equal(balance_from(fixture, GESTA_STANDBY), 10);
    assert_int_equal(cached_version(fixture), 0);
    gesta_unit *unit = NULL;
    assert_status(gesta_unit_open(fixture->store, &call, &unit, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_int_equal(((const struct wallet *)gesta_load(unit, &wallet_type, nth(1)))->balance, 15);
    gesta_unit_close(unit);
    assert_string_equal(run_with(fixture, call, PAY(1, 0, 15)), "Ok");
}

static void a_standby_that_keeps_up_shows_each_write_at_once(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    gesta_store *writer = fixture_open(fixture, (gesta_options){.dsn = pair->dsn});
    assert_runs(fixture, PAY(0, 1, 0));
    await_replay(pair);
    await_connection(fixture);
    for (int64_t paid = 1; paid <= 100; paid++) {
        assert_string_equal(run_on(writer, PAY(0, 1, 1)), "Ok");
        assert_int_equal(balance_from(fixture, GESTA_STANDBY_CAUGHT_UP), paid);
    }
    gesta_store_close(writer);

    /* The standby itself answers, and the primary only says how far it has got. */
    await_replay(pair);
    assert_int_equal(balance_from(fixture, GESTA_STANDBY_CAUGHT_UP), 100);
    assert_int_equal(db_number(fixture->db,
                               "SELECT count(*) FROM (SELECT query FROM pg_stat_activity "
                               "WHERE application_name = 'gesta' ORDER BY query_start "
                               "DESC LIMIT 1) last WHERE query LIKE '%%bookmark%%'"),
                     1);

    /* One that is as far along in another history has not caught up. */
    const char *ask =
        "SELECT count(*) FROM gesta.has_replayed('0/1 ' || (SELECT position || ' ' ||";
    assert_int_equal(db_number(&pair->standby->db, "%s id FROM gesta.event LIMIT 1))", ask), 1);
    assert_int_equal(
        db_number(&pair->standby->db, "%s gen_random_uuid() FROM gesta.event LIMIT 1))", ask), 0);
}

static void the_primary_stands_in_for_a_standby_that_is_silent_or_dead(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    fall_behind(pair);
    assert_runs(fixture, PAY(0, 1, 5));
    server_freeze(pair->standby);
    assert_int_equal(balance_from(fixture, GESTA_STANDBY), 15);
    server_kill(pair->standby);
    assert_int_equal(balance_from(fixture, GESTA_STANDBY), 15);
    server_restart(pair->standby);
    await_connection(fixture);
    await_replay(pair);
    server_kill(pair->primary);
    assert_int_equal(balance_from(fixture, GESTA_STANDBY), 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(each_kind_of_query_lags_only_if_it_may),
        PAIR_TEST(a_standby_neither_touches_the_cache_nor_decides_a_command),
        PAIR_TEST(a_standby_that_keeps_up_shows_each_write_at_once),
        PAIR_TEST(the_primary_stands_in_for_a_standby_that_is_silent_or_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
