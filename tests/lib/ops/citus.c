/* What is particular to a store on Citus. These are skipped unless GESTA_TEST_CITUS_DSN is set.
 *
 * A worker is struck by ending the coordinator's sessions there or, if GESTA_TEST_CITUS_RESTART is
 * set, by running that program with the worker's host and port, to kill it and start it again. */
#include "tests/support/program.h"
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SHARDED "SELECT count(*) FROM pg_dist_partition"
#define PREPARED                                  \
    "SELECT count(*) > 0 FROM pg_prepared_xacts " \
    "WHERE database = current_database() AND prepared < now() - interval '1 s'"
#define SUM "SELECT sum((data ->> 'amount')::int) FROM gesta.event"
#define IMPATIENT (&(gesta_call){.timeout_ms = 700})

enum {
    SKIPPED = 77, /* for CTest */
    RING = 16
};

/* The first number after `n` whose aggregate lies on a worker. */
static uint64_t next_on(struct fixture *fixture, const PGconn *worker, uint64_t n)
{
    while (!db_number(fixture->db,
                      "SELECT count(*) FROM pg_dist_shard_placement WHERE nodename = '%s' AND "
                      "nodeport = %s AND shardid = "
                      "get_shard_id_for_distribution_column('gesta.event', '%s'::uuid)",
                      PQhost(worker), PQport(worker), gesta_id_format(nth(++n)).text))
        continue;
    return n;
}

static void strike(PGconn *worker)
{
    const char *restart = getenv("GESTA_TEST_CITUS_RESTART");
    if (restart)
        assert_exit(RUN(restart, PQhost(worker), PQport(worker)), 0);
    else
        db_run_on(worker, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
                          "WHERE datname = current_database() AND pid <> pg_backend_pid() "
                          "AND backend_type = 'client backend'");
}

/* Recovers what is in doubt, and then holds the lock that any other recovery needs, until
 * PQfinish(). */
static PGconn *pause_recovery(const struct fixture *fixture)
{
    PGconn *connection = db_connect(fixture->db);
    db_run_on(connection, "BEGIN; SELECT recover_prepared_transactions()");
    return connection;
}

/* A payment that one worker has committed, and the other only prepared. */
struct doubt {
    uint64_t payer, payee; /* on the worker that is struck, and on the other */
    gesta_queue *queue;
    PGconn *recovery;
};

static struct doubt cause_doubt(struct fixture *fixture, struct proxy *proxy)
{
    PGconn *victim = db_connect_worker(fixture->db, 0);
    PGconn *other = db_connect_worker(fixture->db, 1);
    struct doubt doubt = {.payer = next_on(fixture, victim, 0),
                          .payee = next_on(fixture, other, 0)};
    db_run(fixture->db, "SET citus.enable_unsafe_triggers = on;"
                        "CREATE FUNCTION gesta.linger() RETURNS trigger LANGUAGE plpgsql AS "
                        "'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END'");
    db_run(fixture->db, "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON gesta.event INITIALLY "
                        "DEFERRED FOR EACH ROW EXECUTE FUNCTION gesta.linger()");
    assert_runs(fixture, PAY(0, doubt.payer, 10));
    doubt.recovery = pause_recovery(fixture);
    db_run_on(other, "SELECT pg_advisory_lock(7)");
    if (proxy)
        proxy_spoil(proxy, FAULT_CUT_AFTER, 0, false);
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &doubt.queue, NULL), GESTA_OK);
    assert_int_equal(
        gesta_queue_submit(doubt.queue, PAY(doubt.payer, doubt.payee, 7), NULL, NULL, NULL),
        GESTA_OK);
    gesta_result early;
    struct test_db watched = {.admin = victim};
    for (; strcmp(db_text(&watched, PREPARED), "t") != 0; usleep(10000))
        assert_false(gesta_queue_next(doubt.queue, false, &early)); /* which runs the handler */
    free(watched.text);
    strike(victim);
    PQfinish(victim);
    PQfinish(other);
    db_await(fixture->db, "SELECT (" SUM ") = 17");
    return doubt;
}

static void recover(struct fixture *fixture, const struct doubt *doubt)
{
    PQfinish(doubt->recovery);
    PQfinish(pause_recovery(fixture));
    assert_int_equal(db_number(fixture->db, SUM), 10);
}

static void assert_paid(gesta_queue *queue)
{
    gesta_result result;
    assert_true(gesta_queue_next(queue, true, &result));
    assert_status(result.error.status, GESTA_OK, result.error);
    gesta_value_free(result.reply);
    gesta_queue_close(queue);
}

