/* What an upgrade does about the copies of personal data that format 1 left. The store is that of
 * tests/upgrade/, and its owner is no superuser. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

#define SAGA "'00000000-0000-0000-0000-0000000000aa'"
#define OTHER "'00000000-0000-0000-0000-0000000000bb'"

static const char *owner_dsn(const struct test_db *db)
{
    return text_of("%s options='-c role=gesta_keeper'", db->dsn);
}

static int restore(void **state)
{
    struct test_db *db = *state = db_create();
    const char *const roles[] = {"gesta_teller", "gesta_keeper"};
    for (size_t i = 0; i < COUNT(roles); i++)
        db_run(db, "DO $$ BEGIN CREATE ROLE %s LOGIN; EXCEPTION WHEN duplicate_object THEN END $$",
               roles[i]);
    db_run(db, "GRANT CREATE ON DATABASE %s TO gesta_keeper", db->name);
    assert_exit(RUN("psql", "-Xq1", "-d", owner_dsn(db), "-v", "ON_ERROR_STOP=on", "-f",
                    text_of("%s/tests/upgrade/format1.dump", SOURCE_DIR)),
                0);
    return 0;
}

static void migrate(struct test_db *db)
{
    gesta_error error;
    assert_status(gesta_schema_migrate(&(gesta_options){.dsn = owner_dsn(db)}, &error), GESTA_OK,
                  error);
}

/* How many of the keys, and of the hashes of names, the statistics have. */
static const char *sampled(struct test_db *db)
{
    return db_text(db, "WITH stats AS (SELECT string_agg(s::text, '') AS text FROM pg_stats s"
                       "               WHERE schemaname = 'gesta')"
                       "SELECT (SELECT count(*) FROM gesta.subject"
                       "        WHERE strpos(text, encode(key, 'hex')) > 0) || ' ' ||"
                       "       (SELECT count(*) FROM gesta.set_constraint"
                       "        WHERE strpos(text, hash::text) > 0) FROM stats");
}

static void samples_of_keys_are_deleted_and_no_more_are_taken(void **state)
{
    struct test_db *db = *state;
    db_run(db, "ANALYZE");
    assert_string_equal(sampled(db), "3 2");
    const char *file = "SELECT pg_relation_filenode('gesta.set_constraint_pkey')";
    int64_t index = db_number(db, "%s", file);

    migrate(db);
    assert_string_equal(sampled(db), "0 0");
    assert_int_equal(db_number(db, "%s", file), index); /* which was not built again */
    db_run(db, "ANALYZE");
    assert_string_equal(sampled(db), "0 0");
}

static void add_event(struct test_db *db, const char *id, int version, const char *type,
                      const char *data)
{
    db_run(db,
           "INSERT INTO gesta.event SELECT nextval('gesta.event_position'), %d, now(),"
           "  gen_random_uuid(), %s, octet_length(data), 'Trip', '%s', data::json"
           " FROM (SELECT $json$%s$json$::text) d (data)",
           version, id, type, data);
}

static void add_messages(struct test_db *db)
{
    db_run(db, "UPDATE gesta.subscription SET error = 'no TURING';"
               "UPDATE gesta.parked_event SET error = 'no TURING';"
               "UPDATE gesta.scheduled_command SET message = 'no TURING', name = 'wake TURING';"
               "INSERT INTO gesta.parked_event VALUES"
               " ('ledger', " OTHER ", 'Trip', 1, 'no TURING', now(), false);"
               "INSERT INTO gesta.token (expires_at, hash, reply_type, reply) VALUES"
               " (now() + '1 year', gen_random_uuid(), 'gesta_called_off',"
               "  '{\"reason\":\"Unwelcome\",\"message\":\"no TURING\"}')");
    add_event(db, SAGA, 1, "SagaStarted", "{\"data\":{}}");
    add_event(db, SAGA, 2, "StepChanged",
              "{\"step\":\"a\\\"\",\"phase\":\"Running\",\"message\":\"no \\\"TURING\\\"\"}");
    add_event(db, SAGA, 3, "StepChanged",
              "{\"step\":\"a\",\"phase\":\"Failed\",\"failure\":\"No\",\"message\":\"no TURING\"}");
    add_event(db, OTHER, 1, "StepChanged",
              "{\"step\":\"a\",\"phase\":\"Done\",\"message\":\"mine\"}");
}

