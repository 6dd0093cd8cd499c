/* A primary that dies, freezes or steps down, and the standby that takes over. */
#include "tests/support/pair.h"
#include "tests/support/works.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WRITERS = 8,
    ROUNDS_A_PHASE = 200
};

struct load {
    struct pair *pair;
    atomic_int rounds, surprises;
    atomic_bool stopping;
    _Atomic int64_t paid, joined;
    uint64_t tried[WRITERS];
};

/* All writers pay into three wallets, and race for the same logins. */
static void write_until_stopped(void *context, size_t number)
{
    struct load *load = context;
    gesta_store *store = load->pair->fixture.store;
    for (uint64_t i = 0; !load->stopping; load->tried[number] = ++i) {
        char login[32];
        (void)snprintf(login, sizeof login, "user%d", (int)i);
        bool paid = strcmp(run_on(store, PAY(0, 1 + i % 3, 1)), "Ok") == 0;
        const char *outcome = run_on(store, JOIN(10 + i * WRITERS + number, login));
        bool joined = strcmp(outcome, "Ok") == 0;
        load->rounds++;
        load->paid += paid;
        load->joined += joined;
        load->surprises += !paid || !(joined || strcmp(outcome, "LoginTaken") == 0);
    }
}

static void *apply_load(void *context)
{
    in_threads(WRITERS, write_until_stopped, context);
    return NULL;
}

static void let_a_phase_pass(struct load *load)
{
    for (int goal = load->rounds + ROUNDS_A_PHASE; load->rounds < goal && !load->surprises;)
        usleep(1000);
}

static void nothing_is_lost_or_doubled_when_the_primary_is_killed_under_load(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    gesta_subscribe(works_domain(fixture), LINES(.listener = add_line));
    fixture->store = fixture_open(fixture, (gesta_options){.dsn = pair->dsn});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    struct load load = {.pair = pair};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, apply_load, &load), 0);
    let_a_phase_pass(&load);
    server_kill(pair->primary);
    pair_promote(pair);
    let_a_phase_pass(&load);
    load.stopping = true;
    pthread_join(thread, NULL);

    assert_int_equal(load.surprises, 0);
    uint64_t logins = 0;
    for (size_t i = 0; i < WRITERS; i++)
        logins = load.tried[i] > logins ? load.tried[i] : logins;
    assert_int_equal(load.joined, logins);
    assert_string_equal(row_counts(fixture),
                        text_of("%d %d 0", (int)(load.paid + load.joined), (int)logins));
    assert_int_equal(balance_of(fixture->store, 1) + balance_of(fixture->store, 2) +
                         balance_of(fixture->store, 3),
                     load.paid);
    assert_true(db_number(fixture->db, "SELECT count(*) FROM gesta.abandoned_attempt") > 0);
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    db_await(fixture->db, "SELECT count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'");
    gesta_worker_stop(worker);
}

static void pay_often(void *context, size_t number)
{
    for (int i = 0; i < 50; i++)
        run_on(context, PAY(0, 10 + number, 1));
}

static void a_silent_primary_leaves_time_to_find_its_successor(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    in_threads(8, pay_often, fixture->store); /* so that it has several connections to give up */
    assert_true(db_number(fixture->db, "SELECT count(*) FROM pg_stat_activity "
                                       "WHERE application_name = 'gesta'") > 1);
    server_freeze(pair->primary);
    pair_promote(pair);
    assert_string_equal(run_within(fixture, 5000, PAY(0, 1, 5)), "Ok");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), 401);

    gesta_store_close(fixture->store);
    const char *dsn =
        text_of("postgresql://postgres@/postgres?port=,&host=/absent,%s", pair->standby->folder);
    gesta_store_close(fixture_open(fixture, (gesta_options){.dsn = dsn}));
    assert_int_equal(
        setenv("PGHOST", text_of("%s,%s", pair->primary->folder, pair->standby->folder), 1), 0);
    fixture->store =
        fixture_open(fixture, (gesta_options){.dsn = "user=postgres dbname=postgres port=5432"});
    assert_int_equal(unsetenv("PGHOST"), 0);
    assert_int_equal(balance_of(fixture->store, 1), 5);
}

static void a_primary_that_turns_read_only_is_left_by_readers_and_writers(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    gesta_store *reader = fixture_open(fixture, (gesta_options){.dsn = pair->dsn});
    assert_runs(fixture, PAY(0, 1, 10));
    server_set(pair->primary, "default_transaction_read_only", "on");
    assert_string_equal(run_within(fixture, 300, PAY(0, 1, 100)), "Unavailable");
    assert_contains(fixture->error.message, "is read-only");
    assert_contains(fixture->error.message, "is a standby");
    gesta_store *looker = NULL;
    const char *dsn = text_of("%s target_session_attrs=primary", pair->dsn);
    assert_status(gesta_raw_open(&(gesta_options){.dsn = dsn}, &looker, &fixture->error), GESTA_OK,
                  fixture->error);
    gesta_store_close(looker);
    pair_promote(pair);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_string_equal(run_on(reader, PAY(1, 0, 11)), "Ok"); /* the old one would refuse it */
    gesta_store_close(reader);
}

