/* `gesta status`, and `retry` and `reset`, which act on what it shows. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <regex.h>
#include <stdatomic.h>
#include <stdlib.h>

#define GESTA(fixture, ...) RUN(gesta_program, "--dsn", (fixture)->db->dsn, __VA_ARGS__)

static const gesta_reason broken = {"Broken", "out of order"};
static atomic_bool is_broken;

static gesta_status add_unless_broken(gesta_unit *unit, const gesta_event *event)
{
    return is_broken ? gesta_refuse(unit, &broken) : add_line(unit, event);
}

static gesta_worker *start(struct fixture *fixture, const gesta_subscription *subscription)
{
    gesta_subscribe(works_domain(fixture), subscription);
    gesta_worker *worker =
        works_start(fixture, (gesta_worker_options){.owner = "first", .lease_ms = 3000});
    assert_runs(fixture, PAY(0, 1, 5));
    return worker;
}

static void assert_shows(struct fixture *fixture, const char *pattern)
{
    const char *out = assert_exit(GESTA(fixture, "status"), 0)->out;
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    int mismatch = regexec(&regex, out, 0, NULL, 0);
    regfree(&regex);
    if (mismatch)
        fail_msg("expected /%s/ in:\n%s", pattern, out);
}

static const char *json_at(struct fixture *fixture, const char *path)
{
    size_t count;
    const char **lines =
        text_lines(assert_exit(GESTA(fixture, "status", "--json"), 0)->out, &count);
    assert_int_equal(count, 1);
    return db_text(fixture->db, "SELECT $json$%s$json$::json #>> '{%s}'", lines[0], path);
}

static void an_empty_store_has_nothing_to_show_or_to_do(void **state)
{
    struct fixture *fixture = *state;
    assert_shows(fixture, "^Position: 0\nHorizon: 0\n([A-Za-z ]+: none\n){8}$");
    assert_string_equal(json_at(fixture, "subscriptions"), "[]");
    assert_string_equal(assert_exit(GESTA(fixture, "retry"), 0)->out, "0 to be tried again\n");
    assert_contains(assert_exit(GESTA(fixture, "retry", "typo"), 1)->err, "nothing named \"typo\"");
    assert_contains(assert_exit(GESTA(fixture, "reset", "typo"), 1)->err,
                    "no subscription \"typo\"");
    assert_null(strstr(assert_exit(GESTA(fixture, "reset", "password=hunter2"), 1)->err, "hunter"));
    assert_contains(assert_exit(GESTA(fixture, "reset", ""), 2)->err, "name");
    assert_contains(assert_exit(GESTA(fixture, "status", "--schema=typo"), 3)->err, "typo");
    assert_int_equal(db_number(fixture->db, "SELECT count(to_regnamespace('typo'))"), 0);
}

static void a_stopped_subscription_is_shown_and_retried(void **state)
{
    struct fixture *fixture = *state;
    is_broken = true;
    gesta_worker *worker = start(fixture, LINES(.listener = add_unless_broken, .attempts = 2));
    db_await(fixture->db, "SELECT bool_or(stopped) FROM gesta.subscription");
    assert_shows(fixture, "\n  lines +0 +stopped +first +0 +1 +[0-9.]+s +2 +[^\n]*out of order\n");
    assert_string_equal(json_at(fixture, "subscriptions,0,lag"), "1");

    is_broken = false;
    assert_string_equal(assert_exit(GESTA(fixture, "retry", "lines"), 0)->out,
                        "1 to be tried again\n");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "5");
    assert_shows(fixture, "\n  lines +0 +running +first +1 +0 +0.0s +0 +-\n");
    gesta_worker_stop(worker);
    assert_string_equal(json_at(fixture, "subscriptions,0,state"), "unattended");
}

static void a_parked_event_is_shown_and_retried_and_a_reset_replays(void **state)
{
    struct fixture *fixture = *state;
    is_broken = true;
    gesta_worker *worker =
        start(fixture, LINES(.listener = add_unless_broken, .attempts = 1, .parks = true));
    assert_catches_up(fixture, "lines");
    assert_shows(fixture,
                 text_of("\n  lines +Wallet +%s +1 +[-0-9]{10}T[0-9:]{8}Z  [^\n]*out of order\n",
                         gesta_id_format(nth(1)).text));
    is_broken = false;
    assert_string_equal(assert_exit(GESTA(fixture, "retry"), 0)->out, "1 to be tried again\n");
    db_await(fixture->db, "SELECT count(*) = 0 FROM gesta.parked_event");
    assert_string_equal(amounts(fixture), "5");

    db_run(fixture->db, "UPDATE line SET amount = 99");
    assert_exit(GESTA(fixture, "reset", "lines"), 0);
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "5");
    gesta_worker_stop(worker);
}

static void add_command(struct fixture *fixture, const char *state, const char *type,
                        const char *name)
{
    db_run(fixture->db,
           "INSERT INTO gesta.scheduled_command (due_at, try_at, id, lane, state, type, name, "
           "command, message) VALUES ('2001-02-03 04:05:06.7Z', now(), gen_random_uuid(), 0, "
           "'%s', '%s', nullif('%s', ''), '{\"saga\":\"7\",\"step\":\"car\"}', 'why')",
           state, type, name);
}

static void stuck_sagas_and_commands_are_listed_up_to_a_limit(void **state)
{
    struct fixture *fixture = *state;
    add_command(fixture, "parked", "saga:Trip", "");
    add_command(fixture, "parked", "Tick", "");
    for (int i = 0; i < 103; i++)
        add_command(fixture, "waiting", "Remind", "");
    assert_shows(fixture,
                 "Stuck sagas:\n[^\n]+\n  Trip +7 +car +why\n\n"
                 "Parked commands:\n[^\n]+\n  Tick +[-0-9a-f]{36} +- +2001-02-03T04:05:06Z +why\n\n"
                 "Overdue commands:\n[^\n]+\n(  Remind [^\n]+\n){100}  and 3 more\n$");
    assert_exit(GESTA(fixture, "retry", "Trip"), 0);
    assert_shows(fixture, "Stuck sagas: none\n\nParked commands:\n");
}

static void users_text_stays_text_and_columns_line_up(void **state)
{
    struct fixture *fixture = *state;
    const char *name = "\033[2J\n\xc2\x9b\xe2\x80\xae%s\xe2\x80\xac";
    add_command(fixture, "parked", "Tick", name);
    add_command(fixture, "waiting", "Tick", "日本e\xcc\x81");
    add_command(fixture, "waiting", "Tick", "1234567");
    const char *out = assert_exit(GESTA(fixture, "status"), 0)->out;
    assert_contains(out, "  ?[2J\?\??%s?  2001");
    assert_contains(out, "  日本e\xcc\x81    2001");
    assert_contains(out, "  1234567  2001");
    assert_string_equal(json_at(fixture, "parked_commands,0,name"), name);
}

static void an_open_transaction_is_named_as_holding_the_horizon(void **state)
{
    struct fixture *fixture = *state;
    PGconn *slow = db_connect(fixture->db);
    db_run_on(slow, "SET application_name = 'billing'; BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = slow}, PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 2, 1));
    assert_shows(fixture, text_of("^Position: 2\nHorizon: 0\n\nHolding the horizon:\n[^\n]+\n"
                                  "  %d +billing +%s +[-0-9T:]+Z +-\n\n",
                                  PQbackendPID(slow), PQuser(slow)));
    db_run_on(slow, "ROLLBACK");
    PQfinish(slow);
    assert_shows(fixture, "Horizon: 2\nHolding the horizon: none\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(an_empty_store_has_nothing_to_show_or_to_do),
        FIXTURE_TEST(stuck_sagas_and_commands_are_listed_up_to_a_limit),
        FIXTURE_TEST(users_text_stays_text_and_columns_line_up),
        FIXTURE_TEST(an_open_transaction_is_named_as_holding_the_horizon),
        BARE_TEST(a_stopped_subscription_is_shown_and_retried),
        BARE_TEST(a_parked_event_is_shown_and_retried_and_a_reset_replays),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_FIXTURE_TESTS(tests);
}
