/* Row-level security: an error on the store's tables, and as usual on an application's own. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <gesta/transfer.h>
#include <gesta/verify.h>

/* Opens the store under a role that may read and write all tables, but is subject to policies. */
static void open_as_plain_role(struct site *site)
{
    const char *name = site->db->name;
    gesta_store_close(site_open(site, (gesta_options){0}));
    db_run(site->db,
           "CREATE ROLE %s IN ROLE pg_read_all_data, pg_write_all_data;"
           "ALTER DATABASE %s SET role = %s",
           name, name, name);
    pooler_renew(site->db);
    site->store = site_open(site, (gesta_options){.no_cache = true});
}

static int drop_role(void **state)
{
    struct site *site = *state;
    site_teardown(state);
    db_run(site->db, "DROP TABLE IF EXISTS line; DROP ROLE IF EXISTS %s", site->db->name);
    return 0;
}

#define assert_denied(site, call)                                     \
    do {                                                              \
        assert_status(call, GESTA_FAILED, (site)->error);             \
        assert_contains((site)->error.message, "row-level security"); \
    } while (0)

static void a_policy_on_events_fails_every_reader_of_an_open_store(void **state)
{
    struct site *site = *state;
    gesta_error *error = &site->error;
    open_as_plain_role(site);
    gesta_store *store = site->store;
    assert_runs(site, PAY(0, 1, 5));
    assert_runs(site, PAY(0, 1, 5));
    db_run(site->db, "ALTER TABLE gesta.event ENABLE ROW LEVEL SECURITY;"
                     "CREATE POLICY only_first ON gesta.event USING (version = 1)");

    assert_denied(site, gesta_export(store, NULL, keep_going, NULL, error));
    assert_denied(site, gesta_store_verify(store, NULL, NULL, NULL, error));
    assert_denied(site,
                  gesta_log_read_raw(store, &(gesta_cursor){0}, NULL, keep_going, NULL, error));
    assert_denied(site, gesta_raw_read(store, "Wallet", nth(1), 0, NULL, keep_going, NULL, error));
    assert_denied(site, gesta_execute(store, PAY(1, 0, 10), NULL, NULL, error));

    for (const char *const *command = WORDS("export", "verify", "tail", "status"); *command;
         command++) {
        struct program *program = RUN(gesta_program, *command, "--dsn", site->db->dsn);
        assert_int_not_equal(program->code, 0);
        assert_contains(program->err, "row-level security");
    }
}

static void a_policy_on_keys_does_not_free_them(void **state)
{
    struct site *site = *state;
    open_as_plain_role(site);
    assert_runs(site, JOIN(1, "ada"));
    db_run(site->db, "ALTER TABLE gesta.set_constraint ENABLE ROW LEVEL SECURITY");

    gesta_ref owner;
    assert_denied(site, gesta_query_owner(site->store, LOGIN("ada"), NULL, &owner, &site->error));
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
    struct site *site = *state;
    gesta_subscribe(works_domain(site), LINES(.listener = add_line));
    db_run(site->db, "ALTER TABLE line ENABLE ROW LEVEL SECURITY;"
                     "CREATE POLICY small ON line FOR SELECT USING (amount < 100);"
                     "CREATE POLICY adds ON line FOR INSERT WITH CHECK (true);"
                     "CREATE POLICY empties ON line FOR DELETE USING (true)");
    open_as_plain_role(site);
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    assert_runs(site, PAY(0, 1, 5));
    assert_catches_up(site, "lines");
    assert_status(gesta_subscription_reset(site->store, "lines", NULL, &site->error), GESTA_OK,
                  site->error);
    assert_runs(site, PAY(0, 1, 500));
    assert_catches_up(site, "lines");
    gesta_worker_stop(worker);

    int64_t seen = 0;
    assert_status(gesta_query_sql(site->store, "SELECT sum(amount) AS amount FROM line",
                                  (gesta_value){0}, &total_type, NULL, keep_total, &seen,
                                  &site->error),
                  GESTA_OK, site->error);
    assert_int_equal(seen, 5);
    assert_string_equal(amounts(site), "5 500");
}

static void a_projection_is_not_rebuilt_over_rows_that_a_policy_hides(void **state)
{
    struct site *site = *state;
    gesta_subscribe(works_domain(site), LINES(.listener = add_line));
    db_run(site->db, "ALTER TABLE line ENABLE ROW LEVEL SECURITY;"
                     "CREATE POLICY small ON line USING (amount < 100) WITH CHECK (true)");
    open_as_plain_role(site);
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    assert_runs(site, PAY(0, 1, 500));
    assert_catches_up(site, "lines");

    gesta_store *direct = site_open(site, (gesta_options){.dsn = site->db->direct_dsn});
    assert_denied(site, gesta_rebuild(direct, "lines", NULL, NULL, NULL, &site->error));
    gesta_store_close(direct);

    assert_status(gesta_subscription_reset(site->store, "lines", NULL, &site->error), GESTA_OK,
                  site->error);
    db_await(site->db, "SELECT error LIKE '%row-level security%' FROM gesta.subscription");
    gesta_worker_stop(worker);
    assert_string_equal(amounts(site), "500");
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
    return RUN_PLAIN_SITE_TESTS(tests);
}
