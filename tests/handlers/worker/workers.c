/* Several workers on one subscription: sharing it out, taking over, and being refused. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static void await_owners(struct fixture *fixture, const char *owners)
{
    db_await(fixture->db,
             text_of("SELECT string_agg(owner, ' ' ORDER BY name) IS NOT DISTINCT FROM '%s' "
                     "FROM gesta.lease WHERE expires_at > now()",
                     owners));
}

static void pay_all(struct fixture *fixture)
{
    for (uint64_t wallet = 1; wallet <= 12; wallet++)
        assert_runs(fixture, PAY(0, wallet, 1));
}

static void parts_are_shared_out_and_handed_over(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture),
                    LINES(.listener = add_line, .parts = 3, .needs_state = true));
    gesta_worker *first = works_start(fixture, (gesta_worker_options){.owner = "a"});
    await_owners(fixture, "a a a");
    pay_all(fixture);
    gesta_worker *second = works_start(fixture, (gesta_worker_options){.owner = "b"});
    pay_all(fixture);
    await_owners(fixture, "a b a");
    assert_string_equal(status_at(fixture, "subscriptions,1,owner"), "b");
    pay_all(fixture);
    gesta_worker_stop(first);
    pay_all(fixture);
    await_owners(fixture, "b b b");
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);

    gesta_domain *changed = club_new();
    gesta_subscribe(changed, LINES(.listener = add_line, .parts = 2));
    struct fixture next = {.db = fixture->db, .domain = changed};
    next.store = fixture_open(&next, (gesta_options){0});
    assert_int_equal(gesta_worker_start(next.store, NULL, &first, &fixture->error),
                     GESTA_INCOMPATIBLE);
    assert_contains(fixture->error.message, "number of parts");
    gesta_worker_stop(second);
    first = works_start(&next, (gesta_worker_options){0});
    pay_all(fixture);
    assert_catches_up(&next, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(first);
    gesta_store_close(next.store);
    gesta_domain_free(changed);
}

static void a_worker_that_missed_a_change_of_parts_stands_aside(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line, .parts = 3));
    gesta_worker *old = works_start(fixture, (gesta_worker_options){.owner = "a"});
    await_owners(fixture, "a a a");
    /* As if it had been cut off for longer than its lease. */
    db_run(fixture->db, "LOCK gesta.subscriber; DELETE FROM gesta.subscriber;"
                        "SELECT gesta.subscribe('lines', 2, false)");

    struct fixture next = {.db = fixture->db, .domain = club_new()};
    gesta_subscribe(next.domain, LINES(.listener = add_line, .parts = 2));
    gesta_worker *new = works_start(&next, (gesta_worker_options){.owner = "b"});
    pay_all(fixture);
    assert_catches_up(&next, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(old);
    gesta_worker_stop(new);
    gesta_store_close(next.store);
    gesta_domain_free(next.domain);
}

static atomic_bool should_hang, is_hanging;

static gesta_status add_slowly(gesta_unit *unit, const gesta_event *event)
{
    if (atomic_exchange(&should_hang, false))
        for (is_hanging = true; is_hanging;)
            usleep(1000);
    return add_line(unit, event);
}

static gesta_worker *hang_in_a_batch(struct fixture *fixture)
{
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_slowly));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.owner = "a"});
    pay_all(fixture);
    assert_catches_up(fixture, "lines");
    should_hang = true;
    pay_all(fixture);
    while (!is_hanging)
        usleep(1000);
    return worker;
}

static void a_reset_refuses_the_batch_under_way(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = hang_in_a_batch(fixture);
    db_run(fixture->db, "UPDATE line SET amount = 99");
    PGconn *blocker = db_connect(fixture->db);
    db_run_on(blocker, "BEGIN; SELECT FROM gesta.subscription FOR UPDATE");
    assert_int_equal(
        gesta_subscription_reset(fixture->store, "lines", &(gesta_call){.timeout_ms = 50}, NULL),
        GESTA_UNKNOWN);
    PQfinish(blocker);
    assert_false(gesta_subscription_reset(fixture->store, "lines", NULL, NULL));
    assert_int_equal(gesta_subscription_reset(fixture->store, "other", NULL, NULL),
                     GESTA_NOT_FOUND);
    is_hanging = false;
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
}

