#include "tests/docs/race.h"

#include "weekly.inc"

#include <time.h>

#define TIMERS "SELECT count(*) FROM gesta.scheduled_command WHERE state <> 'done'"

static void missed_weeks_are_made_up_and_a_stop_ends_the_series(void **state)
{
    struct race *race = *state;
    gesta_time first = {time(NULL) * INT64_C(1000000) - 3 * week_us - week_us / 2};
    assert_alone(race, GESTA_VALUE(bill_week, id_of(0), first), "Ok");

    gesta_worker *worker = NULL;
    assert_false(gesta_worker_start(race->stores[0], NULL, &worker, NULL));
    db_await(race->db, "SELECT count(*) = 1 FROM gesta.scheduled_command WHERE due_at > now()");
    const struct plan *plan = state_of(race, &plan_type, id_of(0));
    assert_int_equal(plan->weeks, 4);
    assert_int_equal(db_number(race->db, TIMERS), 1);

    assert_alone(race, GESTA_VALUE(stop_billing, id_of(0)), "Ok");
    assert_int_equal(db_number(race->db, TIMERS), 0);
    gesta_worker_stop(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(missed_weeks_are_made_up_and_a_stop_ends_the_series)};
    return race_tests(wire, tests, COUNT(tests));
}
