#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

#include <stdatomic.h>
#include <stdlib.h>

#define TOKEN(text) ((gesta_call){.token = (text)})
#define TOKENS(fixture) db_number((fixture)->db, "SELECT count(*) FROM gesta.token")

/* The balance in the reply, or -1 after a failure. */
static int64_t pay_with(gesta_store *store, gesta_call call, gesta_value command)
{
    gesta_value reply;
    if (gesta_execute(store, command, &call, &reply, NULL) != GESTA_OK)
        return -1;
    int64_t balance = GESTA_AS(reply, wallet)->balance;
    gesta_value_free(reply);
    return balance;
}

static void a_repeat_gets_the_original_reply_after_the_aggregate_has_moved_on(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 10));
    assert_int_equal(pay_with(fixture->store, TOKEN("t"), PAY(1, 0, 7)), 3);
    assert_runs(fixture, PAY(1, 0, 3));
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(pay_with(other, TOKEN("t"), PAY(1, 0, 7)), 3);
    assert_int_equal(pay_with(fixture->store, TOKEN("t"), PAY(1, 0, 7)), 3);
    gesta_store_close(other);
    assert_string_equal(row_counts(fixture), "3 0 0");
}

static gesta_status count_runs(UNUSED gesta_unit *unit, void *runs)
{
    ++*(int *)runs;
    return GESTA_OK;
}

static void a_repeat_is_not_handled_even_if_the_first_wrote_no_event(void **state)
{
    struct fixture *fixture = *state;
    int runs = 0;
    gesta_value command = SCRIPT(count_runs, &runs);
    for (int i = 0; i < 3; i++)
        assert_string_equal(run_with(fixture, TOKEN("t"), command), "Ok");
    assert_int_equal(runs, 1);
}

static void a_token_with_another_command_is_a_mismatch(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(pay_with(fixture->store, TOKEN("t"), PAY(0, 1, 10)), 10);
    assert_string_equal(run_with(fixture, TOKEN("t"), PAY(0, 1, 11)), "TokenMismatch");
    assert_ptr_equal(fixture->error.reason, &gesta_token_mismatch);
    assert_string_equal(run_with(fixture, TOKEN("t"), JOIN(1, "ada")), "TokenMismatch");
    assert_string_equal(row_counts(fixture), "1 0 0");
}

static void scopes_keep_tokens_apart(void **state)
{
    struct fixture *fixture = *state;
    const gesta_call calls[] = {{.token = "bc", .token_scope = "a"},
                                {.token = "c", .token_scope = "ab"},
                                {.token = "c", .token_scope = "AB"},
                                {.token = "c"}};
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < COUNT(calls); i++)
            assert_int_equal(pay_with(fixture->store, calls[i], PAY(0, 1, 1)), i + 1);
}

static void the_token_of_a_failed_command_is_unused(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(run_with(fixture, TOKEN("j"), JOIN(2, "ada")), "LoginTaken");
    assert_string_equal(run_with(fixture, TOKEN("p"), PAY(1, 0, 5)), "NoFunds");
    assert_int_equal(TOKENS(fixture), 0);
    assert_runs(fixture, PAY(0, 1, 6));
    assert_int_equal(pay_with(fixture->store, TOKEN("p"), PAY(1, 0, 5)), 1);
    assert_string_equal(run_with(fixture, TOKEN("j"), JOIN(2, "grace")), "Ok");
}

struct crowd {
    gesta_store *stores[2];
    int round;
    atomic_int right, mismatched;
};

/* The wallet holds enough for one, so a twin that was handled would be refused. */
static void withdraw_once(void *context, size_t number)
{
    struct crowd *crowd = context;
    char token[] = {(char)('A' + crowd->round), 0};
    crowd->right += pay_with(crowd->stores[number % 2], TOKEN(token), PAY(1, 0, 5)) == 0;
}

static void concurrent_repeats_write_once_and_share_the_result(void **state)
{
    struct fixture *fixture = *state;
    struct crowd crowd = {.stores = {fixture->store, fixture_open(fixture, (gesta_options){0})}};
    for (crowd.round = 0; crowd.round < 20; crowd.round++) {
        assert_runs(fixture, PAY(0, 1, 5));
        in_threads(16, withdraw_once, &crowd);
    }
    gesta_store_close(crowd.stores[1]);
    assert_int_equal(crowd.right, 16 * 20);
    assert_string_equal(row_counts(fixture), "40 0 0");
}

static void deposit_apart(void *context, size_t number)
{
    struct crowd *crowd = context;
    gesta_error error;
    crowd->right +=
        !gesta_execute(crowd->stores[number % 2], PAY(0, 1 + number, 1), &TOKEN("t"), NULL, &error);
    crowd->mismatched += error.reason == &gesta_token_mismatch;
}

static void of_different_commands_that_race_for_a_token_one_wins(void **state)
{
    struct fixture *fixture = *state;
    struct crowd crowd = {.stores = {fixture->store, fixture_open(fixture, (gesta_options){0})}};
    in_threads(20, deposit_apart, &crowd);
    gesta_store_close(crowd.stores[1]);
    assert_int_equal(crowd.right, 1);
    assert_int_equal(crowd.mismatched, 19);
    assert_string_equal(row_counts(fixture), "1 0 0");
    assert_int_equal(TOKENS(fixture), 1);
}

static void a_batch_with_a_token_can_be_repeated_whole(void **state)
{
    struct fixture *fixture = *state;
    const gesta_value commands[] = {PAY(0, 1, 5), PAY(0, 1, 5), PAY(1, 0, 8), PAY(1, 0, 8)};
    const int64_t balances[] = {5, 10, 2};
    gesta_result results[COUNT(commands)];
    for (int round = 0; round < 2; round++) {
        assert_int_equal(
            gesta_execute_batch(fixture->store, commands, COUNT(commands), &TOKEN("t"), results),
            1);
        for (size_t i = 0; i < COUNT(balances); i++) {
            assert_int_equal(GESTA_AS(results[i].reply, wallet)->balance, balances[i]);
            gesta_value_free(results[i].reply);
        }
    }
    assert_int_equal(balance_of(fixture->store, 1), 2);
}

