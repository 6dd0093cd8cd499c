/* gesta_query_states(): many aggregates at one instant. */
#include "tests/handlers/command/plan.h"

#include <stdatomic.h>

enum {
    MOST = GESTA_MAX_FLUSH_ITEMS
};

struct reading {
    gesta_ref refs[MOST + 1];
    gesta_value states[MOST + 1];
    int64_t versions[MOST + 1];
    gesta_error error;
};

/* The results start out as rubbish, which the query must overwrite. */
static struct reading *of_wallets(void)
{
    static struct reading reading;
    memset(&reading, 0xaa, sizeof reading);
    for (size_t i = 0; i < COUNT(reading.refs); i++)
        reading.refs[i] = (gesta_ref){&wallet_type, nth(i + 1)};
    return &reading;
}

static gesta_status query(gesta_store *store, struct reading *r, size_t count, gesta_call call)
{
    return gesta_query_states(store, r->refs, count, &call, r->states, r->versions, &r->error);
}

/* Frees the states. */
static int64_t total_of(struct reading *r, size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct wallet *wallet = GESTA_AS(r->states[i], wallet);
        total += wallet ? wallet->balance : 0;
        gesta_value_free(r->states[i]);
    }
    return total;
}

static void assert_zeros(const struct reading *r, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        assert_true(!r->states[i].type && !r->states[i].data && !r->versions[i]);
}

static void each_place_gets_its_state_and_the_missing_and_deleted_get_zeros(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    assert_runs(fixture, PAY(0, 2, 7));
    struct reading *r = of_wallets();
    const uint64_t members[] = {2, 0, 2, 1, 3, 4}; /* wallet 2 stays in the second place */
    for (size_t i = 0; i < COUNT(members); i++)
        if (members[i])
            r->refs[i] = (gesta_ref){&member_type, nth(members[i])};
    assert_status(query(fixture->store, r, COUNT(members), (gesta_call){0}), GESTA_OK, r->error);
    assert_string_equal(GESTA_AS(r->states[0], member)->login, "two");
    assert_string_equal(GESTA_AS(r->states[2], member)->login, "two");
    assert_string_equal(GESTA_AS(r->states[3], member)->login, "one");
    assert_memory_equal(r->versions, ((int64_t[]){2, 1, 2, 1}), 4 * sizeof(int64_t));
    assert_zeros(r, 4, 6);
    assert_int_equal(total_of(r, COUNT(members)), 7);

    assert_int_equal(gesta_query_states(fixture->store, r->refs, 2, NULL, r->states, NULL, NULL),
                     0);
    assert_int_equal(total_of(r, 2), 7);
    assert_int_equal(gesta_query_states(fixture->store, NULL, 0, NULL, NULL, NULL, NULL), GESTA_OK);
}

static void after_a_failure_all_are_zeros(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 7));
    struct reading *r = of_wallets();
    assert_status(query(fixture->store, r, MOST + 1, (gesta_call){0}), GESTA_INVALID, r->error);
    assert_zeros(r, 0, MOST + 1);
    of_wallets()->refs[1].id = nth(0);
    assert_status(query(fixture->store, r, 3, (gesta_call){0}), GESTA_INVALID, r->error);
    assert_zeros(r, 0, 3);
    of_wallets()->refs[1].type = &moved_type;
    assert_status(query(fixture->store, r, 3, (gesta_call){0}), GESTA_MISUSE, r->error);
    assert_zeros(r, 0, 3);

    assert_runs(fixture, PAY(0, 2, 7));
    db_run(fixture->db, "UPDATE gesta.event SET type = 'Strange' WHERE aggregate_id = '%s'",
           gesta_id_format(nth(2)).text);
    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    assert_status(query(cold, of_wallets(), 3, (gesta_call){0}), GESTA_INCOMPATIBLE, r->error);
    assert_zeros(r, 0, 3);
    gesta_store_close(cold);
}

struct deposits {
    uint64_t first, last;
    int each;
};

static gesta_status deposit(gesta_unit *unit, void *argument)
{
    const struct deposits *d = argument;
    for (uint64_t id = d->first; id <= d->last; id++) {
        const struct wallet *wallet = gesta_create(unit, &wallet_type, nth(id));
        for (int i = 0; i < d->each; i++)
            gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 1));
    }
    return GESTA_OK;
}