static void a_standby_alone_is_refused_and_a_crashed_primary_awaited(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    gesta_store *store = NULL;
    assert_status(
        gesta_raw_open(&(gesta_options){.dsn = pair->standby->db.dsn}, &store, &fixture->error),
        GESTA_UNAVAILABLE, fixture->error);
    assert_contains(fixture->error.message, "is a standby, and a store needs the primary");
    assert_runs(fixture, PAY(0, 1, 10));
    server_kill(pair->primary);
    int64_t count = 0;
    assert_status(gesta_query_count(fixture->store, TEAM("a"), &(gesta_call){.timeout_ms = 100},
                                    &count, &fixture->error),
                  GESTA_UNAVAILABLE, fixture->error);
    assert_contains(fixture->error.message, "before an answer came");
    assert_null(strstr(fixture->error.message, "written"));
    server_restart(pair->primary);
    assert_runs(fixture, PAY(0, 1, 1));
    assert_int_equal(balance_of(fixture->store, 1), 11);
}

static gesta_status write_by_sql(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "INSERT INTO note VALUES (1)", (gesta_value){0}, 1, NULL);
}

struct nuisance {
    PGconn *pg;
    atomic_int cancelled;
    atomic_bool stopping;
};

static void *cancel_every_wait(void *context)
{
    struct nuisance *nuisance = context;
    for (; !nuisance->stopping; usleep(10000)) {
        PGresult *rows = PQexec(nuisance->pg, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity "
                                              "WHERE wait_event = 'SyncRep'");
        nuisance->cancelled += PQntuples(rows);
        PQclear(rows);
    }
    return NULL;
}

static void a_commit_that_the_standby_lacks_is_never_acknowledged(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    db_run(fixture->db, "CREATE TABLE note (n int)");
    server_set(pair->primary, "client_min_messages", "error"); /* which hides the warning */
    server_kill(pair->standby);
    struct nuisance nuisance = {.pg = db_connect(fixture->db)};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_every_wait, &nuisance), 0);
    gesta_call call = {.timeout_ms = 600, .token = "first"};
    const char *plain = run_with(fixture, call, JOIN(1, "ada"));
    const char *repeated = run_with(fixture, call, JOIN(1, "ada"));
    const char *by_sql = run_within(fixture, 600, SCRIPT(write_by_sql, NULL));
    gesta_status leased = gesta_lease_acquire(fixture->store, &(gesta_lease){"job", "me", 60000, 0},
                                              0, &(gesta_call){.timeout_ms = 600}, NULL);
    nuisance.stopping = true;
    pthread_join(thread, NULL);
    PQfinish(nuisance.pg);
    assert_string_equal(plain, "Unknown");
    assert_string_not_equal(repeated, "Ok");
    assert_string_equal(by_sql, "Unknown");
    assert_int_equal(leased, GESTA_UNKNOWN);
    assert_true(nuisance.cancelled > 4);

    /* The primary shows them, and vouches for them once the standby is back. */
    assert_string_equal(row_counts(fixture), "1 1 0");
    server_restart(pair->standby);
    assert_string_equal(run_with(fixture, (gesta_call){.token = "first"}, JOIN(1, "ada")), "Ok");
    server_kill(pair->primary);
    pair_promote(pair);
    assert_login(fixture, 1, "ada");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM note"), 1);
}

/* The limit on users' statements is shorter than this call. */
static void a_commit_waits_for_the_standby_beyond_its_statement_timeout(void **state)
{
    struct pair *pair = *state;
    struct fixture *fixture = &pair->fixture;
    db_run(fixture->db, "CREATE TABLE note (n int)");
    server_freeze(pair->standby);
    assert_string_equal(run_within(fixture, 1000, SCRIPT(write_by_sql, NULL)), "Unknown");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM note"), 0);
    server_thaw(pair->standby);
    db_await(fixture->db, "SELECT count(*) = 1 FROM note");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(nothing_is_lost_or_doubled_when_the_primary_is_killed_under_load),
        PAIR_TEST(a_silent_primary_leaves_time_to_find_its_successor),
        PAIR_TEST(a_primary_that_turns_read_only_is_left_by_readers_and_writers),
        PAIR_TEST(a_standby_alone_is_refused_and_a_crashed_primary_awaited),
        PAIR_TEST(a_commit_that_the_standby_lacks_is_never_acknowledged),
        PAIR_TEST(a_commit_waits_for_the_standby_beyond_its_statement_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
