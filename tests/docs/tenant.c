#include "tests/docs/race.h"
#include "tests/support/program.h"

#include "tenant.inc"

enum {
    TENANTS = 4,
    NAMES = 5,
    RIVALS = 6,
    KEYS = TENANTS * NAMES
};

static void each_tenant_gets_each_name_once(void **state)
{
    struct race *race = *state;
    for (size_t i = 0; i < KEYS * RIVALS; i++)
        race_add(race, GESTA_VALUE(add_project, id_of(i), id_of(i / RIVALS % TENANTS),
                                   text_of(i % 2 ? "p%zu" : " P%zu", i / RIVALS / TENANTS)));
    race_run(race);
    assert_int_equal(events_of_type(race, &project_added_type), KEYS);
    assert_int_equal(race_tally(race, "Ok"), KEYS);
    for (size_t i = 0; i < KEYS * RIVALS; i++) {
        gesta_id holder = holder_of(race, GESTA_VALUE(project_name, id_of(i / RIVALS % TENANTS),
                                                      text_of("p%zu", i / RIVALS / TENANTS)));
        assert_string_equal(race_outcome(race, i),
                            gesta_id_equal(holder, id_of(i)) ? "Ok" : "NameTaken");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(each_tenant_gets_each_name_once),
    };
    return race_tests(wire, tests, COUNT(tests));
}
