/* The cache is never the reason for a wrong answer. */
#include "handlers/store/store.h"
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

static void a_cached_command_costs_one_round_trip(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    assert_runs(fixture, JOIN(1, "ada"));
    const gesta_value commands[] = {RENAME(1, "eve"), RENAME(1, "bob"), JOIN(2, "eve"),
                                    RENAME(2, "bob"), RENAME(2, "eve"), RENAME(2, "zed")};
    const int trips[] = {2, 1, 1,
                         1, 1, 1}; /* cold, cached, new, taken, a no-op, and cached still */
    for (size_t i = 0; i < COUNT(commands); i++) {
        int before = proxy_calls(proxy);
        assert_string_equal(run_on(store, commands[i]), i == 3 ? "LoginTaken" : "Ok");
        assert_int_equal(proxy_calls(proxy) - before, trips[i]);
    }
    gesta_store_close(store);
    proxy_stop(proxy);
}

static gesta_status fail_when_poor(gesta_unit *unit, UNUSED void *argument)
{
    const struct wallet *wallet = gesta_load(unit, &wallet_type, nth(1));
    return wallet->balance < 5 ? GESTA_FAILED : GESTA_OK;
}

static void no_refusal_or_no_op_rests_on_a_stale_cache(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, PAY(0, 1, 10));
    assert_string_equal(run_on(other, PAY(0, 1, 90)), "Ok");
    assert_runs(fixture, PAY(1, 0, 100));
    assert_string_equal(run_on(other, PAY(1, 0, 100)), "NoFunds");

    assert_string_equal(run_on(other, PAY(0, 1, 5)), "Ok");
    assert_runs(fixture, SCRIPT(fail_when_poor, NULL));

    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(run_on(other, RENAME(1, "eve")), "Ok");
    assert_runs(fixture, RENAME(1, "ada"));
    assert_login(fixture, 1, "ada");
    assert_int_equal(owner_of(fixture, LOGIN("eve")), 0);
    gesta_store_close(other);
}

static void restore_to_seven_and_diverge(struct fixture *fixture, int appended)
{
    db_run(fixture->db, "TRUNCATE gesta.event");
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    for (int i = 0; i < 10; i++)
        assert_runs(fixture, PAY(0, 1, 1));
    db_run(fixture->db, "DELETE FROM gesta.event WHERE version > 7");
    for (int i = 0; i < appended; i++)
        assert_string_equal(run_on(other, PAY(0, 1, 100)), "Ok");
    gesta_store_close(other);
}

static void a_restore_is_noticed_whatever_the_version_is_now(void **state)
{
    struct fixture *fixture = *state;
    const int appended[] = {3, 0, 5};
    for (size_t i = 0; i < COUNT(appended); i++) {
        restore_to_seven_and_diverge(fixture, appended[i]);
        assert_int_equal(balance_of(fixture->store, 1), 7 + 100 * appended[i]);
        restore_to_seven_and_diverge(fixture, appended[i]);
        assert_outcome(fixture, PAY(1, 0, 8), appended[i] ? "Ok" : "NoFunds");
        assert_int_equal(balance_of(fixture->store, 1), appended[i] ? 100 * appended[i] - 1 : 7);
    }
}

static void the_cache_stays_within_its_bytes_and_keeps_the_recent(void **state)
{
    struct fixture *fixture = *state;
    fixture->store = fixture_open(fixture, (gesta_options){.cache_bytes = 10000});
    for (uint64_t i = 2; i <= 200; i++) {
        assert_runs(fixture, PAY(0, i, (int64_t)i));
        assert_runs(fixture, PAY(0, 1, 1));
        assert_in_range(fixture->store->cache.bytes, 1, 10000);
    }
    assert_in_range(fixture->store->cache.slots.count, 10, 50);
    const struct aggregate_type *wallets = domain_aggregate_named(fixture->domain, "Wallet");
    const uint64_t numbers[] = {1, 200, 2};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct aggregate *image = cache_get(&fixture->store->cache, wallets, nth(numbers[i]), NULL);
        assert_int_equal(image != NULL, numbers[i] != 2);
        aggregate_release(image);
    }
    assert_int_equal(balance_of(fixture->store, 2), 2);
}

static gesta_status pay_in_and_claim(gesta_unit *unit, UNUSED void *argument)
{
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 50));
    return gesta_emit(unit, gesta_create(unit, &member_type, nth(2)),
                      GESTA_VALUE(joined, .login = "ada"));
}

static void nothing_is_decided_on_a_commit_that_later_fails(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &queue, NULL), GESTA_OK);
    for (int round = 0; round < 20; round++) {
        assert_int_equal(
            gesta_queue_submit(queue, SCRIPT(pay_in_and_claim, NULL), NULL, "LoginTaken", NULL), 0);
        assert_int_equal(gesta_queue_submit(queue, PAY(1, 2, 30), NULL, "NoFunds", NULL), 0);
    }
    for (gesta_result result; gesta_queue_next(queue, true, &result);)
        assert_string_equal(gesta_error_name(&result.error), result.tag);
    gesta_queue_close(queue);
    assert_string_equal(row_counts(fixture), "2 1 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_cached_command_costs_one_round_trip),
        FIXTURE_TEST(no_refusal_or_no_op_rests_on_a_stale_cache),
        FIXTURE_TEST(a_restore_is_noticed_whatever_the_version_is_now),
        BARE_TEST(the_cache_stays_within_its_bytes_and_keeps_the_recent),
        FIXTURE_TEST(nothing_is_decided_on_a_commit_that_later_fails),
    };
    return RUN_FIXTURE_TESTS(tests);
}
