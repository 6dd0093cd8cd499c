#include "tests/docs/race.h"

#include "stock.inc"

static int64_t left_of(struct race *race, size_t product)
{
    return ((const struct stock *)state_of(race, &stock_type, id_of(product)))->left;
}

static void the_last_item_is_sold_once(void **state)
{
    struct race *race = *state;
    const size_t products = 10;
    for (size_t i = 0; i < products; i++)
        assert_alone(race, GESTA_VALUE(restock, id_of(i), 1), "Ok");
    for (size_t i = 0; i < products * RACE_THREADS; i++)
        race_add(race, GESTA_VALUE(buy, id_of(i), id_of(i / RACE_THREADS), 1));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), products);
    assert_int_equal(race_tally(race, "OutOfStock"), products * (RACE_THREADS - 1));
    assert_int_equal(events_of_type(race, &order_placed_type), products);
    for (size_t i = 0; i < products; i++)
        assert_int_equal(left_of(race, i), 0);
}

static void what_is_left_is_too_little_for_all_who_were_refused(void **state)
{
    struct race *race = *state;
    int64_t left = 101;
    assert_alone(race, GESTA_VALUE(restock, id_of(0), (uint32_t)left), "Ok");
    for (uint32_t i = 0; i < 60; i++)
        race_add(race, GESTA_VALUE(buy, id_of(i), id_of(0), 2 + i % 5));
    race_run(race);
    int64_t stored = left_of(race, 0);
    for (uint32_t i = 0; i < 60; i++) {
        if (race->results[i].error.status == GESTA_OK) {
            left -= 2 + i % 5;
        } else {
            assert_string_equal(race_outcome(race, i), "OutOfStock");
            assert_in_range(stored, 0, 1 + i % 5);
        }
    }
    assert_int_equal(stored, left);
}

static void a_second_click_buys_nothing_even_when_the_first_took_the_last(void **state)
{
    struct race *race = *state;
    assert_alone(race, GESTA_VALUE(restock, id_of(0), 1), "Ok");
    for (size_t i = 0; i < RACE_THREADS; i++)
        race_add(race, GESTA_VALUE(buy, id_of(7), id_of(0), 1));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 1);
    assert_int_equal(race_tally(race, "AlreadyExists"), RACE_THREADS - 1);
    assert_int_equal(left_of(race, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(the_last_item_is_sold_once),
        RACE_TEST(what_is_left_is_too_little_for_all_who_were_refused),
        RACE_TEST(a_second_click_buys_nothing_even_when_the_first_took_the_last),
    };
    return race_tests(wire, tests, COUNT(tests));
}
