/* `gesta lease run`. */
#include "tests/support/forks.h"
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define LEASE(dsn, ...) WORDS(gesta_program, "lease", "run", "--dsn", dsn, __VA_ARGS__)
#define RUN_LEASE(db, ...) program_run((struct launch){.argv = LEASE((db)->dsn, __VA_ARGS__)})

/* A command that outlasts TERM, as does its orphan in a session of its own. Once both are ready it
 * prints the ids of its parent, itself and that orphan. */
static const char stubborn[] =
    "trap '' TERM; orphan=$(setsid sleep 100 >/dev/null & echo $!); trap 'echo TERM' TERM;"
    "echo $PPID $$ $orphan; while :; do sleep 0.05; done";

struct family {
    struct program *gesta;
    pid_t warden, command, orphan;
};

static struct family start_stubborn(const char *dsn, const char *ttl)
{
    struct family family = {
        .gesta = program_start(
            (struct launch){.argv = LEASE(dsn, "job", "--ttl", ttl, "--", "sh", "-c", stubborn)})};
    char *rest = (char *)program_await(family.gesta, "\n");
    family.warden = (pid_t)strtol(rest, &rest, 10);
    family.command = (pid_t)strtol(rest, &rest, 10);
    family.orphan = (pid_t)strtol(rest, &rest, 10);
    assert_true(family.warden > 1 && family.command > 1 && family.orphan > 1);
    assert_int_equal(kill(family.orphan, 0), 0);
    return family;
}

static void assert_gone(struct family family)
{
    assert_int_equal(kill(family.command, 0), -1);
    assert_int_equal(kill(family.orphan, 0), -1);
}

/* The next holder looks for them the moment that it has the lease. */
static void assert_gone_before_the_next_holder(const struct test_db *db, struct family family)
{
    const char *script =
        text_of("test ! -e /proc/%d && test ! -e /proc/%d", family.command, family.orphan);
    assert_exit(RUN_LEASE(db, "job", "--wait=1m", "sh", "-c", script), 0);
}

/* Its command ends when its input does. */
static struct program *start_holder(const char *dsn, const char *ttl)
{
    struct program *run = program_start(
        (struct launch){.argv = LEASE(dsn, "--ttl", ttl, "job", "sh", "-c", "echo up; exec cat"),
                        .keeps_input_open = true});
    program_await(run, "up");
    return run;
}

static int64_t leases(struct test_db *db)
{
    return db_number(db, "SELECT count(*) FROM gesta.lease");
}

static void the_command_has_its_own_streams_options_and_exit_code(void **state)
{
    struct test_db *db = *state;
    struct launch launch = {
        .argv = LEASE(db->dsn, "job", "--", "sh", "-c", "cat; echo $0 >&2; exit 42", "--ttl"),
        .input = "typed\n"};
    struct program *run = assert_exit(program_run(launch), 42);
    assert_string_equal(run->out, "typed\n");
    assert_string_equal(run->err, "--ttl\n");
    assert_contains(assert_exit(RUN_LEASE(db, "job", "no-such"), 3)->err, "cannot run no-such");
    assert_contains(assert_exit(RUN_LEASE(db, "", "true"), 2)->err, "needs a name");
    assert_int_equal(leases(db), 0);
}

static void the_command_is_told_the_name_and_fence_of_its_grant(void **state)
{
    struct test_db *db = *state;
    const char *script = "echo \"$GESTA_LEASE_NAME|$GESTA_LEASE_FENCE|90\"; psql -XAt \"$0\" -c "
                         "'SELECT name, fence, ceil(extract(epoch FROM expires_at - now()) / 60) "
                         "FROM gesta.lease'";
    size_t count;
    const char **lines = text_lines(
        assert_exit(RUN_LEASE(db, "a $job", "--ttl=1.5h", "sh", "-c", script, db->dsn), 0)->out,
        &count);
    assert_int_equal(count, 2);
    assert_contains(lines[0], "a $job|");
    assert_string_equal(lines[0], lines[1]);
}

static void a_held_lease_is_renewed_across_a_cut_and_refused_to_others(void **state)
{
    struct test_db *db = *state;
    struct proxy *proxy = proxy_start(db);
    struct program *holder = start_holder(proxy_dsn(proxy), "3");
    proxy_aim(proxy, "lease_batch");
    proxy_spoil(proxy, FAULT_CUT_BEFORE, 0, false);
    const char *const waits[] = {"0", "3100ms"};
    for (size_t i = 0; i < COUNT(waits); i++) {
        struct program *rival = assert_exit(RUN_LEASE(db, "job", "--wait", waits[i], "echo"), 1);
        assert_contains(rival->err, text_of("\"job\" is held by process %d on ", holder->pid));
        assert_string_equal(rival->out, "");
    }
    assert_exit(program_finish(holder), 0);
    assert_int_equal(proxy_faults(proxy), 1);
    assert_int_equal(leases(db), 0);
    proxy_stop(proxy);
}

static void waiters_run_one_at_a_time_with_rising_fences(void **state)
{
    const struct test_db *db = *state;
    const char *folder = scratch_create();
    const char *script =
        "mkdir inside && echo $GESTA_LEASE_FENCE >>log && sleep 0.02 && rmdir inside";
    struct program *runs[5];
    for (size_t i = 0; i < COUNT(runs); i++)
        runs[i] = program_start((struct launch){
            .argv = LEASE(db->dsn, "job", "--wait=1m", "sh", "-c", script), .folder = folder});
    for (size_t i = 0; i < COUNT(runs); i++)
        assert_exit(program_finish(runs[i]), 0);
    size_t count;
    const char **fences = text_lines(text_of_file(text_of("%s/log", folder)), &count);
    assert_int_equal(count, COUNT(runs));
    for (size_t i = 1; i < count; i++)
        assert_true(strtol(fences[i], NULL, 10) > strtol(fences[i - 1], NULL, 10));
    scratch_remove(folder);
}

