/* Leases among rivals, and over connections that fail. */
#include "tests/handlers/command/lease.h"
#include "tests/support/forks.h"
#include "tests/support/proxy.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum {
    PROCESSES = 4,
    THREADS = 4,
    TURNS = 10
};

struct contest {
    struct fixture *fixture;
    atomic_int inside, faults, turns;
    _Atomic int64_t fence;
};

struct entrant {
    struct contest *contest;
    gesta_store *store;
};

static void take_turns(void *context, UNUSED size_t number)
{
    const struct entrant *entrant = context;
    struct contest *contest = entrant->contest;
    gesta_lease lease = {.name = "job", .ttl_ms = HOUR_MS};
    for (int i = 0; i < TURNS && !gesta_lease_acquire(entrant->store, &lease, 60000, NULL, NULL);
         i++) {
        contest->faults += contest->inside++ != 0;
        contest->faults += atomic_exchange(&contest->fence, lease.fence) >= lease.fence;
        contest->faults += !!gesta_execute(entrant->store, PAY(0, 1, 1), &UNDER(lease), NULL, NULL);
        contest->faults += !!gesta_lease_renew(entrant->store, &lease, NULL, NULL);
        contest->inside--;
        contest->turns += !gesta_lease_release(entrant->store, &lease, NULL, NULL);
    }
}

static bool enter(void *context, UNUSED size_t number)
{
    struct entrant entrant = {.contest = context};
    const struct fixture *fixture = entrant.contest->fixture;
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta"};
    if (gesta_store_open(fixture->domain, &options, &entrant.store, NULL))
        return false;
    in_threads(THREADS, take_turns, &entrant);
    gesta_store_close(entrant.store);
    return true;
}

static void threads_of_several_processes_hold_it_in_turn_with_rising_fences(void **state)
{
    struct contest *contest =
        mmap(NULL, sizeof *contest, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(contest, MAP_FAILED);
    contest->fixture = *state;
    forks_start(PROCESSES, enter, contest);
    size_t successes = 0;
    while (forks_running(&successes))
        continue;
    assert_int_equal(successes, PROCESSES);
    assert_int_equal(contest->faults, 0);
    assert_int_equal(contest->turns, PROCESSES * THREADS * TURNS);
    munmap(contest, sizeof *contest);
}

/* Each deposits its fence for as long as it can, and never renews. */
static void overstay(void *context, size_t number)
{
    const struct fixture *fixture = context;
    for (int turn = 0; turn < 4; turn++) {
        gesta_lease lease = {.name = "job", .ttl_ms = 20U << turn};
        gesta_status status = gesta_lease_acquire(fixture->store, &lease, 60000, NULL, NULL);
        while (!status)
            status = gesta_execute(fixture->store, PAY(0, 1 + number, lease.fence), &UNDER(lease),
                                   NULL, NULL);
    }
}

static void holders_that_overstay_never_write_after_their_successors(void **state)
{
    struct fixture *fixture = *state;
    in_threads(4, overstay, fixture);
    assert_string_equal(db_text(fixture->db,
                                "SELECT bool_and(fence >= earlier) FROM ("
                                "SELECT fence, lag(fence) OVER (ORDER BY position) earlier "
                                "FROM gesta.event, CAST(data->>'amount' AS bigint) fence) e"),
                        "t");
}

static struct proxy *open_through_proxy(struct fixture *fixture)
{
    struct proxy *proxy = proxy_start(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    proxy_aim(proxy, "lease_batch");
    return proxy;
}

static void close_proxy(struct fixture *fixture, struct proxy *proxy)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

static void a_request_whose_connection_is_cut_gets_its_true_answer(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    for (enum fault fault = FAULT_CUT_BEFORE; fault <= FAULT_CUT_AFTER; fault++) {
        proxy_spoil(proxy, fault, 0, false);
        gesta_lease lease = take(fixture, "job");
        assert_int_equal(db_number(fixture->db, "SELECT fence FROM gesta.lease"), lease.fence);
        proxy_spoil(proxy, fault, 0, false);
        assert_string_equal(try_for(fixture, "job"), "Busy");
        proxy_spoil(proxy, fault, 0, false);
        assert_string_equal(renew(fixture, &lease), "Ok");
        proxy_spoil(proxy, fault, 0, false);
        assert_string_equal(release(fixture, &lease), "Ok");
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.lease"), 0);
    }
    assert_int_equal(proxy_faults(proxy), 8);
    close_proxy(fixture, proxy);
}

static void a_release_that_arrives_late_does_not_end_the_next_grant(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    gesta_lease lease = take(fixture, "job");
    proxy_spoil(proxy, FAULT_HOLD_BACK, 0, false);
    assert_string_equal(release(fixture, &lease), "Ok");
    lease = take(fixture, "job");
    assert_int_equal(proxy_faults(proxy), 1);
    close_proxy(fixture, proxy);
    assert_int_equal(db_number(fixture->db, "SELECT fence FROM gesta.lease"), lease.fence);
}

static void a_request_that_is_sent_again_does_not_lose_to_its_first_copy(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    /* The notice has the relay cut the connection while the grant is still uncommitted. */
    db_run(fixture->db,
           "CREATE FUNCTION gesta.linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
           "RAISE WARNING 'granted'; PERFORM pg_sleep(0.3); RETURN NULL; END $$;"
           "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON gesta.lease "
           "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gesta.linger()");
    proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    gesta_lease lease = take(fixture, "job");
    assert_int_equal(db_number(fixture->db, "SELECT fence FROM gesta.lease"), lease.fence);
    assert_int_equal(proxy_faults(proxy), 1);
    close_proxy(fixture, proxy);
}

static void a_request_that_gets_no_answer_does_not_claim_that_the_lease_is_held(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = open_through_proxy(fixture);
    gesta_lease lease = {.name = "job"};
    gesta_call brief = {.timeout_ms = 500};
    proxy_spoil(proxy, FAULT_SILENCE, 0, false);
    assert_status(gesta_lease_acquire(fixture->store, &lease, 0, &brief, &fixture->error),
                  GESTA_UNKNOWN, fixture->error);
    assert_int_equal(lease.fence, 0);
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.lease");
    close_proxy(fixture, proxy);

    fixture->store = fixture_open(fixture, (gesta_options){0});
    PGconn *pg = db_connect(fixture->db);
    db_run_on(pg, "BEGIN; LOCK gesta.lease");
    gesta_status status = gesta_lease_acquire(fixture->store, &lease, 0, &brief, &fixture->error);
    assert_true(status == GESTA_UNKNOWN || status == GESTA_UNAVAILABLE);
    assert_int_equal(fixture->error.status, status);
    PQfinish(pg);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(threads_of_several_processes_hold_it_in_turn_with_rising_fences),
        FIXTURE_TEST(holders_that_overstay_never_write_after_their_successors),
        BARE_TEST(a_request_whose_connection_is_cut_gets_its_true_answer),
        BARE_TEST(a_release_that_arrives_late_does_not_end_the_next_grant),
        BARE_TEST(a_request_that_is_sent_again_does_not_lose_to_its_first_copy),
        BARE_TEST(a_request_that_gets_no_answer_does_not_claim_that_the_lease_is_held)};
    return RUN_FIXTURE_TESTS(tests);
}
