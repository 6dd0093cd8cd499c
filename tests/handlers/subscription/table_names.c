/* Which table a name in the application's SQL stands for. */
#include "tests/support/program.h"
#include "tests/support/tables.h"

#define SETUP .setups = GESTA_NAMES(MAKE_LINE)
#define AT_FLUSH .projection = {.at_flush = true}

static void add_stranger(struct fixture *fixture, const char *table)
{
    db_run(fixture->db, "CREATE TABLE %s " LINE_COLUMNS "; INSERT INTO %s (amount) VALUES (99)",
           table, table);
}

static void keep_amount(void *sum, gesta_value row)
{
    *(int64_t *)sum = GESTA_AS(row, moved)->amount;
}

static int64_t query_sum(struct fixture *fixture, const char *table)
{
    int64_t sum = 0;
    assert_status(
        gesta_query_sql(fixture->store, text_of("SELECT sum(amount) AS amount FROM %s", table),
                        (gesta_value){0}, &moved_type, NULL, keep_amount, &sum, &fixture->error),
        GESTA_OK, fixture->error);
    return sum;
}

static gesta_status run_sql(gesta_unit *unit, void *sql)
{
    return gesta_sql(unit, sql, (gesta_value){0}, GESTA_ANY_ROWS, NULL);
}

/* The listener, inline SQL, a query, a reset and a rebuild, of a store whose log is empty. */
static void assert_all_reach(struct fixture *fixture, const char *table)
{
    assert_runs(fixture, PAY(0, 1, 5));
    assert_works(fixture, "lines");
    assert_runs(fixture, SCRIPT(run_sql, "UPDATE line SET amount = amount + 1"));
    assert_string_equal(amounts_in(fixture, table), "6");
    assert_int_equal(query_sum(fixture, "line"), 6);

    assert_status(reset_lines(fixture), GESTA_OK, fixture->error);
    assert_works(fixture, "lines");
    assert_string_equal(amounts_in(fixture, table), "5");

    db_run(fixture->db, "UPDATE %s SET amount = 0", table);
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, table), "5");
}

static void a_setups_table_wins_over_an_unrelated_one_on_the_path(void **state)
{
    struct fixture *fixture = *state;
    add_stranger(fixture, "public.line");
    RELEASE(fixture, SETUP, .settings = "-c search_path=public,pg_temp");
    assert_all_reach(fixture, "gesta.line");
    assert_string_equal(amounts_in(fixture, "public.line"), "99");
}

static void a_table_that_appears_later_takes_nothing_over(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, SETUP, AT_FLUSH);
    assert_runs(fixture, PAY(0, 1, 1));
    add_stranger(fixture, "public.line");
    assert_int_equal(query_sum(fixture, "line"), 1);
    RELEASE(fixture, SETUP, AT_FLUSH);
    assert_runs(fixture, PAY(0, 1, 2));
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1 2");
}

static void a_role_named_after_one_store_leaves_it_alone_in_another(void **state)
{
    struct fixture *fixture = *state;
    const char *role = text_of("%s", db_text(fixture->db, "SELECT current_user"));
    RELEASE(fixture, SETUP, AT_FLUSH, .schema = role);
    assert_runs(fixture, PAY(0, 1, 99));

    RELEASE(fixture, .schema = "tenant", .has_no_projection = true);
    assert_outcome(fixture, SCRIPT(run_sql, "DELETE FROM line"), "Failed");
    RELEASE(fixture, SETUP, .schema = "tenant", .settings = "");
    assert_all_reach(fixture, "tenant.line");
    assert_string_equal(amounts_in(fixture, text_of("\"%s\".line", role)), "99");
}

static void an_applications_table_is_not_hidden_by_one_of_the_librarys(void **state)
{
    struct fixture *fixture = *state;
    add_stranger(fixture, "public.token");
    RELEASE(fixture, SETUP, AT_FLUSH);
    assert_int_equal(query_sum(fixture, "token"), 99);

    /* No order of the two schemas now gives both names their tables. */
    add_stranger(fixture, "public.line");
    assert_string_equal(run(fixture, SCRIPT(run_sql, "DELETE FROM token")), "Incompatible");
    assert_refused(fixture, TRY_RELEASE(fixture, SETUP, AT_FLUSH), "public.line hides");
    assert_contains(fixture->error.message, "public.token");
}

static void the_applications_transaction_keeps_its_own_path(void **state)
{
    struct fixture *fixture = *state;
    add_stranger(fixture, "public.line");
    RELEASE(fixture, SETUP, AT_FLUSH);

    PGconn *own = db_connect(fixture->db);
    db_run_on(own, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = own}, PAY(0, 1, 5)), "Ok");
    db_run_on(own, "UPDATE line SET amount = 98; COMMIT");
    PQfinish(own);
    assert_string_equal(amounts_in(fixture, "gesta.line"), "5");
    assert_string_equal(amounts_in(fixture, "public.line"), "98");
}

