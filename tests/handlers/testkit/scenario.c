/* The test kit, which needs no database. */
#include "tests/support/fixture.h"

#include <stdio.h>
#include <stdlib.h>

#define ONE "00000000-0000-0000-0000-000000000001"

static gesta_scenario *with_ada_and_bob(gesta_domain *domain)
{
    gesta_scenario *s = gesta_scenario_new(domain);
    gesta_given(s, &member_type, nth(1), GESTA_VALUE(joined, .login = "ada", .team = "red"));
    gesta_given(s, &member_type, nth(2), GESTA_VALUE(joined, .login = "bob", .team = "red"));
    return s;
}

static void assert_report(gesta_scenario *s, const char *expected)
{
    char *text = NULL;
    size_t size = 0;
    FILE *report = open_memstream(&text, &size);
    bool passed = gesta_scenario_end(s, report);
    assert_int_equal(fclose(report), 0);
    assert_string_equal(text, expected);
    assert_int_equal(passed, !*expected);
    free(text);
}

static void expected_events_replies_and_no_ops_pass(void **state)
{
    gesta_scenario *s = with_ada_and_bob(*state);
    gesta_when(s, GESTA_VALUE(swap, nth(1), nth(2)));
    gesta_then(s, &member_type, nth(1), NAMED(renamed, "bob"));
    gesta_then(s, &member_type, nth(2), NAMED(renamed, "ada"));
    assert_report(s, "");

    s = gesta_scenario_new(*state);
    gesta_when(s, PAY(0, 1, 5));
    gesta_then(s, &wallet_type, nth(1), GESTA_VALUE(moved, .amount = 5));
    gesta_then_reply(s, GESTA_VALUE(wallet, 5));
    assert_report(s, "");

    s = with_ada_and_bob(*state);
    gesta_when(s, RENAME(1, "ada"));
    assert_report(s, "");
}

static void given_events_hold_and_release_their_keys(void **state)
{
    gesta_scenario *s = with_ada_and_bob(*state);
    gesta_given(s, &member_type, nth(1), NAMED(renamed, "bob")); /* a swap, in two steps */
    gesta_given(s, &member_type, nth(2), NAMED(renamed, "ada"));
    gesta_when(s, JOIN(3, "ADA"));
    gesta_then_refused(s, &login_taken);
    assert_report(s, "");

    s = with_ada_and_bob(*state);
    gesta_given(s, &member_type, nth(1), GESTA_EMPTY(closed));
    gesta_when(s, JOIN(3, "ADA"));
    gesta_then(s, &member_type, nth(3), GESTA_VALUE(joined, .login = "ADA"));
    assert_report(s, "");
}

static gesta_status look_around(gesta_unit *unit, UNUSED void *argument)
{
    gesta_id ids[4] = {0};
    gesta_ref owner = gesta_owner(unit, LOGIN("Bob"));
    gesta_ref nobody = gesta_owner(unit, LOGIN("eve"));
    int64_t count = gesta_count(unit, TEAM("red"));
    size_t first_page = gesta_members(unit, TEAM("red"), nth(0), ids, 1);
    size_t second_page = gesta_members(unit, TEAM("red"), ids[0], ids, 4);
    if (gesta_unit_status(unit, NULL))
        return GESTA_OK;

    assert_ptr_equal(owner.type, &member_type);
    assert_true(gesta_id_equal(owner.id, nth(2)));
    assert_null(nobody.type);
    assert_int_equal(count, 2);
    assert_int_equal(first_page, 1);
    assert_int_equal(second_page, 1);
    assert_true(gesta_id_equal(ids[0], nth(2)));
    return gesta_emit(unit, gesta_create(unit, &wallet_type, gesta_new_id(unit)),
                      GESTA_VALUE(moved, .amount = gesta_now(unit).unix_us));
}

static void look_ups_ids_and_time_are_those_of_the_scenario(void **state)
{
    gesta_scenario *s = with_ada_and_bob(*state);
    gesta_given_time(s, (gesta_time){42});
    gesta_when(s, SCRIPT(look_around, NULL));
    gesta_then(s, &wallet_type, gesta_scenario_id(0), GESTA_VALUE(moved, .amount = 42));
    assert_report(s, "");
}

static void a_difference_is_shown_line_by_line(void **state)
{
    gesta_scenario *s = gesta_scenario_new(*state);
    gesta_given(s, &wallet_type, nth(1), GESTA_VALUE(moved, .amount = 9));
    gesta_when(s, PAY(1, 1, 5));
    gesta_then(s, &wallet_type, nth(1), GESTA_VALUE(moved, .amount = -5));
    gesta_then(s, &wallet_type, nth(1), GESTA_VALUE(moved, .amount = 6));
    gesta_then_reply(s, GESTA_VALUE(wallet, 10));
    assert_report(s, "Pay did not go as expected (- expected, + actual):\n"
                     "  Wallet " ONE ": Moved {\"amount\":-5}\n"
                     "- Wallet " ONE ": Moved {\"amount\":6}\n"
                     "+ Wallet " ONE ": Moved {\"amount\":5}\n"
                     "- reply: Wallet {\"balance\":10}\n"
                     "+ reply: Wallet {\"balance\":9}\n");

    s = with_ada_and_bob(*state);
    gesta_when(s, RENAME(1, "bob"));
    assert_report(s, "Rename did not go as expected (- expected, + actual):\n"
                     "- no events\n"
                     "+ refused: LoginTaken\n"
                     "  (LoginTaken: another aggregate holds this key of \"UniqueLogin\")\n");

    s = with_ada_and_bob(*state);
    gesta_when(s, RENAME(1, "ada"));
    gesta_then_fails(s, GESTA_NOT_FOUND);
    assert_report(s, "Rename did not go as expected (- expected, + actual):\n"
                     "- fails: NotFound\n"
                     "+ no events\n");
}

