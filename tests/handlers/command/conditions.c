/* gesta_expect() and the list of failures. */
#include "tests/handlers/command/plan.h"

static void conditions_that_hold_let_the_command_through(void **state)
{
    assert_plan(*state, "Ok", EXPECT(1, GESTA_EXISTS), EXPECT(1, 1), EXPECT(2, 2),
                EXPECT(3, GESTA_ABSENT), EXPECT(4, GESTA_ABSENT), WRITE(1, "new"));
    assert_login(*state, 1, "new");
    assert_plan(*state, "Ok", EXPECT(2, 2));
}

static void each_condition_that_fails_is_listed(void **state)
{
    assert_plan(*state,
                "ConditionFailed:1 ConditionFailed:2 ConditionFailed:2 ConditionFailed:3 "
                "ConditionFailed:3 ConditionFailed:4 ConditionFailed:4",
                EXPECT(1, GESTA_ABSENT), EXPECT(2, 1), EXPECT(2, 2), EXPECT(2, 3),
                EXPECT(3, GESTA_EXISTS), EXPECT(3, 2), EXPECT(4, GESTA_EXISTS), EXPECT(4, 1),
                WRITE(1, "new"));
}

static void a_failed_condition_says_what_was_found(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    assert_outcome(fixture, PLAN(EXPECT(2, 1)), "ConditionFailed");
    assert_ptr_equal(fixture->error.reason, &gesta_condition_failed);
    assert_ptr_equal(fixture->error.aggregate, &member_type);
    assert_contains(fixture->error.message, "2 is at version 2, not 1");
    assert_outcome(fixture, PLAN(EXPECT(2, GESTA_ABSENT)), "ConditionFailed");
    assert_contains(fixture->error.message, "2 exists");
    assert_outcome(fixture, PLAN(EXPECT(4, 1)), "ConditionFailed");
    assert_contains(fixture->error.message, "4 does not exist");
}

static void a_condition_is_on_what_is_stored_not_on_what_is_staged(void **state)
{
    assert_plan(*state, "Ok", WRITE(1, "new"), EXPECT(1, 1), ADD(4, "four"),
                EXPECT(4, GESTA_ABSENT), DELETE(2), EXPECT(2, GESTA_EXISTS));
    assert_plan(*state, "ConditionFailed:1", WRITE(1, "new"), EXPECT(1, 2));
}

static void a_condition_that_makes_no_sense_is_invalid(void **state)
{
    assert_plan(*state, "Invalid:0", EXPECT(1, -2), WRITE(1, "new"));
    assert_plan(*state, "Invalid:0", EXPECT(0, GESTA_ABSENT), WRITE(1, "new"));
}

static void missing_and_existing_aggregates_are_listed_with_conditions(void **state)
{
    assert_plan(*state, "NotFound:4 NotFound:3 ConditionFailed:1 NotFound:5", LOAD(4), LOAD(3),
                LOAD(4), EXPECT(1, 7), LOAD(2), LOAD(5));
    assert_plan(*state, "AlreadyExists:1 AlreadyExists:2", ADD(1, "a"), ADD(4, "b"), ADD(2, "c"));
}

static void an_existing_aggregate_hides_no_other_failure(void **state)
{
    assert_plan(*state, "AlreadyExists:1 ConditionFailed:2 NotFound:4", ADD(1, "a"), EXPECT(2, 7),
                LOAD(4));
}

static void a_condition_outranks_what_fails_after_it(void **state)
{
    assert_plan(*state, "ConditionFailed:1 NotFound:4", EXPECT(1, 7), LOAD(4));
    assert_plan(*state, "ConditionFailed:1 TeamFull:0", EXPECT(1, 7), REFUSE());
    assert_plan(*state, "TeamFull:0", REFUSE(), EXPECT(1, 7));
}

static void each_taken_key_is_listed(void **state)
{
    assert_plan(*state, "LoginTaken:4 EmailTaken:4 EmailTaken:6", ADD(4, "ONE", "2@x"),
                ADD(5, "five", "5@x"), ADD(6, "six", "1@x"));
}

static void taken_keys_are_listed_with_conditions_but_not_those_that_the_unit_frees(void **state)
{
    assert_plan(*state, "ConditionFailed:2 EmailTaken:4", EXPECT(2, 1), WRITE(1, "new"),
                ADD(4, "one", "2@x"));
}

