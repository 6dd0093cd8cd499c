/* A store behind PgBouncer, which has one session for all its clients. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdlib.h>

static int share_one_session(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db);
    pooler_start(fixture->db, 1);
    return 0;
}

/* All that the pooler's next client would find in the session. */
static const char *session_of(const struct test_db *db)
{
    struct test_db client = {.admin = PQconnectdb(db->dsn)};
    const char *text = text_of(
        "%s",
        db_text(
            &client,
            "SELECT concat_ws(' | ', pg_backend_pid(), pg_my_temp_schema(),"
            "  (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings"
            "   WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')),"
            "  (SELECT count(*) FROM pg_prepared_statements),"
            "  (SELECT count(*) FROM pg_listening_channels()),"
            "  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = "
            "pg_backend_pid()),"
            "  nullif(current_setting('gesta.schema', true), ''))"));
    PQfinish(client.admin);
    free(client.text);
    return text;
}

static void pay_and_join(void *context, size_t number)
{
    for (uint64_t i = 0; i < 20; i++) {
        run_on(context, PAY(0, 1 + number % 2, 1));
        run_on(context, JOIN(100 + 20 * number + i, (char[]){(char)('a' + i), '\0'}));
    }
}

static void work(struct fixture *fixture)
{
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    in_threads(8, pay_and_join, fixture->store);
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, JOIN(9, "ada")), "Ok");
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_string_equal(row_counts(fixture), "181 21 0");
    assert_lines_match(fixture);
}

static void it_leaves_nothing_in_the_session(void **state)
{
    struct fixture *fixture = *state;
    const char *before = session_of(fixture->db);
    work(fixture);
    assert_status(gesta_rebuild(fixture->store, "lines", NULL, NULL, NULL, &fixture->error),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "connect to the server itself");
    assert_string_equal(session_of(fixture->db), before);
}

static void it_relies_on_nothing_that_others_leave_there(void **state)
{
    struct fixture *fixture = *state;
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    PGconn *stranger = PQconnectdb(fixture->db->dsn);
    db_run_on(stranger, "DISCARD ALL");
    db_run_on(stranger, "SET default_transaction_isolation = serializable; SET search_path = '';"
                        "SET DateStyle = German; SET timezone = 'Asia/Tokyo'");
    PQfinish(stranger);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_runs(fixture, JOIN(2, "ada"));
    assert_int_equal(balance_of(fixture->store, 1), 2);
    assert_status(gesta_log_read_raw(fixture->store, &(gesta_cursor){0}, NULL, keep_going, NULL,
                                     &fixture->error),
                  GESTA_OK, fixture->error);
}

#define POOLED_TEST(name) cmocka_unit_test_setup_teardown(name, share_one_session, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOLED_TEST(it_leaves_nothing_in_the_session),
        POOLED_TEST(it_relies_on_nothing_that_others_leave_there),
    };
    return RUN_FIXTURE_TESTS(tests);
}
