#include "tests/docs/race.h"

#include "seats.inc"

enum {
    ORGS = 6,
    SEATS = 5
};

static int64_t members_of(struct race *race, size_t org)
{
    int64_t count = 0;
    gesta_error error;
    assert_status(
        gesta_query_count(race->stores[2], GESTA_VALUE(seat_in, id_of(org)), NULL, &count, &error),
        GESTA_OK, error);
    return count;
}

static void found_organisations(struct race *race)
{
    for (size_t org = 0; org < ORGS; org++)
        assert_alone(race, GESTA_VALUE(set_seats, id_of(org), SEATS), "Ok");
}

static void exactly_the_seats_are_filled(void **state)
{
    struct race *race = *state;
    found_organisations(race);
    for (size_t i = 0; i < ORGS * RACE_THREADS; i++)
        race_add(race, GESTA_VALUE(join, id_of(i), id_of(i / RACE_THREADS)));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), ORGS * SEATS);
    assert_int_equal(race_tally(race, "NoSeatLeft"), ORGS * (RACE_THREADS - SEATS));
    for (size_t org = 0; org < ORGS; org++)
        assert_int_equal(members_of(race, org), SEATS);
}

static void the_limit_holds_while_it_is_lowered(void **state)
{
    struct race *race = *state;
    size_t lowering[ORGS];
    found_organisations(race);
    for (size_t org = 0; org < ORGS; org++) {
        lowering[org] = race_add(race, GESTA_VALUE(set_seats, id_of(org), 1));
        for (size_t i = 0; i < RACE_THREADS; i++)
            race_add(race, GESTA_VALUE(join, gesta_id_new(), id_of(org)));
    }
    race_run(race);
    size_t members = 0;
    for (size_t i = 0; i < ORGS; i++) {
        const struct organisation *org = state_of(race, &organisation_type, id_of(i));
        assert_string_equal(race_outcome(race, lowering[i]), org->seats == 1 ? "Ok" : "SeatsInUse");
        assert_int_equal(members_of(race, i), org->seats);
        members += org->seats;
    }
    assert_int_equal(race_tally(race, "NoSeatLeft"), ORGS * RACE_THREADS - members);
}

static void a_member_who_leaves_frees_one_seat(void **state)
{
    struct race *race = *state;
    found_organisations(race);
    for (size_t i = 0; i < SEATS; i++)
        assert_alone(race, GESTA_VALUE(join, id_of(i), id_of(0)), "Ok");
    for (size_t i = 0; i < RACE_THREADS; i++)
        race_add(race, GESTA_VALUE(leave, id_of(0)));
    for (size_t i = 0; i < RACE_THREADS; i++)
        race_add(race, GESTA_VALUE(join, gesta_id_new(), id_of(0)));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 2);
    assert_int_equal(race_tally(race, "NotFound"), RACE_THREADS - 1);
    assert_int_equal(race_tally(race, "NoSeatLeft"), RACE_THREADS - 1);
    assert_int_equal(members_of(race, 0), SEATS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(exactly_the_seats_are_filled),
        RACE_TEST(the_limit_holds_while_it_is_lowered),
        RACE_TEST(a_member_who_leaves_frees_one_seat),
    };
    return race_tests(wire, tests, COUNT(tests));
}
