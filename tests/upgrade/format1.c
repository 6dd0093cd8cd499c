/* Upgrading the store that format 1 wrote: see write.c. */
#include "bank.h"

#include "tests/support/transfer.h"

#include <pthread.h>
#include <stdlib.h>

static int restore(void **state)
{
    fixture_group_setup(state);
    struct fixture *fixture = *state;
    gesta_domain_free(fixture->domain);
    fixture->domain = bank_new();
    bank_is_mended = false;
    db_run(fixture->db, "DO $$ BEGIN CREATE ROLE gesta_teller LOGIN;"
                        "EXCEPTION WHEN duplicate_object THEN END $$");
    assert_exit(RUN("psql", "-Xq1", "-d", fixture->db->dsn, "-v", "ON_ERROR_STOP=on", "-f",
                    text_of("%s/tests/upgrade/format1.dump", SOURCE_DIR)),
                0);
    return 0;
}

static int drop(void **state)
{
    gesta_store_close(((struct fixture *)*state)->store);
    return fixture_group_teardown(state);
}

#define FORMAT_1_TEST(name) cmocka_unit_test_setup_teardown(name, restore, drop)

static gesta_status open_with(struct fixture *fixture, gesta_options options)
{
    return gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error);
}

static void migrate(struct fixture *fixture)
{
    gesta_options options = {.dsn = fixture->db->dsn, .citus = fixture->db->citus};
    assert_status(gesta_schema_migrate(&options, &fixture->error), GESTA_OK, fixture->error);
}

