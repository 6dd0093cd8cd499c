/* Commits across two servers, and what their caller is told when a server or an answer is lost. */
#include "tests/handlers/twophase/stores.h"
#include "tests/support/proxy.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static gesta_status sell_out(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "SELECT WHERE false", (gesta_value){0}, 1, &team_full);
}

static void all_commit_or_the_refusal_of_one_comes_back(UNUSED void **state)
{
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    assert_sent(1);
    assert_runs(&pair.fixtures[1], JOIN(1, "ada"));
    assert_string_equal(together(PAY(1, 0, 1), JOIN(2, "ada"), (gesta_call){0}), "LoginTaken");
    assert_string_equal(together(PAY(1, 0, 1), PAY(1, 0, 500), (gesta_call){0}), "NoFunds");
    assert_string_equal(together(PAY(1, 0, 500), PAY(0, 1, 1), (gesta_call){0}), "NoFunds");
    assert_string_equal(together(PAY(1, 0, 1), SCRIPT(sell_out, NULL), (gesta_call){0}),
                        "TeamFull");
    assert_string_equal(together((gesta_value){0}, JOIN(2, "bob"), (gesta_call){0}), "Ok");
    assert_sent(1);
    assert_int_equal(db_number(DB(0), "SELECT count(*) FROM gesta.decision"), 1);
}

static void units_keep_what_they_only_read(UNUSED void **state)
{
    for (int is_overtaken = 1; is_overtaken >= 0; is_overtaken--) {
        gesta_unit *units[] = {fixture_unit(&pair.fixtures[1]), fixture_unit(&pair.fixtures[0])};
        gesta_load(units[0], &wallet_type, nth(1));
        gesta_emit(units[1], gesta_load(units[1], &wallet_type, nth(1)),
                   GESTA_VALUE(moved, .amount = -1));
        assert_int_equal(
            gesta_flush_together(pair.coordinator, (gesta_unit *[]){units[0], units[0]}, 2, NULL),
            GESTA_MISUSE);
        if (is_overtaken)
            assert_runs(&pair.fixtures[1], PAY(0, 1, 1));
        assert_int_equal(gesta_flush_together(pair.coordinator, units, 2, NULL),
                         is_overtaken ? GESTA_CONFLICT : GESTA_OK);
        gesta_unit_close(units[0]);
        gesta_unit_close(units[1]);
    }
    assert_sent(1);
}

static void a_forked_child_is_not_told_that_it_committed(UNUSED void **state)
{
    gesta_unit *units[] = {fixture_unit(&pair.fixtures[0]), fixture_unit(&pair.fixtures[1])};
    gesta_emit(units[1], gesta_load(units[1], &wallet_type, nth(1)),
               GESTA_VALUE(moved, .amount = 1));
    pid_t child = fork();
    if (!child)
        _exit((int)gesta_flush_together(pair.coordinator, units, 2, NULL));
    int status = 0;
    waitpid(child, &status, 0);
    assert_int_equal(WEXITSTATUS(status), GESTA_MISUSE);
    gesta_unit_close(units[0]);
    gesta_unit_close(units[1]);
}

static void send_to_and_fro(UNUSED void *context, size_t number)
{
    for (int i = 0; i < 12; i++)
        faults +=
            strcmp(number % 2 ? SEND_ONE(0) : together(PAY(0, 1, 2), PAY(1, 0, 2), (gesta_call){0}),
                   "Ok") != 0;
}

static void rivals_for_the_same_aggregates_all_get_through(UNUSED void **state)
{
    in_threads(6, send_to_and_fro, NULL);
    assert_int_equal(faults, 0);
    assert_sent(3 * 12 - 3 * 12 * 2);
}