static void a_key_claimed_twice_hides_no_other_taken_key(void **state)
{
    assert_plan(*state, "LoginTaken:5 EmailTaken:6", ADD(4, "same"), ADD(5, "same"),
                ADD(6, "six", "1@x"));
    assert_plan(*state, "ConditionFailed:1 LoginTaken:5 LoginTaken:4", EXPECT(1, 7), ADD(4, "two"),
                ADD(5, "two"));
}

static void taken_keys_are_listed_with_a_condition_in_a_flush_of_the_largest_size(void **state)
{
    enum {
        MEMBERS = GESTA_MAX_FLUSH_ITEMS / 3 /* each with a login and a team */
    };
    struct fixture *fixture = *state;
    struct step steps[MEMBERS + 2] = {EXPECT(1, 7)};
    for (size_t i = 1; i <= MEMBERS; i++)
        steps[i] = (struct step)ADD(256 * i + 4, i < MEMBERS ? text_of("%zu", i) : "one");
    populate(fixture);
    gesta_failures failures;
    run_with(fixture, (gesta_call){.failures = &failures}, SCRIPT(follow, steps));
    assert_string_equal(describe(&failures), "ConditionFailed:1 LoginTaken:4");
}

static void a_condition_is_never_judged_by_a_stale_cache(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, PLAN(WRITE(1, "a"))), "Ok");
    assert_outcome(fixture, PLAN(EXPECT(1, 1), WRITE(2, "b")), "ConditionFailed");
    assert_string_equal(run_on(other, PLAN(WRITE(1, "c"))), "Ok");
    gesta_failures failures;
    run_with(fixture, (gesta_call){.failures = &failures}, PLAN(EXPECT(1, 3), WRITE(2, "b")));
    assert_string_equal(describe(&failures), "Ok");
    assert_string_equal(run_on(other, PLAN(DELETE(1))), "Ok");
    assert_outcome(fixture, PLAN(EXPECT(1, GESTA_EXISTS)), "ConditionFailed");
    gesta_store_close(other);
}

struct editors {
    gesta_store *stores[2];
    int64_t version;
    const char *outcomes[16];
};

static void edit(void *context, size_t number)
{
    struct editors *editors = context;
    editors->outcomes[number] =
        run_on(editors->stores[number % 2], PLAN(EXPECT(1, editors->version), WRITE(1, "new")));
}

static void of_many_editors_of_one_version_one_wins(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    struct editors editors = {
        .stores = {fixture->store, fixture_open(fixture, (gesta_options){0})}};
    for (editors.version = 1; editors.version <= 10; editors.version++) {
        in_threads(COUNT(editors.outcomes), edit, &editors);
        size_t losers = 0;
        for (size_t i = 0; i < COUNT(editors.outcomes); i++)
            losers += strcmp(editors.outcomes[i], "ConditionFailed") == 0;
        assert_int_equal(losers, COUNT(editors.outcomes) - 1);
    }
    gesta_store_close(editors.stores[1]);
    assert_runs(fixture, PLAN(EXPECT(1, 11)));
}

static void in_a_batch_each_command_has_its_own_list_and_sees_those_before_it(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    const gesta_value commands[] = {PLAN(EXPECT(1, 1), WRITE(1, "a")),
                                    PLAN(EXPECT(1, 1), LOAD(4), WRITE(1, "b")),
                                    PLAN(EXPECT(1, 2), WRITE(1, "two")),
                                    PLAN(EXPECT(1, 3)),
                                    PLAN(EXPECT(1, 2), ADD(4, "four", "4@x")),
                                    PLAN(ADD(5, "four", "2@x")),
                                    PLAN(EXPECT(4, GESTA_ABSENT), ADD(5, "a", "4@x")),
                                    {0}};
    const char *const expected[] = {"Ok",
                                    "ConditionFailed:1 NotFound:4",
                                    "LoginTaken:1",
                                    "ConditionFailed:1",
                                    "Ok",
                                    "LoginTaken:5 EmailTaken:5",
                                    "ConditionFailed:4 LoginTaken:5 EmailTaken:5",
                                    "Misuse:0"};
    gesta_failures failures[COUNT(commands)];
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands),
                                         &(gesta_call){.failures = failures}, results),
                     6);
    for (size_t i = 0; i < COUNT(commands); i++)
        assert_string_equal(describe(&failures[i]), expected[i]);
}