static void half_a_flush_is_never_seen_or_built_on(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_store *rival = fixture_open(fixture, (gesta_options){0});
    struct doubt doubt = cause_doubt(fixture, NULL);
    assert_paid(doubt.queue);

    gesta_value wallet;
    assert_int_not_equal(gesta_query_state(rival, &wallet_type, nth(doubt.payer), NULL, IMPATIENT,
                                           &wallet, NULL, &fixture->error),
                         GESTA_OK);
    assert_int_not_equal(gesta_execute(rival,
                                       GESTA_VALUE(pay, .from = nth(doubt.payer), .amount = 10),
                                       IMPATIENT, NULL, &fixture->error),
                         GESTA_OK);
    gesta_cursor cursor = {0};
    assert_int_not_equal(
        gesta_log_read_raw(rival, &cursor, IMPATIENT, keep_going, NULL, &fixture->error), GESTA_OK);
    PQclear(PQexec(fixture->db->admin, "SELECT gesta.status(1)"));
    assert_contains(PQerrorMessage(fixture->db->admin), "is in doubt on Citus worker");

    recover(fixture, &doubt);
    assert_int_equal(balance_of(rival, doubt.payer), 3);
    assert_int_equal(balance_of(rival, doubt.payee), 7);
    assert_catches_up(fixture, "lines");
    assert_string_equal(amounts(fixture), "10 -7 7");
    gesta_worker_stop(worker);
    gesta_store_close(rival);
}

static void a_lost_answer_is_not_settled_while_a_worker_is_in_doubt(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    struct doubt doubt = cause_doubt(fixture, proxy);
    /* Long enough for the store to ask what became of it. */
    db_run(fixture->db, "SELECT pg_sleep(1)");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.abandoned_attempt"), 0);
    recover(fixture, &doubt);
    assert_paid(doubt.queue);
    assert_int_equal(proxy_faults(proxy), 1);
    assert_string_equal(row_counts(fixture), "3 0 0");
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

struct ring {
    gesta_store *stores[4];
    atomic_int writers, failures, reads;
};

/* Each member has one login at any instant, however they are swapped. */
static gesta_status check_owners(gesta_unit *unit, UNUSED void *argument)
{
    unsigned seen = 0;
    for (int i = 0; i < RING; i++) {
        char login[] = {(char)('a' + i), '\0'};
        seen |= 1U << gesta_owner(unit, LOGIN(login)).id.bytes[15];
    }
    return seen == (2U << RING) - 2 ? GESTA_OK : gesta_refuse(unit, &login_taken);
}

static void swap_or_check(void *context, size_t number)
{
    struct ring *ring = context;
    gesta_store *store = ring->stores[number];
    for (uint64_t i = 0; number < 2 && i < 100; i++)
        ring->failures += strcmp(run_on(store, GESTA_VALUE(swap, nth(1 + (i + 8 * number) % RING),
                                                           nth(1 + (3 * i + 1) % RING))),
                                 "Ok") != 0;
    ring->writers -= number < 2;
    for (; number >= 2 && ring->writers; ring->reads++)
        ring->failures += strcmp(run_on(store, SCRIPT(check_owners, NULL)), "Ok") != 0;
}

static void a_read_of_many_shards_is_of_one_instant(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t i = 0; i < RING; i++)
        assert_runs(fixture, JOIN(i + 1, (char[]){(char)('a' + i), '\0'}));
    struct ring ring = {.writers = 2};
    for (size_t i = 0; i < COUNT(ring.stores); i++)
        ring.stores[i] = fixture_open(fixture, (gesta_options){0});
    in_threads(COUNT(ring.stores), swap_or_check, &ring);
    for (size_t i = 0; i < COUNT(ring.stores); i++)
        gesta_store_close(ring.stores[i]);
    assert_true(ring.reads > 0);
    assert_int_equal(ring.failures, 0);
}

static struct program *gesta(const struct fixture *fixture, const char *subcommand,
                             const char *word)
{
    return RUN(gesta_program, subcommand, "--dsn", fixture->db->dsn, "--schema", "gesta", word);
}