static const char *name_of(struct fixture *fixture, uint8_t customer)
{
    gesta_value state;
    assert_status(gesta_query_state(fixture->store, &customer_type, ID(customer), NULL, NULL,
                                    &state, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    const char *name = text_of("%s", GESTA_AS(state, customer)->name);
    gesta_value_free(state);
    return name;
}

/* The reply to a deposit. */
static int64_t deposit(struct fixture *fixture, uint8_t account, int64_t cents, const char *token)
{
    gesta_value reply;
    assert_status(gesta_execute(fixture->store, DEPOSIT(account, cents),
                                &(gesta_call){.token = token}, &reply, &fixture->error),
                  GESTA_OK, fixture->error);
    int64_t balance = GESTA_AS(reply, account)->cents;
    gesta_value_free(reply);
    return balance;
}

static void assert_customers_hold(struct fixture *fixture)
{
    assert_string_equal(name_of(fixture, 1), "Ada Lovelace");
    assert_string_equal(name_of(fixture, 3), GESTA_ERASED);
    assert_outcome(fixture, ENROL(4, "ADA LOVELACE", "west"), "NameTaken");
    assert_runs(fixture, ENROL(4, "Alan Turing", "north"));
    int64_t count = 0;
    assert_false(
        gesta_query_count(fixture->store, GESTA_VALUE(by_branch, "north"), NULL, &count, NULL));
    assert_int_equal(count, 3);

    assert_runs(fixture, GESTA_VALUE(forget, ID(2)));
    assert_string_equal(name_of(fixture, 2), GESTA_ERASED);
    assert_runs(fixture, ENROL(5, "Grace Hopper", "west"));
}

static void assert_tokens_hold(struct fixture *fixture)
{
    gesta_call ada = {.token = "enrol-ada"};
    assert_string_equal(run_with(fixture, ada, ENROL(1, "Ada Lovelace", "north")), "Ok");
    assert_string_equal(run_with(fixture, ada, ENROL(1, "Ada Byron", "north")), "TokenMismatch");
    assert_int_equal(deposit(fixture, 11, 500, "deposit-500"), 500);
    assert_int_equal(deposit(fixture, 11, 1, NULL), 301);
}

/* The saga, the timer, the parked events and the projection each go on, and none does anything
 * twice. */
static void assert_work_goes_on(struct fixture *fixture)
{
    gesta_worker *worker = NULL;
    assert_status(gesta_worker_start(fixture->store, NULL, &worker, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_runs(fixture, GESTA_VALUE(approve, ID(20)));
    db_run(fixture->db, "UPDATE gesta.scheduled_command SET due_at = now(), try_at = now() "
                        "WHERE name_hash = sha256('later')");
    bank_is_mended = true;
    int64_t retried = 0;
    assert_false(gesta_retry(fixture->store, NULL, NULL, &retried, NULL));
    assert_int_equal(retried, 1);

    db_await(fixture->db,
             "SELECT string_agg(cents::text, ' ' ORDER BY account) = '601 301 20 40 200' "
             "FROM gesta.ledger");
    gesta_saga_phase phase;
    assert_false(gesta_query_saga(fixture->store, &payout_saga, ID(20), NULL, &phase, NULL));
    assert_int_equal(phase, GESTA_SAGA_COMPLETED);
    gesta_worker_stop(worker);
}

static void assert_all_holds(struct fixture *fixture)
{
    assert_customers_hold(fixture);
    assert_tokens_hold(fixture);
    assert_int_equal(deposit(fixture, 10, 1, NULL), 601);
    assert_work_goes_on(fixture);
    gesta_lease lease = {.name = "audit", .ttl_ms = 1000};
    int64_t fence = db_number(fixture->db, "SELECT fence FROM gesta.lease WHERE name = 'audit'");
    assert_status(gesta_lease_acquire(fixture->store, &lease, 0, NULL, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_true(lease.fence > fence);
    if (!fixture->db->citus)
        assert_no_faults(fixture);
}

static void opening_upgrades_it_and_all_that_it_held_goes_on(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = bank_options(fixture->db->dsn);
    options.citus = fixture->db->citus;
    assert_status(open_with(fixture, options), GESTA_OK, fixture->error);
    assert_all_holds(fixture);
}

static void its_events_and_snapshots_keep_their_bytes(void **state)
{
    struct fixture *fixture = *state;
    const char *contents =
        "SELECT md5(string_agg(concat(position, id, version, recorded_at, type, data, metadata), ''"
        "                      ORDER BY position) || (SELECT s::text FROM gesta.snapshot s))"
        "FROM gesta.event WHERE position <= 612";
    const char *before = text_of("%s", db_text(fixture->db, "%s", contents));
    migrate(fixture);
    assert_string_equal(db_text(fixture->db, "%s", contents), before);
}

static void its_sets_are_marked_as_eventual_or_folded(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "UPDATE gesta.set_registry SET definition = definition || '; eventual' "
                        "WHERE name = 'ByBranch'");
    migrate(fixture);
    assert_string_equal(
        db_text(fixture->db, "SELECT string_agg(concat_ws(' ', name, is_eventual, is_folded), ', ' "
                             "ORDER BY code) FROM gesta.set_registry WHERE kind <> 'shape'"),
        "UniqueName f t, ByBranch t f, Enrolled f f");
}

static const char *as_role(struct fixture *fixture, const char *role)
{
    return text_of("%s options='-c role=%s'", fixture->db->dsn, role);
}

static void a_plain_role_is_told_what_to_run_and_keeps_its_rights(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = bank_options(as_role(fixture, "gesta_teller"));
    assert_status(open_with(fixture, options), GESTA_INCOMPATIBLE, fixture->error);
    assert_string_equal(fixture->error.message,
                        "schema \"gesta\" is at version 1 but this build knows "
                        "2; run `gesta migrate` as its owner");
    db_run(fixture->db, "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    migrate(fixture);
    assert_status(open_with(fixture, options), GESTA_OK, fixture->error);
    assert_all_holds(fixture);
}

static void drop_role(struct fixture *fixture, const char *role)
{
    db_run(fixture->db, "DROP OWNED BY %s CASCADE; DROP ROLE %s", role, role);
}

static void a_role_that_could_read_it_still_can(void **state)
{
    struct fixture *fixture = *state;
    const char *role = fixture->db->name;
    db_run(fixture->db,
           "CREATE ROLE %s; GRANT USAGE ON SCHEMA gesta TO %s;"
           "GRANT SELECT ON ALL TABLES IN SCHEMA gesta TO %s",
           role, role, role);
    migrate(fixture);
    assert_exit(RUN(gesta_program, "--dsn", as_role(fixture, role), "status"), 0);
    assert_string_equal(
        db_text(fixture->db, "SELECT has_table_privilege('%s', 'gesta.event', 'INSERT')", role),
        "f");
    drop_role(fixture, role);
}

static void a_role_that_could_not_read_it_still_cannot(void **state)
{
    struct fixture *fixture = *state;
    const char *role = fixture->db->name;
    db_run(fixture->db,
           "CREATE ROLE %s; ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO %s;"
           "GRANT USAGE ON SCHEMA gesta TO %s; GRANT SELECT ON gesta.event TO %s",
           role, role, role, role);
    migrate(fixture);
    assert_string_equal(
        db_text(fixture->db, "SELECT has_table_privilege('%s', 'gesta.subject', 'SELECT')", role),
        "f");
    drop_role(fixture, role);
}

static void it_stays_its_owners_when_a_superuser_upgrades_it(void **state)
{
    struct fixture *fixture = *state;
    const char *owner = fixture->db->name;
    db_run(
        fixture->db,
        "CREATE ROLE %s; ALTER SCHEMA gesta OWNER TO %s;"
        "DO $$ DECLARE object text; BEGIN FOR object IN"
        "  SELECT 'TABLE gesta.' || tablename FROM pg_tables WHERE schemaname = 'gesta' UNION ALL"
        "  SELECT 'FUNCTION ' || oid::regprocedure FROM pg_proc"
        "  WHERE pronamespace = 'gesta'::regnamespace "
        "LOOP EXECUTE format('ALTER %%s OWNER TO %s', object); END LOOP; END $$",
        owner, owner, owner);
    migrate(fixture);

    assert_exit(RUN(gesta_program, "--dsn", as_role(fixture, owner), "migrate"), 0);
    assert_status(open_with(fixture, bank_options(as_role(fixture, owner))), GESTA_OK,
                  fixture->error);
    assert_all_holds(fixture);
    drop_role(fixture, owner);
}

static void a_view_of_the_log_survives(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           "CREATE VIEW public.oldest AS SELECT * FROM gesta.read_log(0, NULL, 3, 99999)");
    migrate(fixture);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM public.oldest"), 3);
}

static void a_view_in_its_way_is_named(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE VIEW public.stuck AS SELECT name, error FROM gesta.subscription");
    assert_status(open_with(fixture, bank_options(fixture->db->dsn)), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_contains(fixture->error.message, "drop public.stuck, upgrade, and create it again");
}

static void no_tool_upgrades_it_in_passing(void **state)
{
    struct fixture *fixture = *state;
    assert_exit(RUN_GESTA(fixture, "status"), 3);
    assert_exit(RUN_GESTA(fixture, "lease", "run", "job", "--", "true"), 3);
    assert_contains(assert_exit(import_text(fixture, ""), 3)->err, "run `gesta migrate`");
    assert_int_equal(db_number(fixture->db, "SELECT version FROM gesta.gesta_store"), 1);
}

static void it_upgrades_in_a_database_that_publishes_its_tables(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db, "CREATE PUBLICATION everything FOR ALL TABLES");
    assert_status(open_with(fixture, bank_options(fixture->db->dsn)), GESTA_OK, fixture->error);
    assert_all_holds(fixture);
}

static const char *describe(struct fixture *fixture, const char *schema)
{
    return text_of(
        "%s", db_text(fixture->db,
                      "SET search_path = %s;"
                      "SELECT string_agg(line, E'\\n' ORDER BY line) FROM ("
                      "  SELECT concat_ws(' ', attrelid::regclass, relreplident, attname,"
                      "                   atttypid::regtype, attnotnull, nullif(attstattarget, -1))"
                      "  FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"
                      "  WHERE relnamespace = current_schema::regnamespace AND attnum > 0"
                      "    AND NOT attisdropped AND relname NOT LIKE 'ledger%%'"
                      "  UNION ALL SELECT oid::regprocedure::text"
                      "  FROM pg_proc WHERE pronamespace = current_schema::regnamespace"
                      "    AND prosrc NOT LIKE '%%has been upgraded%%') lines (line)",
                      schema));
}

static void it_ends_up_like_a_new_store(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    migrate(fixture);
    assert_exit(RUN_GESTA(fixture, "migrate", "--schema=fresh"), 0);
    assert_string_equal(describe(fixture, "gesta"), describe(fixture, "fresh"));
}

/* What a running process of format 1 calls, with the number of its arguments. The first two write
 * events, and take the store's id first. */
static const struct old_call {
    const char *name;
    int count;
} old_calls[] = {{"commit_batch", 50},  {"import_batch", 19},   {"read_batch", 17},
                 {"lease_batch", 8},    {"open_checkpoint", 7}, {"attend", 4},
                 {"claim_commands", 5}, {"save_snapshots", 7},  {"swap_tables", 2},
                 {"look", 6},           {"keep_open", 2},       {"search_store", 2},
                 {"decide", 3},         {"progress", 2},        {"retry", 1},
                 {"park", 5},           {"begin_afresh", 2}};

static void prepare_call(PGconn *old, struct old_call call)
{
    const char *places = "$1";
    for (int n = 2; n <= call.count; n++)
        places = text_of("%s,$%d", places, n);
    const char *sql = text_of("SELECT * FROM gesta.%s(%s)", call.name, places);
    PQclear(PQprepare(old, call.name, sql, 0, NULL));
}

/* The other arguments are NULL. */
static PGresult *make_call(PGconn *old, struct old_call call, const char *first)
{
    const char *const arguments[50] = {first};
    return PQexecPrepared(old, call.name, call.count, arguments, NULL, NULL, 0);
}

static void assert_refused_as_old(PGresult *result)
{
    assert_contains(PQresultErrorMessage(result), "upgrade the application");
    assert_string_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), "GE001");
    PQclear(result);
}

static void a_process_of_format_1_that_still_runs_is_refused_with_the_reason(void **state)
{
    struct fixture *fixture = *state;
    PGconn *old = db_connect(fixture->db);
    for (size_t i = 0; i < COUNT(old_calls); i++)
        prepare_call(old, old_calls[i]);

    migrate(fixture);
    for (size_t i = 0; i < COUNT(old_calls); i++)
        assert_refused_as_old(make_call(old, old_calls[i], NULL));
    PQfinish(old);
}

/* It could not commit, so whatever its listeners did would be done again by the next version. */
static void a_worker_of_format_1_gets_no_more_events_but_a_users_query_does(void **state)
{
    struct fixture *fixture = *state;
    const char *const page_of_a_part[] = {"0", NULL, "10", "99999", "0", "1", "f", NULL, NULL};
    PGconn *old = db_connect(fixture->db);
    PQclear(PQprepare(old, "read_log",
                      "SELECT * FROM \"gesta\".read_log($1,$2,$3,$4,$5,$6,$7,$8,$9)", 0, NULL));

    migrate(fixture);
    assert_refused_as_old(PQexecPrepared(old, "read_log", 9, page_of_a_part, NULL, NULL, 0));
    PQfinish(old);
    assert_int_equal(
        db_number(fixture->db, "SELECT count(type) FROM gesta.read_log(0, NULL, 10, 99999, 0, 1)"),
        10);
}

static void a_transaction_of_format_1_that_began_before_writes_nothing_after(void **state)
{
    struct fixture *fixture = *state;
    const char *store = text_of("%s", db_text(fixture->db, "SELECT id FROM gesta.gesta_store"));
    PGconn *old[2];
    for (size_t i = 0; i < COUNT(old); i++) {
        old[i] = db_connect(fixture->db);
        prepare_call(old[i], old_calls[i]);
        PQclear(make_call(old[i], old_calls[i], store)); /* so that its backend has the function */
        db_run_on(old[i], "BEGIN");
    }

    migrate(fixture);
    for (size_t i = 0; i < COUNT(old); i++) {
        assert_refused_as_old(make_call(old[i], old_calls[i], store));
        PQfinish(old[i]);
    }
}

static void *migrate_briefly(void *context)
{
    struct fixture *fixture = context;
    gesta_options options = {.dsn = fixture->db->dsn, .timeout_ms = 3000};
    fixture->error.status = gesta_schema_migrate(&options, &fixture->error);
    return NULL;
}

static void behind_a_dump_it_gives_up_and_holds_no_writer_for_long(void **state)
{
    struct fixture *fixture = *state;
    PGconn *dump = db_connect(fixture->db);
    db_run_on(dump, "BEGIN; LOCK gesta.snapshot IN ACCESS SHARE MODE");
    pthread_t upgrade;
    assert_false(pthread_create(&upgrade, NULL, migrate_briefly, fixture));
    db_await(fixture->db, "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted");
    db_run(fixture->db, "BEGIN; SET LOCAL lock_timeout = '2s'; LOCK gesta.event; COMMIT");
    pthread_join(upgrade, NULL);
    assert_int_equal(fixture->error.status, GESTA_BUSY);
    assert_contains(fixture->error.message, "cannot be upgraded while a dump");
    assert_int_equal(db_number(fixture->db, "SELECT version FROM gesta.gesta_store"), 1);

    PQfinish(dump);
    migrate(fixture);
}

static void an_upgrade_in_a_queue_gives_up_at_its_own_timeout(void **state)
{
    struct fixture *fixture = *state;
    PGconn *ahead = db_connect(fixture->db);
    db_run_on(ahead, "SELECT pg_advisory_lock(x'67657331'::int, hashtext('gesta'));"
                     "BEGIN; LOCK gesta.snapshot IN ACCESS SHARE MODE");
    pthread_t upgrade;
    assert_false(pthread_create(&upgrade, NULL, migrate_briefly, fixture));
    db_await(fixture->db,
             "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'advisory'"
             "  AND datname = current_database() AND xact_start < now() - interval '3 s'");

    /* Were it to try for its whole timeout from here, it would outlast the dump, and succeed. */
    db_run_on(ahead, "SELECT pg_advisory_unlock_all(); SELECT pg_sleep(2.5)");
    PQfinish(ahead);
    pthread_join(upgrade, NULL);
    assert_int_equal(fixture->error.status, GESTA_BUSY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORMAT_1_TEST(opening_upgrades_it_and_all_that_it_held_goes_on),
        FORMAT_1_TEST(its_events_and_snapshots_keep_their_bytes),
        FORMAT_1_TEST(its_sets_are_marked_as_eventual_or_folded),
        FORMAT_1_TEST(a_plain_role_is_told_what_to_run_and_keeps_its_rights),
        FORMAT_1_TEST(a_role_that_could_read_it_still_can),
        FORMAT_1_TEST(a_role_that_could_not_read_it_still_cannot),
        FORMAT_1_TEST(it_stays_its_owners_when_a_superuser_upgrades_it),
        FORMAT_1_TEST(a_view_of_the_log_survives),
        FORMAT_1_TEST(a_view_in_its_way_is_named),
        FORMAT_1_TEST(no_tool_upgrades_it_in_passing),
        FORMAT_1_TEST(it_upgrades_in_a_database_that_publishes_its_tables),
        FORMAT_1_TEST(it_ends_up_like_a_new_store),
        FORMAT_1_TEST(a_process_of_format_1_that_still_runs_is_refused_with_the_reason),
        FORMAT_1_TEST(a_worker_of_format_1_gets_no_more_events_but_a_users_query_does),
        FORMAT_1_TEST(a_transaction_of_format_1_that_began_before_writes_nothing_after),
        FORMAT_1_TEST(behind_a_dump_it_gives_up_and_holds_no_writer_for_long),
        FORMAT_1_TEST(an_upgrade_in_a_queue_gives_up_at_its_own_timeout),
    };
    unsetenv("GESTA_SCHEMA");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
