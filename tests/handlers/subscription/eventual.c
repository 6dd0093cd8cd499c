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
    return site_setup(state);
}

/* Until the compensations, and what they set off, are done too. */
static void settle(struct site *site)
{
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    for (int64_t events = -1, now = 0; events != now;) {
        events = db_number(site->db, "SELECT count(*) FROM gesta.event");
        assert_catches_up(site, "set:UniqueLogin");
        assert_catches_up(site, "set:ByTeam");
        db_await(site->db,
                 "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'");
        now = db_number(site->db, "SELECT count(*) FROM gesta.event");
    }
    gesta_worker_stop(worker);
}

static int64_t team_size(struct site *site, const char *team)
{
    int64_t count = 0;
    assert_false(gesta_query_count(site->store, TEAM(team), NULL, &count, NULL));
    return count;
}

static void the_later_claim_is_compensated_and_other_sets_stay_immediate(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada", "a@x", "red"));
    assert_runs(site, JOIN(2, "ADA", "b@x", "red"));
    assert_outcome(site, JOIN(3, "cy", "a@x"), "EmailTaken");
    assert_outcome(site, JOIN(3, " "), "Invalid");
    assert_int_equal(owner_of(site, LOGIN("ada")), 0);
    assert_int_equal(team_size(site, "red"), 0);
    settle(site);
    assert_login(site, 1, "ada");
    assert_login(site, 2, db_text(site->db, "SELECT id FROM gesta.event WHERE position = 2"));
    assert_int_equal(violations, 1);
    assert_int_equal(team_size(site, "red"), 2);

    assert_runs(site, GESTA_VALUE(move, nth(1), "blue"));
    assert_runs(site, GESTA_VALUE(leave, nth(2)));
    settle(site);
    assert_int_equal(team_size(site, "red"), 0);
    assert_string_equal(row_counts(site), "5 2 1");

    db_run(site->db, "INSERT INTO gesta.set_secondary_index "
                     "SELECT gen_random_uuid(), aggregate_id, code FROM gesta.set_secondary_index");
    assert_false(gesta_subscription_reset(site->store, "set:ByTeam", NULL, NULL));
    assert_false(gesta_subscription_reset(site->store, "set:UniqueLogin", NULL, NULL));
    settle(site);
    assert_string_equal(row_counts(site), "5 2 1");
    assert_int_equal(violations, 1);
}

static void swaps_reuse_and_clashes_that_have_ended_are_no_violation(void **state)
{
    struct site *site = *state;
    assert_runs(site, JOIN(1, "ada"));
    assert_runs(site, JOIN(2, "bob"));
    settle(site);
    assert_runs(site, GESTA_VALUE(swap, nth(1), nth(2)));
    assert_runs(site, RENAME(1, "cy"));
    assert_runs(site, JOIN(3, "bob"));
    assert_runs(site, JOIN(4, "bob"));
    assert_runs(site, RENAME(4, "di"));
    settle(site);
    assert_int_equal(violations, 0);
    assert_login(site, 1, "cy");
    assert_login(site, 2, "ada");
    assert_login(site, 3, "bob");
    assert_login(site, 4, "di");
    assert_string_equal(row_counts(site), "8 4 0");
}

static void random_renames_end_with_one_holder_for_each_login(void **state)
{
    struct site *site = *state;
    enum {
        MEMBERS = 12
    };
    uint64_t seed = 5;
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    for (uint64_t n = 1; n <= MEMBERS; n++)
        assert_runs(site, JOIN(n, text_of("l%d", (int)n / 2)));
    for (int i = 0; i < 300; i++) {
        uint64_t n = 1 + random_below(&seed, MEMBERS);
        if (i % 3)
            assert_runs(site, RENAME(n, text_of("l%d", (int)random_below(&seed, 20))));
        else
            assert_runs(site, GESTA_VALUE(swap, nth(n), nth(1 + random_below(&seed, MEMBERS))));
    }
    gesta_worker_stop(worker);
    settle(site);
    assert_true(violations > 0);
    for (uint64_t n = 1; n <= MEMBERS; n++) {
        gesta_value member;
        assert_false(
            gesta_query_state(site->store, &member_type, nth(n), NULL, NULL, &member, NULL, NULL));
        assert_int_equal(owner_of(site, LOGIN(GESTA_AS(member, member)->login)), n);
        gesta_value_free(member);
    }
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.set_constraint"), MEMBERS);
}

static void a_state_that_no_flush_ended_on_need_not_have_a_valid_key(void **state)
{
    struct site *site = *state;
    gesta_eventually(works_domain(site), &unique_email_type, rename_loser);
    site->store = site_open(site, (gesta_options){0});
    gesta_unit *unit = site_unit(site);
    const void *member = gesta_create(unit, &member_type, nth(1));
    gesta_emit(unit, member, GESTA_VALUE(joined, .login = "ada", .email = ""));
    gesta_emit(unit, member, GESTA_VALUE(readdressed, "a@x"));
    assert_string_equal(site_flush(site, unit), "Ok");
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    gesta_status status = gesta_subscription_wait(site->store, "set:UniqueEmail",
                                                  &(gesta_call){.timeout_ms = 10000}, &site->error);
    gesta_worker_stop(worker);
    assert_status(status, GESTA_OK, site->error);
    assert_int_equal(owner_of(site, GESTA_VALUE(unique_email, "a@x")), 1);
}

#define EVENTUAL_TEST(name) cmocka_unit_test_setup_teardown(name, setup, site_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVENTUAL_TEST(the_later_claim_is_compensated_and_other_sets_stay_immediate),
        EVENTUAL_TEST(swaps_reuse_and_clashes_that_have_ended_are_no_violation),
        EVENTUAL_TEST(random_renames_end_with_one_holder_for_each_login),
        BARE_TEST(a_state_that_no_flush_ended_on_need_not_have_a_valid_key),
    };
    return RUN_SITE_TESTS(tests);
}
