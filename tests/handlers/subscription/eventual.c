/* Sets that a subscription keeps, and the compensation of a claim that lost. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdatomic.h>

static atomic_int violations;

/* The loser is renamed after the event. */
static gesta_status rename_loser(gesta_unit *unit, const gesta_event *event, gesta_ref holder)
{
    gesta_id_text name = gesta_id_format(event->id);
    violations++;
    if (holder.type != &member_type || gesta_id_equal(holder.id, event->aggregate_id) ||
        !event->state)
        return GESTA_FAILED;
    return gesta_send(unit, GESTA_VALUE(rename, event->aggregate_id, name.text), NULL, NULL);
}

static int setup(void **state)
{
    gesta_domain *domain = works_domain(*state);
    gesta_eventually(domain, &unique_login_type, rename_loser);
    gesta_eventually(domain, &by_team_type, NULL);
    violations = 0;
    return fixture_setup(state);
}

/* Until the compensations, and what they set off, are done too. */
static void settle(struct fixture *fixture)
{
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (int64_t events = -1, now = 0; events != now;) {
        events = db_number(fixture->db, "SELECT count(*) FROM gesta.event");
        assert_catches_up(fixture, "set:UniqueLogin");
        assert_catches_up(fixture, "set:ByTeam");
        db_await(fixture->db,
                 "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'");
        now = db_number(fixture->db, "SELECT count(*) FROM gesta.event");
    }
    gesta_worker_stop(worker);
}

static int64_t team_size(struct fixture *fixture, const char *team)
{
    int64_t count = 0;
    assert_false(gesta_query_count(fixture->store, TEAM(team), NULL, &count, NULL));
    return count;
}

static void the_later_claim_is_compensated_and_other_sets_stay_immediate(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", "a@x", "red"));
    assert_runs(fixture, JOIN(2, "ADA", "b@x", "red"));
    assert_outcome(fixture, JOIN(3, "cy", "a@x"), "EmailTaken");
    assert_outcome(fixture, JOIN(3, " "), "Invalid");
    assert_int_equal(owner_of(fixture, LOGIN("ada")), 0);
    assert_int_equal(team_size(fixture, "red"), 0);
    settle(fixture);
    assert_login(fixture, 1, "ada");
    assert_login(fixture, 2, db_text(fixture->db, "SELECT id FROM gesta.event WHERE position = 2"));
    assert_int_equal(violations, 1);
    assert_int_equal(team_size(fixture, "red"), 2);

    assert_runs(fixture, GESTA_VALUE(move, nth(1), "blue"));
    assert_runs(fixture, GESTA_VALUE(leave, nth(2)));
    settle(fixture);
    assert_int_equal(team_size(fixture, "red"), 0);
    assert_string_equal(row_counts(fixture), "5 2 1");

    db_run(fixture->db,
           "INSERT INTO gesta.set_secondary_index "
           "SELECT gen_random_uuid(), aggregate_id, code FROM gesta.set_secondary_index");
    assert_false(gesta_subscription_reset(fixture->store, "set:ByTeam", NULL, NULL));
    assert_false(gesta_subscription_reset(fixture->store, "set:UniqueLogin", NULL, NULL));
    settle(fixture);
    assert_string_equal(row_counts(fixture), "5 2 1");
    assert_int_equal(violations, 1);
}

static void swaps_reuse_and_clashes_that_have_ended_are_no_violation(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    settle(fixture);
    assert_runs(fixture, GESTA_VALUE(swap, nth(1), nth(2)));
    assert_runs(fixture, RENAME(1, "cy"));
    assert_runs(fixture, JOIN(3, "bob"));
    assert_runs(fixture, JOIN(4, "bob"));
    assert_runs(fixture, RENAME(4, "di"));
    settle(fixture);
    assert_int_equal(violations, 0);
    assert_login(fixture, 1, "cy");
    assert_login(fixture, 2, "ada");
    assert_login(fixture, 3, "bob");
    assert_login(fixture, 4, "di");
    assert_string_equal(row_counts(fixture), "8 4 0");
}

static void random_renames_end_with_one_holder_for_each_login(void **state)
{
    struct fixture *fixture = *state;
    enum {
        MEMBERS = 12
    };
    uint64_t seed = 5;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (uint64_t n = 1; n <= MEMBERS; n++)
        assert_runs(fixture, JOIN(n, text_of("l%d", (int)n / 2)));
    for (int i = 0; i < 300; i++) {
        uint64_t n = 1 + random_below(&seed, MEMBERS);
        if (i % 3)
            assert_runs(fixture, RENAME(n, text_of("l%d", (int)random_below(&seed, 20))));
        else
            assert_runs(fixture, GESTA_VALUE(swap, nth(n), nth(1 + random_below(&seed, MEMBERS))));
    }
    gesta_worker_stop(worker);
    settle(fixture);
    assert_true(violations > 0);
    for (uint64_t n = 1; n <= MEMBERS; n++) {
        gesta_value member;
        assert_false(gesta_query_state(fixture->store, &member_type, nth(n), NULL, NULL, &member,
                                       NULL, NULL));
        assert_int_equal(owner_of(fixture, LOGIN(GESTA_AS(member, member)->login)), n);
        gesta_value_free(member);
    }
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), MEMBERS);
}

static void a_state_that_no_flush_ended_on_need_not_have_a_valid_key(void **state)
{
    struct fixture *fixture = *state;
    gesta_eventually(works_domain(fixture), &unique_email_type, rename_loser);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    gesta_unit *unit = fixture_unit(fixture);
    const void *member = gesta_create(unit, &member_type, nth(1));
    gesta_emit(unit, member, GESTA_VALUE(joined, .login = "ada", .email = ""));
    gesta_emit(unit, member, GESTA_VALUE(readdressed, "a@x"));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    gesta_status status = gesta_subscription_wait(
        fixture->store, "set:UniqueEmail", &(gesta_call){.timeout_ms = 10000}, &fixture->error);
    gesta_worker_stop(worker);
    assert_status(status, GESTA_OK, fixture->error);
    assert_int_equal(owner_of(fixture, GESTA_VALUE(unique_email, "a@x")), 1);
}

#define EVENTUAL_TEST(name) cmocka_unit_test_setup_teardown(name, setup, fixture_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVENTUAL_TEST(the_later_claim_is_compensated_and_other_sets_stay_immediate),
        EVENTUAL_TEST(swaps_reuse_and_clashes_that_have_ended_are_no_violation),
        EVENTUAL_TEST(random_renames_end_with_one_holder_for_each_login),
        BARE_TEST(a_state_that_no_flush_ended_on_need_not_have_a_valid_key),
    };
    return RUN_FIXTURE_TESTS(tests);
}
