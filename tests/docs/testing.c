#include "tests/support/test.h"

#include "testing.inc"

static void the_documented_scenarios_pass(UNUSED void **state)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    wire(domain);
    assert_true(passes(domain, a_member_joins_once));
    assert_true(passes(domain, an_old_member_can_be_reminded));
    assert_true(passes(domain, a_forgotten_member_has_no_name));
    assert_true(passes(domain, a_new_member_is_reminded_after_a_day));
    assert_true(passes(domain, the_second_to_take_a_nickname_loses_it));
    gesta_domain_free(domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_documented_scenarios_pass)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