static void a_mistaken_scenario_never_passes(void **state)
{
    assert_report(
        with_ada_and_bob(*state),
        "the scenario could not run: gesta_scenario_end() must come after gesta_when()\n");
    gesta_scenario *s = with_ada_and_bob(*state);
    gesta_given(s, &member_type, nth(2), NAMED(renamed, "ada"));
    gesta_when(s, RENAME(1, "ada"));
    assert_report(s, "the scenario could not run: the given events leave " ONE
                     " and 00000000-0000-0000-0000-000000000002 with one key of \"UniqueLogin\"\n");
    s = with_ada_and_bob(*state);
    gesta_given(s, &wallet_type, nth(1), GESTA_EMPTY(closed));
    gesta_when(s, RENAME(1, "ada"));
    assert_false(gesta_scenario_end(s, NULL));
    assert_false(gesta_scenario_end(gesta_scenario_new(NULL), NULL));
}

static gesta_status do_nothing(UNUSED gesta_sets *sets, UNUSED const void *state)
{
    return GESTA_OK;
}

static gesta_status claim_email(gesta_sets *sets, UNUSED const gesta_event *event)
{
    return gesta_set_insert(sets, GESTA_VALUE(unique_email, "a"));
}

static void apply_nothing(UNUSED void *state, UNUSED gesta_value event, UNUSED gesta_arena *arena)
{
}

/* Gives a part of the message for the nth mistake, or NULL past the last. */
static const char *miswire(gesta_domain *domain, int n)
{
    static const gesta_type twin = {"Member", 0, NULL, 0};
    switch (n) {
    case 0:
        gesta_aggregate(domain, &twin, apply_nothing, GESTA_TYPES(&closed_type));
        return "two aggregate types are named \"Member\"";
    case 1:
        gesta_aggregate(domain, &closed_type, apply_nothing, GESTA_TYPES(&twin, &member_type));
        return "two event types named";
    case 2:
        gesta_index(domain, &joined_type, &by_team_type);
        return "call gesta_aggregate() for it first";
    case 3:
        gesta_index(domain, &wallet_type, &by_team_type);
        return "only a constraint";
    case 4:
        gesta_index(domain, &member_type, &by_team_type);
        return "declared twice";
    case 5:
        gesta_constraint(domain, &wallet_type, &unique_login_type, &login_taken);
        return "nothing gives set \"UniqueLogin\" its keys";
    case 6:
        gesta_constraint(domain, &wallet_type, &joined_type, &login_taken);
        return "GESTA_FOLDED";
    case 7:
        gesta_on_event(domain, &wallet_type, &joined_type, claim_email);
        return "not among the events";
    case 8:
        gesta_on_state(domain, &member_type, do_nothing, GESTA_TYPES(&by_team_type));
        return "two state handlers";
    case 9:
        gesta_on_event(domain, &member_type, &joined_type, claim_email);
        return "belongs to its state handler";
    case 10:
        gesta_on_command(domain, &pay_type, NULL);
        return "NULL handler";
    case 11:
        gesta_revision(domain, &pay_type, 1);
        return "has not been declared";
    case 12:
        assert_false(gesta_scenario_end(gesta_scenario_new(domain), NULL));
        gesta_index(domain, &wallet_type, &unique_email_type);
        return "after the domain was put to use";
    default:
        return NULL;
    }
}

static void each_wiring_mistake_is_named(UNUSED void **state)
{
    for (int n = 0;; n++) {
        gesta_domain *domain = club_new();
        const char *cause = miswire(domain, n);
        char text[1024] = "";
        FILE *report = fmemopen(text, sizeof text, "w");
        gesta_scenario *s = with_ada_and_bob(domain);
        gesta_when(s, RENAME(1, "ada"));
        assert_int_equal(gesta_scenario_end(s, report), cause == NULL);
        assert_int_equal(fclose(report), 0);
        gesta_domain_free(domain);
        if (!cause)
            break;
        assert_contains(text, cause);
    }
}

static int set_up(void **state)
{
    *state = club_new();
    return 0;
}

static int tear_down(void **state)
{
    gesta_domain_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expected_events_replies_and_no_ops_pass),
        cmocka_unit_test(given_events_hold_and_release_their_keys),
        cmocka_unit_test(look_ups_ids_and_time_are_those_of_the_scenario),
        cmocka_unit_test(a_difference_is_shown_line_by_line),
        cmocka_unit_test(a_mistaken_scenario_never_passes),
        cmocka_unit_test(each_wiring_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
