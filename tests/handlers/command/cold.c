/* On a cold cache a handler sees only stored states, in every calling style. */
#include "tests/support/proxy.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    WALLETS = 200,
    BALANCE = 30
};

static atomic_int runs, blanks;

/* As a handler would that divides by the balance. */
static gesta_status share_out(gesta_unit *unit, gesta_id id)
{
    runs++;
    const struct wallet *wallet = gesta_load(unit, &wallet_type, id);
    blanks += wallet->balance == 0;
    return gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 1));
}

struct share {
    gesta_id wallet;
};
static GESTA_TYPE(share, "Share", GESTA_FIELD(share, wallet));
static const gesta_type sharing_type = {"Sharing", sizeof(struct share),
                                        (const gesta_field[]){GESTA_FIELD(share, wallet)}, 1};
#define SHARE(n) GESTA_VALUE(share, nth(n))

static gesta_status on_share(gesta_unit *unit, gesta_value command)
{
    return share_out(unit, GESTA_AS(command, share)->wallet);
}

static gesta_status share_as_step(gesta_unit *unit, const gesta_instance *instance)
{
    return share_out(unit, ((const struct share *)instance->data.data)->wallet);
}

static const gesta_saga sharing = {&sharing_type,
                                   (const gesta_step[]){{"share", .run = share_as_step}}, 1};

static gesta_status share_on_joining(gesta_unit *unit, const gesta_event *event)
{
    return share_out(unit, event->aggregate_id);
}

static void fill_wallets(struct fixture *fixture, gesta_options options)
{
    gesta_store *store = fixture_open(fixture, options);
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(store, NULL, &unit, NULL), GESTA_OK);
    for (uint64_t i = 1; i <= WALLETS; i++)
        gesta_emit(unit, gesta_create(unit, &wallet_type, nth(i)),
                   GESTA_VALUE(moved, .amount = BALANCE));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_store_close(store);
}

/* Leaves the fixture with stored wallets, and a store that has seen none of them. */
static void open_cold(struct fixture *fixture, gesta_options options)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_on_command(domain, &share_type, on_share);
    gesta_declare_saga(domain, &sharing);
    gesta_subscribe(domain, &(gesta_subscription){"joiners", share_on_joining,
                                                  .events = GESTA_TYPES(&joined_type)});
    fill_wallets(fixture, (gesta_options){0});
    fixture->store = fixture_open(fixture, options);
    runs = blanks = 0;
}

static void assert_ran_once_each(int commands)
{
    assert_int_equal(blanks, 0);
    assert_int_equal(runs, commands);
}

static void a_blocking_call_waits_and_so_does_one_in_a_transaction(void **state)
{
    struct fixture *fixture = *state;
    open_cold(fixture, (gesta_options){0});
    assert_runs(fixture, SHARE(1));

    PGconn *own = PQconnectdb(fixture->db->dsn);
    PQclear(PQexec(own, "BEGIN"));
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = own}, SHARE(2)), "Ok");
    PQclear(PQexec(own, "COMMIT"));
    PQfinish(own);

    gesta_unit *unit = fixture_unit(fixture);
    share_out(unit, nth(3));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    assert_ran_once_each(3);
    for (uint64_t i = 1; i <= 3; i++)
        assert_int_equal(balance_of(fixture->store, i), BALANCE + 1);
}

