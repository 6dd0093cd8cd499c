/* The three ways to install a schema by hand: gesta migrate, gesta schema and psql -f. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

static const char install_sql[] = SOURCE_DIR "/sql/install.sql";

static const char *const awkward_names[] = {
    "set_constraint",
    "Mixed Case, too",
    "select",
    "it's \"quoted\"",
    "$$ \\q :x %s; --",
    "a.b ",
    "журнал",
    "public",
    "sixty_three_bytes_long_0123456789012345678901234567890123456789",
};

typedef struct program *installer(const struct test_db *db, const char *schema);

static struct program *by_migrate(const struct test_db *db, const char *schema)
{
    return RUN(gesta_program, "migrate", "--dsn", db->dsn, "--schema", schema);
}

static struct program *by_printed_sql(const struct test_db *db, const char *schema)
{
    const char *sql = assert_exit(RUN(gesta_program, "schema", "--schema", schema), 0)->out;
    return program_run((struct launch){.argv = WORDS("psql", "-Xq", db->dsn), .input = sql});
}

static struct program *by_sql_file(const struct test_db *db, const char *schema)
{
    return RUN("psql", "-Xq", db->dsn, "-v", text_of("schema=%s", schema), "-f", install_sql);
}

/* Opens the store as it stands, and appends the event after `version` to one aggregate. */
static void assert_store_works(const struct test_db *db, const char *schema, int64_t version)
{
    gesta_options options = {.dsn = db->dsn, .schema = schema, .no_migrate = true};
    gesta_raw_event event = {"Noted", "{}"};
    gesta_store *store;
    gesta_error error;
    assert_status(gesta_raw_open(&options, &store, &error), GESTA_OK, error);
    assert_status(
        gesta_raw_append(store, "Note", (gesta_id){{1}}, version, &event, 1, NULL, &error),
        GESTA_OK, error);
    gesta_store_close(store);
}

static void assert_installs_any_name(const struct test_db *db, installer *install)
{
    for (size_t i = 0; i < COUNT(awkward_names); i++) {
        assert_string_equal(assert_exit(install(db, awkward_names[i]), 0)->err, "");
        assert_store_works(db, awkward_names[i], 0);
    }
}

static void migrate_installs_under_any_name(void **state)
{
    assert_installs_any_name(*state, by_migrate);
}

static void the_printed_sql_installs_under_any_name(void **state)
{
    assert_installs_any_name(*state, by_printed_sql);
}

static void the_sql_file_installs_under_any_name(void **state)
{
    assert_installs_any_name(*state, by_sql_file);
}

static void the_sql_file_uses_the_default_schema(void **state)
{
    const struct test_db *db = *state;
    assert_exit(RUN("psql", "-Xq", db->dsn, "-f", install_sql), 0);
    assert_store_works(db, "gesta", 0);
}

static void each_way_can_follow_the_others_and_keeps_the_events(void **state)
{
    installer *const ways[] = {by_sql_file, by_migrate, by_printed_sql, by_sql_file};
    for (size_t i = 0; i < COUNT(ways); i++) {
        assert_string_equal(assert_exit(ways[i](*state, "shop"), 0)->err, "");
        assert_store_works(*state, "shop", (int64_t)i);
    }
}

static void a_newer_schema_is_refused_and_left_alone(void **state)
{
    struct test_db *db = *state;
    assert_exit(by_migrate(db, "shop"), 0);
    db_run(db, "UPDATE shop.gesta_store SET version = 999");
    assert_contains(assert_exit(by_migrate(db, "shop"), 3)->err, "version 999");
    assert_contains(assert_exit(by_sql_file(db, "shop"), 3)->err, "version 999");
    assert_contains(by_printed_sql(db, "shop")->err, "version 999");
    assert_int_equal(db_number(db, "SELECT version FROM shop.gesta_store"), 999);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, db_setup, db_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(migrate_installs_under_any_name),
        TEST(the_printed_sql_installs_under_any_name),
        TEST(the_sql_file_installs_under_any_name),
        TEST(the_sql_file_uses_the_default_schema),
        TEST(each_way_can_follow_the_others_and_keeps_the_events),
        TEST(a_newer_schema_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
