/* What a subscription is given, and in which order. */
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static gesta_worker *start_lines(struct fixture *fixture, const gesta_subscription *subscription)
{
    gesta_subscribe(works_domain(fixture), subscription);
    return works_start(fixture, (gesta_worker_options){0});
}

static void pay_many(struct fixture *fixture, size_t count, uint64_t wallets)
{
    gesta_unit *unit = fixture_unit(fixture);
    for (size_t i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1 + i % wallets)),
                   GESTA_VALUE(moved, .amount = (int64_t)i));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void it_catches_up_then_follows_and_resumes_where_it_stopped(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker_stop(start_lines(fixture, LINES(.listener = add_line, .needs_state = true)));
    pay_many(fixture, 2500, 7);
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    assert_runs(fixture, PAY(1, 2, 5));
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
    assert_string_equal(status_at(fixture, "subscriptions,0,owner"), "");

    pay_many(fixture, 10, 9);
    assert_string_equal(status_at(fixture, "subscriptions,0,lag"), "10");
    assert_int_equal(gesta_subscription_wait(fixture->store, "lines",
                                             &(gesta_call){.timeout_ms = 30}, &fixture->error),
                     GESTA_BUSY);
    assert_contains(fixture->error.message, "no worker");
    assert_int_equal(gesta_subscription_wait(fixture->store, "other", NULL, NULL), GESTA_NOT_FOUND);
    worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    assert_int_equal(db_number(fixture->db, "SELECT count(balance) FROM line"), 2512);
    gesta_worker_stop(worker);
}

static void an_unfinished_flush_holds_it_back_and_is_named(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start_lines(fixture, LINES(.listener = add_line));
    PGconn *slow = db_connect(fixture->db);
    db_run_on(slow, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = slow}, PAY(0, 1, 1)), "Ok");
    assert_runs(fixture, PAY(0, 2, 2));
    assert_int_equal(gesta_subscription_wait(fixture->store, "lines",
                                             &(gesta_call){.timeout_ms = 900}, &fixture->error),
                     GESTA_BUSY);
    assert_string_equal(amounts(fixture), "");
    assert_string_equal(status_at(fixture, "holding_horizon,0,pid"),
                        text_of("%d", PQbackendPID(slow)));
    db_run_on(slow, "COMMIT");
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2");
    assert_string_equal(status_at(fixture, "holding_horizon"), "[]");
    PQfinish(slow);
    gesta_worker_stop(worker);
}

static void rollbacks_and_strangers_transactions_do_not_hold_it_back(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = start_lines(fixture, LINES(.listener = add_line));
    PGconn *own = db_connect(fixture->db);
    for (int i = 0; i < 100; i++) {
        db_run_on(own, "BEGIN");
        assert_string_equal(run_with(fixture, (gesta_call){.transaction = own}, PAY(0, 1, 9)),
                            "Ok");
        db_run_on(own, "ROLLBACK");
    }
    struct test_db *elsewhere = db_create();
    gesta_store *stranger = fixture_open(fixture, (gesta_options){.dsn = elsewhere->dsn});
    gesta_store *neighbour = fixture_open(fixture, (gesta_options){.schema = "neighbour"});
    PGconn *other = db_connect(elsewhere);
    db_run_on(other, "BEGIN");
    db_run_on(own, "BEGIN");
    assert_false(
        gesta_execute(stranger, PAY(0, 1, 9), &(gesta_call){.transaction = other}, NULL, NULL));
    assert_false(
        gesta_execute(neighbour, PAY(0, 1, 9), &(gesta_call){.transaction = own}, NULL, NULL));
    assert_runs(fixture, PAY(0, 1, 1));
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1");
    assert_string_equal(status_at(fixture, "subscriptions,0,lag"), "0");
    PQfinish(own);
    PQfinish(other);
    gesta_store_close(stranger);
    gesta_store_close(neighbour);
    db_drop(elsewhere);
    db_run(fixture->db, "DROP SCHEMA neighbour CASCADE");
    gesta_worker_stop(worker);
}

static atomic_llong allowed;

static gesta_status add_if_allowed(gesta_unit *unit, const gesta_event *event)
{
    return event->version <= allowed ? add_line(unit, event) : GESTA_UNAVAILABLE;
}

