/* Many callers at once. Two stores stand for two processes: they share nothing but the server. */
#include "tests/support/fixture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct race {
    gesta_store *stores[2];
    gesta_unit *units[20];
    const char *outcomes[64];
    PGconn *blocker;
    atomic_int wins, surprises, over;
};

static struct race race_at(struct fixture *fixture)
{
    return (struct race){.stores = {fixture->store, fixture_open(fixture, (gesta_options){0})}};
}

static void count(struct race *race, const char *outcome, const char *loss)
{
    if (strcmp(outcome, "Ok") == 0)
        race->wins++;
    else if (!loss || strcmp(outcome, loss) != 0)
        race->surprises++;
}

static void finish(struct race *race, int wins)
{
    gesta_store_close(race->stores[1]);
    assert_int_equal(race->surprises, 0);
    assert_int_equal(race->wins, wins);
}

static void flush_unit(void *context, size_t number)
{
    struct race *race = context;
    gesta_error error;
    (void)!gesta_unit_flush(race->units[number], &error);
    count(race, gesta_error_name(&error), "Conflict");
    gesta_unit_close(race->units[number]);
}

static void of_twenty_writers_at_one_version_one_wins(void **state)
{
    struct fixture *fixture = *state;
    struct race race = race_at(fixture);
    for (int round = 0; round < 2; round++) { /* on a new aggregate, then on an existing one */
        for (size_t i = 0; i < COUNT(race.units); i++) {
            char text[32];
            (void)snprintf(text, sizeof text, "%d-%zu", round, i);
            assert_int_equal(gesta_unit_open(race.stores[i % 2], NULL, &race.units[i], NULL), 0);
            gesta_emit(race.units[i], gesta_get(race.units[i], &member_type, nth(1)),
                       GESTA_VALUE(joined, text, text, text));
        }
        in_threads(COUNT(race.units), flush_unit, &race);
        assert_string_equal(row_counts(fixture), round ? "2 2 1" : "1 2 1");
    }
    finish(&race, 2);
}

static void claim_logins(void *context, size_t number)
{
    struct race *race = context;
    for (size_t i = 0; i < 50; i++) {
        char login[16];
        (void)snprintf(login, sizeof login, "user%zu", i);
        count(race, run_on(race->stores[number % 2], JOIN(number * 100 + i + 1, login)),
              "LoginTaken");
    }
}

static void each_login_has_one_winner_and_every_loser_gets_its_reason(void **state)
{
    struct fixture *fixture = *state;
    struct race race = race_at(fixture);
    in_threads(32, claim_logins, &race);
    finish(&race, 50);
    assert_string_equal(row_counts(fixture), "50 50 0");
}

static void cross(void *context, size_t number)
{
    struct race *race = context;
    gesta_store *store = race->stores[number % 2];
    uint64_t one = 1 + number / 2 % 2;
    for (size_t i = 0; i < 25; i++) {
        count(race, run_on(store, PAY(one, 3 - one, 1)), NULL);
        count(race, run_on(store, GESTA_VALUE(swap, nth(one), nth(3 - one))), NULL);
        const char *outcome = run_on(store, RENAME(2 + one, (i + one) % 2 ? "p" : "q"));
        race->surprises += strcmp(outcome, "Ok") != 0 && strcmp(outcome, "LoginTaken") != 0;
    }
}

static void crossing_commands_never_deadlock(void **state)
{
    struct fixture *fixture = *state;
    const char *const logins[] = {"a", "b", "p", "q"};
    for (uint64_t i = 1; i <= 4; i++) {
        assert_runs(fixture, JOIN(i, logins[i - 1]));
        assert_runs(fixture, PAY(0, i, 1000));
    }
    struct race race = race_at(fixture);
    in_threads(8, cross, &race);
    finish(&race, 400);
    assert_int_equal(balance_of(fixture->store, 1), 1000);
    assert_login(fixture, 1, "a");
    assert_login(fixture, 3, "p");
}

static void withdraw(void *context, size_t number)
{
    struct race *race = context;
    for (size_t i = 0; i < 20; i++)
        count(race, run_on(race->stores[number % 2], PAY(1, 2 + i % 3, 1)), "NoFunds");
}

static void a_busy_wallet_is_never_overdrawn(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 500));
    struct race race = race_at(fixture);
    in_threads(32, withdraw, &race);
    finish(&race, 500);
    assert_int_equal(balance_of(fixture->store, 1), 0);
    assert_int_equal(balance_of(fixture->store, 2) + balance_of(fixture->store, 3) +
                         balance_of(fixture->store, 4),
                     500);
}

static void take_a_seat(void *context, size_t number)
{
    struct race *race = context;
    for (size_t team = 0; team < 4; team++) {
        char login[16];
        char name[2] = {(char)('a' + team), '\0'};
        (void)snprintf(login, sizeof login, "%s%zu", name, number);
        count(race,
              run_on(race->stores[number % 2],
                     JOIN(number * 10 + team + 1, login, .team = name, .seated = true)),
              "TeamFull");
    }
}

static void a_counted_limit_holds_under_a_race(void **state)
{
    struct fixture *fixture = *state;
    struct race race = race_at(fixture);
    in_threads(24, take_a_seat, &race);
    finish(&race, 4 * TEAM_SEATS);
}

