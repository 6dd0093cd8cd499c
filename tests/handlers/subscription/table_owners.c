/* Which tables a projection may have, and which rows it may delete. */
#include "tests/support/program.h"
#include "tests/support/tables.h"

#define SETUP .setups = GESTA_NAMES(MAKE_LINE)
#define LISTING(...) .projection = {.tables = GESTA_NAMES(__VA_ARGS__)}
#define DIRECT .settings = "" /* past any pooler, for a rebuild */

static void no_table_of_the_library_can_be_listed(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, .has_no_projection = true);
    assert_runs(fixture, PAY(0, 1, 1));
    size_t count = 0;
    const char **tables =
        text_lines(db_text(fixture->db, "SELECT string_agg(tablename || E'\\n', '') FROM pg_tables"
                                        " WHERE schemaname = 'gesta' AND tablename !~ '_[0-9]+$'"),
                   &count);
    assert_true(count > 20);

    /* A new table fails here until it is in sql/functions/schema/library_tables.sql. */
    for (size_t i = 0; i < count; i++) {
        const char *message = text_of("gesta.%s is one of the library's own", tables[i]);
        assert_refused(fixture, TRY_RELEASE(fixture, LISTING(tables[i])), message);
    }

    RELEASE(fixture, .has_no_projection = true);
    assert_refused(fixture, assign(fixture, "gesta.event", "lines"), "the library's own");
    assert_string_equal(row_counts(fixture), "1 0 0");
}

static void nor_can_another_stores_or_a_view_of_one(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    RELEASE(fixture, .schema = "public", .has_no_projection = true);
    RELEASE(fixture, .schema = "other", SETUP, .has_no_projection = true);
    assert_refused(fixture, TRY_RELEASE(fixture, LISTING("event")),
                   "public.event is one of the library");

    db_run(fixture->db, "CREATE VIEW feed AS TABLE gesta.event;"
                        "CREATE TABLE parent (); ALTER TABLE other.event INHERIT parent");
    assert_refused(fixture, TRY_RELEASE(fixture, LISTING("feed")), "public.feed is a view");
    assert_refused(fixture, TRY_RELEASE(fixture, LISTING("parent")),
                   "other.event is one of the library");

    RELEASE(fixture, .has_no_projection = true);
    assert_refused(fixture, assign(fixture, "other.line", "lines"), "belongs to another store");
}

static void a_setup_cannot_take_a_table_of_the_library_for_its_own(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    RELEASE(fixture, .has_no_projection = true);
    assert_runs(fixture, JOIN(1, "ada"));
    const char *const mistakes[] = {"create table if not exists Event (title text)",
                                    "DROP TABLE IF EXISTS subscription CASCADE",
                                    "ALTER TABLE token ADD title text", "DELETE FROM event",
                                    "TRUNCATE set_constraint"};
    for (size_t i = 0; i < COUNT(mistakes); i++)
        assert_refused(fixture, TRY_RELEASE(fixture, .setups = GESTA_NAMES(mistakes[i])),
                       "is one of the library's own tables");

    assert_string_equal(row_counts(fixture), "1 1 0");
    RELEASE(fixture, .setups = GESTA_NAMES("CREATE INDEX ON event (type);"
                                           "CREATE VIEW types AS SELECT type FROM event"));
}

static void two_projections_of_a_program_cannot_list_one_table(void **state)
{
    struct fixture *fixture = *state;
    assert_status(TRY_RELEASE(fixture, LISTING("line", "line")), GESTA_MISUSE, fixture->error);
    assert_contains(fixture->error.message, "twice");

    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, LINES(.listener = add_line));
    gesta_subscribe(domain, &(gesta_subscription){"more", add_line, .tables = GESTA_NAMES("line")});
    assert_status(gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn},
                                   &fixture->store, &fixture->error),
                  GESTA_MISUSE, fixture->error);
    assert_contains(fixture->error.message, "\"lines\" and \"more\" both list the table \"line\"");
}