#define DEPOSITS(...) SCRIPT(deposit, (&(struct deposits){__VA_ARGS__}))

static void the_most_aggregates_are_read_though_their_events_take_several_trips(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DEPOSITS(1, MOST, 9));
    struct reading *r = of_wallets();
    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    for (int i = 0; i < 2; i++) {
        assert_status(query(cold, r, MOST, (gesta_call){0}), GESTA_OK, r->error);
        assert_int_equal(total_of(r, MOST), 9 * MOST);
    }
    gesta_store_close(cold);
}

static struct fixture *meddler;

/* A replay runs between a query's trips to the server, which is the moment to move money. */
static void apply_and_meddle(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct wallet *)state)->balance += GESTA_AS(event, moved)->amount;
    if (meddler)
        assert_runs(meddler, PAY(1, 2, 1));
    meddler = NULL;
}

static void a_transfer_between_two_trips_is_seen_whole(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DEPOSITS(1, 1, 1));
    assert_runs(fixture, DEPOSITS(2, 2, 2500));
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &wallet_type, apply_and_meddle, GESTA_TYPES(&moved_type));
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "gesta", .no_snapshots = true};
    gesta_store *reader = NULL;
    assert_status(gesta_store_open(domain, &options, &reader, &fixture->error), GESTA_OK,
                  fixture->error);
    meddler = fixture;
    struct reading *r = of_wallets();
    assert_status(query(reader, r, 2, (gesta_call){0}), GESTA_OK, r->error);
    assert_int_equal(total_of(r, 2), 2501);
    assert_memory_equal(r->versions, ((int64_t[]){2, 2501}), 2 * sizeof(int64_t));
    gesta_store_close(reader);
    gesta_domain_free(domain);
}

enum {
    WALLETS = 8,
    PAYERS = 6
};

struct audit {
    gesta_store *stores[2];
    struct reading *reading;
    atomic_int payers_done, faults;
};

static void pay_or_audit(void *context, size_t number)
{
    struct audit *audit = context;
    uint64_t seed = number << 32;
    for (int i = 0; number < PAYERS && i < 60; i++) {
        gesta_value pay =
            PAY(1 + random_below(&seed, WALLETS), 1 + random_below(&seed, WALLETS), 1);
        audit->faults += strcmp(run_on(audit->stores[number % 2], pay), "Ok") != 0;
    }
    audit->payers_done += number < PAYERS;
    while (number == PAYERS && audit->payers_done < PAYERS)
        audit->faults += query(audit->stores[0], audit->reading, WALLETS, (gesta_call){0}) ||
                         total_of(audit->reading, WALLETS) != WALLETS * 1000;
}

static void the_total_never_changes_under_transfers(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t i = 1; i <= WALLETS; i++)
        assert_runs(fixture, PAY(0, i, 1000));
    struct audit audit = {{fixture->store, fixture_open(fixture, (gesta_options){0})},
                          .reading = of_wallets()};
    in_threads(PAYERS + 1, pay_or_audit, &audit);
    gesta_store_close(audit.stores[1]);
    assert_int_equal(audit.faults, 0);
}

static void what_is_not_committed_is_seen_only_in_its_own_transaction(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 7));
    gesta_call call = {.transaction = db_connect(fixture->db)};
    db_run_on(call.transaction, "BEGIN");
    assert_string_equal(run_with(fixture, call, PAY(0, 2, 5)), "Ok");
    struct reading *r = of_wallets();
    assert_status(query(fixture->store, r, 2, call), GESTA_OK, r->error);
    assert_int_equal(total_of(r, 2), 12);
    assert_status(query(fixture->store, r, 2, (gesta_call){0}), GESTA_OK, r->error);
    assert_int_equal(total_of(r, 2), 7);
    PQfinish(call.transaction);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_place_gets_its_state_and_the_missing_and_deleted_get_zeros),
        FIXTURE_TEST(after_a_failure_all_are_zeros),
        FIXTURE_TEST(the_most_aggregates_are_read_though_their_events_take_several_trips),
        FIXTURE_TEST(a_transfer_between_two_trips_is_seen_whole),
        FIXTURE_TEST(the_total_never_changes_under_transfers),
        FIXTURE_TEST(what_is_not_committed_is_seen_only_in_its_own_transaction),
    };
    return RUN_PLAN_TESTS(tests);
}