static void a_holder_that_has_lost_its_lease_cannot_move_the_checkpoint(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = hang_in_a_batch(fixture);
    gesta_lease lease = {.name = "subscription:lines/0"};
    db_run(fixture->db, "UPDATE gesta.lease SET expires_at = now()");
    assert_false(gesta_lease_acquire(fixture->store, &lease, 5000, NULL, NULL));
    is_hanging = false;
    assert_int_equal(
        gesta_subscription_wait(fixture->store, "lines", &(gesta_call){.timeout_ms = 300}, NULL),
        GESTA_BUSY);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM line"), 12);
    assert_false(gesta_lease_release(fixture->store, &lease, NULL, NULL));
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
}

enum {
    WRITERS = 8,
    WALLETS = 40,
    KILLS = 6
};

/* Every fifth is rolled back, and as many commit late. */
static int write_until_killed(const struct fixture *fixture, uint64_t seed)
{
    gesta_store *store = NULL;
    PGconn *own = PQconnectdb(fixture->db->dsn);
    if (gesta_store_open(fixture->domain,
                         &(gesta_options){.dsn = fixture->db->dsn, .connections = 2}, &store, NULL))
        return 1;
    for (uint64_t n = 0;; n++) {
        gesta_call call = {.transaction = n % 5 < 2 ? own : NULL};
        if (call.transaction)
            PQclear(PQexec(own, "BEGIN"));
        if (gesta_execute(store, PAY(0, 1 + random_below(&seed, WALLETS), (int64_t)n), &call, NULL,
                          NULL))
            return 1;
        usleep((useconds_t)random_below(&seed, 20000));
        if (call.transaction)
            PQclear(PQexec(own, n % 5 ? "COMMIT" : "ROLLBACK"));
    }
}

static int work_until_killed(const struct fixture *fixture, UNUSED uint64_t seed)
{
    gesta_store *store = NULL;
    gesta_worker *worker = NULL;
    if (!gesta_store_open(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn}, &store,
                          NULL) &&
        !gesta_worker_start(store, &(gesta_worker_options){.lease_ms = 300}, &worker, NULL))
        pause();
    return 1;
}

static pid_t spawn(int (*life)(const struct fixture *, uint64_t), const struct fixture *fixture,
                   uint64_t seed)
{
    pid_t child = fork();
    if (!child) {
        alarm(60);
        _exit(life(fixture, seed));
    }
    assert_true(child > 0);
    return child;
}

static void kill_child(pid_t child)
{
    int status = 0;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void killed_workers_beside_busy_writers_leave_a_clean_replay(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture),
                    LINES(.listener = add_line, .parts = 2, .needs_state = true));
    pid_t writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        writers[i] = spawn(write_until_killed, fixture, i + 1);
    pid_t workers[] = {spawn(work_until_killed, fixture, 0), spawn(work_until_killed, fixture, 0)};
    for (size_t i = 0; i < KILLS; i++) {
        int64_t lines = db_number(fixture->db, "SELECT count(*) FROM line");
        db_await(fixture->db, text_of("SELECT count(*) > %ld + 200 FROM line", (long)lines));
        kill_child(workers[i % 2]);
        workers[i % 2] = spawn(work_until_killed, fixture, 0);
    }
    for (size_t i = 0; i < WRITERS; i++)
        kill_child(writers[i]);
    db_await(fixture->db, "SELECT gesta.horizon() = last_value FROM gesta.event_position");
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    kill_child(workers[0]);
    kill_child(workers[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(parts_are_shared_out_and_handed_over),
        BARE_TEST(a_worker_that_missed_a_change_of_parts_stands_aside),
        BARE_TEST(a_reset_refuses_the_batch_under_way),
        BARE_TEST(a_holder_that_has_lost_its_lease_cannot_move_the_checkpoint),
        BARE_TEST(killed_workers_beside_busy_writers_leave_a_clean_replay),
    };
    return RUN_FIXTURE_TESTS(tests);
}
