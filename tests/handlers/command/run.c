/* Commands, one at a time. */
#include "tests/support/fixture.h"
#include "tests/support/plant.h"

#include <stdio.h>
#include <stdlib.h>

static void a_command_stores_its_events_and_keys(void **state)
{
    struct fixture *fixture = *state;
    gesta_call call = {.metadata = "{\"by\": \"root\"}"};
    assert_status(gesta_execute(fixture->store, JOIN(1, "Ada", .email = "ada@a", .team = "red"),
                                &call, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_string_equal(row_counts(fixture), "1 2 1");
    assert_string_equal(
        db_text(fixture->db,
                "SELECT concat_ws(' ', position, aggregate_type, aggregate_id, version, "
                "type, data, metadata, size) FROM gesta.event"),
        "1 Member 00000000-0000-0000-0000-000000000001 1 Joined "
        "{\"login\":\"Ada\",\"email\":\"ada@a\",\"team\":\"red\"} {\"by\": \"root\"} 58");
    assert_login(fixture, 1, "Ada");
}

static void a_taken_key_gives_its_reason_and_leaves_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", .email = "ada@a"));
    assert_outcome(fixture, JOIN(2, "bob", .email = "ADA@a", .team = "red"), "EmailTaken");
    assert_int_equal(fixture->error.status, GESTA_REFUSED);
    assert_ptr_equal(fixture->error.reason, &email_taken);
    assert_ptr_equal(fixture->error.key, &unique_email_type);
    assert_ptr_equal(fixture->error.aggregate, &member_type);
    assert_true(gesta_id_equal(fixture->error.id, nth(2)));
    assert_string_equal(fixture->error.message, "that e-mail address is in use");
    assert_outcome(fixture, JOIN(2, "ada", .email = "ada@a"), "LoginTaken");
    assert_string_equal(row_counts(fixture), "1 2 0");
    assert_runs(fixture, JOIN(2, "bob"));
}

static gesta_status join_as_ada_politely(gesta_unit *unit, UNUSED void *argument)
{
    gesta_on_violation(unit, &unique_login_type, &team_full);
    return gesta_emit(unit, gesta_create(unit, &member_type, nth(2)),
                      GESTA_VALUE(joined, .login = "ada"));
}

static void a_command_can_give_a_violation_a_reason_of_its_own(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_outcome(fixture, SCRIPT(join_as_ada_politely, NULL), "TeamFull");
    assert_outcome(fixture, JOIN(2, "ada"), "LoginTaken");
}

static void creating_twice_is_refused_before_any_key(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, JOIN(1, "ada"));
    assert_outcome(fixture, JOIN(1, "ada"), "AlreadyExists");
    assert_string_equal(run_on(other, JOIN(1, "ada")), "AlreadyExists");
    gesta_store_close(other);
}

static gesta_status needs_funds(gesta_unit *unit, void *asks)
{
    const struct wallet *wallet = gesta_load(unit, &wallet_type, nth(9));
    if (asks && gesta_version(unit, wallet) == 0)
        return gesta_refuse_with(unit, &member_closed, "wallet %d is\ngone", 9);
    return wallet->balance < 1 ? gesta_refuse(unit, &no_funds) : GESTA_OK;
}

static void a_missing_aggregate_is_not_found_unless_the_handler_knows_better(void **state)
{
    struct fixture *fixture = *state;
    assert_outcome(fixture, SCRIPT(needs_funds, NULL), "NotFound");
    assert_contains(fixture->error.message, "no Wallet 00000000-0000-0000-0000-000000000009");
    assert_outcome(fixture, SCRIPT(needs_funds, fixture), "MemberClosed");
    assert_string_equal(fixture->error.message, "wallet 9 is gone");
    assert_outcome(fixture, PAY(9, 0, 1), "NoFunds");
    assert_outcome(fixture, RENAME(0, "nil"), "Invalid");
}

static void a_reply_comes_back_only_with_success(void **state)
{
    struct fixture *fixture = *state;
    gesta_value reply;
    assert_status(gesta_execute(fixture->store, PAY(0, 1, 70), NULL, &reply, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(GESTA_AS(reply, wallet)->balance, 70);
    gesta_value_free(reply);
    assert_int_equal(gesta_execute(fixture->store, PAY(1, 0, 71), NULL, &reply, NULL),
                     GESTA_REFUSED);
    assert_null(reply.type);
}

static void paying_oneself_makes_no_money(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 70));
    assert_runs(fixture, PAY(1, 1, 50));
    assert_int_equal(balance_of(fixture->store, 1), 70);
}