static void a_store_in_use_is_distributed_and_stays_so(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta"};
    assert_status(gesta_store_open(fixture->domain, &options, &fixture->store, &fixture->error),
                  GESTA_OK, fixture->error);
    for (uint64_t i = 1; i <= 20; i++)
        assert_runs(fixture, JOIN(i, text_of("m%" PRIu64, i), .team = "red"));
    assert_int_equal(db_number(fixture->db, SHARDED), 0);
    const char *const words[] = {"--citus", "--citus", NULL};
    for (uint64_t i = 0; i < COUNT(words); i++) {
        assert_exit(gesta(fixture, "migrate", words[i]), 0);
        assert_int_equal(db_number(fixture->db, SHARDED), 3);
        assert_outcome(fixture, JOIN(99, "m20"), "LoginTaken");
        assert_runs(fixture, RENAME(1 + i, text_of("n%" PRIu64, i)));
        assert_runs(fixture, JOIN(21 + i, text_of("m%" PRIu64, 1 + i)));
    }
    assert_string_equal(row_counts(fixture), "26 23 20");
    assert_int_equal(
        db_number(fixture->db, "SELECT max(position) FROM gesta.read_log(0, NULL, 99, 9999)"), 26);
    assert_int_equal(db_number(fixture->db, "SELECT pg_relation_size('gesta.event')"), 0);
}

static void a_dump_makes_a_plain_store_that_can_be_distributed_again(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    struct fixture copy = {.db = db_create_on_citus(), .domain = fixture->domain};
    assert_exit(RUN("sh", "-c",
                    "pg_dump -n gesta -O -d \"$1\" | psql -q -v ON_ERROR_STOP=1 -d \"$2\"", "sh",
                    fixture->db->direct_dsn, copy.db->direct_dsn),
                0);
    assert_exit(gesta(&copy, "migrate", NULL), 0);
    assert_exit(gesta(&copy, "verify", NULL), 0);
    copy.store = fixture_open(&copy, (gesta_options){0});
    assert_int_equal(db_number(copy.db, SHARDED), 3);
    assert_outcome(&copy, JOIN(2, "ada"), "LoginTaken");
    assert_runs(&copy, JOIN(2, "grace"));
    gesta_store_close(copy.store);
    db_drop(copy.db);
}

/* Else the worker would commit apart from the coordinator, which has the token. */
static void a_write_to_one_shard_that_it_has_read_is_prepared(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 1));
    PGconn *recovery = pause_recovery(fixture);
    int64_t before = db_number(fixture->db, "SELECT count(*) FROM pg_dist_transaction");
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, PAY(0, 1, 1)), "Ok");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM pg_dist_transaction"),
                     before + 1);
    PQfinish(recovery);
}

static void what_cannot_be_kept_is_refused(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 1));
    assert_contains(gesta(fixture, "verify", NULL)->err, "a store on Citus cannot be verified");
    assert_contains(gesta(fixture, "export", NULL)->err, "a store on Citus cannot be exported");
    PQclear(PQexec(fixture->db->admin, "SELECT gesta.check_prepare()"));
    assert_contains(PQerrorMessage(fixture->db->admin), "cannot be part of a transaction across");
    const char *event = "{\"specversion\":\"1.0\",\"id\":\"1\",\"source\":\"Wallet\","
                        "\"subject\":\"w\",\"type\":\"Moved\",\"data\":{}}\n";
    assert_contains(
        program_run((struct launch){.argv = WORDS(gesta_program, "import", "-", "--dsn",
                                                  fixture->db->dsn, "--schema", "gesta"),
                                    .input = event})
            ->err,
        "a store on Citus cannot take an import");

    db_run(fixture->db, "BEGIN ISOLATION LEVEL REPEATABLE READ");
    gesta_status status = gesta_raw_read(fixture->store, "Wallet", nth(1), 0,
                                         &(gesta_call){.transaction = fixture->db->admin},
                                         keep_going, NULL, &fixture->error);
    db_run(fixture->db, "ROLLBACK");
    assert_status(status, GESTA_MISUSE, fixture->error);
    assert_contains(fixture->error.message, "no snapshot spans its nodes");
}

int main(void)
{
    if (!getenv("GESTA_TEST_CITUS_DSN")) {
        puts("skipped: GESTA_TEST_CITUS_DSN names no Citus coordinator");
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_store_in_use_is_distributed_and_stays_so),
        BARE_TEST(half_a_flush_is_never_seen_or_built_on),
        BARE_TEST(a_lost_answer_is_not_settled_while_a_worker_is_in_doubt),
        FIXTURE_TEST(a_read_of_many_shards_is_of_one_instant),
        FIXTURE_TEST(a_write_to_one_shard_that_it_has_read_is_prepared),
        FIXTURE_TEST(a_dump_makes_a_plain_store_that_can_be_distributed_again),
        FIXTURE_TEST(what_cannot_be_kept_is_refused),
    };
    return RUN_FIXTURE_TESTS(tests);
}
