/* Installing the schema, and opening a store on it. */
#include "tests/support/fixture.h"
#include "tests/support/forks.h"
#include "tests/support/program.h"

#include <stdio.h>

static gesta_status try_open(struct fixture *fixture, gesta_domain *domain, gesta_options options)
{
    gesta_store *store = NULL;
    options.dsn = options.dsn ? options.dsn : fixture->db->dsn;
    gesta_status status = gesta_store_open(domain, &options, &store, &fixture->error);
    assert_int_equal(store != NULL, status == GESTA_OK);
    gesta_store_close(store);
    return status;
}

/* A role with no rights and an empty search path, and the DSN that acts as it. */
static const char *add_role(struct fixture *fixture)
{
    db_run(fixture->db, "CREATE ROLE %s", fixture->db->name);
    return text_of("%s options='-c role=%s -c search_path='", fixture->db->dsn, fixture->db->name);
}

static void drop_role(struct fixture *fixture)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    db_run(fixture->db, "DROP OWNED BY %s CASCADE; DROP ROLE %s", fixture->db->name,
           fixture->db->name);
}

struct start {
    gesta_domain *domain;
    const char *dsn;
};

static bool open_and_join(void *context, size_t number)
{
    const struct start *start = context;
    gesta_store *store = NULL;
    gesta_error error;
    if (!gesta_store_open(start->domain, &(gesta_options){.dsn = start->dsn}, &store, &error))
        error.status = gesta_execute(store, JOIN(number + 1, (char[]){(char)('a' + number), '\0'}),
                                     NULL, NULL, &error);
    gesta_store_close(store);
    (void)fputs(error.message, stderr);
    return !error.status;
}

static void many_plain_processes_starting_at_once_install_one_store(void **state)
{
    struct fixture *fixture = *state;
    struct start start = {fixture->domain, add_role(fixture)};
    db_run(fixture->db, "GRANT CREATE ON DATABASE %s TO %s", fixture->db->name, fixture->db->name);
    size_t successes = 0;
    forks_start(16, open_and_join, &start);
    while (forks_running(&successes))
        continue;
    assert_int_equal(successes, 16);
    assert_string_equal(row_counts(fixture), "16 16 0");
    assert_int_equal(db_number(fixture->db, "SELECT max(code) FROM gesta.set_registry"), 8);
    drop_role(fixture);
}

static void a_role_with_the_documented_grants_can_do_all_but_change_the_past(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = {.dsn = add_role(fixture)};
    assert_status(try_open(fixture, fixture->domain, options), GESTA_FAILED, fixture->error);
    assert_contains(fixture->error.message, "cannot install schema \"gesta\"");
    assert_int_equal(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    assert_status(try_open(fixture, fixture->domain, options), GESTA_FAILED, fixture->error);
    assert_contains(fixture->error.message, "permission denied");
    assert_exit(RUN("psql", "-Xq", "-d", fixture->db->dsn, "-v",
                    text_of("role=%s", fixture->db->name), "-f",
                    text_of("%s/sql/grant.sql", SOURCE_DIR)),
                0);

    fixture->store = fixture_open(fixture, options);
    assert_runs(fixture, JOIN(1, "ada", .team = "red", .seated = true));
    assert_runs(fixture, GESTA_VALUE(leave, nth(1)));
    for (int round = 1; round <= 2; round++) {
        gesta_unit *unit = fixture_unit(fixture);
        for (int i = 0; i < 1000; i++)
            gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)),
                       GESTA_VALUE(moved, .amount = 1));
        assert_string_equal(fixture_flush(fixture, unit), "Ok");
        db_await(fixture->db,
                 text_of("SELECT count(*) = 1 FROM gesta.snapshot WHERE version = %d000", round));
    }
    assert_status(gesta_log_read_raw(fixture->store, &(gesta_cursor){0}, NULL, keep_going, NULL,
                                     &fixture->error),
                  GESTA_OK, fixture->error);
    assert_exit(
        RUN("psql", "-Xq", "-d", options.dsn, "-c",
            "SELECT gesta.resolve_attempt(gen_random_uuid(), NULL, NULL, NULL, NULL, NULL)"),
        0);
    assert_exit(RUN("psql", "-Xq", "-d", options.dsn, "-c", "DELETE FROM gesta.event"), 1);
    drop_role(fixture);
}

