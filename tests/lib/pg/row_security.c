/* Row-level security: an error on the store's tables, and as usual on an application's own. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <gesta/transfer.h>
#include <gesta/verify.h>

/* Opens the store under a role that may read and write all tables, but is subject to policies. */
static void open_as_plain_role(struct fixture *fixture)
{
    const char *name = fixture->db->name;
    gesta_store_close(fixture_open(fixture, (gesta_options){0}));
    db_run(fixture->db,
           "CREATE ROLE %s IN ROLE pg_read_all_data, pg_write_all_data;"
           "ALTER DATABASE %s SET role = %s",
           name, name, name);
    pooler_renew(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.no_cache = true});
}

static int drop_role(void **state)
{
    struct fixture *fixture = *state;
    fixture_teardown(state);
    db_run(fixture->db, "DROP TABLE IF EXISTS line; DROP ROLE IF EXISTS %s", fixture->db->name);
    return 0;
}

#define assert_denied(fixture, call)                                     \
    do {                                                                 \
        assert_status(call, GESTA_FAILED, (fixture)->error);             \
        assert_contains((fixture)->error.message, "row-level security"); \
    } while (0)

static void a_policy_on_events_fails_every_reader_of_an_open_store(void **state)
{
    struct fixture *fixture = *state;
    gesta_error *error = &fixture->error;
    open_as_plain_role(fixture);
    gesta_store *store = fixture->store;
    assert_runs(fixture, PAY(0, 1, 5));
    assert_runs(fixture, PAY(0, 1, 5));
    db_run(fixture->db, "ALTER TABLE gesta.event ENABLE ROW LEVEL SECURITY;"
                        "CREATE POLICY only_first ON gesta.event USING (version = 1)");

    assert_denied(fixture, gesta_export(store, NULL, keep_going, NULL, error));
    assert_denied(fixture, gesta_store_verify(store, NULL, NULL, NULL, error));
    assert_denied(fixture,
                  gesta_log_read_raw(store, &(gesta_cursor){0}, NULL, keep_going, NULL, error));
    assert_denied(fixture,
                  gesta_raw_read(store, "Wallet", nth(1), 0, NULL, keep_going, NULL, error));
    assert_denied(fixture, gesta_execute(store, PAY(1, 0, 10), NULL, NULL, error));

    for (const char *const *command = WORDS("export", "verify", "tail", "status"); *command;
         command++) {
        struct program *program = RUN(gesta_program, *command, "--dsn", fixture->db->dsn);
        assert_int_not_equal(program->code, 0);
        assert_contains(program->err, "row-level security");
    }
}

static void a_policy_on_keys_does_not_free_them(void **state)
{
    struct fixture *fixture = *state;
    open_as_plain_role(fixture);
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "ALTER TABLE gesta.set_constraint ENABLE ROW LEVEL SECURITY");

    gesta_ref owner;
    assert_denied(fixture,
                  gesta_query_owner(fixture->store, LOGIN("ada"), NULL, &owner, &fixture->error));
}

struct total {
    int64_t amount;
};
static GESTA_TYPE(total, "Total", GESTA_FIELD(total, amount));

static void keep_total(void *kept, gesta_value row)
{
    *(int64_t *)kept = GESTA_AS(row, total)->amount;
}

static void policies_on_an_applications_tables_hold_as_usual(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    db_run(fixture->db, "ALTER TABLE line ENABLE ROW LEVEL SECURITY;"
                        "CREATE POLICY small ON line FOR SELECT USING (amount < 100);"
                        "CREATE POLICY adds ON line FOR INSERT WITH CHECK (true);"
                        "CREATE POLICY empties ON line FOR DELETE USING (true)");
    open_as_plain_role(fixture);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 5));
    assert_catches_up(fixture, "lines");
    assert_status(gesta_subscription_reset(fixture->store, "lines", NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_runs(fixture, PAY(0, 1, 500));
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);

    int64_t seen = 0;
    assert_status(gesta_query_sql(fixture->store, "SELECT sum(amount) AS amount FROM line",
                                  (gesta_value){0}, &total_type, NULL, keep_total, &seen,
                                  &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(seen, 5);
    assert_string_equal(amounts(fixture), "5 500");
}

static void a_projection_is_not_rebuilt_over_rows_that_a_policy_hides(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    db_run(fixture->db, "ALTER TABLE line ENABLE ROW LEVEL SECURITY;"
                        "CREATE POLICY small ON line USING (amount < 100) WITH CHECK (true)");
    open_as_plain_role(fixture);
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 500));
    assert_catches_up(fixture, "lines");

    gesta_store *direct = fixture_open(fixture, (gesta_options){.dsn = fixture->db->direct_dsn});
    assert_denied(fixture, gesta_rebuild(direct, "lines", NULL, NULL, NULL, &fixture->error));
    gesta_store_close(direct);

    assert_status(gesta_subscription_reset(fixture->store, "lines", NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    db_await(fixture->db, "SELECT error LIKE '%row-level security%' FROM gesta.subscription");
    gesta_worker_stop(worker);
    assert_string_equal(amounts(fixture), "500");
}

#define ROLE_TEST(name) cmocka_unit_test_teardown(name, drop_role)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROLE_TEST(a_policy_on_events_fails_every_reader_of_an_open_store),
        ROLE_TEST(a_policy_on_keys_does_not_free_them),
        ROLE_TEST(policies_on_an_applications_tables_hold_as_usual),
        ROLE_TEST(a_projection_is_not_rebuilt_over_rows_that_a_policy_hides),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
