#include "tests/docs/race.h"

#include "cart.inc"

static void a_cart_fills_to_its_limit_and_loses_what_is_removed(void **state)
{
    struct race *race = *state;
    assert_alone(race, GESTA_VALUE(add_item, id_of(0), "tea"), "Ok");
    for (size_t i = 0; i < 40; i++)
        race_add(race, GESTA_VALUE(add_item, id_of(0), "jam"));
    race_run(race);
    assert_int_equal(race_tally(race, "Ok"), 19);
    assert_int_equal(race_tally(race, "CartFull"), 21);

    assert_alone(race, GESTA_VALUE(remove_item, id_of(0), "jam"), "Ok");
    assert_alone(race, GESTA_VALUE(add_item, id_of(0), "milk"), "Ok");
    const struct cart *cart = state_of(race, &cart_type, id_of(0));
    assert_int_equal(cart->sku_count, 2);
    assert_string_equal(cart->skus[0], "tea");
    assert_string_equal(cart->skus[1], "milk");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RACE_TEST(a_cart_fills_to_its_limit_and_loses_what_is_removed)};
    return race_tests(wire, tests, COUNT(tests));
}