static void a_refused_rename_leaves_the_old_state(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    assert_outcome(fixture, RENAME(2, "ada"), "LoginTaken");
    assert_login(fixture, 2, "bob");
    assert_runs(fixture, RENAME(2, "bob")); /* a no-op, unless "ada" had stuck */
    assert_string_equal(row_counts(fixture), "2 2 0");
}

struct attempts {
    gesta_store *rival;
    int runs;
    gesta_id ids[2];
    gesta_time now;
    bool changed;
};

static gesta_status lose_three_races(gesta_unit *unit, void *argument)
{
    struct attempts *seen = argument;
    gesta_id ids[] = {gesta_new_id(unit), gesta_new_id(unit)};
    if (seen->now.unix_us)
        seen->changed |=
            memcmp(ids, seen->ids, sizeof ids) != 0 || seen->now.unix_us != gesta_now(unit).unix_us;
    memcpy(seen->ids, ids, sizeof ids);
    seen->now = gesta_now(unit);
    const struct wallet *wallet = gesta_get(unit, &wallet_type, nth(1));
    if (gesta_unit_status(unit, NULL) == GESTA_OK && ++seen->runs <= 3)
        run_on(seen->rival, PAY(0, 1, 1));
    return gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 100 * wallet->balance));
}

static void a_conflict_reruns_the_handler_with_the_same_ids_and_time(void **state)
{
    struct fixture *fixture = *state;
    struct attempts seen = {.rival = fixture_open(fixture, (gesta_options){0})};
    assert_runs(fixture, SCRIPT(lose_three_races, &seen));
    assert_int_equal(seen.runs, 4);
    assert_false(seen.changed);
    assert_false(gesta_id_equal(seen.ids[0], seen.ids[1]));
    assert_int_equal(balance_of(fixture->store, 1), 303);

    seen.runs = -1000000;
    assert_string_equal(run_within(fixture, 150, SCRIPT(lose_three_races, &seen)), "Busy");
    assert_contains(fixture->error.message, "kept changing");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event "
                                            "WHERE (data->>'amount')::bigint > 300"),
                     0);
    gesta_store_close(seen.rival);
}

static gesta_status ignore_a_failure(gesta_unit *unit, UNUSED void *argument)
{
    const struct member *member = gesta_create(unit, &member_type, nth(1));
    gesta_emit(unit, member, GESTA_VALUE(joined, .login = "ada"));
    gesta_emit(unit, member, GESTA_VALUE(readdressed, "a\xff"));
    gesta_emit(unit, member, NAMED(renamed, "bob"));
    return GESTA_OK;
}

static void a_missed_check_cannot_commit_half_a_command(void **state)
{
    struct fixture *fixture = *state;
    assert_outcome(fixture, SCRIPT(ignore_a_failure, NULL), "Invalid");
    assert_contains(fixture->error.message, "Readdressed");
    assert_contains(fixture->error.message, "email");
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static gesta_status misbehave(gesta_unit *unit, void *argument)
{
    const struct wallet *wallet = gesta_create(unit, &wallet_type, nth(1));
    gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 1));
    switch (*(const int *)argument) {
    case 0:
        return gesta_emit(unit, wallet, GESTA_EMPTY(closed));
    case 1:
        return gesta_emit(unit, &(struct wallet){0}, GESTA_VALUE(moved, .amount = 1));
    case 2:
        return *((const struct joined *)gesta_load(unit, &joined_type, nth(1)))->login
                   ? GESTA_FAILED
                   : GESTA_OK;
    case 3:
        return (gesta_status)gesta_count(unit, LOGIN("ada"));
    case 4:
        return gesta_unit_flush(unit, NULL);
    default:
        return GESTA_REFUSED;
    }
}

static void a_handlers_mistake_is_named_and_writes_nothing(void **state)
{
    struct fixture *fixture = *state;
    const char *const causes[] = {"\"Closed\" is not an event of aggregate \"Wallet\"",
                                  "needs a state that this unit's",
                                  "\"Joined\" is not an aggregate type",
                                  "\"UniqueLogin\" is not the key type of an index",
                                  "flushed by the library",
                                  "return gesta_refuse()"};
    for (int i = 0; i < (int)COUNT(causes); i++) {
        assert_outcome(fixture, SCRIPT(misbehave, &i), "Misuse");
        assert_contains(fixture->error.message, causes[i]);
    }
    assert_outcome(fixture, GESTA_EMPTY(closed), "Misuse");
    assert_contains(fixture->error.message, "\"Closed\" has no handler");
    assert_outcome(fixture, JOIN(1, NULL), "Invalid");
    assert_contains(fixture->error.message, "login");
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static void metadata_must_be_a_small_json_object(void **state)
{
    struct fixture *fixture = *state;
    char large[GESTA_MAX_METADATA_BYTES + 16];
    (void)snprintf(large, sizeof large, "{%*s}", GESTA_MAX_METADATA_BYTES, "");
    const char *const bad[] = {"[]", "{", "", "{\"a\":\"\xff\"}", large};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_status(gesta_execute(fixture->store, JOIN(1, "ada"),
                                    &(gesta_call){.metadata = bad[i]}, NULL, &fixture->error),
                      GESTA_INVALID, fixture->error);
        assert_contains(fixture->error.message, "metadata");
    }
    assert_string_equal(row_counts(fixture), "0 0 0");
}

