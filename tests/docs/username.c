#include "tests/docs/race.h"
#include "tests/support/program.h"

#include "username.inc"

static bool holds(struct race *race, size_t user, gesta_value key)
{
    return gesta_id_equal(holder_of(race, key), id_of(user));
}

/* Every name is tried with every address, so the winners pair them all off. */
static void a_user_gets_both_keys_or_neither(void **state)
{
    struct race *race = *state;
    const size_t side = 8;
    for (size_t i = 0; i < side * side; i++)
        race_add(race, GESTA_VALUE(sign_up, id_of(i), text_of(i % 2 ? "n%zu" : "N%zu", i / side),
                                   text_of("%zu@example.org", i % side)));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), side);
    assert_int_equal(events_of_type(race, &signed_up_type), side);
    for (size_t i = 0; i < side * side; i++) {
        bool won = race->results[i].error.status == GESTA_OK;
        const gesta_reason *reason = race->results[i].error.reason;
        assert_true(won || reason == &username_taken || reason == &email_taken);
        assert_int_equal(holds(race, i, GESTA_VALUE(unique_username, text_of("n%zu", i / side))),
                         won);
        assert_int_equal(
            holds(race, i, GESTA_VALUE(unique_email, text_of("%zu@example.org", i % side))), won);
    }
}

static void the_refusal_names_the_key_and_the_username_comes_first(void **state)
{
    struct race *race = *state;
    assert_alone(race, GESTA_VALUE(sign_up, id_of(0), "ada", "a@example.org"), "Ok");
    assert_alone(race, GESTA_VALUE(sign_up, id_of(1), "ADA", "b@example.org"), "UsernameTaken");
    assert_alone(race, GESTA_VALUE(sign_up, id_of(1), "bob", "A@example.org"), "EmailTaken");
    assert_alone(race, GESTA_VALUE(sign_up, id_of(1), "ada", "a@example.org"), "UsernameTaken");
}

static void one_user_gets_a_new_address_and_frees_only_their_own(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < RACE_THREADS; i++) {
        const char *email = text_of("%zu@example.org", i);
        assert_alone(race, GESTA_VALUE(sign_up, id_of(i), text_of("n%zu", i), email), "Ok");
        race_add(race, GESTA_VALUE(change_email, id_of(i), "new@example.org"));
    }
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 1);
    assert_int_equal(race_tally(race, "EmailTaken"), RACE_THREADS - 1);
    for (size_t i = 0; i < RACE_THREADS; i++)
        assert_int_equal(holds(race, i, GESTA_VALUE(unique_email, text_of("%zu@example.org", i))),
                         race->results[i].error.status != GESTA_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(a_user_gets_both_keys_or_neither),
        RACE_TEST(the_refusal_names_the_key_and_the_username_comes_first),
        RACE_TEST(one_user_gets_a_new_address_and_frees_only_their_own),
    };
    return race_tests(wire, tests, COUNT(tests));
}
