/* Commits across two servers, and what is left when the coordinator or a server dies. */
#include "tests/support/proxy.h"
#include "tests/support/server.h"
#include "tests/support/works.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first holds the decisions. Wallet 1 starts with 100 on each. */
static struct pair {
    struct server *servers[2];
    struct fixture fixtures[2];
    gesta_store *stores[2];
    gesta_coordinator *coordinator;
    gesta_error error;
} pair;

#define DB(n) (&pair.servers[n]->db)
#define PREPARED(count) \
    "SELECT count(*) = " #count " FROM pg_prepared_xacts WHERE gid LIKE 'gesta:%'"

static int start_servers(UNUSED void **state)
{
    for (size_t i = 0; i < 2; i++) {
        pair.servers[i] = server_create("max_prepared_transactions = 20");
        pair.fixtures[i] = (struct fixture){.db = DB(i), .domain = club_new()};
    }
    return 0;
}

static int stop_servers(UNUSED void **state)
{
    for (size_t i = 0; i < 2; i++) {
        server_remove(pair.servers[i]);
        gesta_domain_free(pair.fixtures[i].domain);
    }
    return 0;
}

static void open_stores(void)
{
    for (size_t i = 0; i < 2; i++)
        pair.stores[i] = pair.fixtures[i].store =
            fixture_open(&pair.fixtures[i], (gesta_options){0});
}

static void open_coordinator(void)
{
    assert_status(gesta_coordinator_open(pair.stores, 2, 400, &pair.coordinator, &pair.error),
                  GESTA_OK, pair.error);
}

static void close_all(void)
{
    gesta_coordinator_close(pair.coordinator);
    pair.coordinator = NULL;
    for (size_t i = 0; i < 2; i++) {
        gesta_store_close(pair.stores[i]);
        pair.stores[i] = pair.fixtures[i].store = NULL;
    }
}

static int setup(UNUSED void **state)
{
    open_stores();
    for (size_t i = 0; i < 2; i++)
        assert_runs(&pair.fixtures[i], PAY(0, 1, 100));
    open_coordinator();
    return 0;
}

static int teardown(UNUSED void **state)
{
    close_all();
    for (size_t i = 0; i < 2; i++) {
        db_await(DB(i), PREPARED(0));
        db_run(DB(i), "DROP SCHEMA gesta CASCADE");
    }
    return 0;
}

static const char *together(gesta_value first, gesta_value second, gesta_call call)
{
    gesta_error error;
    gesta_status status = gesta_execute_together(pair.coordinator, (gesta_value[]){first, second},
                                                 &call, NULL, &error);
    return status == error.status ? gesta_error_name(&error) : "a status unlike its error's";
}
#define SEND_ONE(...) together(PAY(1, 0, 1), PAY(0, 1, 1), (gesta_call){__VA_ARGS__})

static void assert_sent(int64_t amount)
{
    db_await(DB(0), PREPARED(0));
    db_await(DB(1), PREPARED(0));
    assert_int_equal(balance_of(pair.stores[0], 1), 100 - amount);
    assert_int_equal(balance_of(pair.stores[1], 1), 100 + amount);
}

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

static atomic_int faults;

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

/* Holds up the writing of a row to this table, at the end of its transaction, until PQfinish(). The
 * server does not notice meanwhile if the client dies. */
static PGconn *hold_up(size_t server, const char *table, const char *row)
{
    db_run(DB(server),
           "CREATE FUNCTION gesta.wait() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0"
           "  SET client_connection_check_interval = 0 AS $$ BEGIN"
           "  PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;"
           "CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON gesta.%s INITIALLY DEFERRED"
           "  FOR EACH ROW WHEN (%s) EXECUTE FUNCTION gesta.wait()",
           table, row);
    PGconn *holder = db_connect(DB(server));
    db_run_on(holder, "SELECT pg_advisory_lock(7)");
    return holder;
}
#define HOLD_UP_DECISION() hold_up(0, "decision", "NEW.stores IS NOT NULL")
#define HELD_UP "FROM pg_locks WHERE objid = 7 AND NOT granted"

static const char *send_one(void)
{
    return SEND_ONE(0);
}