static gesta_status parse_and_run(struct fixture *fixture, const char *name, const char *json)
{
    gesta_value command;
    gesta_status status = gesta_command_parse(fixture->store, name, json, strlen(json), &command,
                                              NULL, &fixture->error);
    if (!status)
        status = gesta_execute(fixture->store, command, NULL, NULL, &fixture->error);
    gesta_value_free(command);
    return status;
}

static void a_command_can_come_as_json_by_name(void **state)
{
    struct fixture *fixture = *state;
#define ID "\"id\":\"00000000-0000-0000-0000-000000000001\""
    assert_status(parse_and_run(fixture, "Join", "{" ID ",\"login\":\"ada\",\"seated\":false}"),
                  GESTA_OK, fixture->error);
    assert_status(parse_and_run(fixture, NULL, "{\"command\":\"Rename\"," ID ",\"login\":\"eve\"}"),
                  GESTA_OK, fixture->error);
    assert_login(fixture, 1, "eve");
    assert_status(parse_and_run(fixture, "Rename", "{" ID ",\"login\":7}"), GESTA_INVALID,
                  fixture->error);
    assert_contains(fixture->error.message, "login");
    assert_status(parse_and_run(fixture, "Nope", "{}"), GESTA_INVALID, fixture->error);
    assert_contains(fixture->error.message, "Nope");
}

static gesta_status sum_forty_wallets(gesta_unit *unit, void *runs)
{
    int64_t sum = 0;
    ++*(int *)runs;
    for (uint64_t i = 1; i <= 40; i++)
        sum += ((const struct wallet *)gesta_load(unit, &wallet_type, nth(i)))->balance;
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(99)),
                      GESTA_VALUE(moved, .amount = sum));
}

static void a_handler_with_many_cold_loads_runs_once(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t i = 1; i <= 40; i++)
        assert_runs(fixture, PAY(0, i, (int64_t)i));
    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    int runs = 0;
    assert_string_equal(run_on(cold, SCRIPT(sum_forty_wallets, &runs)), "Ok");
    assert_int_equal(runs, 1);
    assert_int_equal(balance_of(fixture->store, 99), 820);
    gesta_store_close(cold);
}

static void an_event_that_cannot_be_read_is_named(void **state)
{
    struct fixture *fixture = *state;
    const gesta_raw_event events[] = {{"Frozen", "{}"}, {"Moved", "{\"amount\":\"7\"}"}};
    const char *const causes[] = {"event 1 (\"Frozen\") of Wallet", "amount"};
    for (uint64_t i = 0; i < COUNT(events); i++) {
        plant_event(fixture->db, "Wallet", nth(i + 1), events[i]);
        assert_outcome(fixture, PAY(0, i + 1, 5), "Incompatible");
        assert_contains(fixture->error.message, causes[i]);
    }
    assert_string_equal(row_counts(fixture), "2 0 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_command_stores_its_events_and_keys),
        FIXTURE_TEST(a_taken_key_gives_its_reason_and_leaves_nothing),
        FIXTURE_TEST(a_command_can_give_a_violation_a_reason_of_its_own),
        FIXTURE_TEST(creating_twice_is_refused_before_any_key),
        FIXTURE_TEST(a_missing_aggregate_is_not_found_unless_the_handler_knows_better),
        FIXTURE_TEST(a_reply_comes_back_only_with_success),
        FIXTURE_TEST(paying_oneself_makes_no_money),
        FIXTURE_TEST(a_refused_rename_leaves_the_old_state),
        FIXTURE_TEST(a_conflict_reruns_the_handler_with_the_same_ids_and_time),
        FIXTURE_TEST(a_missed_check_cannot_commit_half_a_command),
        FIXTURE_TEST(a_handlers_mistake_is_named_and_writes_nothing),
        FIXTURE_TEST(metadata_must_be_a_small_json_object),
        FIXTURE_TEST(a_command_can_come_as_json_by_name),
        FIXTURE_TEST(a_handler_with_many_cold_loads_runs_once),
        FIXTURE_TEST(an_event_that_cannot_be_read_is_named),
    };
    return RUN_FIXTURE_TESTS(tests);
}