static void a_newer_schema_is_refused_and_a_missing_one_may_be(void **state)
{
    struct fixture *fixture = *state;
    assert_status(try_open(fixture, fixture->domain, (gesta_options){.no_migrate = true}),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "gesta migrate");
    assert_status(try_open(fixture, fixture->domain, (gesta_options){0}), GESTA_OK, fixture->error);
    db_run(fixture->db, "UPDATE gesta.gesta_store SET version = 3");
    const char *message =
        "schema \"gesta\" is at version 3 but this build knows 2; upgrade the application";
    assert_status(try_open(fixture, fixture->domain, (gesta_options){0}), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_string_equal(fixture->error.message, message);
    assert_status(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_string_equal(fixture->error.message, message);
}

static void migrating_again_keeps_the_data_and_the_keys(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_int_equal(gesta_schema_migrate(&(gesta_options){.dsn = fixture->db->dsn}, NULL),
                     GESTA_OK);
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, JOIN(2, "ada")), "LoginTaken");
    assert_runs(fixture, JOIN(2, "bob"));
    gesta_store_close(other);
}

static void any_schema_name_works_and_stores_stay_apart(void **state)
{
    struct fixture *fixture = *state;
    const char *const names[] = {
        "public",           "Mixed Case",
        "q\"uo'te\\; --$$", "a,b",
        "\u00e9v\u00e9",    "123456789012345678901234567890123456789012345678901234567890123"};
    for (size_t i = 0; i < COUNT(names); i++) {
        gesta_store *store = fixture_open(fixture, (gesta_options){.schema = names[i]});
        assert_string_equal(run_on(store, JOIN(1, "ada")), "Ok");
        assert_string_equal(run_on(store, JOIN(2, "ada")), "LoginTaken");
        gesta_store_close(store);
    }
    const char *const bad[] = {"", "$user", "pg_x", "a\nb", "\xff", text_of("%s4", names[5])};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_status(try_open(fixture, fixture->domain, (gesta_options){.schema = bad[i]}),
                      GESTA_INVALID, fixture->error);
}

static void a_database_that_cannot_hold_unicode_is_refused(void **state)
{
    struct fixture *fixture = *state;
    const char *const encodings[] = {"LATIN1", "SQL_ASCII"};
    for (size_t i = 0; i < COUNT(encodings); i++) {
        struct test_db *db = db_create_with(text_of("ENCODING %s LOCALE 'C'", encodings[i]));
        assert_status(try_open(fixture, fixture->domain, (gesta_options){.dsn = db->dsn}),
                      GESTA_INCOMPATIBLE, fixture->error);
        assert_contains(fixture->error.message, encodings[i]);
        db_drop(db);
    }
}

static void the_wrong_secret_is_refused(void **state)
{
    struct fixture *fixture = *state;
    gesta_bytes secret = {"0123456789abcdef", 16};
    fixture->store = fixture_open(fixture, (gesta_options){.secret = secret});
    assert_runs(fixture, JOIN(1, "ada"));
    const gesta_bytes wrong[] = {{"0123456789abcdeF", 16}, {0}};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        assert_status(try_open(fixture, fixture->domain, (gesta_options){.secret = wrong[i]}),
                      GESTA_INCOMPATIBLE, fixture->error);
        assert_contains(fixture->error.message, "secret");
    }
    assert_status(try_open(fixture, fixture->domain, (gesta_options){.secret = {"short", 5}}),
                  GESTA_INVALID, fixture->error);
    gesta_store *other = fixture_open(fixture, (gesta_options){.secret = secret});
    assert_string_equal(run_on(other, JOIN(2, "ada")), "LoginTaken");
    gesta_store_close(other);
}

static gesta_status no_keys(UNUSED gesta_sets *sets, UNUSED const gesta_event *event)
{
    return GESTA_OK;
}

static gesta_store *open_with(struct fixture *fixture, gesta_domain *domain)
{
    gesta_store *store = NULL;
    assert_status(gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn}, &store,
                                   &fixture->error),
                  GESTA_OK, fixture->error);
    return store;
}

static void a_writer_that_does_not_know_a_set_is_refused(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *older = club_without_sets();
    gesta_domain *revised = club_new();
    gesta_revision(revised, &unique_login_type, 1);
    gesta_store *ignorant = open_with(fixture, older);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(ignorant, JOIN(1, "ada")), "Incompatible");
    assert_string_equal(run_on(ignorant, PAY(0, 1, 1)), "Ok");

    gesta_store *newest = open_with(fixture, revised); /* there are no members yet */
    assert_string_equal(run_on(newest, JOIN(1, "ada")), "Ok");
    assert_outcome(fixture, JOIN(2, "bob"), "Incompatible");
    assert_contains(fixture->error.message, "constraint \"UniqueLogin\"");
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(fixture->store, LOGIN("ada"), NULL, &owner, NULL),
                     GESTA_INCOMPATIBLE);
    gesta_store_close(ignorant);
    gesta_store_close(newest);
    gesta_domain_free(older);
    gesta_domain_free(revised);
}