static void commands_across_stores_wait(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    open_cold(fixture, (gesta_options){0});
    fill_wallets(fixture, (gesta_options){.schema = "other"});
    gesta_store *stores[] = {fixture->store,
                             fixture_open(fixture, (gesta_options){.schema = "other"})};
    gesta_coordinator *coordinator = NULL;
    assert_status(gesta_coordinator_open(stores, 2, 0, &coordinator, &fixture->error), GESTA_OK,
                  fixture->error);

    const gesta_value commands[] = {SHARE(1), SHARE(2)};
    assert_status(gesta_execute_together(coordinator, commands, NULL, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_ran_once_each(2);
    assert_int_equal(balance_of(stores[1], 2), BALANCE + 1);
    gesta_coordinator_close(coordinator);
    gesta_store_close(stores[1]);
    db_run(fixture->db, "DROP SCHEMA other CASCADE");
}

static void sent_commands_timers_steps_and_listeners_wait(void **state)
{
    struct fixture *fixture = *state;
    open_cold(fixture, (gesta_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, SHARE(1), NULL, NULL);
    gesta_send(unit, SHARE(2), &(gesta_schedule){.after_ms = 20, .name = "timer"}, NULL);
    gesta_saga_start(unit, &sharing, nth(1), (gesta_value){&sharing_type, &(struct share){nth(3)}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_runs(fixture, JOIN(4, "ada"));

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.lease_ms = 10000});
    db_await(fixture->db,
             "SELECT count(*) = 4 FROM gesta.event WHERE type = 'Moved' AND version = 2");
    gesta_worker_stop(worker);
    assert_ran_once_each(4);
}

static void a_batch_merges_its_reads_and_runs_each_handler_once(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    open_cold(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    static struct share shares[WALLETS];
    static gesta_value commands[WALLETS];
    static gesta_result results[WALLETS];
    for (size_t i = 0; i < WALLETS; i++) {
        shares[i].wallet = nth(i + 1);
        commands[i] = (gesta_value){&share_type, &shares[i]};
    }

    /* With tokens, each command waits twice. */
    proxy_delay(proxy, 10);
    assert_int_equal(gesta_execute_batch(fixture->store, commands, WALLETS,
                                         &(gesta_call){.token = "t"}, results),
                     0);
    assert_ran_once_each(WALLETS);
    assert_in_range(proxy_calls(proxy), 3, WALLETS / 4);
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    proxy_stop(proxy);
}

static void a_queue_waits(void **state)
{
    struct fixture *fixture = *state;
    open_cold(fixture, (gesta_options){0});
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &queue, NULL), GESTA_OK);
    for (uint64_t i = 0; i < 2 * (uint64_t)WALLETS; i++)
        assert_int_equal(gesta_queue_submit(queue, SHARE(1 + i / 2), NULL, NULL, NULL), GESTA_OK);
    for (gesta_result result; gesta_queue_next(queue, true, &result);)
        assert_int_equal(result.error.status, GESTA_OK);
    gesta_queue_close(queue);
    assert_ran_once_each(2 * WALLETS);
    assert_int_equal(balance_of(fixture->store, WALLETS), BALANCE + 2);
}

/* Each wallet is new, and is created earlier in the batch than it is loaded. */
static void check_creation_in_a_batch(struct fixture *fixture, gesta_options options)
{
    open_cold(fixture, options);
    static struct pay pays[WALLETS];
    static struct share shares[WALLETS];
    static gesta_value commands[2 * WALLETS];
    static gesta_result results[COUNT(commands)];
    for (size_t i = 0; i < WALLETS; i++) {
        pays[i] = (struct pay){.to = nth(1000 + i), .amount = 5};
        shares[i].wallet = pays[i].to;
        commands[i] = (gesta_value){&pay_type, &pays[i]};
        commands[WALLETS + i] = (gesta_value){&share_type, &shares[i]};
    }
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    for (size_t i = 0; i < WALLETS; i++)
        gesta_value_free(results[i].reply);
    assert_int_equal(blanks, 0);
    assert_int_equal(balance_of(fixture->store, 1000 + WALLETS - 1), 6);
}

static void a_command_never_misses_what_an_earlier_one_of_its_batch_creates(void **state)
{
    check_creation_in_a_batch(*state, (gesta_options){0});
}

static void nor_does_it_without_a_cache(void **state)
{
    check_creation_in_a_batch(*state, (gesta_options){.no_cache = true});
}

static gesta_status sum_wallets(gesta_unit *unit, void *sum)
{
    for (uint64_t i = 0; i <= WALLETS + 1; i++) /* with the nil id, and one that is missing */
        gesta_prefetch(unit, &wallet_type, nth(i));
    gesta_prefetch_key(unit, LOGIN("ada"));
    gesta_prefetch_key(unit, TEAM("red"));

    int64_t total = 0;
    for (uint64_t i = 1; i <= WALLETS; i++)
        total += ((const struct wallet *)gesta_load(unit, &wallet_type, nth(i)))->balance;
    if (gesta_owner(unit, LOGIN("ada")).type)
        total += gesta_count(unit, TEAM("red"));
    *(int64_t *)sum = total;
    return GESTA_OK;
}

static gesta_status prefetch_an_event(gesta_unit *unit, UNUSED void *argument)
{
    gesta_prefetch(unit, &moved_type, nth(1));
    return GESTA_OK;
}

static void a_prefetch_keeps_many_reads_to_one_round_trip(void **state)
{
    struct fixture *fixture = *state;
    open_cold(fixture, (gesta_options){0});
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));

    for (int in_batch = 0; in_batch <= 1; in_batch++) {
        struct proxy *proxy = proxy_start(fixture->db);
        gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
        int calls = proxy_calls(proxy);
        int64_t sum = 0;
        gesta_value command = SCRIPT(sum_wallets, &sum);
        if (in_batch)
            assert_int_equal(gesta_execute_batch(store, &command, 1, NULL, &(gesta_result){0}), 0);
        else
            assert_string_equal(run_on(store, command), "Ok");
        assert_int_equal(sum, WALLETS * BALANCE + 1);
        assert_int_equal(proxy_calls(proxy) - calls, 1);
        gesta_store_close(store);
        proxy_stop(proxy);
    }
    assert_outcome(fixture, SCRIPT(prefetch_an_event, NULL), "Misuse");
}

/* Between its two reads, another process moves money from the first wallet to the second. */
static gesta_status audit_during_a_transfer(gesta_unit *unit, void *rival)
{
    const struct wallet *first = gesta_load(unit, &wallet_type, nth(1));
    if (runs++ == 0)
        run_on(rival, PAY(1, 2, 7));
    const struct wallet *second = gesta_load(unit, &wallet_type, nth(2));
    return first->balance + second->balance == 2 * (int64_t)BALANCE ? GESTA_OK
                                                                    : gesta_refuse(unit, &no_funds);
}

static void a_refusal_that_rests_on_two_round_trips_is_checked(void **state)
{
    struct fixture *fixture = *state;
    open_cold(fixture, (gesta_options){0});
    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(cold, SCRIPT(audit_during_a_transfer, fixture->store)), "Ok");
    assert_int_equal(runs, 2);
    gesta_store_close(cold);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(a_blocking_call_waits_and_so_does_one_in_a_transaction),
        BARE_TEST(commands_across_stores_wait),
        BARE_TEST(sent_commands_timers_steps_and_listeners_wait),
        BARE_TEST(a_batch_merges_its_reads_and_runs_each_handler_once),
        BARE_TEST(a_queue_waits),
        BARE_TEST(a_command_never_misses_what_an_earlier_one_of_its_batch_creates),
        BARE_TEST(nor_does_it_without_a_cache),
        BARE_TEST(a_prefetch_keeps_many_reads_to_one_round_trip),
        BARE_TEST(a_refusal_that_rests_on_two_round_trips_is_checked),
    };
    return RUN_FIXTURE_TESTS(tests);
}
