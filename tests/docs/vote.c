#include "tests/docs/race.h"

#include "vote.inc"

enum {
    POLLS = 2,
    VOTERS = 15,
    TRIES = 4,
    VOTES = POLLS * VOTERS
};

static void each_voter_is_counted_once_in_each_poll(void **state)
{
    struct race *race = *state;
    for (size_t poll = 0; poll < POLLS; poll++)
        assert_alone(race, GESTA_VALUE(open_poll, id_of(poll)), "Ok");
    for (size_t i = 0; i < VOTES * TRIES; i++)
        race_add(race, GESTA_VALUE(vote, id_of(i / TRIES % POLLS), id_of(i / TRIES / POLLS)));
    race_run(race);
    assert_int_equal(race_tally(race, "AlreadyVoted"), VOTES * (TRIES - 1));
    for (size_t first = 0; first < VOTES * TRIES; first += TRIES) {
        size_t counted = 0;
        for (size_t i = first; i < first + TRIES; i++)
            counted += race->results[i].error.status == GESTA_OK;
        assert_int_equal(counted, 1);
    }
    assert_int_equal(events_of_type(race, &ballot_cast_type), VOTES);
    for (size_t i = 0; i < POLLS; i++) {
        const struct poll *poll = state_of(race, &poll_type, id_of(i));
        assert_int_equal(poll->votes, VOTERS);
    }
}

static void a_vote_needs_a_poll(void **state)
{
    assert_alone(*state, GESTA_VALUE(vote, id_of(0), id_of(1)), "NotFound");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(each_voter_is_counted_once_in_each_poll),
        RACE_TEST(a_vote_needs_a_poll),
    };
    return race_tests(wire, tests, COUNT(tests));
}
