#include "tests/docs/race.h"

#include "balances.inc"

static void the_table_follows_the_accounts_and_can_be_rebuilt(void **state)
{
    struct race *race = *state;
    const char *rows =
        "SELECT string_agg(account || ':' || cents, ' ' ORDER BY account) FROM gesta.balance";
    gesta_store *store = race->stores[0];
    gesta_worker *worker = NULL;
    gesta_error error;
    assert_alone(race, GESTA_VALUE(open_account, 1), "Ok");
    assert_alone(race, GESTA_VALUE(open_account, 2), "Ok");
    assert_status(gesta_worker_start(store, NULL, &worker, &error), GESTA_OK, error);
    for (int i = 0; i < 40; i++)
        race_add(race, GESTA_VALUE(credit_account, 1 + i % 2, i + 1));
    race_run(race);
    assert_status(gesta_subscription_wait(store, "balances", NULL, &error), GESTA_OK, error);
    assert_string_equal(db_text(race->db, "%s", rows), "1:400 2:420");

    db_run(race->db, "UPDATE gesta.balance SET cents = 0");
    assert_status(gesta_rebuild(store, "balances", NULL, NULL, NULL, &error), GESTA_OK, error);
    assert_string_equal(db_text(race->db, "%s", rows), "1:400 2:420");
    gesta_worker_stop(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(the_table_follows_the_accounts_and_can_be_rebuilt)};
    return race_tests(wire, tests, COUNT(tests));
}
