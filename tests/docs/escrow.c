#include "tests/docs/race.h"

#include "escrow.inc"

static int64_t cents_in(struct race *race, int64_t number)
{
    const struct account *account = state_of(race, &account_type, account_id(number));
    return account->balance;
}

static void the_documented_scenario_passes(void **state)
{
    struct race *race = *state;
    assert_true(a_sale_waits_a_week_for_its_delivery(race->domain));
}

static void a_sale_is_paid_once_or_refunded(void **state)
{
    struct race *race = *state;
    gesta_worker *worker = NULL;
    for (int64_t number = ESCROW; number <= 2; number++)
        assert_alone(race, GESTA_VALUE(open_account, number), "Ok");
    assert_alone(race, GESTA_VALUE(credit_account, 1, 100), "Ok");
    assert_false(gesta_worker_start(race->stores[0], NULL, &worker, NULL));
    for (int i = 0; i < 5; i++) {
        race_add(race, GESTA_VALUE(sale, id_of(0), .buyer = 1, .seller = 2, .cents = 30));
        race_add(race, GESTA_VALUE(sale, id_of(1), .buyer = 1, .seller = 404, .cents = 50));
        race_add(race, GESTA_VALUE(deliver, id_of(0)));
        race_add(race, GESTA_VALUE(deliver, id_of(1)));
    }
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 20);
    db_await(race->db, "SELECT count(*) = 2 FROM gesta.event WHERE type = 'SagaEnded'");
    gesta_worker_stop(worker);
    assert_int_equal(cents_in(race, ESCROW), 0);
    assert_int_equal(cents_in(race, 1), 70);
    assert_int_equal(cents_in(race, 2), 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(the_documented_scenario_passes),
        RACE_TEST(a_sale_is_paid_once_or_refunded),
    };
    return race_tests(wire, tests, COUNT(tests));
}
