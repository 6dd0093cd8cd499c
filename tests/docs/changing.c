#include "tests/docs/race.h"
#include "tests/support/plant.h"

#include "changing.inc"

static void every_version_is_counted(void **state)
{
    struct race *race = *state;
    const gesta_raw_event history[] = {{"Sold", "{\"euros\":3}"},
                                       {"Paid", "{\"amount\":350}"},
                                       {"PaymentTaken", "{\"cents\":7,\"currency\":\"EUR\"}"},
                                       {"PaymentTaken", "{\"cents\":9,\"currency\":\"USD\"}"}};
    for (size_t i = 0; i < COUNT(history); i++)
        plant_event(race->db, "Till", id_of(0), history[i]);
    const struct till *till = state_of(race, &till_type, id_of(0));
    assert_int_equal(till->euro_cents, 657);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RACE_TEST(every_version_is_counted)};
    return race_tests(wire, tests, COUNT(tests));
}
