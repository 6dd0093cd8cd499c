#include "tests/docs/race.h"
#include "tests/support/program.h"

#include "reserved.inc"

enum {
    LOGINS = 9
};

static const int64_t day_us = INT64_C(86400000000);

static void open_and_close_long_ago(struct race *race, size_t id, const char *login)
{
    assert_alone(race, GESTA_VALUE(open_account, id_of(id), login), "Ok");
    gesta_unit *unit = NULL;
    gesta_error error;
    assert_status(gesta_unit_open(race->stores[0], NULL, &unit, &error), GESTA_OK, error);
    gesta_emit(unit, gesta_load(unit, &account_type, id_of(id)),
               GESTA_VALUE(account_closed, {gesta_now(unit).unix_us - day_us}));
    assert_status(gesta_unit_flush(unit, &error), GESTA_OK, error);
    gesta_unit_close(unit);
}

static void race_for_logins(struct race *race)
{
    for (size_t i = 0; i < LOGINS * RACE_THREADS; i++)
        race_add(race,
                 GESTA_VALUE(open_account, id_of(LOGINS + i), text_of("L%zu", i / RACE_THREADS)));
    race_run(race);
}

static void nobody_gets_a_login_that_is_in_use_or_reserved(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < LOGINS; i++) {
        assert_alone(race, GESTA_VALUE(open_account, id_of(i), text_of("l%zu", i)), "Ok");
        if (i % 2)
            assert_alone(race, GESTA_VALUE(close_account, id_of(i)), "Ok");
    }
    race_for_logins(race);
    assert_int_equal(race_tally(race, "LoginTaken"), LOGINS * RACE_THREADS);
    assert_int_equal(events_of_type(race, &account_deleted_type), 0);
}

static void one_newcomer_gets_a_login_whose_reservation_is_over(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < LOGINS; i++)
        open_and_close_long_ago(race, i, text_of("l%zu", i));
    race_for_logins(race);
    assert_int_equal(race_tally(race, "Ok"), LOGINS);
    assert_int_equal(events_of_type(race, &account_deleted_type), LOGINS);
    for (size_t i = 0; i < LOGINS * RACE_THREADS; i++) {
        gesta_id holder =
            holder_of(race, GESTA_VALUE(unique_login, text_of("l%zu", i / RACE_THREADS)));
        assert_string_equal(race_outcome(race, i),
                            gesta_id_equal(holder, id_of(LOGINS + i)) ? "Ok" : "LoginTaken");
    }
}

static gesta_scenario *ada_at(struct race *race, int64_t now_us)
{
    gesta_scenario *s = gesta_scenario_new(race->domain);
    gesta_given_time(s, (gesta_time){now_us});
    gesta_given(s, &account_type, id_of(0), GESTA_VALUE(account_opened, "ada"));
    return s;
}

static void the_reservation_lasts_exactly_thirty_days(void **state)
{
    gesta_value closed = GESTA_VALUE(account_closed, {31 * day_us});
    gesta_scenario *s = ada_at(*state, day_us);
    gesta_when(s, GESTA_VALUE(close_account, id_of(0)));
    gesta_then(s, &account_type, id_of(0), closed);
    assert_true(gesta_scenario_end(s, stderr));

    s = ada_at(*state, 31 * day_us - 1);
    gesta_given(s, &account_type, id_of(0), closed);
    gesta_when(s, GESTA_VALUE(open_account, id_of(1), "ada"));
    gesta_then_refused(s, &login_taken);
    assert_true(gesta_scenario_end(s, stderr));

    s = ada_at(*state, 31 * day_us);
    gesta_given(s, &account_type, id_of(0), closed);
    gesta_when(s, GESTA_VALUE(open_account, id_of(1), "ada"));
    gesta_then(s, &account_type, id_of(0), GESTA_EMPTY(account_deleted));
    gesta_then(s, &account_type, id_of(1), GESTA_VALUE(account_opened, "ada"));
    assert_true(gesta_scenario_end(s, stderr));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(nobody_gets_a_login_that_is_in_use_or_reserved),
        RACE_TEST(one_newcomer_gets_a_login_whose_reservation_is_over),
        RACE_TEST(the_reservation_lasts_exactly_thirty_days),
    };
    return race_tests(wire, tests, COUNT(tests));
}
