/* Which subcommands print the keys of personal data. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#define ON(db, program, ...) assert_exit(RUN(program, "--dsn", (db)->dsn, __VA_ARGS__), 0)

static void only_an_export_prints_keys_unasked(void **state)
{
    struct test_db *db = *state;
    ON(db, accounts_program, "register", "ada", "ada@example.org");
    const char *id = text_of("%s", db_text(db, "SELECT aggregate_id FROM gesta.event"));
    const char *whole = ON(db, gesta_program, "export")->out;
    assert_contains(whole, "\"personalkeys\":\"");
    assert_string_equal(ON(db, gesta_program, "tail", "--with-keys")->out, whole);
    assert_string_equal(ON(db, gesta_program, "read", "UserAccount", id, "--with-keys")->out,
                        whole);

    const char *bare = ON(db, gesta_program, "tail")->out;
    assert_contains(bare, "sealed:");
    assert_null(strstr(bare, "personalkeys"));
    assert_string_equal(ON(db, gesta_program, "read", "UserAccount", id)->out, bare);
}

static void an_erasure_is_printed_whole_even_without_keys(void **state)
{
    struct test_db *db = *state;
    ON(db, accounts_program, "register", "byron", "byron@example.org");
    ON(db, accounts_program, "forget", "byron");
    const char *before = text_of("%s", db_text(db, "SELECT min(position) - 1 FROM gesta.event "
                                                   "WHERE type = 'gesta:Forgotten'"));
    size_t count;
    const char *erasure =
        text_lines(ON(db, gesta_program, "tail", "--from", before)->out, &count)[0];
    assert_contains(erasure, "gesta:Forgotten");
    assert_contains(ON(db, gesta_program, "export")->out, erasure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_an_export_prints_keys_unasked, db_setup, db_teardown),
        cmocka_unit_test_setup_teardown(an_erasure_is_printed_whole_even_without_keys, db_setup,
                                        db_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