static void join_together(void *context, size_t number)
{
    if (number) {
        faults += strcmp(together(PAY(1, 0, 1), JOIN(1, "ada"), (gesta_call){0}), "Ok") != 0;
        return;
    }
    PGconn *holder = context;
    for (bool is_held = false; !is_held; usleep(5000)) {
        PGresult *rows = PQexec(holder, "SELECT " HELD_UP);
        is_held = PQresultStatus(rows) != PGRES_TUPLES_OK || PQntuples(rows) || faults;
        PQclear(rows);
    }
    faults += strcmp(run_within(&pair.fixtures[1], 150, JOIN(2, "ada")), "Busy") != 0;
    PQfinish(holder);
}

static void a_key_that_is_only_prepared_is_busy_and_not_yet_taken(UNUSED void **state)
{
    in_threads(2, join_together, HOLD_UP_DECISION());
    assert_int_equal(faults, 0);
    assert_outcome(&pair.fixtures[1], JOIN(2, "ada"), "LoginTaken");
}

struct crash {
    size_t held, victim;
    PGconn *holder;
    const char *outcome;
};

static void *send_briefly(void *context)
{
    ((struct crash *)context)->outcome = SEND_ONE(.timeout_ms = 1000);
    return NULL;
}

static const char *crash_meanwhile(struct crash crash)
{
    pthread_t sender;
    assert_int_equal(pthread_create(&sender, NULL, send_briefly, &crash), 0);
    db_await(DB(crash.held), "SELECT count(*) = 1 " HELD_UP);
    server_kill(pair.servers[crash.victim]);
    PQfinish(crash.holder);
    pthread_join(sender, NULL);
    server_restart(pair.servers[crash.victim]);
    return crash.outcome;
}

static void a_server_that_dies_while_preparing_aborts_all(UNUSED void **state)
{
    assert_string_equal(
        crash_meanwhile((struct crash){1, 1, .holder = hold_up(1, "event", "true")}),
        "Unavailable");
    assert_sent(0);
}

/* A call that sends 1, on a thread of its own. Both its branches are prepared, and its decision
 * waits for PQfinish(holder). */
struct sender {
    gesta_call call;
    bool has_units;
    PGconn *holder;
    pthread_t thread;
    gesta_unit *units[2];
    gesta_error error;
};

static void *send_and_keep_error(void *context)
{
    struct sender *sender = context;
    gesta_value commands[] = {PAY(1, 0, 1), PAY(0, 1, 1)};
    sender->error.status =
        sender->has_units ? gesta_flush_together(pair.coordinator, sender->units, 2, &sender->error)
                          : gesta_execute_together(pair.coordinator, commands, &sender->call, NULL,
                                                   &sender->error);
    return NULL;
}

static void start_sender(struct sender *sender)
{
    for (size_t i = 0; sender->has_units && i < 2; i++) {
        assert_false(gesta_unit_open(pair.stores[i], &sender->call, &sender->units[i], NULL));
        gesta_emit(sender->units[i], gesta_load(sender->units[i], &wallet_type, nth(1)),
                   GESTA_VALUE(moved, .amount = i ? 1 : -1));
    }
    sender->holder = HOLD_UP_DECISION();
    assert_int_equal(pthread_create(&sender->thread, NULL, send_and_keep_error, sender), 0);
    db_await(DB(0), "SELECT count(*) = 1 " HELD_UP);
}

static const char *join_sender(struct sender *sender)
{
    pthread_join(sender->thread, NULL);
    gesta_unit_close(sender->units[0]);
    gesta_unit_close(sender->units[1]);
    return gesta_error_name(&sender->error);
}

static void lose_second_store(struct sender sender)
{
    start_sender(&sender);
    server_kill(pair.servers[1]);
    PQfinish(sender.holder);
    assert_string_equal(join_sender(&sender), "Unknown");
    assert_contains(sender.error.message, "decided and will land");
}