static void a_new_handler_stops_older_writers_of_its_event_alone(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_domain *handled = club_new();
    gesta_on_event(handled, &member_type, &readdressed_type, no_keys);
    assert_status(try_open(fixture, handled, (gesta_options){0}), GESTA_OK, fixture->error);
    gesta_domain_free(handled);
    assert_runs(fixture, RENAME(1, "eve"));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_load(unit, &member_type, nth(1)), GESTA_VALUE(readdressed, "a@a"));
    assert_string_equal(fixture_flush(fixture, unit), "Incompatible");
}

static void a_store_that_was_replaced_refuses_those_who_opened_the_old_one(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "DROP SCHEMA gesta CASCADE");
    gesta_store *fresh = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(fresh, JOIN(1, "ada")), "Ok");
    gesta_store_close(fresh);
    assert_outcome(fixture, JOIN(2, "ada"), "Incompatible");
    assert_contains(fixture->error.message, "another store");
    gesta_ref owner;
    assert_int_equal(gesta_query_owner(fixture->store, LOGIN("ada"), NULL, &owner, NULL),
                     GESTA_INCOMPATIBLE);
}

static void a_registration_behind_a_stuck_commit_gives_up_and_leaves_no_queue(void **state)
{
    struct fixture *fixture = *state;
    gesta_domain *handled = club_new();
    gesta_on_event(handled, &member_type, &readdressed_type, no_keys);
    PGconn *stuck = db_connect(fixture->db);
    db_run_on(stuck, "BEGIN; SET LOCAL search_path = gesta; SELECT join_writers('{%s}')",
              member_type.name);
    assert_status(try_open(fixture, handled, (gesta_options){.timeout_ms = 1200}), GESTA_BUSY,
                  fixture->error);
    assert_runs(fixture, JOIN(1, "ada"));
    PQfinish(stuck);
    assert_status(try_open(fixture, handled, (gesta_options){0}), GESTA_OK, fixture->error);
    gesta_domain_free(handled);
}

static void no_message_shows_a_password(void **state)
{
    struct fixture *fixture = *state;
    const char *const dsns[] = {"host=/nonexistent password=hunter2",
                                "host=/nonexistent password=a hunter2",
                                "host= password=hunter2",
                                "host=/nonexistent password='hunter2",
                                "postgresql://u:hunter2@%2Fnonexistent/db",
                                "postgresql://u:a@hunter2@%2Fnonexistent/db",
                                "postgresql://u:hunter2/a@%2Fnonexistent/db",
                                "postgresql://u:hunter2%@%2Fnonexistent/db",
                                "postgres//u:hunter2@nonexistent/db"};
    for (size_t i = 0; i < COUNT(dsns); i++) {
        assert_status(try_open(fixture, fixture->domain, (gesta_options){.dsn = dsns[i]}),
                      i == 0 || i == 4 ? GESTA_UNAVAILABLE : GESTA_INVALID, fixture->error);
        assert_null(strstr(fixture->error.message, "hunter2"));
    }
}

static void citus_is_refused_where_there_is_none(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta", .citus = true};
    assert_status(gesta_schema_migrate(&options, &fixture->error), GESTA_INCOMPATIBLE,
                  fixture->error);
    assert_contains(fixture->error.message, "lacks the extension citus");
    options.no_migrate = true;
    assert_int_equal(try_open(fixture, fixture->domain, options), GESTA_INCOMPATIBLE);
    assert_contains(fixture->error.message, "gesta migrate --citus");
    assert_runs(fixture, JOIN(1, "ada"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(citus_is_refused_where_there_is_none),
        BARE_TEST(many_plain_processes_starting_at_once_install_one_store),
        BARE_TEST(a_role_with_the_documented_grants_can_do_all_but_change_the_past),
        BARE_TEST(a_newer_schema_is_refused_and_a_missing_one_may_be),
        FIXTURE_TEST(migrating_again_keeps_the_data_and_the_keys),
        BARE_TEST(any_schema_name_works_and_stores_stay_apart),
        BARE_TEST(a_database_that_cannot_hold_unicode_is_refused),
        BARE_TEST(the_wrong_secret_is_refused),
        BARE_TEST(a_writer_that_does_not_know_a_set_is_refused),
        FIXTURE_TEST(a_new_handler_stops_older_writers_of_its_event_alone),
        FIXTURE_TEST(a_store_that_was_replaced_refuses_those_who_opened_the_old_one),
        FIXTURE_TEST(a_registration_behind_a_stuck_commit_gives_up_and_leaves_no_queue),
        BARE_TEST(no_message_shows_a_password),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
