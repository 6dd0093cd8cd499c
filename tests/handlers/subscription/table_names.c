/* Which table a name in the application's SQL stands for. */
#include "tests/support/program.h"
#include "tests/support/tables.h"

#define SETUP .setups = GESTA_NAMES(MAKE_LINE)
#define AT_FLUSH .projection = {.at_flush = true}

static void add_stranger(struct site *site, const char *table)
{
    db_run(site->db, "CREATE TABLE %s " LINE_COLUMNS "; INSERT INTO %s (amount) VALUES (99)", table,
           table);
}

static void keep_amount(void *sum, gesta_value row)
{
    *(int64_t *)sum = GESTA_AS(row, moved)->amount;
}

static int64_t query_sum(struct site *site, const char *table)
{
    int64_t sum = 0;
    assert_status(
        gesta_query_sql(site->store, text_of("SELECT sum(amount) AS amount FROM %s", table),
                        (gesta_value){0}, &moved_type, NULL, keep_amount, &sum, &site->error),
        GESTA_OK, site->error);
    return sum;
}

static gesta_status run_sql(gesta_unit *unit, void *sql)
{
    return gesta_sql(unit, sql, (gesta_value){0}, GESTA_ANY_ROWS, NULL);
}

/* The listener, inline SQL, a query, a reset and a rebuild, of a store whose log is empty. */
static void assert_all_reach(struct site *site, const char *table)
{
    assert_runs(site, PAY(0, 1, 5));
    assert_works(site, "lines");
    assert_runs(site, SCRIPT(run_sql, "UPDATE line SET amount = amount + 1"));
    assert_string_equal(amounts_in(site, table), "6");
    assert_int_equal(query_sum(site, "line"), 6);

    assert_status(reset_lines(site), GESTA_OK, site->error);
    assert_works(site, "lines");
    assert_string_equal(amounts_in(site, table), "5");

    db_run(site->db, "UPDATE %s SET amount = 0", table);
    assert_status(rebuild_lines(site), GESTA_OK, site->error);
    assert_string_equal(amounts_in(site, table), "5");
}

static void a_setups_table_wins_over_an_unrelated_one_on_the_path(void **state)
{
    struct site *site = *state;
    add_stranger(site, "public.line");
    RELEASE(site, SETUP, .settings = "-c search_path=public,pg_temp");
    assert_all_reach(site, "gesta.line");
    assert_string_equal(amounts_in(site, "public.line"), "99");
}

static void a_table_that_appears_later_takes_nothing_over(void **state)
{
    struct site *site = *state;
    RELEASE(site, SETUP, AT_FLUSH);
    assert_runs(site, PAY(0, 1, 1));
    add_stranger(site, "public.line");
    assert_int_equal(query_sum(site, "line"), 1);
    RELEASE(site, SETUP, AT_FLUSH);
    assert_runs(site, PAY(0, 1, 2));
    assert_string_equal(amounts_in(site, "gesta.line"), "1 2");
}

static void a_role_named_after_one_store_leaves_it_alone_in_another(void **state)
{
    struct site *site = *state;
    const char *role = text_of("%s", db_text(site->db, "SELECT current_user"));
    RELEASE(site, SETUP, AT_FLUSH, .schema = role);
    assert_runs(site, PAY(0, 1, 99));

    RELEASE(site, .schema = "tenant", .has_no_projection = true);
    assert_outcome(site, SCRIPT(run_sql, "DELETE FROM line"), "Failed");
    RELEASE(site, SETUP, .schema = "tenant", .settings = "");
    assert_all_reach(site, "tenant.line");
    assert_string_equal(amounts_in(site, text_of("\"%s\".line", role)), "99");
}

static void an_applications_table_is_not_hidden_by_one_of_the_librarys(void **state)
{
    struct site *site = *state;
    add_stranger(site, "public.token");
    RELEASE(site, SETUP, AT_FLUSH);
    assert_int_equal(query_sum(site, "token"), 99);

    /* No order of the two schemas now gives both names their tables. */
    add_stranger(site, "public.line");
    assert_string_equal(run(site, SCRIPT(run_sql, "DELETE FROM token")), "Incompatible");
    assert_refused(site, TRY_RELEASE(site, SETUP, AT_FLUSH), "public.line hides");
    assert_contains(site->error.message, "public.token");
}

