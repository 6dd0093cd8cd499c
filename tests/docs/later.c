#include "tests/docs/race.h"

#include "later.inc"

static void only_the_last_plan_of_a_name_is_paid_and_only_when_due(void **state)
{
    struct race *race = *state;
    gesta_time past = {1};
    gesta_time future;
    gesta_worker *worker = NULL;
    assert_true(gesta_time_parse("2999-01-01T00:00:00Z", &future));
    assert_alone(race, GESTA_VALUE(open_account, 1), "Ok");
    assert_alone(race, GESTA_VALUE(open_account, 2), "Ok");
    assert_alone(race, GESTA_VALUE(credit_account, 1, 100), "Ok");
    assert_alone(race, GESTA_VALUE(plan_payment, "rent", 1, 2, 1, past), "Ok");
    assert_alone(race, GESTA_VALUE(plan_payment, "rent", 1, 2, 2, past), "Ok");
    assert_alone(race, GESTA_VALUE(plan_payment, "gift", 1, 2, 4, past), "Ok");
    assert_alone(race, GESTA_VALUE(drop_payment, "gift"), "Ok");
    assert_alone(race, GESTA_VALUE(plan_payment, "pension", 1, 2, 8, future), "Ok");
    assert_false(gesta_worker_start(race->stores[0], NULL, &worker, NULL));
    db_await(race->db, "SELECT count(*) = 1 FROM gesta.scheduled_command WHERE state <> 'done'");
    gesta_worker_stop(worker);
    const struct account *payee = state_of(race, &account_type, account_id(2));
    assert_int_equal(payee->balance, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(only_the_last_plan_of_a_name_is_paid_and_only_when_due)};
    return race_tests(wire, tests, COUNT(tests));
}
