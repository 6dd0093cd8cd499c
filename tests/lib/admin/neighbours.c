/* A store in a database that was set up for others: with a publication, with stricter defaults, and
 * with a role that may only read. */
#include "tests/support/transfer.h"
#include "tests/support/works.h"

#include <stdlib.h>

static gesta_status send_payment(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_send(unit, PAY(0, 1, 7), NULL, NULL);
}

static gesta_status forget_nobody(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_forget(unit, nth(99));
}

/* Uses each of the store's tables that a running application changes. */
static void do_a_days_work(struct fixture *fixture, const char *dsn)
{
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = dsn, .token_retention_s = 1});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_string_equal(
        run_with(fixture, (gesta_call){.token = "a"}, JOIN(1, "ada", .team = "red")), "Ok");
    assert_runs(fixture, RENAME(1, "eve"));
    assert_outcome(fixture, JOIN(2, "eve"), "LoginTaken");
    assert_runs(fixture, SCRIPT(forget_nobody, NULL));
    assert_runs(fixture, SCRIPT(send_payment, NULL));
    db_await(fixture->db, "SELECT count(*) = 1 FROM line");
    assert_string_equal(status_at(fixture, "subscriptions,0,state"), "running");
    gesta_worker_stop(worker);

    db_run(fixture->db, "UPDATE gesta.token SET expires_at = now(); SELECT gesta.sweep_tokens(9)");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.token"), 0);
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    assert_no_faults(fixture);
}

static void wire_lines(struct fixture *fixture)
{
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    db_run(fixture->db, "ALTER TABLE line ADD PRIMARY KEY (n)");
}

/* Gives the DSN that acts as the role. */
static const char *grant(struct fixture *fixture, const char *read_only)
{
    const char *role = fixture->db->name;
    db_run(fixture->db, "CREATE ROLE %s", role);
    assert_exit(RUN("psql", "-Xq", "-d", fixture->db->dsn, "-v", text_of("role=%s", role), "-v",
                    text_of("read_only=%s", read_only), "-f",
                    text_of("%s/sql/grant.sql", SOURCE_DIR)),
                0);
    return text_of("%s options='-c role=%s'", fixture->db->dsn, role);
}

static void drop_role(struct fixture *fixture)
{
    db_run(fixture->db, "DROP OWNED BY %s; DROP ROLE %s", fixture->db->name, fixture->db->name);
}

static void all_works_where_every_table_is_published(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE PUBLICATION everything FOR ALL TABLES");
    wire_lines(fixture);
    do_a_days_work(fixture, fixture->db->dsn);
    assert_string_equal(
        db_text(
            fixture->db,
            "SELECT concat(string_agg(relname, ' ')) FROM pg_class c "
            "WHERE relnamespace = 'gesta'::regnamespace AND relkind = 'r' AND relreplident = 'd'"
            "  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"),
        "");
    db_run(fixture->db, "DROP PUBLICATION everything");
}

static void all_works_with_the_extra_errors_of_plpgsql(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "ALTER DATABASE %s SET plpgsql.extra_errors = 'all'", fixture->db->name);
    wire_lines(fixture);
    do_a_days_work(fixture, fixture->db->dsn);
}

/* With those errors on, a check that finds two faults must not fail on "more than one row". */
static void a_refusal_keeps_its_cause_with_the_extra_errors_of_plpgsql(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "ALTER DATABASE %s SET plpgsql.extra_errors = 'all'", fixture->db->name);
    gesta_sql_setup(works_domain(fixture), "tidy", "TRUNCATE gesta.token, gesta.lease");
    gesta_options options = {.dsn = fixture->db->dsn};
    assert_status(gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "one of the library's own tables");
}

static void the_grants_suffice_where_functions_are_not_public(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    wire_lines(fixture);
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    const char *dsn = grant(fixture, "off");
    db_run(fixture->db, "GRANT SELECT, INSERT, UPDATE, DELETE ON line TO %s", fixture->db->name);
    db_run(fixture->db, "DROP FUNCTION gesta.commit_batch"); /* its rights must come back with it */
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    do_a_days_work(fixture, dsn);
    drop_role(fixture);
    db_run(fixture->db, "ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO PUBLIC");
}

static void a_read_only_role_can_look_at_everything_and_change_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    const char *dsn = grant(fixture, "on");
    db_run(fixture->db, "UPDATE gesta.gesta_store SET installed_by = installed_by - 1");
    assert_exit(RUN_GESTA(fixture, "migrate"), 0); /* an upgrade must not make it a writer */

    assert_exit(RUN(gesta_program, "--dsn", dsn, "status"), 0);
    assert_exit(RUN(gesta_program, "--dsn", dsn, "verify"), 0);
    assert_contains(assert_exit(RUN(gesta_program, "--dsn", dsn, "tail"), 0)->out, "ada");
    assert_contains(assert_exit(RUN(gesta_program, "--dsn", dsn, "export"), 0)->out, "ada");

    gesta_store *reader = fixture_open(fixture, (gesta_options){.dsn = dsn});
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(reader, LOGIN("ada"), NULL, &owner, NULL), GESTA_OK);
    assert_string_equal(run_on(reader, JOIN(2, "bob")), "Failed");
    assert_int_equal(gesta_retry(reader, NULL, NULL, NULL, NULL), GESTA_FAILED);
    gesta_store_close(reader);
    assert_string_equal(row_counts(fixture), "1 1 0");
    drop_role(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(all_works_where_every_table_is_published),
        BARE_TEST(all_works_with_the_extra_errors_of_plpgsql),
        BARE_TEST(a_refusal_keeps_its_cause_with_the_extra_errors_of_plpgsql),
        BARE_TEST(the_grants_suffice_where_functions_are_not_public),
        FIXTURE_TEST(a_read_only_role_can_look_at_everything_and_change_nothing),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