static void the_applications_transaction_keeps_its_own_path(void **state)
{
    struct site *site = *state;
    add_stranger(site, "public.line");
    RELEASE(site, SETUP, AT_FLUSH);

    PGconn *own = db_connect(site->db);
    db_run_on(own, "BEGIN");
    assert_string_equal(run_with(site, (gesta_call){.transaction = own}, PAY(0, 1, 5)), "Ok");
    db_run_on(own, "UPDATE line SET amount = 98; COMMIT");
    PQfinish(own);
    assert_string_equal(amounts_in(site, "gesta.line"), "5");
    assert_string_equal(amounts_in(site, "public.line"), "98");
}

static void a_table_made_by_hand_keeps_its_name_under_any_path(void **state)
{
    struct site *site = *state;
    db_run(site->db, "CREATE SCHEMA reports; CREATE TABLE reports.line " LINE_COLUMNS);
    RELEASE(site, .settings = "-c search_path=reports");
    assert_works(site, "lines");

    add_stranger(site, "public.line");
    RELEASE(site, .settings = "-c search_path=public");
    assert_all_reach(site, "reports.line");

    db_run(site->db, "DROP TABLE reports.line");
    assert_refused(site, TRY_RELEASE(site, .schema = "gesta"), "stands for reports.line");
    assert_string_equal(amounts_in(site, "public.line"), "99");
}

static void an_ambiguous_name_is_refused_until_an_operator_chooses(void **state)
{
    struct site *site = *state;
    db_run(site->db,
           "CREATE SCHEMA reports; CREATE TABLE reports.line " LINE_COLUMNS ";" MAKE_LINE);
    const char *settings = "-c search_path=public,reports";
    assert_refused(site, TRY_RELEASE(site, .settings = settings),
                   "both public.line and reports.line exist");

    RELEASE(site, .has_no_projection = true);
    assert_status(assign(site, "reports.line", "lines"), GESTA_OK, site->error);
    RELEASE(site, .settings = settings);
    assert_all_reach(site, "reports.line");
    assert_string_equal(amounts_in(site, "public.line"), "");
}

static void a_setup_that_has_not_run_lends_its_name_to_no_other_table(void **state)
{
    struct site *site = *state;
    db_run(site->db, MAKE_LINE);
    RELEASE(site, .has_no_projection = true);
    assert_refused(site, TRY_RELEASE(site, SETUP, AT_FLUSH, .no_migrate = true),
                   "public.line would be taken for its table");
    RELEASE(site, SETUP, .has_no_projection = true);
    RELEASE(site, SETUP, .no_migrate = true, .settings = "");
    assert_all_reach(site, "gesta.line");
}

static void the_record_outlives_a_dump_and_renamed_schemas(void **state)
{
    struct site *site = *state;
    skip_on_citus(site);
    db_run(site->db, "CREATE SCHEMA reports; CREATE TABLE reports.extra (n int)");
    struct release release = {SETUP, .projection = {.tables = GESTA_NAMES("line", "extra")},
                              .settings = "-c search_path=reports"};
    assert_status(release_try(site, release), GESTA_OK, site->error);
    assert_runs(site, PAY(0, 1, 1));
    assert_works(site, "lines");

    struct site copy = {.db = db_create()};
    assert_exit(RUN("sh", "-c", "pg_dump -d \"$1\" | psql -q -v ON_ERROR_STOP=1 -d \"$2\"", "sh",
                    site->db->direct_dsn, copy.db->direct_dsn),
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
    struct site *site = *state;
    db_run(site->db, MAKE_LINE);
    RELEASE(site, .settings = "");
    assert_runs(site, PAY(0, 1, 1));
    assert_works(site, "lines");
    assert_refused(site, TRY_RELEASE(site, SETUP), "that name stands for public.line");

    const char *const *setups = GESTA_NAMES("ALTER TABLE public.line SET SCHEMA gesta",
                                            "CREATE TABLE next (LIKE line INCLUDING ALL);"
                                            "ALTER SEQUENCE line_n_seq OWNED BY next.n;"
                                            "INSERT INTO next TABLE line; DROP TABLE line;"
                                            "ALTER TABLE next RENAME TO line");
    RELEASE(site, .setups = setups, .settings = "");
    assert_status(rebuild_lines(site), GESTA_OK, site->error);
    assert_string_equal(amounts_in(site, "gesta.line"), "1");
    assert_string_equal(
        db_text(site->db, "SELECT string_agg(t::text, '') FROM gesta.gesta_table t"),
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