static void a_commit_that_a_store_does_not_show_is_unknown_and_so_is_its_repeat(UNUSED void **state)
{
    lose_second_store((struct sender){.call = {.timeout_ms = 2000, .token = "t"}});
    assert_int_equal(balance_of(pair.stores[0], 1), 99);
    assert_string_equal(SEND_ONE(.timeout_ms = 1000, .token = "t"), "Unknown");
    assert_int_equal(
        gesta_execute(pair.stores[0], PAY(1, 0, 1), &(gesta_call){.token = "t"}, NULL, &pair.error),
        GESTA_REFUSED);
    assert_string_equal(gesta_error_name(&pair.error), "TokenMismatch");

    server_restart(pair.servers[1]);
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    assert_int_equal(balance_of(pair.stores[1], 1), 101);
    assert_sent(1);
}

static void a_flush_that_a_store_does_not_show_is_unknown_and_lands(UNUSED void **state)
{
    lose_second_store((struct sender){.call = {.timeout_ms = 2000}, .has_units = true});
    server_restart(pair.servers[1]);
    assert_sent(1);
}

static void a_store_that_is_back_in_time_shows_what_is_acknowledged(UNUSED void **state)
{
    struct sender sender = {0};
    start_sender(&sender);
    server_kill(pair.servers[1]);
    PQfinish(sender.holder);
    db_await(DB(0), PREPARED(0));
    server_restart(pair.servers[1]);
    assert_string_equal(join_sender(&sender), "Ok");
    assert_int_equal(balance_of(pair.stores[1], 1), 101);
}

/* After a failover the branch would be prepared again, and readers would see the state before it.
 */
static void a_commit_that_a_standby_lacks_is_not_acknowledged(UNUSED void **state)
{
    struct sender sender = {.call = {.timeout_ms = 2000, .token = "t"}};
    start_sender(&sender);
    server_set(pair.servers[1], "synchronous_standby_names", "absent");
    PQfinish(sender.holder);
    db_await(DB(1), "SELECT count(pg_cancel_backend(pid)) > 0 " WAITS_FOR_STANDBY
                    " AND query LIKE 'COMMIT PREPARED%'");
    const char *original = join_sender(&sender);
    const char *repeat = SEND_ONE(.timeout_ms = 1000, .token = "t");
    server_set(pair.servers[1], "synchronous_standby_names", "");
    assert_string_equal(original, "Unknown");
    assert_string_equal(repeat, "Unknown");
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    assert_sent(1);
}

static void a_token_stands_for_all_the_commands(UNUSED void **state)
{
    gesta_call call = {.token = "t"};
    assert_string_equal(together(PAY(1, 0, 1), PAY(0, 1, 1), call), "Ok");
    assert_string_equal(together(PAY(1, 0, 1), PAY(0, 2, 1), call), "TokenMismatch");
    assert_string_equal(together(PAY(1, 0, 1), (gesta_value){0}, call), "TokenMismatch");
    assert_sent(1);
}

/* Format 1 hashed the first command alone, as gesta_execute() does. */
static void a_token_of_format_1_still_matches(UNUSED void **state)
{
    gesta_failures failures;
    assert_false(
        gesta_execute(pair.stores[0], PAY(1, 0, 1), &(gesta_call){.token = "t"}, NULL, NULL));
    assert_string_equal(SEND_ONE(.token = "t"), "TokenMismatch");

    assert_runs(&pair.fixtures[1], PAY(0, 1, 1));
    db_run(DB(0), "UPDATE gesta.token SET format = 1");
    assert_string_equal(SEND_ONE(.token = "t", .failures = &failures), "Ok");
    assert_int_equal(failures.count, 0);
    assert_string_equal(together(PAY(1, 0, 2), PAY(0, 1, 2), (gesta_call){.token = "t"}),
                        "TokenMismatch");
    assert_sent(1);
}