static void a_repository_lists_each_read_that_has_changed(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    gesta_failures failures;
    gesta_unit *unit = NULL;
    assert_int_equal(
        gesta_unit_open(fixture->store, &(gesta_call){.failures = &failures}, &unit, NULL),
        GESTA_OK);
    assert_int_equal(gesta_expect(unit, &member_type, nth(1), 1), GESTA_OK);
    gesta_count(unit, TEAM("team"));
    assert_int_equal(gesta_expect(unit, &member_type, nth(2), 7), GESTA_REFUSED);
    assert_int_equal(gesta_unit_status(unit, &fixture->error), GESTA_REFUSED);
    assert_ptr_equal(fixture->error.reason, &gesta_condition_failed);
    assert_int_equal(gesta_expect(unit, &member_type, nth(4), GESTA_EXISTS), GESTA_REFUSED);
    assert_runs(fixture, PLAN(WRITE(1, "new"), ADD(4, "four")));
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
    assert_string_equal(describe(&failures), "Conflict:1 Conflict:4 Conflict:0 ConditionFailed:2");
}

static void a_deadline_is_the_only_failure_listed(void **state)
{
    struct fixture *fixture = *state;
    PGconn *blocker = block_key(fixture, LOGIN("blocked"));
    gesta_failures failures;
    run_with(fixture, (gesta_call){.timeout_ms = 200, .failures = &failures},
             PLAN(ADD(1, "blocked")));
    assert_string_equal(describe(&failures), "Busy:0");
    PQfinish(blocker);
}

static void a_repeat_with_a_token_passes_though_its_version_is_gone(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    gesta_value command = PLAN(EXPECT(1, 1), WRITE(1, "new"));
    gesta_failures failures;
    for (int i = 0; i < 2; i++) {
        run_with(fixture, (gesta_call){.token = "t", .failures = &failures}, command);
        assert_string_equal(describe(&failures), "Ok");
    }
    run_with(fixture, (gesta_call){.token = "t", .failures = &failures}, PLAN(EXPECT(1, 7)));
    assert_string_equal(describe(&failures), "TokenMismatch:0");
}

static gesta_status write_if_unchanged(gesta_unit *unit, void *version)
{
    gesta_status status = gesta_expect(unit, &member_type, nth(1), *(const int64_t *)version);
    return status ? status : follow(unit, STEPS(WRITE(1, "new")));
}

static void a_scenario_judges_conditions_and_a_handler_may_return_theirs(void **state)
{
    for (int64_t version = GESTA_EXISTS; version <= 2; version++) {
        gesta_scenario *s = gesta_scenario_new(((struct fixture *)*state)->domain);
        gesta_given(s, &member_type, nth(1), GESTA_VALUE(joined, .login = "one"));
        gesta_when(s, SCRIPT(write_if_unchanged, &version));
        if (version == GESTA_EXISTS || version == 1)
            gesta_then(s, &member_type, nth(1), NAMED(renamed, "new"));
        else
            gesta_then_refused(s, &gesta_condition_failed);
        assert_true(gesta_scenario_end(s, stderr));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(conditions_that_hold_let_the_command_through),
        FIXTURE_TEST(each_condition_that_fails_is_listed),
        FIXTURE_TEST(a_failed_condition_says_what_was_found),
        FIXTURE_TEST(a_condition_is_on_what_is_stored_not_on_what_is_staged),
        FIXTURE_TEST(a_condition_that_makes_no_sense_is_invalid),
        FIXTURE_TEST(missing_and_existing_aggregates_are_listed_with_conditions),
        FIXTURE_TEST(an_existing_aggregate_hides_no_other_failure),
        FIXTURE_TEST(a_condition_outranks_what_fails_after_it),
        FIXTURE_TEST(each_taken_key_is_listed),
        FIXTURE_TEST(taken_keys_are_listed_with_conditions_but_not_those_that_the_unit_frees),
        FIXTURE_TEST(a_key_claimed_twice_hides_no_other_taken_key),
        FIXTURE_TEST(taken_keys_are_listed_with_a_condition_in_a_flush_of_the_largest_size),
        FIXTURE_TEST(a_condition_is_never_judged_by_a_stale_cache),
        FIXTURE_TEST(of_many_editors_of_one_version_one_wins),
        FIXTURE_TEST(in_a_batch_each_command_has_its_own_list_and_sees_those_before_it),
        FIXTURE_TEST(a_repository_lists_each_read_that_has_changed),
        FIXTURE_TEST(a_deadline_is_the_only_failure_listed),
        FIXTURE_TEST(a_repeat_with_a_token_passes_though_its_version_is_gone),
        FIXTURE_TEST(a_scenario_judges_conditions_and_a_handler_may_return_theirs),
    };
    return RUN_PLAN_TESTS(tests);
}
