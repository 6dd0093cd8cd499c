/* torture-promises [SEED SECONDS]: one run with faults, in which the checker must find nothing. */
#include "tests/support/test.h"
#include "tests/torture/rig.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t seed = 1;
static int seconds = 20;

static void the_promises_hold_through_faults(void **state)
{
    struct rig *rig = *state;
    rig->seed = seed << 32;
    rig_reset(rig);
    rig_start(rig);
    int faults = rig_torment(rig, seconds);
    rig_settle(rig, LOGINS);
    const struct program *checker = rig_check(rig);
    printf("%s%s%s", checker->out, checker->err, rig->complaints);
    assert_int_equal(checker->code, 0);
    assert_int_equal(*rig->complaints, 0);
    assert_true(faults > 0 && rig->history->last_call > STORES * LOGINS);
}

int main(int count, char **words)
{
    if (count == 3) {
        seed = strtoull(words[1], NULL, 10);
        seconds = (int)strtol(words[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_promises_hold_through_faults, rig_setup, rig_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
