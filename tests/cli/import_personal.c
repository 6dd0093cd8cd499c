/* The accounts example, and its personal data, through export and import. */
#include "tests/support/accounts.h"
#include "tests/support/test.h"

#define IN(db, schema, program, ...) \
    WORDS(program, "--dsn", (db)->dsn, "--schema", schema, __VA_ARGS__)
#define RUN_IN(...) program_run((struct launch){.argv = IN(__VA_ARGS__)})

static const char *export(const struct test_db *db, const char *schema)
{
    return assert_exit(RUN_IN(db, schema, gesta_program, "export"), 0)->out;
}

static struct program *import(const struct test_db *db, const char *schema, const char *lines)
{
    return program_run(
        (struct launch){.argv = IN(db, schema, gesta_program, "import", "-"), .input = lines});
}

/* Into a store that the program has opened. */
static struct program *admin_import(const struct test_db *db, const char *schema, const char *lines)
{
    return program_run((struct launch){.argv = IN(db, schema, accounts_program, "admin", "import"),
                                       .input = lines});
}

static struct program *enrol(const struct test_db *db, const char *schema, const char *login)
{
    return RUN_IN(db, schema, accounts_program, "register", login,
                  text_of("%s@example.org", login));
}

static void accounts_survive_and_a_duplicate_is_refused(void **state)
{
    const struct test_db *db = *state;
    assert_exit(enrol(db, "a", "ada"), 0);
    assert_exit(RUN_IN(db, "a", accounts_program, "rename", "ada", "lovelace"), 0);
    assert_exit(enrol(db, "a", "byron"), 0);
    assert_exit(RUN_IN(db, "a", accounts_program, "forget", "byron"), 0);
    const char *lines = export(db, "a");
    assert_contains(lines, "\"personalkeys\":\"");
    assert_null(strstr(lines, "lovelace"));

    assert_exit(import(db, "b", lines), 0);
    assert_string_equal(export(db, "b"), lines);
    assert_contains(RUN_IN(db, "b", accounts_program, "show", "lovelace")->out, "ada@example.org");
    assert_contains(assert_exit(enrol(db, "b", "Lovelace"), 1)->err, "LoginNotUnique");
    assert_exit(enrol(db, "b", "byron"), 0);
    assert_exit(RUN_IN(db, "b", gesta_program, "verify"), 0);
}

static void an_erasure_travels_and_an_older_file_does_not_undo_it(void **state)
{
    struct test_db *db = *state;
    assert_exit(enrol(db, "c", "ada"), 0);
    const char *before = export(db, "c");
    assert_exit(import(db, "d", before), 0);
    assert_exit(RUN_IN(db, "d", accounts_program, "show", "ada"), 0);
    assert_exit(RUN_IN(db, "c", accounts_program, "forget", "ada"), 0);
    const char *after = export(db, "c");

    size_t count;
    const char *first = text_lines(after, &count)[0];
    assert_contains(assert_exit(import(db, "d", first), 1)->err, "`admin import`");
    assert_string_equal(admin_import(db, "d", first)->out, "0 imported, 1 already there\n");
    assert_int_equal(
        db_number(db, "SELECT count(*) FROM d.subject WHERE ltrim(key, '\\x00') <> ''"), 0);
    assert_exit(admin_import(db, "d", text_of("%s%s%s", before, after, before)), 0);
    assert_string_equal(export(db, "d"), after);
    assert_exit(enrol(db, "d", "ada"), 0);

    assert_exit(import(db, "e", text_of("%s%s", before, after)), 0);
    assert_string_equal(export(db, "e"), after);
}

static void another_key_for_a_subject_is_refused(void **state)
{
    struct test_db *db = *state;
    assert_exit(enrol(db, "f", "ada"), 0);
    assert_exit(import(db, "g", export(db, "f")), 0);
    assert_exit(RUN_IN(db, "f", accounts_program, "rename", "ada", "lovelace"), 0);
    db_run(db, "UPDATE f.subject SET key = set_bit(key, 0, 1 - get_bit(key, 0))");
    struct program *run = assert_exit(import(db, "g", export(db, "f")), 1);
    assert_contains(run->err, "line 1: the store has another key for the subject");
    assert_exit(RUN_IN(db, "g", accounts_program, "show", "ada"), 0);
}

static void encrypted_data_needs_its_key_unless_the_store_has_it(void **state)
{
    struct test_db *db = *state;
    assert_exit(enrol(db, "h", "ada"), 0);
    const char *keyed = export(db, "h");
    assert_exit(RUN_IN(db, "h", accounts_program, "rename", "ada", "lovelace"), 0);
    const char *keyless = assert_exit(RUN_IN(db, "h", gesta_program, "tail"), 0)->out;

    struct program *(*const roads[])(const struct test_db *, const char *,
                                     const char *) = {import, admin_import};
    for (size_t i = 0; i < COUNT(roads); i++) {
        const char *schema = text_of("i%zu", i);
        const char *said = assert_exit(roads[i](db, schema, keyless), 1)->err;
        assert_contains(said, "line 1: ");
        assert_contains(said, "--with-keys");
        assert_string_equal(export(db, schema), "");
        assert_exit(roads[i](db, schema, text_of("%s%s", keyed, keyless)), 0);
        assert_string_equal(export(db, schema), export(db, "h"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accounts_survive_and_a_duplicate_is_refused),
        cmocka_unit_test(encrypted_data_needs_its_key_unless_the_store_has_it),
        cmocka_unit_test(an_erasure_travels_and_an_older_file_does_not_undo_it),
        cmocka_unit_test(another_key_for_a_subject_is_refused),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
