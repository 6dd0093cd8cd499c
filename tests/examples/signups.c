/* The event loop example. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

static void the_event_loop_gets_a_result_for_every_command(void **state)
{
    struct test_db *db = *state;
    struct program *program =
        program_run((struct launch){.argv = WORDS(text_of("%s/signups", PROGRAM_DIR)),
                                    .env = WORDS(text_of("GESTA_DSN=%s", db->dsn))});
    assert_string_equal(assert_exit(program, 0)->out, "9000 created, 1000 refused\n");
    assert_int_equal(db_number(db, "SELECT count(*) FROM gesta.event"), 9000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_setup_teardown(
        the_event_loop_gets_a_result_for_every_command, db_setup, db_teardown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
