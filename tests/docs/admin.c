#include "tests/docs/race.h"

#include "admin.inc"

static void make_admins(struct race *race, size_t count)
{
    assert_alone(race, GESTA_EMPTY(create_root), "Ok");
    for (size_t i = 0; i < count; i++)
        assert_alone(race, GESTA_VALUE(create_user, root_id, id_of(i), true), "Ok");
}

static void the_first_admin_is_created_once(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < 2 * RACE_THREADS; i++)
        race_add(race, GESTA_EMPTY(create_root));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 1);
    assert_int_equal(race_tally(race, "AlreadyExists"), 2 * RACE_THREADS - 1);
}

static void a_plain_user_and_a_stranger_are_refused(void **state)
{
    struct race *race = *state;
    make_admins(race, 1);
    assert_alone(race, GESTA_VALUE(create_user, id_of(0), id_of(1), false), "Ok");
    assert_alone(race, GESTA_VALUE(create_user, id_of(1), id_of(2), false), "NotAnAdmin");
    assert_alone(race, GESTA_VALUE(create_user, id_of(2), id_of(2), true), "NotAnAdmin");
    assert_alone(race, GESTA_VALUE(demote, id_of(1), id_of(0)), "NotAnAdmin");
}

static void nobody_is_created_by_an_admin_after_their_demotion(void **state)
{
    struct race *race = *state;
    const size_t admins = 8;
    const size_t each = 25;
    make_admins(race, admins);
    for (size_t i = 0; i < admins * each; i++)
        race_add(race, i % each == each / 2
                           ? GESTA_VALUE(demote, root_id, id_of(i / each))
                           : GESTA_VALUE(create_user, id_of(i / each), id_of(admins + i), false));
    race_run(race);
    size_t passed = race_tally(race, "Ok");
    assert_int_equal(passed + race_tally(race, "NotAnAdmin"), admins * each);
    assert_int_equal(events_of_type(race, &demoted_type), admins);
    assert_int_equal(events_of_type(race, &user_created_type), 1 + passed);
    assert_int_equal(db_number(race->db, "SELECT count(*) FROM gesta.event c JOIN gesta.event d "
                                         "ON d.aggregate_id::text = c.data ->> 'by' "
                                         "WHERE d.type = 'Demoted' AND c.position > d.position"),
                     0);
}

static void of_two_admins_who_demote_each_other_one_remains(void **state)
{
    struct race *race = *state;
    const size_t admins = 48;
    make_admins(race, admins);
    for (size_t i = 0; i < admins; i++)
        race_add(race, GESTA_VALUE(demote, id_of(i), id_of(i ^ 1)));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), admins / 2);
    for (size_t i = 0; i < admins; i++) {
        const struct user *user = state_of(race, &user_type, id_of(i));
        assert_string_equal(race_outcome(race, i), user->admin ? "Ok" : "NotAnAdmin");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(the_first_admin_is_created_once),
        RACE_TEST(a_plain_user_and_a_stranger_are_refused),
        RACE_TEST(nobody_is_created_by_an_admin_after_their_demotion),
        RACE_TEST(of_two_admins_who_demote_each_other_one_remains),
    };
    return race_tests(wire, tests, COUNT(tests));
}