static void a_table_changes_owner_only_on_an_operators_word(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, SETUP);
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_worker *old_worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");

    struct fixture next = {.db = fixture->db};
    assert_refused(&next, TRY_RELEASE(&next, SETUP, .projection = {.name = "renamed"}),
                   "`gesta assign gesta.line renamed`");
    assert_status(assign(fixture, "line", "renamed"), GESTA_OK, fixture->error);
    RELEASE(&next, SETUP, .projection = {.name = "renamed"});
    assert_runs(fixture, PAY(0, 1, 2));
    assert_works(&next, "renamed");
    db_await(fixture->db, "SELECT error LIKE '%belongs to projection \"renamed\"%' IS TRUE"
                          " FROM gesta.subscription WHERE name = 'lines'");
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1 2");
    gesta_store_close(next.store);
    gesta_domain_free(next.domain);

    /* Going back: from its old checkpoint it would add the second line again. */
    assert_refused(fixture, assign(fixture, "line", "lines"), "`gesta reset lines` first");
    assert_status(reset_lines(fixture), GESTA_OK, fixture->error);
    assert_status(assign(fixture, "line", "lines"), GESTA_OK, fixture->error);
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1 2");
    gesta_worker_stop(old_worker);
}

static void two_stores_cannot_own_one_table(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE);
    RELEASE(fixture, .schema = "first");
    assert_works(fixture, "lines");

    const char *owner = "belongs to projection \"lines\" of schema \"first\"";
    assert_refused(fixture, TRY_RELEASE(fixture, .projection = {.at_flush = true}), owner);
    RELEASE(fixture, DIRECT);
    assert_refused(fixture, release_work(fixture, "lines"), owner);
    assert_refused(fixture, rebuild_lines(fixture), owner);

    assert_status(assign(fixture, "public.line", "lines"), GESTA_OK, fixture->error);
    assert_works(fixture, "lines");
    RELEASE(fixture, .schema = "first");
    assert_refused(fixture, release_work(fixture, "lines"), "of schema \"gesta\"");
}

static void a_role_that_cannot_see_another_store_deletes_none_of_its_rows(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    const char *role = fixture->db->name;
    db_run(fixture->db, MAKE_LINE);
    RELEASE(fixture, .has_no_projection = true);
    struct fixture other = {.db = fixture->db};
    RELEASE(&other, .schema = "other", .projection = {.at_flush = true});
    db_run(fixture->db,
           "CREATE ROLE %s; SELECT gesta.grant_rights('%s', true);"
           "GRANT ALL ON line, line_n_seq TO %s",
           role, role, role);

    RELEASE(fixture, .settings = text_of("-c role=%s", role), .no_migrate = true);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    assert_runs(&other, PAY(0, 1, 2));
    assert_refused(fixture, reset_lines(fixture), "may not have written");
    assert_refused(fixture, rebuild_lines(fixture), "may not have written");
    assert_string_equal(amounts(fixture), "1 2");

    gesta_store_close(other.store);
    gesta_domain_free(other.domain);
    db_run(fixture->db, "DROP OWNED BY %s; DROP ROLE %s", role, role);
}

static void rows_that_were_there_before_go_only_on_an_operators_word(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (99)");
    RELEASE(fixture, DIRECT);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_refused(fixture, release_work(fixture, "lines"), "`gesta assign public.line lines`");
    assert_refused(fixture, rebuild_lines(fixture), "may not have written");
    assert_string_equal(amounts(fixture), "99");

    assert_status(assign(fixture, "line", "lines"), GESTA_OK, fixture->error);
    assert_string_equal(amounts(fixture), "99");
    assert_works(fixture, "lines");
    assert_string_equal(amounts(fixture), "1");
}

static void so_do_those_of_a_table_that_turns_up_under_a_worker(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, .schema = "gesta");
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (99)");
    db_await(fixture->db,
             "SELECT error LIKE '%may not have written%' IS TRUE FROM gesta.subscription");
    assert_string_equal(amounts(fixture), "99");

    db_run(fixture->db, "DELETE FROM line");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1");
    gesta_worker_stop(worker);
}