static void a_table_made_by_hand_keeps_its_name_under_any_path(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE SCHEMA reports; CREATE TABLE reports.line " LINE_COLUMNS);
    RELEASE(fixture, .settings = "-c search_path=reports");
    assert_works(fixture, "lines");

    add_stranger(fixture, "public.line");
    RELEASE(fixture, .settings = "-c search_path=public");
    assert_all_reach(fixture, "reports.line");

    db_run(fixture->db, "DROP TABLE reports.line");
    assert_refused(fixture, TRY_RELEASE(fixture, .schema = "gesta"), "stands for reports.line");
    assert_string_equal(amounts_in(fixture, "public.line"), "99");
}

static void an_ambiguous_name_is_refused_until_an_operator_chooses(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           "CREATE SCHEMA reports; CREATE TABLE reports.line " LINE_COLUMNS ";" MAKE_LINE);
    const char *settings = "-c search_path=public,reports";
    assert_refused(fixture, TRY_RELEASE(fixture, .settings = settings),
                   "both public.line and reports.line exist");

    RELEASE(fixture, .has_no_projection = true);
    assert_status(assign(fixture, "reports.line", "lines"), GESTA_OK, fixture->error);
    RELEASE(fixture, .settings = settings);
    assert_all_reach(fixture, "reports.line");
    assert_string_equal(amounts_in(fixture, "public.line"), "");
}

static void a_setup_that_has_not_run_lends_its_name_to_no_other_table(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE);
    RELEASE(fixture, .has_no_projection = true);
    assert_refused(fixture, TRY_RELEASE(fixture, SETUP, AT_FLUSH, .no_migrate = true),
                   "public.line would be taken for its table");
    RELEASE(fixture, SETUP, .has_no_projection = true);
    RELEASE(fixture, SETUP, .no_migrate = true, .settings = "");
    assert_all_reach(fixture, "gesta.line");
}

static void the_record_outlives_a_dump_and_renamed_schemas(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db, "CREATE SCHEMA reports; CREATE TABLE reports.extra (n int)");
    struct release release = {SETUP, .projection = {.tables = GESTA_NAMES("line", "extra")},
                              .settings = "-c search_path=reports"};
    assert_status(release_try(fixture, release), GESTA_OK, fixture->error);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");

    struct fixture copy = {.db = db_create()};
    assert_exit(RUN("sh", "-c", "pg_dump -d \"$1\" | psql -q -v ON_ERROR_STOP=1 -d \"$2\"", "sh",
                    fixture->db->direct_dsn, copy.db->direct_dsn),
                0);
    db_run(copy.db, "ALTER SCHEMA gesta RENAME TO \"New home\"; ALTER SCHEMA reports RENAME TO bi");
    add_stranger(&copy, "public.line");
    release.schema = "New home";
    release.settings = "-c search_path=public,bi";
    assert_status(release_try(&copy, release), GESTA_OK, copy.error);
    assert_runs(&copy, PAY(0, 1, 2));
    assert_works(&copy, "lines");
    assert_status(rebuild_lines(&copy), GESTA_OK, copy.error);
    assert_string_equal(amounts_in(&copy, "\"New home\".line"), "1 2");
    assert_string_equal(amounts_in(&copy, "public.line"), "99");

    gesta_store_close(copy.store);
    gesta_domain_free(copy.domain);
    db_drop(copy.db);
}

static void the_record_follows_what_later_setups_do(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE);
    RELEASE(fixture, .settings = "");
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    assert_refused(fixture, TRY_RELEASE(fixture, SETUP), "that name stands for public.line");

    const char *const *setups = GESTA_NAMES("ALTER TABLE public.line SET SCHEMA gesta",
                                            "CREATE TABLE next (LIKE line INCLUDING ALL);"
                                            "ALTER SEQUENCE line_n_seq OWNED BY next.n;"
                                            "INSERT INTO next TABLE line; DROP TABLE line;"
                                            "ALTER TABLE next RENAME TO line");
    RELEASE(fixture, .setups = setups, .settings = "");
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1");
    assert_string_equal(
        db_text(fixture->db, "SELECT string_agg(t::text, '') FROM gesta.gesta_table t"),
        "(line,,lines,own)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLES_TEST(a_setups_table_wins_over_an_unrelated_one_on_the_path),
        TABLES_TEST(a_table_that_appears_later_takes_nothing_over),
        TABLES_TEST(a_role_named_after_one_store_leaves_it_alone_in_another),
        TABLES_TEST(an_applications_table_is_not_hidden_by_one_of_the_librarys),
        TABLES_TEST(the_applications_transaction_keeps_its_own_path),
        TABLES_TEST(a_table_made_by_hand_keeps_its_name_under_any_path),
        TABLES_TEST(an_ambiguous_name_is_refused_until_an_operator_chooses),
        TABLES_TEST(a_setup_that_has_not_run_lends_its_name_to_no_other_table),
        TABLES_TEST(the_record_outlives_a_dump_and_renamed_schemas),
        TABLES_TEST(the_record_follows_what_later_setups_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