static const char *dump(const struct test_db *db)
{
    return assert_exit(RUN("pg_dump", "-d", db->dsn), 0)->out;
}

static void messages_that_may_quote_a_subject_are_removed(void **state)
{
    struct test_db *db = *state;
    add_messages(db);
    db_run(db, "ANALYZE");
    const char *quoting = "SELECT count(*) FROM pg_stats s WHERE s::text LIKE '%TURING%'";
    assert_true(db_number(db, "%s", quoting) > 0);

    migrate(db);
    assert_null(strstr(dump(db), "TURING"));
    assert_int_equal(db_number(db, "%s", quoting), 0);
    assert_string_equal(
        db_text(db, "SELECT string_agg(data::text, ' ' ORDER BY position) FROM gesta.event"
                    " WHERE aggregate_type = 'Trip' AND version > 1 OR aggregate_id = " OTHER),
        "{\"step\":\"a\\\"\",\"phase\":\"Running\"} "
        "{\"step\":\"a\",\"phase\":\"Failed\",\"failure\":\"No\"} "
        "{\"step\":\"a\",\"phase\":\"Done\",\"message\":\"mine\"}");
    assert_string_equal(db_text(db, "SELECT reply ->> 'reason' FROM gesta.token"
                                    " WHERE reply_type = 'gesta_called_off'"),
                        "Unwelcome");
    assert_exit(RUN(gesta_program, "verify", "--dsn", db->dsn), 0);
}

static void a_store_without_personal_data_keeps_its_messages(void **state)
{
    struct test_db *db = *state;
    add_messages(db);
    db_run(db,
           "DELETE FROM gesta.event WHERE aggregate_type = 'Customer'; DELETE FROM gesta.subject");

    migrate(db);
    assert_string_equal(db_text(db, "SELECT error FROM gesta.parked_event"), "no TURING");
    assert_string_equal(db_text(db, "SELECT name FROM gesta.scheduled_command"), "wake TURING");
    assert_int_equal(db_number(db, "SELECT count(*) FROM gesta.event WHERE data::text ~ 'TURING'"),
                     2);
}

static void a_timer_of_format_1_is_still_found_by_its_name(void **state)
{
    struct test_db *db = *state;
    const char *timers = "SELECT count(*) FROM gesta.scheduled_command WHERE type = 'Deposit'";
    migrate(db);
    assert_int_equal(db_number(db, "%s", timers), 1);
    db_run(db, "SELECT gesta.schedule_command(NULL, 'later', NULL, NULL, NULL, 0, 0, NULL)");
    assert_int_equal(db_number(db, "%s", timers), 0);
}

/* The server has room for a few thousand locks in all, so there must not be one for each. */
static void past_erasures_are_completed_under_one_lock(void **state)
{
    struct test_db *db = *state;
    migrate(db);
    db_run(db, "BEGIN; SELECT gesta.announce_erasure(gen_random_uuid(), NULL)"
               " FROM generate_series(1, 50)");
    assert_int_equal(db_number(db, "SELECT count(*) FROM pg_locks"
                                   " WHERE pid = pg_backend_pid() AND locktype = 'advisory'"),
                     1);
    db_run(db, "ROLLBACK");
}

#define FORMAT_1_TEST(name) cmocka_unit_test_setup_teardown(name, restore, db_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORMAT_1_TEST(samples_of_keys_are_deleted_and_no_more_are_taken),
        FORMAT_1_TEST(messages_that_may_quote_a_subject_are_removed),
        FORMAT_1_TEST(a_store_without_personal_data_keeps_its_messages),
        FORMAT_1_TEST(a_timer_of_format_1_is_still_found_by_its_name),
        FORMAT_1_TEST(past_erasures_are_completed_under_one_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
