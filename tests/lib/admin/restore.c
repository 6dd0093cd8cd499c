/* A store that has moved to another server, by a dump or by logical replication. */
#include "tests/support/server.h"
#include "tests/support/transfer.h"

#include <stdlib.h>

static gesta_store *open_at(struct fixture *fixture, const char *dsn)
{
    return fixture_open(fixture, (gesta_options){.dsn = dsn});
}

static int64_t take_fence(gesta_store *store)
{
    gesta_lease lease = {.name = "job", .ttl_ms = 60000};
    gesta_error error;
    assert_status(gesta_lease_acquire(store, &lease, 0, NULL, &error), GESTA_OK, error);
    int64_t fence = lease.fence;
    assert_false(gesta_lease_release(store, &lease, NULL, NULL));
    return fence;
}

static void the_documented_restore_works_in_a_cluster_without_the_roles(void **state)
{
    struct fixture *fixture = *state;
    const char *folder = scratch_create();
    const char *dump = text_of("%s/shop.dump", folder);
    const char *owner = fixture->db->name;
    db_run(fixture->db, "CREATE ROLE %s; GRANT CREATE ON DATABASE %s TO %s", owner, owner, owner);
    gesta_store *old =
        open_at(fixture, text_of("%s options='-c role=%s'", fixture->db->dsn, owner));
    assert_string_equal(run_on(old, JOIN(1, "ada")), "Ok");
    take_fence(old);
    db_run(fixture->db, "CREATE PUBLICATION everything FOR ALL TABLES"); /* only a superuser may */
    assert_exit(RUN("pg_dump", "-Fc", "-d", fixture->db->dsn, "-f", dump), 0);
    int64_t after_the_dump = take_fence(old);
    gesta_store_close(old);
    db_run(fixture->db, "DROP PUBLICATION everything; DROP OWNED BY %s; DROP ROLE %s", owner,
           owner);

    struct server *server = server_create("");
    db_run(&server->db, "CREATE ROLE heir; GRANT CREATE ON DATABASE %s TO heir",
           text_of("%s", db_text(&server->db, "SELECT current_database()")));
    const char *dsn = text_of("%s options='-c role=heir'", server->db.dsn);
    assert_exit(RUN("pg_restore", "--single-transaction", "--no-owner", "--no-privileges",
                    "--no-publications", "--no-subscriptions", "-d", dsn, dump),
                0);
    assert_exit(RUN(gesta_program, "verify", "--dsn", dsn), 0);
    gesta_store *restored = open_at(fixture, dsn);
    assert_string_equal(run_on(restored, JOIN(2, "ada")), "LoginTaken");
    db_run(&server->db, "SELECT pg_sleep_until(to_timestamp(%ld / 1e6 + 1))", (long)after_the_dump);
    assert_true(take_fence(restored) > after_the_dump);
    gesta_store_close(restored);
    server_remove(server);
    scratch_remove(folder);
}

static void replicate(struct server *from, struct server *to)
{
    const char *schema = assert_exit(RUN("pg_dump", "--schema-only", "-d", from->db.dsn), 0)->out;
    assert_exit(program_run((struct launch){
                    .argv = WORDS("psql", "-Xq", "-v", "ON_ERROR_STOP=on", "-d", to->db.dsn),
                    .input = schema}),
                0);
    db_run(&from->db, "CREATE PUBLICATION move FOR ALL TABLES");
    db_run(&to->db, "CREATE SUBSCRIPTION move CONNECTION $$%s$$ PUBLICATION move", from->db.dsn);
    db_await(&to->db, "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel");
    db_run(&to->db, "DROP SUBSCRIPTION move");
}

static void sequences_that_replication_left_behind_are_repaired_or_refused(void **state)
{
    struct fixture *fixture = *state;
    struct server *from = server_create("wal_level = logical");
    struct server *to = server_create("wal_retrieve_retry_interval = 1ms");
    gesta_store *old = open_at(fixture, from->db.dsn);
    assert_string_equal(run_on(old, JOIN(1, "ada")), "Ok");
    assert_string_equal(run_on(old, JOIN(2, "bob")), "Ok");
    int64_t fence = take_fence(old);
    gesta_store_close(old);
    replicate(from, to);

    assert_contains(assert_exit(RUN(gesta_program, "tail", "--dsn", to->db.dsn), 3)->err,
                    "is behind its rows");
    gesta_domain *club = fixture->domain;
    fixture->domain = club_new();
    gesta_revision(fixture->domain, &unique_login_type, 1); /* which takes new codes */
    gesta_store *moved = open_at(fixture, to->db.dsn);
    assert_string_equal(run_on(moved, JOIN(3, "eve")), "Ok");
    assert_int_equal(db_number(&to->db, "SELECT count(DISTINCT position) FROM gesta.event"), 3);
    assert_true(take_fence(moved) > fence);
    assert_exit(RUN(gesta_program, "verify", "--dsn", to->db.dsn), 0);

    gesta_store_close(moved);
    gesta_domain_free(club);
    server_remove(to);
    server_remove(from);
}

static void a_program_that_runs_through_such_a_move_repeats_no_position(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    db_run(fixture->db, "ALTER SEQUENCE gesta.event_position RESTART");
    assert_outcome(fixture, JOIN(2, "bob"), "Incompatible");
    assert_contains(fixture->error.message, "run `gesta migrate`");
    assert_int_equal(
        gesta_log_read_raw(fixture->store, &(gesta_cursor){0}, NULL, keep_going, NULL, NULL),
        GESTA_INCOMPATIBLE);

    assert_exit(RUN_GESTA(fixture, "migrate"), 0);
    assert_runs(fixture, JOIN(2, "bob"));
    assert_no_faults(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(the_documented_restore_works_in_a_cluster_without_the_roles),
        BARE_TEST(sequences_that_replication_left_behind_are_repaired_or_refused),
        FIXTURE_TEST(a_program_that_runs_through_such_a_move_repeats_no_position),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