static void an_expired_token_is_forgotten_and_swept(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *store = fixture_open(fixture, (gesta_options){.token_retention_s = 90});
    assert_int_equal(pay_with(fixture->store, TOKEN("day"), PAY(0, 1, 1)), 1);
    assert_int_equal(pay_with(store, TOKEN("a"), PAY(0, 1, 1)), 2);
    assert_int_equal(pay_with(store, TOKEN("b"), PAY(0, 1, 1)), 3);
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(round(extract(epoch FROM expires_at - now()) / "
                                "90)::text, ' ' ORDER BY expires_at) FROM gesta.token"),
                        "1 1 960");
    gesta_store_close(store);
    db_run(fixture->db, "UPDATE gesta.token SET expires_at = expires_at - interval '91 s'");
    store = fixture_open(fixture, (gesta_options){0});
    assert_int_equal(pay_with(store, TOKEN("a"), PAY(0, 1, 2)), 5);
    gesta_store_close(store);
    assert_int_equal(TOKENS(fixture), 2);
    assert_int_equal(pay_with(fixture->store, TOKEN("day"), PAY(0, 1, 1)), 1);
}

static void a_lost_answer_leaves_one_write_and_one_token(void **state)
{
    struct fixture *fixture = *state;
    struct proxy *proxy = proxy_start(fixture->db);
    gesta_store *store = fixture_open(fixture, (gesta_options){.dsn = proxy_dsn(proxy)});
    const enum fault faults[] = {FAULT_CUT_BEFORE, FAULT_CUT_AFTER, FAULT_HOLD_BACK};
    for (size_t i = 0; i < COUNT(faults); i++) {
        int runs = 0;
        char token[] = {(char)('a' + i), 0};
        proxy_spoil(proxy, faults[i], 0, false);
        assert_int_equal(pay_with(store, TOKEN(token), PAY(0, 1, 1)), i + 1);
        proxy_spoil(proxy, faults[i], 0, false);
        assert_int_equal(gesta_execute(store, SCRIPT(count_runs, &runs),
                                       &(gesta_call){.token = token, .token_scope = "s"}, NULL,
                                       NULL),
                         GESTA_OK);
        assert_int_equal(runs, 1);
    }
    assert_int_equal(proxy_faults(proxy), 6);
    gesta_store_close(store);
    proxy_stop(proxy);
    assert_string_equal(row_counts(fixture), "3 0 0");
    assert_int_equal(TOKENS(fixture), 6);
}

static gesta_status reply_undeclared(gesta_unit *unit, UNUSED void *argument)
{
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    return gesta_reply(unit, GESTA_VALUE(leave, nth(1)));
}

static void a_token_that_could_not_be_honoured_is_refused(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(run_with(fixture, TOKEN("t"), SCRIPT(reply_undeclared, NULL)), "Misuse");
    assert_contains(fixture->error.message, "gesta_reply_type()");
    assert_string_equal(run_with(fixture, TOKEN(""), PAY(0, 1, 1)), "Invalid");
    assert_string_equal(run_with(fixture, TOKEN("\xff"), PAY(0, 1, 1)), "Invalid");
    assert_contains(fixture->error.message, "token: is not valid UTF-8");
    gesta_unit *unit = NULL;
    assert_status(gesta_unit_open(fixture->store, &TOKEN("t"), &unit, &fixture->error),
                  GESTA_MISUSE, fixture->error);
    assert_status(gesta_raw_append(fixture->store, "Note", nth(1), 0, &(gesta_raw_event){"N", "1"},
                                   1, &TOKEN("t"), &fixture->error),
                  GESTA_MISUSE, fixture->error);
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void a_parsed_command_may_bring_its_token(void **state)
{
    struct fixture *fixture = *state;
    const char *json = "{\"token\":\"t-1\",\"id\":\"00000000-0000-0000-0000-000000000001\"}";
    gesta_value command;
    char *token = NULL;
    assert_int_equal(
        gesta_command_parse(fixture->store, "Leave", json, strlen(json), &command, &token, NULL),
        GESTA_OK);
    assert_string_equal(token, "t-1");
    free(token);
    gesta_value_free(command);
    assert_int_equal(
        gesta_command_parse(fixture->store, "Leave", json, strlen(json), &command, NULL, NULL),
        GESTA_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_repeat_gets_the_original_reply_after_the_aggregate_has_moved_on),
        FIXTURE_TEST(a_repeat_is_not_handled_even_if_the_first_wrote_no_event),
        FIXTURE_TEST(a_token_with_another_command_is_a_mismatch),
        FIXTURE_TEST(scopes_keep_tokens_apart),
        FIXTURE_TEST(the_token_of_a_failed_command_is_unused),
        FIXTURE_TEST(concurrent_repeats_write_once_and_share_the_result),
        FIXTURE_TEST(of_different_commands_that_race_for_a_token_one_wins),
        FIXTURE_TEST(a_batch_with_a_token_can_be_repeated_whole),
        FIXTURE_TEST(an_expired_token_is_forgotten_and_swept),
        FIXTURE_TEST(a_lost_answer_leaves_one_write_and_one_token),
        FIXTURE_TEST(a_token_that_could_not_be_honoured_is_refused),
        FIXTURE_TEST(a_parsed_command_may_bring_its_token)};
    return RUN_FIXTURE_TESTS(tests);
}
