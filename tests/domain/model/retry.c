#include "tests/support/test.h"

#include "domain/model/retry.h"

static void assert_retry(struct failed_try failed, struct retry expected)
{
    struct retry retry = retry_sent_command(failed);
    assert_int_equal(retry.action, expected.action);
    assert_int_equal(retry.attempts, expected.attempts);
    assert_int_equal(retry.pause_ms, expected.pause_ms);
}

static void pauses_double_up_to_thirty_seconds(void **state)
{
    (void)state;
    assert_int_equal(retry_pause_ms(0, 1), 100);
    assert_int_equal(retry_pause_ms(0, 4), 800);
    assert_int_equal(retry_pause_ms(7, 2), 14);
    assert_int_equal(retry_pause_ms(0, 10), 30000);
    assert_int_equal(retry_pause_ms(1, UINT32_MAX), 30000);
    assert_int_equal(retry_pause_ms(60000, 5), 60000);
}

static void a_transient_failure_costs_no_attempt_and_waits_longer_as_time_passes(void **state)
{
    (void)state;
    assert_retry((struct failed_try){GESTA_BUSY, .attempts = 9},
                 (struct retry){RETRY_LATER, 9, 100});
    assert_retry((struct failed_try){GESTA_UNAVAILABLE, .overdue_ms = 8000},
                 (struct retry){RETRY_LATER, 0, 2000});
    assert_retry((struct failed_try){GESTA_UNKNOWN, .overdue_ms = 3600000},
                 (struct retry){RETRY_LATER, 0, 30000});
}

static void the_tenth_failure_parks_a_command(void **state)
{
    (void)state;
    assert_retry((struct failed_try){GESTA_FAILED, .attempts = 8},
                 (struct retry){RETRY_LATER, 9, 25600});
    assert_retry((struct failed_try){GESTA_FAILED, .attempts = 9},
                 (struct retry){RETRY_PARK, 10, 30000});
}

static void a_refusal_ends_a_command_but_not_a_task_whose_saga_has_not_heard(void **state)
{
    (void)state;
    assert_retry((struct failed_try){GESTA_REFUSED, .attempts = 2},
                 (struct retry){RETRY_REFUSED, 2, 0});
    assert_retry((struct failed_try){GESTA_REFUSED, .is_saga_task = true},
                 (struct retry){RETRY_LATER, 1, 100});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_double_up_to_thirty_seconds),
        cmocka_unit_test(a_transient_failure_costs_no_attempt_and_waits_longer_as_time_passes),
        cmocka_unit_test(the_tenth_failure_parks_a_command),
        cmocka_unit_test(a_refusal_ends_a_command_but_not_a_task_whose_saga_has_not_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