static void a_lost_answer_in_any_phase_is_resolved_without_recovery(UNUSED void **state)
{
    static const char *const phases[] = {"PREPARE TRANSACTION", "decide_transaction",
                                         "COMMIT PREPARED", "durably_in_doubt"};
    stop_recovery();
    gesta_coordinator_close(pair.coordinator);
    gesta_store_close(pair.stores[0]);
    struct proxy *proxy = proxy_start(DB(0));
    pair.stores[0] = fixture_open(&pair.fixtures[0], (gesta_options){.dsn = proxy_dsn(proxy)});
    open_coordinator();

    for (int i = 0; i < (int)COUNT(phases); i++) {
        proxy_aim(proxy, phases[i]);
        proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
        assert_string_equal(SEND_ONE(0), "Ok");
        assert_int_equal(proxy_faults(proxy), i + 1);
        assert_int_equal(balance_of(pair.stores[0], 1), 99 - i);
        assert_int_equal(balance_of(pair.stores[1], 1), 101 + i);
    }
    close_all();
    proxy_stop(proxy);
}

static void the_loss_of_the_decision_blocks_until_its_server_is_back(UNUSED void **state)
{
    assert_string_equal(crash_meanwhile((struct crash){0, 0, .holder = HOLD_UP_DECISION()}),
                        "Unknown");
    assert_sent(0);
    db_await(DB(0), "SELECT count(*) = 1 FROM gesta.lease WHERE name LIKE 'coordinator:%' AND "
                    "expires_at > now()");
    assert_string_equal(SEND_ONE(0), "Ok");
    assert_sent(1);
}

static void a_decision_that_is_refused_aborts_all_and_disturbs_no_other(UNUSED void **state)
{
    const char *fence = "SELECT fence FROM gesta.lease WHERE name LIKE 'coordinator:%'";
    int64_t before = db_number(DB(0), "%s", fence);
    db_run(DB(0), "ALTER TABLE gesta.decision ADD CONSTRAINT never CHECK (stores IS NULL)");
    assert_string_equal(SEND_ONE(0), "Failed");
    assert_sent(0);
    assert_int_equal(db_number(DB(0), "%s", fence), before);
}

static void a_server_that_cannot_prepare_is_named_with_its_setting(UNUSED void **state)
{
    struct server *plain = server_create("");
    gesta_store *stores[] = {
        pair.stores[0], fixture_open(&pair.fixtures[1], (gesta_options){.dsn = plain->db.dsn})};
    gesta_coordinator *coordinator = NULL;
    assert_int_equal(gesta_coordinator_open(stores, 2, 0, &coordinator, &pair.error),
                     GESTA_INCOMPATIBLE);
    assert_contains(pair.error.message, "max_prepared_transactions");
    assert_int_equal(
        gesta_coordinator_open((gesta_store *[]){stores[0], stores[0]}, 2, 0, &coordinator, NULL),
        GESTA_INVALID);
    gesta_store_close(stores[1]);
    server_remove(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(all_commit_or_the_refusal_of_one_comes_back),
        PAIR_TEST(units_keep_what_they_only_read),
        PAIR_TEST(a_forked_child_is_not_told_that_it_committed),
        PAIR_TEST(rivals_for_the_same_aggregates_all_get_through),
        PAIR_TEST(a_key_that_is_only_prepared_is_busy_and_not_yet_taken),
        PAIR_TEST(a_server_that_dies_while_preparing_aborts_all),
        PAIR_TEST(a_commit_that_a_store_does_not_show_is_unknown_and_so_is_its_repeat),
        PAIR_TEST(a_flush_that_a_store_does_not_show_is_unknown_and_lands),
        PAIR_TEST(a_store_that_is_back_in_time_shows_what_is_acknowledged),
        PAIR_TEST(a_commit_that_a_standby_lacks_is_not_acknowledged),
        PAIR_TEST(a_token_stands_for_all_the_commands),
        PAIR_TEST(a_token_of_format_1_still_matches),
        PAIR_TEST(a_lost_answer_in_any_phase_is_resolved_without_recovery),
        PAIR_TEST(the_loss_of_the_decision_blocks_until_its_server_is_back),
        PAIR_TEST(a_decision_that_is_refused_aborts_all_and_disturbs_no_other),
        PAIR_TEST(a_server_that_cannot_prepare_is_named_with_its_setting),
    };
    return cmocka_run_group_tests(tests, start_servers, stop_servers);
}