/* Either wallet may go negative while their sum does not. */
static gesta_status draw_on_both(gesta_unit *unit, void *argument)
{
    const uint64_t *own = argument;
    const struct wallet *mine = gesta_load(unit, &wallet_type, nth(*own));
    const struct wallet *other = gesta_load(unit, &wallet_type, nth(3 - *own));
    if (mine->balance + other->balance < 1)
        return gesta_refuse(unit, &no_funds);
    return gesta_emit(unit, mine, GESTA_VALUE(moved, .amount = -1));
}

static void draw(void *context, size_t number)
{
    struct race *race = context;
    uint64_t own = 1 + number / 2 % 2;
    for (size_t i = 0; i < 10; i++)
        count(race, run_on(race->stores[number % 2], SCRIPT(draw_on_both, &own)), "NoFunds");
}

static void write_skew_is_impossible(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 40));
    assert_runs(fixture, PAY(0, 2, 40));
    struct race race = race_at(fixture);
    in_threads(16, draw, &race);
    finish(&race, 80);
}

static gesta_status pay_slowly(gesta_unit *unit, UNUSED void *argument)
{
    const struct wallet *wallet = gesta_get(unit, &wallet_type, nth(1));
    usleep(20000);
    return gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 0));
}

static void race_a_slow_handler(void *context, size_t number)
{
    struct race *race = context;
    for (int i = 0; number == 0 && i < 5; i++)
        count(race, run_on(race->stores[0], SCRIPT(pay_slowly, NULL)), NULL);
    race->over |= number == 0;
    while (!race->over)
        race->surprises += strcmp(run_on(race->stores[0], PAY(0, 1, 1)), "Ok") != 0;
}

static void a_slow_handler_gets_its_turn_on_a_busy_aggregate(void **state)
{
    struct race race = {.stores = {((struct fixture *)*state)->store}};
    in_threads(9, race_a_slow_handler, &race);
    finish(&race, 5);
}

static void join_or_poison(void *context, size_t number)
{
    struct race *race = context;
    char login[16];
    (void)snprintf(login, sizeof login, "m%zu", number);
    race->outcomes[number] = run_on(race->stores[0], JOIN(number + 1, login));
}

/* The first transactions sleep, so that the others have to share one. */
static void concurrent_commands_share_transactions_but_not_failures(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db, "ALTER TABLE gesta.event ADD CHECK (data::text !~ '\"m(7|40)\"');"
                        "CREATE FUNCTION gesta.dawdle() RETURNS trigger LANGUAGE plpgsql AS "
                        "'BEGIN PERFORM pg_sleep(0.03); RETURN NULL; END';"
                        "CREATE TRIGGER dawdle BEFORE INSERT ON gesta.event "
                        "EXECUTE FUNCTION gesta.dawdle()");
    struct race race = {.stores = {fixture->store}};
    in_threads(COUNT(race.outcomes), join_or_poison, &race);
    for (size_t i = 0; i < COUNT(race.outcomes); i++)
        assert_string_equal(race.outcomes[i], i == 7 || i == 40 ? "Failed" : "Ok");
    assert_string_equal(row_counts(fixture), "62 62 0");
    assert_in_range(db_number(fixture->db, "SELECT count(DISTINCT xmin::text) FROM gesta.event"), 2,
                    40);
}

static void pass_the_blocked(void *context, size_t number)
{
    struct race *race = context;
    if (number < 6) {
        race->outcomes[number] = run_on(race->stores[0], RENAME(number + 1, "blocked"));
        return;
    }
    /* These finish while the others are blocked, or the test would never end. */
    for (uint64_t i = 0; i < 60; i++) {
        char login[16];
        (void)snprintf(login, sizeof login, "free%d", (int)i);
        count(race, run_on(race->stores[0], RENAME(i % 6 + 1, login)), NULL);
    }
    PQfinish(race->blocker);
}

static void a_blocked_command_stalls_nobody_not_even_on_its_own_aggregate(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t i = 1; i <= 6; i++)
        assert_runs(fixture, JOIN(i, (char[]){(char)('a' + i), '\0'}));
    struct race race = {.stores = {fixture->store},
                        .blocker = block_key(fixture, LOGIN("blocked"))};
    assert_string_equal(run_within(fixture, 300, JOIN(9, "blocked")), "Busy");
    assert_contains(fixture->error.message, "nothing was written");
    in_threads(7, pass_the_blocked, &race);
    for (size_t i = 0; i < 6; i++)
        count(&race, race.outcomes[i], "LoginTaken");
    finish(&race, 61);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(of_twenty_writers_at_one_version_one_wins),
        FIXTURE_TEST(each_login_has_one_winner_and_every_loser_gets_its_reason),
        FIXTURE_TEST(crossing_commands_never_deadlock),
        FIXTURE_TEST(a_busy_wallet_is_never_overdrawn),
        FIXTURE_TEST(a_counted_limit_holds_under_a_race),
        FIXTURE_TEST(write_skew_is_impossible),
        FIXTURE_TEST(a_slow_handler_gets_its_turn_on_a_busy_aggregate),
        FIXTURE_TEST(concurrent_commands_share_transactions_but_not_failures),
        FIXTURE_TEST(a_blocked_command_stalls_nobody_not_even_on_its_own_aggregate),
    };
    return RUN_FIXTURE_TESTS(tests);
}
