/* Final events. */
#include "tests/handlers/command/plan.h"

static void a_final_event_frees_all_keys_and_keeps_the_events(void **state)
{
    struct fixture *fixture = *state;
    assert_plan(fixture, "Ok", DELETE(1));
    assert_string_equal(row_counts(fixture), "6 2 1");
    assert_int_equal(owner_of(fixture, LOGIN("one")), 0);
    assert_runs(fixture, PLAN(ADD(4, "one", "1@x")));
}

static void the_freed_keys_can_be_taken_in_the_same_flush(void **state)
{
    assert_plan(*state, "Ok", ADD(4, "one", "1@x"), DELETE(1));
    assert_login(*state, 4, "one");
}

static void what_is_deleted_in_the_flush_that_changes_it_claims_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_plan(fixture, "Ok", ADD(4, "two", "2@x"), DELETE(4), WRITE(1, "new"), DELETE(1));
    assert_string_equal(row_counts(fixture), "9 2 1");
    assert_login(fixture, 2, "two");
}

static void a_deletion_that_fails_frees_nothing(void **state)
{
    assert_plan(*state, "LoginTaken:4", DELETE(1), ADD(4, "two"));
    assert_login(*state, 1, "one");
}

static void what_is_deleted_cannot_be_loaded_written_or_created(void **state)
{
    assert_plan(*state, "NotFound:3", LOAD(3));
    assert_plan(*state, "NotFound:3", WRITE(3, "back"));
    assert_plan(*state, "NotFound:3", DELETE(3));
    assert_plan(*state, "AlreadyExists:3", ADD(3, "back"));
}

static void what_is_deleted_reads_as_blank(void **state)
{
    populate(*state);
    gesta_unit *unit = fixture_unit(*state);
    const struct member *member = gesta_get(unit, &member_type, nth(3));
    assert_string_equal(member->login, "");
    assert_true(gesta_version(unit, member) > 0);
    gesta_unit_close(unit);
}

static void that_holds_within_the_unit_that_deletes_it(void **state)
{
    assert_plan(*state, "NotFound:1", DELETE(1), LOAD(1));
    assert_plan(*state, "NotFound:1", DELETE(1), WRITE(1, "back"));
    assert_plan(*state, "AlreadyExists:4", ADD(4, "four"), DELETE(4), ADD(4, "back"));
}

static void a_store_that_had_it_cached_learns_of_the_deletion(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    gesta_unit *unit = fixture_unit(fixture);
    follow(unit, STEPS(WRITE(1, "back")));
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, PLAN(DELETE(1), DELETE(2))), "Ok");
    gesta_store_close(other);
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
    assert_outcome(fixture, PLAN(WRITE(2, "back")), "NotFound");
    assert_contains(fixture->error.message, "has been deleted");
    assert_string_equal(row_counts(fixture), "7 0 0");
}

static void a_batch_sees_its_own_deletions(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    const gesta_value commands[] = {PLAN(ADD(4, "one")), PLAN(DELETE(1)),    PLAN(WRITE(1, "b")),
                                    PLAN(ADD(4, "one")), PLAN(DELETE(4)),    PLAN(ADD(4, "c")),
                                    PLAN(ADD(5, "one")), PLAN(ADD(6, "one"))};
    const char *const expected[] = {"LoginTaken",    "Ok", "NotFound",  "Ok", "Ok",
                                    "AlreadyExists", "Ok", "LoginTaken"};
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     4);
    for (size_t i = 0; i < COUNT(commands); i++)
        assert_string_equal(gesta_error_name(&results[i].error), expected[i]);
    assert_login(fixture, 5, "one");
    assert_string_equal(row_counts(fixture), "9 3 2");
}

static void only_its_past_can_be_read(void **state)
{
    struct fixture *fixture = *state;
    populate(fixture);
    gesta_value member;
    for (int64_t version = 0; version <= 2; version++) {
        gesta_status status = gesta_query_state(fixture->store, &member_type, nth(3),
                                                &(gesta_as_of){.version = version}, NULL, &member,
                                                NULL, &fixture->error);
        assert_int_equal(status, version == 1 ? GESTA_OK : GESTA_NOT_FOUND);
        if (status == GESTA_OK)
            assert_string_equal(GESTA_AS(member, member)->login, "three");
        gesta_value_free(member);
    }
}

static gesta_status rename_often(gesta_unit *unit, void *then_delete)
{
    for (int i = 0; i < 2000; i++)
        follow(unit, STEPS(WRITE(1, "often")));
    return then_delete ? follow(unit, STEPS(DELETE(1))) : GESTA_OK;
}

/* The second flush is long enough for a snapshot of its own. */
static void a_snapshot_does_not_bring_it_back(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, SCRIPT(rename_often, NULL));
    db_await(fixture->db, "SELECT count(*) = 1 FROM gesta.snapshot");
    assert_runs(fixture, SCRIPT(rename_often, fixture));
    for (int i = 0; i < 2; i++) {
        gesta_store_close(fixture->store);
        fixture->store = fixture_open(fixture, (gesta_options){0});
        assert_outcome(fixture, PLAN(WRITE(1, "back")), "NotFound");
    }
}

static gesta_scenario *after_deletion(struct fixture *fixture, gesta_value command)
{
    gesta_scenario *s = gesta_scenario_new(fixture->domain);
    gesta_given(s, &member_type, nth(1), GESTA_VALUE(joined, "one", .email = "1@x"));
    gesta_given(s, &member_type, nth(1), GESTA_EMPTY(closed));
    gesta_when(s, command);
    return s;
}

static void a_scenario_honours_a_given_final_event(void **state)
{
    gesta_scenario *s = after_deletion(*state, PLAN(ADD(2, "one", "1@x")));
    gesta_then(s, &member_type, nth(2), GESTA_VALUE(joined, "one", "1@x", "team"));
    assert_true(gesta_scenario_end(s, stderr));
    s = after_deletion(*state, PLAN(WRITE(1, "back")));
    gesta_then_fails(s, GESTA_NOT_FOUND);
    assert_true(gesta_scenario_end(s, stderr));
    s = after_deletion(*state, PLAN(ADD(1, "back")));
    gesta_then_refused(s, &gesta_already_exists);
    assert_true(gesta_scenario_end(s, stderr));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_final_event_frees_all_keys_and_keeps_the_events),
        FIXTURE_TEST(the_freed_keys_can_be_taken_in_the_same_flush),
        FIXTURE_TEST(what_is_deleted_in_the_flush_that_changes_it_claims_nothing),
        FIXTURE_TEST(a_deletion_that_fails_frees_nothing),
        FIXTURE_TEST(what_is_deleted_cannot_be_loaded_written_or_created),
        FIXTURE_TEST(what_is_deleted_reads_as_blank),
        FIXTURE_TEST(that_holds_within_the_unit_that_deletes_it),
        FIXTURE_TEST(a_store_that_had_it_cached_learns_of_the_deletion),
        FIXTURE_TEST(a_batch_sees_its_own_deletions),
        FIXTURE_TEST(only_its_past_can_be_read),
        FIXTURE_TEST(a_snapshot_does_not_bring_it_back),
        FIXTURE_TEST(a_scenario_honours_a_given_final_event),
    };
    return RUN_PLAN_TESTS(tests);
}