/* Another process calls `send`, with no survivor about. Returns once it is held up. */
static pid_t send_elsewhere(size_t held_server, const char *(*send)(void))
{
    close_all();
    pid_t child = fork();
    if (!child) {
        alarm(60);
        for (size_t i = 0; i < 2; i++)
            if (gesta_store_open(pair.fixtures[i].domain, &(gesta_options){.dsn = DB(i)->dsn},
                                 &pair.stores[i], NULL))
                _exit(2);
        _exit(gesta_coordinator_open(pair.stores, 2, 400, &pair.coordinator, NULL)
                  ? 2
                  : strcmp(send(), "Ok") != 0);
    }
    db_await(DB(held_server), "SELECT count(*) = 1 " HELD_UP);
    db_await(DB(!held_server), PREPARED(1));
    return child;
}

static void kill_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void cancel_what_is_held_up(size_t server, PGconn *holder)
{
    db_await(DB(server), "SELECT count(pg_terminate_backend(pid)) = 0 " HELD_UP);
    PQfinish(holder);
}

static void a_death_before_a_prepare_aborts_all_even_if_that_lands_late(UNUSED void **state)
{
    PGconn *holder = hold_up(1, "event", "true");
    kill_child(send_elsewhere(1, send_one));
    open_stores();
    open_coordinator();
    db_await(DB(0), PREPARED(0));
    gesta_coordinator_close(pair.coordinator);
    PQfinish(holder);
    db_await(DB(1), PREPARED(1));
    open_coordinator();
    assert_sent(0);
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

static void recover_now(void *context, size_t number)
{
    faults +=
        gesta_recover(pair.stores, 2, NULL, (gesta_recovery *)context + number, NULL) != GESTA_OK;
}

static void a_death_before_the_decision_aborts_all_and_spares_strangers(UNUSED void **state)
{
    db_run(DB(1), "BEGIN; PREPARE TRANSACTION 'a stranger'");
    PGconn *holder = HOLD_UP_DECISION();
    pid_t child = send_elsewhere(0, send_one);
    open_stores();
    gesta_recovery found[2];
    assert_false(gesta_recover(pair.stores, 2, NULL, found, NULL));
    assert_int_equal(found->running, 2);
    kill_child(child);
    cancel_what_is_held_up(0, holder);
    assert_string_equal(run_within(&pair.fixtures[1], 150, PAY(0, 1, 1)), "Busy");
    assert_string_equal(status_at(&pair.fixtures[0], "in_doubt,0,decision"), "none");
    assert_string_equal(status_at(&pair.fixtures[1], "in_doubt,0,decision"), "elsewhere");
    assert_false(gesta_recover(pair.stores + 1, 1, NULL, found, NULL));
    assert_int_equal(found->elsewhere, 1);

    db_await(DB(0), "SELECT count(*) = 0 FROM gesta.lease WHERE expires_at > now()");
    in_threads(2, recover_now, found);
    assert_int_equal(faults, 0);
    assert_int_equal(found[0].aborted + found[1].aborted, 2);
    assert_sent(0);
    db_run(DB(1), "ROLLBACK PREPARED 'a stranger'");
}

static void
a_death_after_the_decision_commits_all_across_a_crash_of_either_server(UNUSED void **state)
{
    PGconn *holder = HOLD_UP_DECISION();
    kill_child(send_elsewhere(0, send_one));
    PQfinish(holder);
    db_await(DB(0), "SELECT count(*) = 1 FROM gesta.decision");
    for (size_t i = 0; i < 2; i++) {
        server_kill(pair.servers[i]);
        server_restart(pair.servers[i]);
    }
    open_stores();
    assert_string_equal(run_within(&pair.fixtures[1], 150, PAY(0, 1, 1)), "Busy");
    assert_string_equal(status_at(&pair.fixtures[1], "holding_horizon,0,pid"), "");
    db_run(DB(0), "UPDATE gesta.decision SET decided_at = now() - interval '1 h'");
    gesta_coordinator *partial = NULL;
    assert_false(gesta_coordinator_open(pair.stores, 1, 400, &partial, NULL));
    db_await(DB(0), PREPARED(0));
    gesta_coordinator_close(partial);
    assert_false(gesta_coordinator_open(pair.stores, 1, 400, &partial, NULL));
    gesta_coordinator_close(partial);
    open_coordinator();
    assert_sent(1);
    gesta_coordinator_close(pair.coordinator);
    open_coordinator();
    db_await(DB(0), "SELECT count(*) = 0 FROM gesta.decision");
}

static void a_coordinator_that_was_only_paused_accepts_the_abort(UNUSED void **state)
{
    PGconn *holder = HOLD_UP_DECISION();
    pid_t child = send_elsewhere(0, send_one);
    kill(child, SIGSTOP);
    cancel_what_is_held_up(0, holder);
    open_stores();
    open_coordinator();
    assert_sent(0);
    int status = 0;
    kill(child, SIGCONT);
    waitpid(child, &status, 0);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    assert_sent(0);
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

/* A call that sends 1, on a thread of its own. Both its shares are prepared, and its decision waits
 * for PQfinish(holder). */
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

#define WAITS_FOR_STANDBY "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

/* After a failover the share would be prepared again, and readers would see the state before it. */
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

/* Has nobody win the election from now on. */
static void stop_recovery(void)
{
    db_await(DB(0),
             "WITH taken AS (UPDATE gesta.lease SET fence = 0, request = gen_random_uuid(),"
             "  expires_at = now() + interval '1 h' WHERE name LIKE 'recovery:%' RETURNING 1)"
             "SELECT count(*) = 1 FROM taken");
}

static const char *take_all_back(void)
{
    return together(PAY(0, 1, 100), PAY(1, 0, 100), (gesta_call){.timeout_ms = 1000, .token = "t"});
}

/* The second store shows the original's debit, and the first does not show its token yet. */
static void a_repeat_is_not_refused_on_half_of_its_original(UNUSED void **state)
{
    PGconn *holder = HOLD_UP_DECISION();
    pid_t child = send_elsewhere(0, take_all_back);
    stop_recovery();
    kill_child(child);
    PQfinish(holder);
    db_await(DB(0), "SELECT count(*) = 1 FROM gesta.decision");
    db_run(DB(1), "COMMIT PREPARED '%s'", db_text(DB(1), "SELECT gid FROM pg_prepared_xacts"));

    open_stores();
    open_coordinator();
    const char *early = take_all_back();
    assert_false(gesta_recover(pair.stores, 2, NULL, &(gesta_recovery){0}, NULL));
    assert_string_equal(early, "Busy");
    assert_string_equal(take_all_back(), "Ok");
    assert_sent(-100);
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

#define JOINT "00000000-0000-7000-8000-000000000001"

/* Leaves in the second store a share that makes a table, and has `writer` decide long ago that it
 * commits. */
static void leave_share(PGconn *writer)
{
    char ids[2][sizeof JOINT];
    for (size_t i = 0; i < 2; i++)
        (void)snprintf(ids[i], sizeof *ids, "%s",
                       db_text(DB(i), "SELECT id FROM gesta.gesta_store"));
    db_run(DB(1),
           "BEGIN; CREATE TABLE gesta.made (); PREPARE TRANSACTION 'gesta:%s:%s:0:" JOINT "'",
           ids[1], ids[0]);
    db_run_on(writer,
              "INSERT INTO gesta.decision VALUES ('" JOINT "', now() - interval '1 h', '{%s,%s}')",
              ids[0], ids[1]);
}

static void assert_share_commits(void)
{
    db_await(DB(1), PREPARED(0));
    assert_int_equal(db_number(DB(1), "SELECT count(to_regclass('gesta.made'))"), 1);
}

static void a_repeat_is_acknowledged_only_once_every_store_shows_it(UNUSED void **state)
{
    gesta_coordinator_close(pair.coordinator); /* for one that will not recover again so soon */
    assert_false(gesta_coordinator_open(pair.stores, 2, 600000, &pair.coordinator, NULL));
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    leave_share(DB(0)->admin);
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");
    int64_t made = db_number(DB(1), "SELECT count(to_regclass('gesta.made'))");
    assert_false(gesta_recover(pair.stores, 2, NULL, &(gesta_recovery){0}, NULL));
    assert_int_equal(made, 1);
}

static void a_sweep_that_arrives_late_spares_what_was_decided_since(UNUSED void **state)
{
    gesta_coordinator_close(pair.coordinator);
    PGconn *holder = db_connect(DB(0));
    db_run_on(holder, "BEGIN; LOCK gesta.decision IN SHARE MODE");
    open_coordinator();
    db_await(DB(0), "SELECT count(*) = 1 FROM pg_locks WHERE NOT granted");
    leave_share(holder);
    db_run_on(holder, "COMMIT");
    PQfinish(holder);
    assert_share_commits();
}

/* A standby that lacks the commit would still have the share when it is promoted. */
static void a_decision_is_kept_until_standbys_have_its_commits(UNUSED void **state)
{
    assert_string_equal(SEND_ONE(0), "Ok");
    gesta_coordinator_close(pair.coordinator);
    db_run(DB(0), "UPDATE gesta.decision SET decided_at = now() - interval '1 h'");
    server_set(pair.servers[1], "synchronous_standby_names", "absent");
    open_coordinator();
    db_await(DB(1), "SELECT count(*) > 0 " WAITS_FOR_STANDBY);
    assert_int_equal(db_number(DB(0), "SELECT count(*) FROM gesta.decision"), 1);
    server_set(pair.servers[1], "synchronous_standby_names", "");
}

static void a_recoverer_that_is_cut_off_from_a_store_makes_way(UNUSED void **state)
{
    gesta_coordinator_close(pair.coordinator);
    struct proxy *proxy = proxy_start(DB(1));
    gesta_store *stores[] = {
        pair.stores[0], fixture_open(&pair.fixtures[1], (gesta_options){.dsn = proxy_dsn(proxy)})};
    gesta_coordinator *cut_off = NULL;
    assert_false(gesta_coordinator_open(stores, 2, 0, &cut_off, NULL));
    db_await(DB(0), "SELECT count(*) = 1 FROM gesta.lease WHERE name LIKE 'recovery:%'");
    proxy_refuse(proxy, true);
    leave_share(DB(0)->admin);
    open_coordinator();
    assert_share_commits();
    gesta_coordinator_close(cut_off);
    gesta_store_close(stores[1]);
    proxy_stop(proxy);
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

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(all_commit_or_the_refusal_of_one_comes_back),
        PAIR_TEST(units_keep_what_they_only_read),
        PAIR_TEST(a_forked_child_is_not_told_that_it_committed),
        PAIR_TEST(rivals_for_the_same_aggregates_all_get_through),
        PAIR_TEST(a_death_before_a_prepare_aborts_all_even_if_that_lands_late),
        PAIR_TEST(a_key_that_is_only_prepared_is_busy_and_not_yet_taken),
        PAIR_TEST(a_death_before_the_decision_aborts_all_and_spares_strangers),
        PAIR_TEST(a_death_after_the_decision_commits_all_across_a_crash_of_either_server),
        PAIR_TEST(a_coordinator_that_was_only_paused_accepts_the_abort),
        PAIR_TEST(a_server_that_dies_while_preparing_aborts_all),
        PAIR_TEST(a_commit_that_a_store_does_not_show_is_unknown_and_so_is_its_repeat),
        PAIR_TEST(a_flush_that_a_store_does_not_show_is_unknown_and_lands),
        PAIR_TEST(a_store_that_is_back_in_time_shows_what_is_acknowledged),
        PAIR_TEST(a_commit_that_a_standby_lacks_is_not_acknowledged),
        PAIR_TEST(a_repeat_is_not_refused_on_half_of_its_original),
        PAIR_TEST(a_token_stands_for_all_the_commands),
        PAIR_TEST(a_token_of_format_1_still_matches),
        PAIR_TEST(a_lost_answer_in_any_phase_is_resolved_without_recovery),
        PAIR_TEST(the_loss_of_the_decision_blocks_until_its_server_is_back),
        PAIR_TEST(a_decision_that_is_refused_aborts_all_and_disturbs_no_other),
        PAIR_TEST(a_repeat_is_acknowledged_only_once_every_store_shows_it),
        PAIR_TEST(a_sweep_that_arrives_late_spares_what_was_decided_since),
        PAIR_TEST(a_decision_is_kept_until_standbys_have_its_commits),
        PAIR_TEST(a_recoverer_that_is_cut_off_from_a_store_makes_way),
        PAIR_TEST(a_server_that_cannot_prepare_is_named_with_its_setting),
    };
    return cmocka_run_group_tests(tests, start_servers, stop_servers);
}