static void a_signal_reaches_the_command_and_the_lease_is_released(void **state)
{
    struct test_db *db = *state;
    const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct program *run = program_start(
            (struct launch){.argv = LEASE(db->dsn, "job", "sh", "-c", "echo up; exec sleep 100")});
        program_await(run, "up");
        assert_int_equal(kill(run->pid, signals[i]), 0);
        assert_int_equal(program_finish(run)->signal, signals[i]);
        assert_int_equal(leases(db), 0);
    }
}

static void what_the_command_leaves_behind_is_stopped(void **state)
{
    struct family family = start_stubborn(((struct test_db *)*state)->dsn, "1h");
    assert_int_equal(kill(family.command, SIGUSR1), 0);
    assert_gone_before_the_next_holder(*state, family);
    assert_int_equal(program_finish(family.gesta)->signal, SIGUSR1);
}

static void a_lost_lease_stops_the_command(void **state)
{
    struct test_db *db = *state;
    struct family family = start_stubborn(db->dsn, "3");
    db_run(db, "UPDATE gesta.lease SET fence = nextval('gesta.lease_fence')");
    struct program *run = assert_exit(program_finish(family.gesta), 3);
    assert_contains(run->err, "\"job\" was lost, so the command was stopped");
    assert_contains(run->out, "TERM");
    assert_gone(family);
    assert_int_equal(leases(db), 1);
    db_run(db, "DELETE FROM gesta.lease");
}

static void a_loss_that_only_the_release_finds_is_a_failure(void **state)
{
    struct test_db *db = *state;
    struct program *run = start_holder(db->dsn, "1h");
    db_run(db, "DELETE FROM gesta.lease");
    assert_contains(assert_exit(program_finish(run), 3)->err, "\"job\" was lost");
}

static void without_a_server_the_command_ends_before_the_lease(void **state)
{
    struct proxy *proxy = proxy_start(*state);
    struct family family = start_stubborn(proxy_dsn(proxy), "2");
    proxy_refuse(proxy, true);
    assert_gone_before_the_next_holder(*state, family);
    struct program *run = assert_exit(program_finish(family.gesta), 3);
    assert_contains(run->err, "\"job\" was not renewed in time");
    assert_contains(run->out, "TERM");
    proxy_stop(proxy);
}

static void the_command_of_a_stopped_or_killed_gesta_ends_before_the_lease(void **state)
{
    const struct test_db *db = *state;
    struct family family = start_stubborn(db->dsn, "2");
    assert_int_equal(kill(family.gesta->pid, SIGSTOP), 0);
    assert_gone_before_the_next_holder(db, family);
    assert_int_equal(kill(family.gesta->pid, SIGCONT), 0);
    assert_contains(assert_exit(program_finish(family.gesta), 3)->err, "the command was stopped");

    family = start_stubborn(db->dsn, "1h");
    assert_int_equal(kill(family.gesta->pid, SIGKILL), 0);
    for (int polls = 0; !kill(family.command, 0) || !kill(family.orphan, 0); polls++, usleep(5000))
        assert_true(polls < 12000);
    assert_contains(program_finish(family.gesta)->out, "TERM");
    db_run(*state, "DELETE FROM gesta.lease");
}

static void the_command_of_a_killed_warden_ends_before_the_lease(void **state)
{
    struct family family = start_stubborn(((struct test_db *)*state)->dsn, "1h");
    assert_int_equal(kill(family.warden, SIGKILL), 0);
    assert_gone_before_the_next_holder(*state, family);
    assert_contains(assert_exit(program_finish(family.gesta), 3)->err, "gesta-warden was killed");
}

#define RUN_GROUP(...)                                                                          \
    (cmocka_run_group_tests_name("lease", ((const struct CMUnitTest[]){__VA_ARGS__}), db_setup, \
                                 db_teardown) == 0)

/* The tests mostly wait for time to pass, so groups run side by side, each in its own database. */
static bool run_group(UNUSED void *context, size_t number)
{
    switch (number) {
    case 0:
        return RUN_GROUP(
            cmocka_unit_test(a_held_lease_is_renewed_across_a_cut_and_refused_to_others));
    case 1:
        return RUN_GROUP(
            cmocka_unit_test(the_command_of_a_stopped_or_killed_gesta_ends_before_the_lease));
    case 2:
        return RUN_GROUP(cmocka_unit_test(what_the_command_leaves_behind_is_stopped),
                         cmocka_unit_test(a_lost_lease_stops_the_command));
    case 3:
        return RUN_GROUP(cmocka_unit_test(the_command_of_a_killed_warden_ends_before_the_lease),
                         cmocka_unit_test(without_a_server_the_command_ends_before_the_lease));
    default:
        return RUN_GROUP(cmocka_unit_test(the_command_has_its_own_streams_options_and_exit_code),
                         cmocka_unit_test(the_command_is_told_the_name_and_fence_of_its_grant),
                         cmocka_unit_test(waiters_run_one_at_a_time_with_rising_fences),
                         cmocka_unit_test(a_signal_reaches_the_command_and_the_lease_is_released),
                         cmocka_unit_test(a_loss_that_only_the_release_finds_is_a_failure));
    }
}

int main(void)
{
    const size_t groups = 5;
    size_t passed = 0;
    unsetenv("GESTA_SCHEMA");
    forks_start(groups, run_group, NULL);
    while (forks_running(&passed))
        continue;
    return passed != groups;
}
