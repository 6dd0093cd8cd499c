/* A store behind PgBouncer, which has one session for all its clients. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdlib.h>

static int share_one_session(void **state)
{
    struct site *site = *state;
    pooler_stop(site->db);
    pooler_start(site->db, 1);
    return 0;
}

/* All that the pooler's next client would find in the session. */
static const char *session_of(const struct db *db)
{
    struct db client = {.admin = PQconnectdb(db->dsn)};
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

static void work(struct site *site)
{
    gesta_subscribe(works_domain(site), LINES(.listener = add_line));
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    in_threads(8, pay_and_join, site->store);
    assert_string_equal(run_with(site, (gesta_call){.token = "t"}, JOIN(9, "ada")), "Ok");
    assert_catches_up(site, "lines");
    gesta_worker_stop(worker);
    assert_string_equal(row_counts(site), "181 21 0");
    assert_lines_match(site);
}

static void it_leaves_nothing_in_the_session(void **state)
{
    struct site *site = *state;
    const char *before = session_of(site->db);
    work(site);
    assert_status(gesta_rebuild(site->store, "lines", NULL, NULL, NULL, &site->error),
                  GESTA_INCOMPATIBLE, site->error);
    assert_contains(site->error.message, "connect to the server itself");
    assert_string_equal(session_of(site->db), before);
}

static void it_relies_on_nothing_that_others_leave_there(void **state)
{
    struct site *site = *state;
    site->store = site_open(site, (gesta_options){0});
    assert_runs(site, PAY(0, 1, 1));
    PGconn *stranger = PQconnectdb(site->db->dsn);
    db_run_on(stranger, "DISCARD ALL");
    db_run_on(stranger, "SET default_transaction_isolation = serializable; SET search_path = '';"
                        "SET DateStyle = German; SET timezone = 'Asia/Tokyo'");
    PQfinish(stranger);
    assert_runs(site, PAY(0, 1, 1));
    assert_runs(site, JOIN(2, "ada"));
    assert_int_equal(balance_of(site->store, 1), 2);
    assert_status(
        gesta_log_read_raw(site->store, &(gesta_cursor){0}, NULL, keep_going, NULL, &site->error),
        GESTA_OK, site->error);
}

#define POOLED_TEST(name) cmocka_unit_test_setup_teardown(name, share_one_session, site_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOLED_TEST(it_leaves_nothing_in_the_session),
        POOLED_TEST(it_relies_on_nothing_that_others_leave_there),
    };
    return RUN_SITE_TESTS(tests);
}