static void a_restart_within_a_flush_gives_each_event_once_at_any_position(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker_stop(start_lines(fixture, LINES(.listener = add_if_allowed, .attempts = 1)));
    db_run(fixture->db, "SELECT setval('gesta.event_position', 9007199254740992)");
    pay_many(fixture, 5, 1);
    for (allowed = 1; allowed <= 5; allowed++) {
        gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
        db_await(fixture->db, text_of("SELECT count(*) = %lld FROM line", (long long)allowed));
        gesta_worker_stop(worker);
        assert_string_equal(status_at(fixture, "subscriptions,0,position"),
                            text_of("%lld", 9007199254740992 + allowed));
    }
    assert_string_equal(amounts(fixture), "0 1 2 3 4");
}

static void it_resumes_from_a_dump_and_notices_a_log_that_is_not_its_own(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    allowed = 3;
    gesta_worker *worker = start_lines(fixture, LINES(.listener = add_if_allowed));
    pay_many(fixture, 6, 1);
    db_await(fixture->db, "SELECT count(*) = 3 FROM line");
    struct fixture copy = {.db = db_create(), .domain = fixture->domain};
    assert_exit(RUN("sh", "-c", "pg_dump -d \"$1\" | psql -q -v ON_ERROR_STOP=1 -d \"$2\"", "sh",
                    fixture->db->direct_dsn, copy.db->direct_dsn),
                0);
    gesta_worker_stop(worker);
    allowed = 100;
    worker = works_start(&copy, (gesta_worker_options){0});
    assert_runs(&copy, PAY(0, 1, 6));
    assert_catches_up(&copy, "lines");
    assert_string_equal(amounts(&copy), "0 1 2 3 4 5 6");

    db_run(copy.db, "UPDATE gesta.event SET id = gen_random_uuid()");
    db_await(copy.db, "SELECT error LIKE '%restored%' FROM gesta.subscription");
    assert_false(gesta_subscription_reset(copy.store, "lines", NULL, NULL));
    assert_catches_up(&copy, "lines");
    assert_lines_match(&copy);
    gesta_worker_stop(worker);
    gesta_store_close(copy.store);
    db_drop(copy.db);
}

#define LISTENING \
    "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"

static void a_notice_wakes_it_and_a_poll_stands_in_for_a_lost_one(void **state)
{
    struct fixture *fixture = *state;
    pooler_stop(fixture->db);
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    PGconn *ear = db_connect(fixture->db);
    db_run_on(ear, "LISTEN \"gesta_%s\"", db_text(fixture->db, "SELECT id FROM gesta.gesta_store"));
    assert_runs(fixture, PAY(0, 1, 1));
    PGnotify *notice = NULL;
    for (int i = 0; i < 3000 && PQconsumeInput(ear) && !(notice = PQnotifies(ear)); i++)
        usleep(10000);
    assert_non_null(notice);
    PQfreemem(notice);
    db_run_on(ear, "UNLISTEN *");
    PQfinish(ear);

    db_await(fixture->db, "SELECT count(pg_terminate_backend(pid)) = 1 " LISTENING);
    assert_runs(fixture, PAY(0, 1, 2));
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "1 2");
    db_await(fixture->db, "SELECT count(*) = 1 " LISTENING);
    gesta_worker_stop(worker);
}

static char story[256];

static gesta_status tell_story(UNUSED gesta_unit *unit, const gesta_event *event)
{
    size_t used = strlen(story);
    (void)snprintf(story + used, sizeof story - used, "%s%s%s;", event->record->type,
                   event->record->json, event->body.type ? "typed" : "");
    return gesta_id_equal(event->id, event->record->id) ? GESTA_OK : GESTA_FAILED;
}

static void filters_pass_over_the_rest_and_the_checkpoint_moves_on(void **state)
{
    struct fixture *fixture = *state;
    *story = '\0';
    gesta_worker *worker = start_lines(
        fixture, &(gesta_subscription){.name = "rare",
                                       .listener = tell_story,
                                       .aggregates = GESTA_TYPES(&member_type),
                                       .events = GESTA_TYPES(&renamed_type, &joined_type)});
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, RENAME(1, "eve"));
    assert_runs(fixture, JOIN(2, "ada"));
    assert_runs(fixture, GESTA_VALUE(leave, nth(2)));
    pay_many(fixture, 3000, 3);
    assert_catches_up(fixture, "rare");
    assert_string_equal(status_at(fixture, "subscriptions,0,position"), "3004");
    gesta_worker_stop(worker);
    assert_string_equal(story, "Joined{\"login\":\"ada\"}typed;Renamed{\"login\":\"eve\"}typed;"
                               "Joined{\"login\":\"ada\"}typed;");
}

