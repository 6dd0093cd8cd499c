/* One store under several versions of the library. The others are stood in for by what they would
 * have recorded. */
#include "lib/pg/version.h"
#include "tests/support/transfer.h"

#include <stdlib.h>

#define RECORD "UPDATE gesta.gesta_store SET "
#define CHANGE_A_FUNCTION "ALTER FUNCTION gesta.decide_transaction SET lock_timeout = 0"

static gesta_status try_open(struct fixture *fixture, gesta_options options)
{
    gesta_store *store = NULL;
    options.dsn = fixture->db->dsn;
    gesta_status status = gesta_store_open(fixture->domain, &options, &store, &fixture->error);
    gesta_store_close(store);
    return status;
}

static struct program *install_by_psql(struct fixture *fixture)
{
    return RUN("psql", "-Xq", "-d", fixture->db->dsn, "-f",
               text_of("%s/sql/install.sql", SOURCE_DIR));
}

/* Changes whenever the functions are written. */
static int64_t installation(struct fixture *fixture)
{
    return db_number(fixture->db,
                     "SELECT xmin FROM pg_proc WHERE oid = 'gesta.decide_transaction'::regproc");
}

static void the_library_and_its_sql_agree_on_the_version(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(db_number(fixture->db, "SELECT installed_by FROM gesta.gesta_store"),
                     LIBRARY_VERSION);
    assert_string_equal(db_text(fixture->db, "SELECT gesta.version_text(%d)", LIBRARY_VERSION),
                        GESTA_VERSION);
}

static void a_library_that_is_too_old_is_refused_while_it_runs_and_at_open(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 5));
    db_run(fixture->db, RECORD "installed_by = 9001002, oldest_library = 9001000");
    const char *message = "schema \"gesta\" needs Gesta 9.1.0 or later, but this program "
                          "has " GESTA_VERSION "; upgrade the application";

    assert_outcome(fixture, PAY(0, 1, 5), "Incompatible");
    assert_string_equal(fixture->error.message, message);
    assert_int_equal(
        gesta_lease_acquire(fixture->store, &(gesta_lease){"job", .ttl_ms = 1000}, 0, NULL, NULL),
        GESTA_INCOMPATIBLE);
    assert_int_equal(try_open(fixture, (gesta_options){0}), GESTA_INCOMPATIBLE);
    assert_string_equal(fixture->error.message, message);
    assert_contains(assert_exit(RUN_GESTA(fixture, "migrate"), 3)->err, message);
    assert_string_equal(row_counts(fixture), "1 0 0");

    db_run(fixture->db,
           "CREATE OR REPLACE FUNCTION gesta.oldest_library() RETURNS int RETURN 9001000");
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(fixture->store, LOGIN("ada"), NULL, &owner, NULL),
                     GESTA_INCOMPATIBLE);
}

static void what_a_newer_library_installed_is_used_and_never_reverted(void **state)
{
    struct fixture *fixture = *state;
    int64_t installed = installation(fixture);
    db_run(fixture->db, RECORD "installed_by = 9001002, version = 3, script = gen_random_uuid()");
    assert_status(try_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_runs(fixture, JOIN(1, "ada"));
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);

    db_run(fixture->db, RECORD "version = 2");
    assert_contains(assert_exit(install_by_psql(fixture), 3)->err, "installed by a newer Gesta");
    assert_int_equal(installation(fixture), installed);

    db_run(fixture->db, CHANGE_A_FUNCTION);
    assert_int_equal(try_open(fixture, (gesta_options){0}), GESTA_INCOMPATIBLE);
    assert_contains(fixture->error.message, "installed by a newer Gesta");
}

static void open_notices_functions_that_are_not_its_own(void **state)
{
    struct fixture *fixture = *state;
    static const char *const changes[][2] = {
        {RECORD "installed_by = installed_by - 1", "another build"},
        {RECORD "script = gen_random_uuid()", "another build"},
        {CHANGE_A_FUNCTION, "decide_transaction() is not as it was installed"},
        {"CREATE OR REPLACE FUNCTION gesta.horizon() RETURNS bigint RETURN 0", "horizon()"},
        {"DROP FUNCTION gesta.subscription_lags", "subscription_lags()"},
        {"DROP FUNCTION gesta.find_changes", "lacks one of its functions"}};
    for (size_t i = 0; i < COUNT(changes); i++) {
        db_run(fixture->db, "%s", changes[i][0]);
        assert_int_equal(try_open(fixture, (gesta_options){.no_migrate = true}),
                         GESTA_INCOMPATIBLE);
        assert_contains(fixture->error.message, changes[i][1]);
        assert_contains(fixture->error.message, "run `gesta migrate`");

        assert_status(try_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
        assert_status(try_open(fixture, (gesta_options){.no_migrate = true}), GESTA_OK,
                      fixture->error);
        assert_runs(fixture, PAY(0, 1, 1));
    }
}

static void open_installs_nothing_without_need(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE FUNCTION gesta.status(text) RETURNS int RETURN 1");
    assert_exit(install_by_psql(fixture), 0);
    db_run(fixture->db, "DROP FUNCTION gesta.status(text)");
    int64_t installed = installation(fixture);
    assert_status(try_open(fixture, (gesta_options){0}), GESTA_OK, fixture->error);
    assert_int_equal(installation(fixture), installed);
}

static void a_renamed_store_never_writes_to_the_one_that_took_its_name(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "ALTER SCHEMA gesta RENAME TO moved");
    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    assert_int_equal(try_open(fixture, (gesta_options){.schema = "moved", .no_migrate = true}),
                     GESTA_INCOMPATIBLE);

    gesta_store *moved = fixture_open(fixture, (gesta_options){.schema = "moved"});
    assert_string_equal(run_on(moved, JOIN(2, "ada")), "LoginTaken");
    assert_string_equal(run_on(moved, JOIN(2, "bob")), "Ok");
    assert_string_equal(row_counts(fixture), "0 0 0");
    gesta_store_close(moved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_library_and_its_sql_agree_on_the_version),
        FIXTURE_TEST(a_library_that_is_too_old_is_refused_while_it_runs_and_at_open),
        FIXTURE_TEST(what_a_newer_library_installed_is_used_and_never_reverted),
        FIXTURE_TEST(open_notices_functions_that_are_not_its_own),
        FIXTURE_TEST(open_installs_nothing_without_need),
        FIXTURE_TEST(a_renamed_store_never_writes_to_the_one_that_took_its_name),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
