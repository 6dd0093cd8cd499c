/* A server that runs out of room. A limit on the size of its files stands in for a full disk, since
 * it takes no privilege. */
#include "tests/support/server.h"
#include "tests/support/transfer.h"

#include <sys/resource.h>

/* WAL segments are 1 MiB. Each limit falls within a page, as the end of a disk may. */
enum {
    TABLE_LIMIT_BYTES = (1 << 20) + 4096,
    WAL_LIMIT_BYTES = (1 << 20) - 4096,
    MOST_COMMANDS = 5000
};

static struct server *server;
static struct fixture fixture;

static int start_server(UNUSED void **state)
{
    server = server_create("restart_after_crash = off\nautovacuum = off\n"
                           "wal_writer_delay = 10s\nmin_dynamic_shared_memory = 8MB");
    fixture = (struct fixture){.db = &server->db, .domain = club_new()};
    return 0;
}

static int stop_server(UNUSED void **state)
{
    server_remove(server);
    gesta_domain_free(fixture.domain);
    return 0;
}

static int setup(void **state)
{
    *state = &fixture;
    return fixture_setup(state);
}

static void limit_files(rlim_t bytes)
{
    struct rlimit before;
    db_run(fixture.db, "SELECT pg_switch_wal()");
    db_run(fixture.db, "CHECKPOINT");
    server_kill(server);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max}), 0);
    server_restart(server);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
}

/* Its event is as large as one can be that is not compressed. */
static const char *join(int n, uint32_t timeout_ms)
{
    const char *login = text_of("%01700d", n);
    return run_with(&fixture, (gesta_call){.timeout_ms = timeout_ms, .token = login},
                    JOIN((uint64_t)n, login, .team = "red"));
}

/* Gives the number of the first that fails. */
static int fill(uint32_t timeout_ms)
{
    int n = 1;
    while (strcmp(join(n, timeout_ms), "Ok") == 0)
        assert_true(++n < MOST_COMMANDS);
    assert_true(n > 1);
    return n;
}

static void assert_joined(int count)
{
    assert_string_equal(row_counts(&fixture), text_of("%d %d %d", count, count, count));
    assert_int_equal(db_number(fixture.db, "SELECT count(*) FROM gesta.token"), count);
}

static void a_table_that_cannot_grow_fails_the_command_and_nothing_else(UNUSED void **state)
{
    limit_files(TABLE_LIMIT_BYTES);
    int failed = fill(0);
    assert_int_equal(fixture.error.status, GESTA_FAILED);
    assert_contains(fixture.error.message, "could not extend file");

    /* Version 15 takes the short write for a full disk. Later ones write again, and meet the limit
     * as EFBIG, for which they have no state of its own. */
    bool writes_again = PQserverVersion(fixture.db->admin) >= 160000;
    assert_string_equal(fixture.error.sqlstate, writes_again ? "XX000" : "53100");
    assert_joined(failed - 1);
    assert_login(&fixture, 1, text_of("%01700d", 1));
    assert_string_equal(join(1, 0), "Ok");

    server_kill(server);
    server_restart(server);
    assert_joined(failed - 1);
    assert_string_equal(join(failed, 0), "Ok");
    assert_joined(failed);
    assert_no_faults(&fixture);
}

static void a_full_wal_stops_the_server_and_loses_nothing_acknowledged(UNUSED void **state)
{
    limit_files(WAL_LIMIT_BYTES);
    int failed = fill(2000);
    assert_int_equal(fixture.error.status, GESTA_UNKNOWN);
    assert_contains(fixture.error.message, "could not write to log file");

    program_finish(server->postmaster);
    PQfinish(fixture.db->admin);
    server_restart(server);
    assert_in_range(db_number(fixture.db, "SELECT count(*) FROM gesta.event"), failed - 1, failed);
    assert_string_equal(join(failed, 0), "Ok");
    assert_joined(failed);
    assert_no_faults(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_table_that_cannot_grow_fails_the_command_and_nothing_else,
                                        setup, fixture_teardown),
        cmocka_unit_test_setup_teardown(a_full_wal_stops_the_server_and_loses_nothing_acknowledged,
                                        setup, fixture_teardown),
    };
    return cmocka_run_group_tests(tests, start_server, stop_server);
}