static void a_raw_one_sees_strangers_events_and_may_skip_history(void **state)
{
    struct fixture *fixture = *state;
    *story = '\0';
    gesta_domain *domain = works_domain(fixture);
    gesta_subscribe(domain, LINES(.listener = add_line));
    gesta_subscribe(domain,
                    &(gesta_subscription){
                        .name = "raw", .listener = tell_story, .raw = true, .skips_history = true});
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_false(gesta_raw_append(fixture->store, "Stranger", nth(1), 0,
                                  &(gesta_raw_event){"Moved", "[1e2]"}, 1, NULL, NULL));
    assert_catches_up(fixture, "raw");
    assert_catches_up(fixture, "lines");
    gesta_worker_stop(worker);
    assert_string_equal(story, "Moved[1e2];");
    assert_string_equal(amounts(fixture), "1");
}

/* Pays each deposit into wallet 1 on to wallet 2, by an event and by a sent command. */
static gesta_status pass_on(gesta_unit *unit, const gesta_event *event)
{
    if (!gesta_id_equal(event->aggregate_id, nth(1)))
        return GESTA_OK;
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(2)), event->body);
    gesta_send(unit, PAY(0, 3, 1), NULL, NULL);
    return add_line(unit, event);
}

static void what_it_stages_happens_once_however_the_connection_is_lost(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = pass_on));
    struct proxy *proxy = proxy_start(fixture->db);
    struct fixture far = *fixture;
    far.store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    fixture->store = fixture_open(fixture, (gesta_options){0});
    proxy_aim(proxy, "COMMIT");
    gesta_worker *worker = works_start(&far, (gesta_worker_options){.lease_ms = 10000});
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER, FAULT_CUT_AFTER};
    for (size_t i = 0; i < COUNT(faults); i++) {
        proxy_spoil(proxy, faults[i], i == 2, false);
        assert_runs(fixture, PAY(0, 1, 1));
        db_await(fixture->db, text_of("SELECT count(*) = %zu FROM gesta.event", 3 * (i + 1)));
        assert_catches_up(fixture, "lines");
    }
    gesta_worker_stop(worker);
    assert_int_equal(proxy_faults(proxy), 3);
    assert_string_equal(amounts(fixture), "1 1 1");
    assert_int_equal(balance_of(fixture->store, 2), 3);
    assert_int_equal(balance_of(fixture->store, 3), 3);
    gesta_store_close(far.store);
    proxy_stop(proxy);
}

static void wiring_mistakes_are_named(void **state)
{
    struct fixture *fixture = *state;
    const struct {
        const gesta_subscription *subscription;
        const char *message;
    } cases[] = {
        {&(gesta_subscription){.listener = add_line}, "a subscription"},
        {LINES(.parts = 1), "needs a listener"},
        {LINES(.listener = add_line, .parts = 65), "too many parts"},
        {LINES(.listener = add_line, .raw = true, .at_flush = true), "is raw"},
        {LINES(.listener = add_line, .aggregates = GESTA_TYPES(&member_type)), "Moved"},
        {LINES(.listener = add_line, .aggregates = GESTA_TYPES(&pay_type)), "\"Pay\" is not"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_subscribe(works_domain(fixture), cases[i].subscription);
        assert_int_equal(gesta_store_open(fixture->domain, NULL, &fixture->store, &fixture->error),
                         GESTA_MISUSE);
        assert_contains(fixture->error.message, cases[i].message);
    }
    gesta_worker *worker = start_lines(fixture, LINES(.listener = add_line));
    gesta_worker_stop(worker);
    assert_int_equal(
        gesta_worker_start(fixture->store,
                           &(gesta_worker_options){.subscriptions = GESTA_NAMES("line")}, &worker,
                           &fixture->error),
        GESTA_MISUSE);
    assert_null(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(it_catches_up_then_follows_and_resumes_where_it_stopped),
        BARE_TEST(an_unfinished_flush_holds_it_back_and_is_named),
        BARE_TEST(rollbacks_and_strangers_transactions_do_not_hold_it_back),
        BARE_TEST(a_restart_within_a_flush_gives_each_event_once_at_any_position),
        BARE_TEST(it_resumes_from_a_dump_and_notices_a_log_that_is_not_its_own),
        BARE_TEST(a_notice_wakes_it_and_a_poll_stands_in_for_a_lost_one),
        BARE_TEST(filters_pass_over_the_rest_and_the_checkpoint_moves_on),
        BARE_TEST(a_raw_one_sees_strangers_events_and_may_skip_history),
        BARE_TEST(what_it_stages_happens_once_however_the_connection_is_lost),
        BARE_TEST(wiring_mistakes_are_named),
    };
    return RUN_FIXTURE_TESTS(tests);
}
