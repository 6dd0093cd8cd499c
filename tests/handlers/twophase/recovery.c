/* Recovery of the branches that a coordinator leaves prepared when it dies. */
#include "tests/handlers/twophase/stores.h"
#include "tests/support/proxy.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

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

#define GLOBAL_ID "00000000-0000-7000-8000-000000000001"

/* Leaves in the second store a branch that makes a table, and has `writer` decide long ago that it
 * commits. */
static void leave_branch(PGconn *writer)
{
    char ids[2][sizeof GLOBAL_ID];
    for (size_t i = 0; i < 2; i++)
        (void)snprintf(ids[i], sizeof *ids, "%s",
                       db_text(DB(i), "SELECT id FROM gesta.gesta_store"));
    db_run(DB(1),
           "BEGIN; CREATE TABLE gesta.made (); PREPARE TRANSACTION 'gesta:%s:%s:0:" GLOBAL_ID "'",
           ids[1], ids[0]);
    db_run_on(writer,
              "INSERT INTO gesta.decision VALUES ('" GLOBAL_ID
              "', now() - interval '1 h', '{%s,%s}')",
              ids[0], ids[1]);
}

static void assert_branch_commits(void)
{
    db_await(DB(1), PREPARED(0));
    assert_int_equal(db_number(DB(1), "SELECT count(to_regclass('gesta.made'))"), 1);
}

static void a_repeat_is_acknowledged_only_once_every_store_shows_it(UNUSED void **state)
{
    assert_string_equal(SEND_ONE(.token = "t"), "Ok");

    /* A coordinator that recovers only as it opens, which ends with a sweep of old decisions. */
    gesta_coordinator_close(pair.coordinator);
    db_run(DB(0), "UPDATE gesta.decision SET decided_at = now() - interval '1 h'");
    assert_false(gesta_coordinator_open(pair.stores, 2, 600000, &pair.coordinator, NULL));
    db_await(DB(0), "SELECT count(*) = 0 FROM gesta.decision WHERE stores IS NOT NULL");

    leave_branch(DB(0)->admin);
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
    leave_branch(holder);
    db_run_on(holder, "COMMIT");
    PQfinish(holder);
    assert_branch_commits();
}

/* A standby that lacks the commit would still have the branch when it is promoted. */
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
    leave_branch(DB(0)->admin);
    open_coordinator();
    assert_branch_commits();
    gesta_coordinator_close(cut_off);
    gesta_store_close(stores[1]);
    proxy_stop(proxy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(a_death_before_a_prepare_aborts_all_even_if_that_lands_late),
        PAIR_TEST(a_death_before_the_decision_aborts_all_and_spares_strangers),
        PAIR_TEST(a_death_after_the_decision_commits_all_across_a_crash_of_either_server),
        PAIR_TEST(a_coordinator_that_was_only_paused_accepts_the_abort),
        PAIR_TEST(a_repeat_is_not_refused_on_half_of_its_original),
        PAIR_TEST(a_repeat_is_acknowledged_only_once_every_store_shows_it),
        PAIR_TEST(a_sweep_that_arrives_late_spares_what_was_decided_since),
        PAIR_TEST(a_decision_is_kept_until_standbys_have_its_commits),
        PAIR_TEST(a_recoverer_that_is_cut_off_from_a_store_makes_way),
    };
    return cmocka_run_group_tests(tests, start_servers, stop_servers);
}