static void a_projection_that_need_not_empty_a_table_writes_beside_its_rows(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, MAKE_LINE "; INSERT INTO line (amount) VALUES (99)");
    RELEASE(fixture, DIRECT, .projection = {.at_flush = true});
    assert_runs(fixture, PAY(0, 1, 1));
    assert_refused(fixture, rebuild_lines(fixture), "may not have written");

    RELEASE(fixture, .projection = {.skips_history = true});
    assert_works(fixture, "lines");
    assert_runs(fixture, PAY(0, 1, 2));
    assert_works(fixture, "lines");
    assert_refused(fixture, reset_lines(fixture), "may not have written");
    assert_string_equal(amounts(fixture), "99 1 2");
}

static void a_partition_belongs_with_its_table(void **state)
{
    struct fixture *fixture = *state;
    const char *const *setups =
        GESTA_NAMES(MAKE_LINE " PARTITION BY RANGE (amount);"
                              "CREATE TABLE part PARTITION OF line DEFAULT");
    RELEASE(fixture, DIRECT, .setups = setups);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    assert_status(reset_lines(fixture), GESTA_OK, fixture->error);
    assert_works(fixture, "lines");
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, "gesta.part"), "1");
    assert_string_equal(status_at(fixture, "subscriptions,0,effects"), "");

    assert_refused(fixture,
                   TRY_RELEASE(fixture, .projection = {"parts", .tables = GESTA_NAMES("part")}),
                   "gesta.line belongs to projection \"lines\"");
}

static void an_heirs_rows_go_only_if_it_is_listed(void **state)
{
    struct fixture *fixture = *state;
    RELEASE(fixture, SETUP, DIRECT);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    db_run(fixture->db, "CREATE TABLE archive () INHERITS (gesta.line);"
                        "INSERT INTO archive (amount) VALUES (99)");
    assert_refused(fixture, rebuild_lines(fixture), "would empty public.archive");

    assert_status(assign(fixture, "archive", "lines"), GESTA_OK, fixture->error);
    RELEASE(fixture, SETUP, DIRECT, LISTING("line", "archive"));
    assert_status(rebuild_lines(fixture), GESTA_OK, fixture->error);
    assert_string_equal(amounts_in(fixture, "gesta.line"), "1");
}

static void emptying_runs_a_tables_triggers_on_the_usual_path(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           MAKE_LINE "; CREATE TABLE gone (amount bigint, n serial);"
                     "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
                     "  INSERT INTO gone VALUES (OLD.amount); RETURN NULL; END $$;"
                     "CREATE TRIGGER note AFTER DELETE ON line"
                     "  FOR EACH ROW EXECUTE FUNCTION note()");
    RELEASE(fixture, .schema = "gesta");
    assert_runs(fixture, PAY(0, 1, 1));
    assert_works(fixture, "lines");
    assert_status(reset_lines(fixture), GESTA_OK, fixture->error);
    assert_works(fixture, "lines");
    assert_string_equal(amounts_in(fixture, "gone"), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLES_TEST(no_table_of_the_library_can_be_listed),
        TABLES_TEST(nor_can_another_stores_or_a_view_of_one),
        TABLES_TEST(a_setup_cannot_take_a_table_of_the_library_for_its_own),
        TABLES_TEST(two_projections_of_a_program_cannot_list_one_table),
        TABLES_TEST(a_table_changes_owner_only_on_an_operators_word),
        TABLES_TEST(two_stores_cannot_own_one_table),
        TABLES_TEST(a_role_that_cannot_see_another_store_deletes_none_of_its_rows),
        TABLES_TEST(rows_that_were_there_before_go_only_on_an_operators_word),
        TABLES_TEST(so_do_those_of_a_table_that_turns_up_under_a_worker),
        TABLES_TEST(a_projection_that_need_not_empty_a_table_writes_beside_its_rows),
        TABLES_TEST(a_partition_belongs_with_its_table),
        TABLES_TEST(an_heirs_rows_go_only_if_it_is_listed),
        TABLES_TEST(emptying_runs_a_tables_triggers_on_the_usual_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
