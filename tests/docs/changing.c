#include "tests/docs/race.h"

#include "changing.inc"

static void every_version_is_counted(void **state)
{
    struct race *race = *state;
    const gesta_raw_event history[] = {{"Sold", "{\"euros\":3}"},
                                       {"Paid", "{\"amount\":350}"},
                                       {"PaymentTaken", "{\"cents\":7,\"currency\":\"EUR\"}"},
                                       {"PaymentTaken", "{\"cents\":9,\"currency\":\"USD\"}"}};
    gesta_error error;
    assert_status(gesta_raw_append(race->stores[0], "Till", id_of(0), 0, history, COUNT(history),
                                   NULL, &error),
                  GESTA_OK, error);
    const struct till *till = state_of(race, &till_type, id_of(0));
    assert_int_equal(till->euro_cents, 657);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RACE_TEST(every_version_is_counted)};
    return race_tests(wire, tests, COUNT(tests));
}
