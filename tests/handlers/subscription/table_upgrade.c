/* Projections and tables that format 1 left, which recorded neither whose a table was nor what a
 * subscription did. */
#include "tests/support/tables.h"
#include "tests/support/transfer.h"

#define SETUP .setups = GESTA_NAMES(MAKE_LINE)
#define DIRECT .settings = "" /* past any pooler, for a rebuild */

#define RAN_SETUP MAKE_LINE "; INSERT INTO sql_setup VALUES ('setup 0', '" MAKE_LINE "');"
#define RAN_LINES                                                                                 \
    "INSERT INTO subscription (name, part, revision, position, fresh) VALUES ('lines', 0, 1, 0, " \
    "false);"

/* Makes the tables of format 1, runs `history` on the store's path, upgrades, and deposits 1. */
static void upgrade_after(struct fixture *fixture, const char *history)
{
    skip_on_citus(fixture);
    db_run(fixture->db,
           "CREATE SCHEMA gesta; SET LOCAL search_path = gesta; SET LOCAL gesta.installed = 0;"
           "%s; %s",
           text_of_file(SOURCE_DIR "/sql/migrations/0001_core.sql"), history);
    RELEASE(fixture, .has_no_projection = true);
    assert_runs(fixture, PAY(0, 1, 1));
}

static void a_projection_that_has_run_keeps_its_rows_and_may_empty_them(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (7);"
                                  "CREATE SCHEMA old; CREATE TABLE old.line (n int)");
    upgrade_after(fixture, RAN_LINES);
    RELEASE(fixture, .settings = "-c search_path=public,old");
    assert_works(fixture, "lines");
    assert_string_equal(amounts(fixture), "7 1");

    assert_contains(assert_exit(RUN_GESTA(fixture, "reset", "lines"), 1)->err,
                    "before its effects");
    assert_exit(RUN_GESTA(fixture, "reset", "lines", "--yes"), 0);
    assert_works(fixture, "lines");
    assert_string_equal(amounts(fixture), "1");

    /* The replay has shown that it does nothing else. */
    assert_exit(RUN_GESTA(fixture, "reset", "lines"), 0);
    assert_works(fixture, "lines");

    /* It may empty only the tables that it had. */
    db_run(fixture->db, "CREATE TABLE extra AS SELECT 99");
    RELEASE(fixture, DIRECT, .projection = {.tables = GESTA_NAMES("line", "extra")});
    assert_refused(fixture, rebuild_lines(fixture), "public.extra has rows");
}

static gesta_status wait_for_queue(UNUSED gesta_unit *unit)
{
    return GESTA_OK;
}

static void one_that_may_act_outside_needs_yes_for_every_reset(void **state)
{
    struct fixture *fixture = *state;
    upgrade_after(fixture, RAN_SETUP RAN_LINES "UPDATE subscription SET name = 'one';" RAN_LINES);
    assert_exit(RUN_GESTA(fixture, "reset", "lines", "--yes"), 0);
    assert_exit(RUN_GESTA(fixture, "reset", "one", "--yes"), 0);

    const gesta_subscription kinds[] = {{"one", .end_batch = wait_for_queue},
                                        {"lines", .end_batch = wait_for_queue, .parts = 2}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        assert_status(assign(fixture, "line", kinds[i].name), GESTA_OK, fixture->error);
        RELEASE(fixture, SETUP, .projection = kinds[i]);
        assert_works(fixture, kinds[i].name);
        assert_contains(assert_exit(RUN_GESTA(fixture, "reset", kinds[i].name), 1)->err,
                        "may do more than keep tables");
    }
}

static void one_that_has_not_run_gets_no_rows_from_the_upgrade(void **state)
{
    struct fixture *fixture = *state;
    upgrade_after(fixture, RAN_SETUP "INSERT INTO line (amount) VALUES (99)");
    RELEASE(fixture, SETUP);
    assert_refused(fixture, release_work(fixture, "lines"), "gesta.line has rows");
}

static void one_at_flush_goes_on_in_its_setups_table_and_can_be_rebuilt(void **state)
{
    struct fixture *fixture = *state;
    upgrade_after(fixture, RAN_SETUP "INSERT INTO line (amount) VALUES (7)");
    RELEASE(fixture, SETUP, DIRECT, .projection = {.at_flush = true});
    assert_runs(fixture, PAY(0, 1, 2));
    assert_string_equal(amounts_in(fixture, "gesta.line"), "7 2");
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1 2");
}

static void one_that_wrote_the_wrong_table_does_not_go_on_without_its_rows(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (7)");
    upgrade_after(fixture, RAN_SETUP RAN_LINES);
    assert_refused(fixture, TRY_RELEASE(fixture, SETUP), "may have written to public.line instead");

    assert_exit(RUN_GESTA(fixture, "assign", "gesta.line", "lines"), 0);
    RELEASE(fixture, SETUP, DIRECT);
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1");
    assert_string_equal(amounts_in(fixture, "public.line"), "7");
}

static void nor_does_one_whose_table_was_hidden_midway(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (7)");
    upgrade_after(fixture, RAN_SETUP RAN_LINES "INSERT INTO line (amount) VALUES (6)");
    assert_refused(fixture, TRY_RELEASE(fixture, SETUP), "may have written to public.line instead");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLES_TEST(a_projection_that_has_run_keeps_its_rows_and_may_empty_them),
        TABLES_TEST(one_that_may_act_outside_needs_yes_for_every_reset),
        TABLES_TEST(one_that_has_not_run_gets_no_rows_from_the_upgrade),
        TABLES_TEST(one_at_flush_goes_on_in_its_setups_table_and_can_be_rebuilt),
        TABLES_TEST(one_that_wrote_the_wrong_table_does_not_go_on_without_its_rows),
        TABLES_TEST(nor_does_one_whose_table_was_hidden_midway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
