/* One store under several versions of the library. The others are stood in for by what they would
 * have recorded. */
#include "lib/pg/version.h"
#include "tests/support/transfer.h"

#include <stdlib.h>

#define RECORD "UPDATE gesta.gesta_store SET "
#define CHANGE_A_FUNCTION "ALTER FUNCTION gesta.decide_transaction SET lock_timeout = 0"

static gesta_status try_open(struct site *site, gesta_options options)
{
    gesta_store *store = NULL;
    options.dsn = site->db->dsn;
    gesta_status status = gesta_store_open(site->domain, &options, &store, &site->error);
    gesta_store_close(store);
    return status;
}

static struct program *install_by_psql(struct site *site)
{
    return RUN("psql", "-Xq", "-d", site->db->dsn, "-f", text_of("%s/sql/install.sql", SOURCE_DIR));
}

/* Changes whenever the functions are written. */
static int64_t installation(struct site *site)
{
    return db_number(site->db, "SELECT xmin FROM pg_proc WHERE oid = 'gesta.decide_transaction'::regproc");
}

static void the_library_and_its_sql_agree_on_the_version(void **state)
{
    struct site *site = *state;
    assert_int_equal(db_number(site->db, "SELECT installed_by FROM gesta.gesta_store"),
                     LIBRARY_VERSION);
    assert_string_equal(db_text(site->db, "SELECT gesta.version_text(%d)", LIBRARY_VERSION),
                        GESTA_VERSION);
}

static void a_library_that_is_too_old_is_refused_while_it_runs_and_at_open(void **state)
{
    struct site *site = *state;
    assert_runs(site, PAY(0, 1, 5));
    db_run(site->db, RECORD "installed_by = 9001002, oldest_library = 9001000");
    const char *message = "schema \"gesta\" needs Gesta 9.1.0 or later, but this program "
                          "has " GESTA_VERSION "; upgrade the application";

    assert_outcome(site, PAY(0, 1, 5), "Incompatible");
    assert_string_equal(site->error.message, message);
    assert_int_equal(
        gesta_lease_acquire(site->store, &(gesta_lease){"job", .ttl_ms = 1000}, 0, NULL, NULL),
        GESTA_INCOMPATIBLE);
    assert_int_equal(try_open(site, (gesta_options){0}), GESTA_INCOMPATIBLE);
    assert_string_equal(site->error.message, message);
    assert_contains(assert_exit(RUN_GESTA(site, "migrate"), 3)->err, message);
    assert_string_equal(row_counts(site), "1 0 0");

    db_run(site->db,
           "CREATE OR REPLACE FUNCTION gesta.oldest_library() RETURNS int RETURN 9001000");
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(site->store, LOGIN("ada"), NULL, &owner, NULL),
                     GESTA_INCOMPATIBLE);
}

static void what_a_newer_library_installed_is_used_and_never_reverted(void **state)
{
    struct site *site = *state;
    int64_t installed = installation(site);
    db_run(site->db, RECORD "installed_by = 9001002, version = 3, script = gen_random_uuid()");
    assert_status(try_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_runs(site, JOIN(1, "ada"));
    assert_exit(RUN_GESTA(site, "migrate"), 0);

    db_run(site->db, RECORD "version = 2");
    assert_contains(assert_exit(install_by_psql(site), 3)->err, "installed by a newer Gesta");
    assert_int_equal(installation(site), installed);

    db_run(site->db, CHANGE_A_FUNCTION);
    assert_int_equal(try_open(site, (gesta_options){0}), GESTA_INCOMPATIBLE);
    assert_contains(site->error.message, "installed by a newer Gesta");
}

static void open_notices_functions_that_are_not_its_own(void **state)
{
    struct site *site = *state;
    static const char *const changes[][2] = {
        {RECORD "installed_by = installed_by - 1", "another build"},
        {RECORD "script = gen_random_uuid()", "another build"},
        {CHANGE_A_FUNCTION, "decide_transaction() is not as it was installed"},
        {"CREATE OR REPLACE FUNCTION gesta.horizon() RETURNS bigint RETURN 0", "horizon()"},
        {"DROP FUNCTION gesta.subscription_lags", "subscription_lags()"},
        {"DROP FUNCTION gesta.find_changes", "lacks one of its functions"}};
    for (size_t i = 0; i < COUNT(changes); i++) {
        db_run(site->db, "%s", changes[i][0]);
        assert_int_equal(try_open(site, (gesta_options){.no_migrate = true}), GESTA_INCOMPATIBLE);
        assert_contains(site->error.message, changes[i][1]);
        assert_contains(site->error.message, "run `gesta migrate`");

        assert_status(try_open(site, (gesta_options){0}), GESTA_OK, site->error);
        assert_status(try_open(site, (gesta_options){.no_migrate = true}), GESTA_OK, site->error);
        assert_runs(site, PAY(0, 1, 1));
    }
}

static void open_installs_nothing_without_need(void **state)
{
    struct site *site = *state;
    db_run(site->db, "CREATE FUNCTION gesta.status(text) RETURNS int RETURN 1");
    assert_exit(install_by_psql(site), 0);
    db_run(site->db, "DROP FUNCTION gesta.status(text)");
    int64_t installed = installation(site);
    assert_status(try_open(site, (gesta_options){0}), GESTA_OK, site->error);
    assert_int_equal(installation(site), installed);
}

static void a_renamed_store_never_writes_to_the_one_that_took_its_name(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada"));
    db_run(site->db, "ALTER SCHEMA gesta RENAME TO moved");
    assert_exit(RUN_GESTA(site, "migrate"), 0);
    assert_int_equal(try_open(site, (gesta_options){.schema = "moved", .no_migrate = true}),
                     GESTA_INCOMPATIBLE);

    gesta_store *moved = site_open(site, (gesta_options){.schema = "moved"});
    assert_string_equal(run_on(moved, JOIN(2, "ada")), "LoginTaken");
    assert_string_equal(run_on(moved, JOIN(2, "bob")), "Ok");
    assert_string_equal(row_counts(site), "0 0 0");
    gesta_store_close(moved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_library_and_its_sql_agree_on_the_version),
        SITE_TEST(a_library_that_is_too_old_is_refused_while_it_runs_and_at_open),
        SITE_TEST(what_a_newer_library_installed_is_used_and_never_reverted),
        SITE_TEST(open_notices_functions_that_are_not_its_own),
        SITE_TEST(open_installs_nothing_without_need),
        SITE_TEST(a_renamed_store_never_writes_to_the_one_that_took_its_name),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_SITE_TESTS(tests);
}
