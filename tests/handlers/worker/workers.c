/* Several workers on one subscription: sharing it out, taking over, and being refused. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static void await_owners(struct site *site, const char *owners)
{
    db_await(site->db,
             text_of("SELECT string_agg(owner, ' ' ORDER BY name) IS NOT DISTINCT FROM '%s' "
                     "FROM gesta.lease WHERE expires_at > now()",
                     owners));
}

static void pay_all(struct site *site)
{
    for (uint64_t wallet = 1; wallet <= 12; wallet++)
        assert_runs(site, PAY(0, wallet, 1));
}

static void parts_are_shared_out_and_handed_over(void **state)
{
    struct site *site = *state;
    gesta_subscribe(works_domain(site),
                    LINES(.listener = add_line, .parts = 3, .needs_state = true));
    gesta_worker *first = works_start(site, (gesta_worker_options){.owner = "a"});
    await_owners(site, "a a a");
    pay_all(site);
    gesta_worker *second = works_start(site, (gesta_worker_options){.owner = "b"});
    pay_all(site);
    await_owners(site, "a b a");
    assert_string_equal(status_at(site, "subscriptions,1,owner"), "b");
    pay_all(site);
    gesta_worker_stop(first);
    pay_all(site);
    await_owners(site, "b b b");
    assert_catches_up(site, "lines");
    assert_lines_match(site);

    gesta_domain *changed = club_new();
    gesta_subscribe(changed, LINES(.listener = add_line, .parts = 2));
    struct site next = {.db = site->db, .domain = changed};
    next.store = site_open(&next, (gesta_options){0});
    assert_int_equal(gesta_worker_start(next.store, NULL, &first, &site->error),
                     GESTA_INCOMPATIBLE);
    assert_contains(site->error.message, "number of parts");
    gesta_worker_stop(second);
    first = works_start(&next, (gesta_worker_options){0});
    pay_all(site);
    assert_catches_up(&next, "lines");
    assert_lines_match(site);
    gesta_worker_stop(first);
    gesta_store_close(next.store);
    gesta_domain_free(changed);
}

static void a_worker_that_missed_a_change_of_parts_stands_aside(void **state)
{
    struct site *site = *state;
    gesta_subscribe(works_domain(site), LINES(.listener = add_line, .parts = 3));
    gesta_worker *old = works_start(site, (gesta_worker_options){.owner = "a"});
    await_owners(site, "a a a");
    /* As if it had been cut off for longer than its lease. */
    db_run(site->db, "LOCK gesta.subscriber; DELETE FROM gesta.subscriber;"
                     "SELECT gesta.subscribe('lines', 2, false)");

    struct site next = {.db = site->db, .domain = club_new()};
    gesta_subscribe(next.domain, LINES(.listener = add_line, .parts = 2));
    gesta_worker *new = works_start(&next, (gesta_worker_options){.owner = "b"});
    pay_all(site);
    assert_catches_up(&next, "lines");
    assert_lines_match(site);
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

static gesta_worker *hang_in_a_batch(struct site *site)
{
    gesta_subscribe(works_domain(site), LINES(.listener = add_slowly));
    gesta_worker *worker = works_start(site, (gesta_worker_options){.owner = "a"});
    pay_all(site);
    assert_catches_up(site, "lines");
    should_hang = true;
    pay_all(site);
    while (!is_hanging)
        usleep(1000);
    return worker;
}

static void a_reset_refuses_the_batch_under_way(void **state)
{
    struct site *site = *state;
    gesta_worker *worker = hang_in_a_batch(site);
    db_run(site->db, "UPDATE line SET amount = 99");
    PGconn *blocker = db_connect(site->db);
    db_run_on(blocker, "BEGIN; SELECT FROM gesta.subscription FOR UPDATE");
    assert_int_equal(
        gesta_subscription_reset(site->store, "lines", &(gesta_call){.timeout_ms = 50}, NULL),
        GESTA_UNKNOWN);
    PQfinish(blocker);
    assert_false(gesta_subscription_reset(site->store, "lines", NULL, NULL));
    assert_int_equal(gesta_subscription_reset(site->store, "other", NULL, NULL), GESTA_NOT_FOUND);
    is_hanging = false;
    assert_catches_up(site, "lines");
    assert_lines_match(site);
    gesta_worker_stop(worker);
}

static void a_holder_that_has_lost_its_lease_cannot_move_the_checkpoint(void **state)
{
    struct site *site = *state;
    gesta_worker *worker = hang_in_a_batch(site);
    gesta_lease lease = {.name = "subscription:lines/0"};
    db_run(site->db, "UPDATE gesta.lease SET expires_at = now()");
    assert_false(gesta_lease_acquire(site->store, &lease, 5000, NULL, NULL));
    is_hanging = false;
    assert_int_equal(
        gesta_subscription_wait(site->store, "lines", &(gesta_call){.timeout_ms = 300}, NULL),
        GESTA_BUSY);
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM line"), 12);
    assert_false(gesta_lease_release(site->store, &lease, NULL, NULL));
    assert_catches_up(site, "lines");
    assert_lines_match(site);
    gesta_worker_stop(worker);
}

enum {
    WRITERS = 8,
    WALLETS = 40,
    KILLS = 6
};

/* Every fifth is rolled back, and as many commit late. */
static int write_until_killed(const struct site *site, uint64_t seed)
{
    gesta_store *store = NULL;
    PGconn *own = PQconnectdb(site->db->dsn);
    if (gesta_store_open(site->domain, &(gesta_options){.dsn = site->db->dsn, .connections = 2},
                         &store, NULL))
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

static int work_until_killed(const struct site *site, UNUSED uint64_t seed)
{
    gesta_store *store = NULL;
    gesta_worker *worker = NULL;
    if (!gesta_store_open(site->domain, &(gesta_options){.dsn = site->db->dsn}, &store, NULL) &&
        !gesta_worker_start(store, &(gesta_worker_options){.lease_ms = 300}, &worker, NULL))
        pause();
    return 1;
}

static pid_t spawn(int (*life)(const struct site *, uint64_t), const struct site *site,
                   uint64_t seed)
{
    pid_t child = fork();
    if (!child) {
        alarm(60);
        _exit(life(site, seed));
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
    struct site *site = *state;
    gesta_subscribe(works_domain(site),
                    LINES(.listener = add_line, .parts = 2, .needs_state = true));
    pid_t writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        writers[i] = spawn(write_until_killed, site, i + 1);
    pid_t workers[] = {spawn(work_until_killed, site, 0), spawn(work_until_killed, site, 0)};
    for (size_t i = 0; i < KILLS; i++) {
        int64_t lines = db_number(site->db, "SELECT count(*) FROM line");
        db_await(site->db, text_of("SELECT count(*) > %ld + 200 FROM line", (long)lines));
        kill_child(workers[i % 2]);
        workers[i % 2] = spawn(work_until_killed, site, 0);
    }
    for (size_t i = 0; i < WRITERS; i++)
        kill_child(writers[i]);
    db_await(site->db, "SELECT gesta.horizon() = last_value FROM gesta.event_position");
    site->store = site_open(site, (gesta_options){0});
    assert_catches_up(site, "lines");
    assert_lines_match(site);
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
    return RUN_SITE_TESTS(tests);
}
