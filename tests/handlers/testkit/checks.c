/* What only a scenario has: partial expectations, failing reads, and the comparison with a replay.
 */
#include "tests/handlers/testkit/post.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEVEN "00000000-0000-0000-0000-000000000007"
#define HEADING "Act did not go as expected (- expected, + actual):\n"

static char report[4096];

/* Leaves its report in `report`. */
static bool ends_well(gesta_scenario *s)
{
    memset(report, 0, sizeof report);
    FILE *file = fmemopen(report, sizeof report - 1, "w");
    bool has_passed = gesta_scenario_end(s, file);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(has_passed, !*report);
    return has_passed;
}

#define assert_passes(s) assert_string_equal((ends_well(s), report), "")
#define assert_fails_with(s, part) assert_contains((ends_well(s), report), part)

static gesta_scenario *weighed_thrice(gesta_domain *domain)
{
    gesta_scenario *s = gesta_scenario_new(domain);
    for (int64_t grams = 1; grams <= 3; grams++)
        gesta_when(s, ACT(WEIGH, 7, .number = grams));
    return s;
}

static void then_weighed(gesta_scenario *s, int64_t grams)
{
    gesta_then(s, &parcel_type, nth(7), GESTA_VALUE(weighed, grams));
}

static void other_events_are_ignored_only_on_request_and_in_order(void **state)
{
    gesta_scenario *s = weighed_thrice(*state);
    then_weighed(s, 2);
    assert_false(ends_well(s));

    s = weighed_thrice(*state);
    gesta_then_ignore_others(s);
    then_weighed(s, 1);
    then_weighed(s, 3);
    assert_passes(s);

    s = weighed_thrice(*state);
    gesta_then_ignore_others(s);
    then_weighed(s, 3);
    then_weighed(s, 1);
    assert_false(ends_well(s));
}

static void a_failure_is_never_ignored(void **state)
{
    gesta_scenario *s = weighed_thrice(*state);
    gesta_when(s, DO(DECLINE, 1));
    gesta_then_ignore_others(s);
    assert_fails_with(s, "+ refused: Declined\n");

    /* The report blames neither what was found nor what was to be ignored. */
    s = weighed_thrice(*state);
    gesta_when(s, DO(DECLINE, 1));
    then_weighed(s, 2);
    gesta_then_ignore_others(s);
    assert_fails_with(s, HEADING "  Parcel " SEVEN ": Weighed {\"grams\":2}\n"
                                 "+ refused: Declined\n");
}

static void a_state_is_taken_where_it_is_expected(void **state)
{
    gesta_scenario *s = weighed_thrice(*state);
    gesta_then_state(s, nth(7), GESTA_VALUE(parcel, "", (int64_t[]){1, 2, 3}, 3));
    gesta_then_state(s, nth(8), GESTA_VALUE(parcel, .address = ""));
    gesta_when(s, ACT(WEIGH, 7, .number = 4));
    gesta_then_ignore_others(s);
    assert_passes(s);

    s = weighed_thrice(*state);
    gesta_then_state(s, nth(7), GESTA_VALUE(parcel, "", (int64_t[]){1}, 1));
    gesta_then_ignore_others(s);
    assert_false(ends_well(s));
    assert_string_equal(report,
                        HEADING "- Parcel " SEVEN " is {\"address\":\"\",\"weights\":[1]}\n"
                                "+ Parcel " SEVEN " is {\"address\":\"\",\"weights\":[1,2,3]}\n");

    s = weighed_thrice(*state);
    gesta_then_state(s, nth(7), GESTA_VALUE(weighed, 1));
    assert_fails_with(s, "could not run");
}

static gesta_scenario *sent_twice(gesta_domain *domain)
{
    gesta_scenario *s = gesta_scenario_new(domain);
    gesta_when(s, ACT(SEND_LETTER, 7, .text = "hello"));
    gesta_when(s, ACT(SEND, 1, "timer", DECLINE));
    gesta_when(s, ACT(START_TRIP, 1, .text = "away"));
    return s;
}

static void sent_commands_are_compared_in_plain_text_with_their_schedules(void **state)
{
    gesta_value letter = GESTA_VALUE(letter, nth(7), "hello");
    gesta_scenario *s = sent_twice(*state);
    gesta_then_sent(s, letter, NULL);
    gesta_then_sent(s, DO(DECLINE, 1), &(gesta_schedule){.name = "timer"});
    assert_passes(s);

    s = sent_twice(*state);
    gesta_then_sent(s, letter, NULL);
    assert_fails_with(s, ", named \"timer\"\n");

    s = sent_twice(*state);
    gesta_then_sent(s, letter, NULL);
    gesta_then_ignore_others(s);
    assert_passes(s);

    s = sent_twice(*state);
    gesta_then_sent(s, letter, &(gesta_schedule){.after_ms = 5});
    gesta_then_ignore_others(s);
    assert_fails_with(s, "- sent: Letter {\"to\":\"" SEVEN "\",\"text\":\"hello\"}, after 5 ms\n");
}

static void a_reply_is_expected_without_its_events(void **state)
{
    for (int is_right = 0; is_right <= 1; is_right++) {
        gesta_scenario *s = weighed_thrice(*state);
        gesta_when(s, ACT(REPLY, 1, .text = "yes"));
        gesta_then_reply(s, TEXT(answer, is_right ? "yes" : "no"));
        gesta_then_ignore_others(s);
        assert_int_equal(ends_well(s), is_right);
    }
}

static void given_events_count_as_handled_unless_subscriptions_run_first(void **state)
{
    gesta_scenario *s = gesta_scenario_new(*state);
    gesta_given(s, &person_type, nth(1), TEXT(registered, "Ada"));
    gesta_given(s, &person_type, nth(1), TEXT(nicknamed, "ace"));
    gesta_given(s, &person_type, nth(2), TEXT(nicknamed, "ace"));
    gesta_when(s, ACT(SAY_NICK_OWNER, 1, .text = "ace"));
    gesta_when_subscriptions_run(s, NULL);
    gesta_then(s, &diary_type, DIARY, TEXT(noted, "1"));
    assert_passes(s);

    s = gesta_scenario_new(*state);
    gesta_when_subscriptions_run(s, "nobody");
    assert_fails_with(s, "no subscription \"nobody\"");
}

static void a_given_event_must_be_one_that_a_store_could_have(void **state)
{
    gesta_scenario *s = gesta_scenario_new(*state);
    gesta_given(s, &person_type, nth(1), GESTA_VALUE(weighed, 1));
    assert_fails_with(s, "gesta_given(): \"Weighed\" is not an event of aggregate \"Person\"");

    s = gesta_scenario_new(*state);
    gesta_given(s, &person_type, nth(1), GESTA_EMPTY(removed));
    gesta_given(s, &person_type, nth(1), TEXT(settled, "Bath"));
    assert_fails_with(s, "has been deleted");

    const gesta_type misshapen = {"Settled", sizeof(struct weighed), weighed_type.fields, 1};
    s = gesta_scenario_new(*state);
    gesta_given(s, &person_type, nth(1), (gesta_value){&misshapen, &(struct weighed){1}});
    assert_fails_with(s, "event 1 (\"Settled\") of Person");
}

static void a_token_expires_by_the_scenarios_clock(void **state)
{
    gesta_scenario *s = gesta_scenario_new(*state);
    const int64_t waits_ms[] = {24 * 3600 * 1000 - 1, 1, 0};
    for (size_t i = 0; i < COUNT(waits_ms); i++) {
        gesta_when_with(s, ACT(WEIGH, 7, .number = 1), &(gesta_call){.token = "t"});
        gesta_when_time_passes(s, waits_ms[i]);
    }
    then_weighed(s, 1);
    then_weighed(s, 1);
    assert_passes(s);
}

static void a_call_gets_its_list_of_failures(void **state)
{
    gesta_failures failures = {0};
    gesta_scenario *s = gesta_scenario_new(*state);
    gesta_when_with(s, ACT(SWAP_LOGINS, 1, .number = 2), &(gesta_call){.failures = &failures});
    gesta_then_fails(s, GESTA_NOT_FOUND);
    assert_passes(s);
    assert_int_equal(failures.count, 2);
    free(failures.errors);
}

/* The tests below add this command, or a listener, with a handler of their own. */
static GESTA_EMPTY_TYPE(probe, "Probe");
static gesta_domain *probing;
static int runs;

static gesta_scenario *probed(gesta_command_handler *handler, gesta_listener *listener)
{
    gesta_domain_free(probing);
    probing = post_new();
    gesta_on_command(probing, &probe_type, handler);
    if (listener)
        gesta_subscribe(probing, &(gesta_subscription){"probe", listener, .attempts = 3});

    runs = 0;
    gesta_scenario *s = gesta_scenario_new(probing);
    gesta_given(s, &parcel_type, nth(7), GESTA_VALUE(shipped, nth(1), "Main St"));
    gesta_given(s, &parcel_type, nth(7), GESTA_VALUE(weighed, 5));
    gesta_when(s, GESTA_EMPTY(probe));
    return s;
}

static char statuses[32];

/* Notes after which of its reads it had failed, and ignores that. */
static gesta_status read_thrice(gesta_unit *unit, UNUSED gesta_value command)
{
    char *next = statuses + strlen(statuses);
    const void *parcel = gesta_load(unit, &parcel_type, nth(7));
    *next++ = gesta_unit_status(unit, NULL) ? 'x' : '.';
    gesta_owner(unit, TEXT(login_key, "ada"));
    *next++ = gesta_unit_status(unit, NULL) ? 'x' : '.';
    gesta_count(unit, TEXT(town_key, "Bath"));
    *next++ = gesta_unit_status(unit, NULL) ? 'x' : '.';
    *next = ' ';
    gesta_emit(unit, parcel, GESTA_VALUE(weighed, 6));
    return GESTA_OK;
}

static void each_read_fails_once_and_only_the_last_run_counts(UNUSED void **state)
{
    gesta_scenario *s = probed(read_thrice, NULL);
    then_weighed(s, 6);
    assert_passes(s);
    assert_string_equal(statuses, "xxx .xx ..x ... ");
}

/* It stands for code that divides by the count. */
static gesta_status trust_the_state(gesta_unit *unit, UNUSED gesta_value command)
{
    const struct parcel *parcel = gesta_load(unit, &parcel_type, nth(7));
    if (!parcel->weight_count)
        (void)raise(SIGFPE);
    return GESTA_OK;
}

static gesta_status check_the_read(gesta_unit *unit, gesta_value command)
{
    gesta_load(unit, &parcel_type, nth(7));
    return gesta_unit_status(unit, NULL) ? GESTA_OK : trust_the_state(unit, command);
}

static gesta_status emit_one(gesta_unit *unit, UNUSED gesta_value command)
{
    return note(unit, "one");
}

static gesta_status trust_when_listening(gesta_unit *unit, const gesta_event *event)
{
    return trust_the_state(unit, event->body);
}

static bool crashes(gesta_command_handler *handler, gesta_listener *listener)
{
    pid_t child = fork();
    if (!child) {
        (void)signal(SIGFPE, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        gesta_scenario *s = probed(handler, listener);
        gesta_when_subscriptions_run(s, NULL);
        gesta_then_ignore_others(s);
        _exit(gesta_scenario_end(s, stderr) ? 0 : 1);
    }

    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGFPE));
    return status != 0;
}

static void code_that_trusts_a_failed_read_crashes_in_its_test(UNUSED void **state)
{
    assert_true(crashes(trust_the_state, NULL));
    assert_true(crashes(emit_one, trust_when_listening));
    assert_false(crashes(check_the_read, NULL));
}

static gesta_status capitalise(gesta_unit *unit, UNUSED gesta_value command)
{
    const struct parcel *parcel = gesta_load(unit, &parcel_type, nth(7));
    if (*parcel->address)
        parcel->address[1] = 'A';
    return GESTA_OK;
}

static void apply_by_a_global(void *state, UNUSED gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct weighed *)state)->grams = ++runs;
}

static gesta_status emit_to_a_scale(gesta_unit *unit, UNUSED gesta_value command)
{
    return gesta_emit(unit, gesta_get(unit, &weighed_type, nth(7)), GESTA_EMPTY(removed));
}

static void a_state_that_differs_from_a_replay_fails(void **state)
{
    gesta_scenario *s = weighed_thrice(*state);
    gesta_when(s, ACT(WRITE_LIST, 7, .number = 4));
    gesta_then_ignore_others(s);
    assert_fails_with(s, "Parcel " SEVEN ": weights[0]: differs from a replay");

    assert_fails_with(probed(capitalise, NULL), "address: differs from a replay");

    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &weighed_type, apply_by_a_global, GESTA_TYPES(&removed_type));
    gesta_on_command(domain, &probe_type, emit_to_a_scale);
    s = gesta_scenario_new(domain);
    gesta_when(s, GESTA_EMPTY(probe));
    gesta_then_ignore_others(s);
    assert_fails_with(s, "grams: differs from a replay");
    gesta_domain_free(domain);
}

static gesta_status answer_itself(gesta_unit *unit, UNUSED const gesta_event *event)
{
    return note(unit, "again");
}

static gesta_status be_busy_once(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return runs++ ? GESTA_OK : GESTA_BUSY;
}

static gesta_status fail_always(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    runs++;
    return GESTA_FAILED;
}

static void a_listener_waits_after_a_transient_failure_and_stops_after_others(UNUSED void **state)
{
    gesta_listener *const listeners[] = {be_busy_once, fail_always};
    for (size_t i = 0; i < COUNT(listeners); i++) {
        gesta_scenario *s = probed(emit_one, listeners[i]);
        gesta_when_subscriptions_run(s, "probe");
        assert_int_equal(runs, i ? 3 : 1);
        gesta_when_subscriptions_run(s, "probe");
        assert_int_equal(runs, i ? 3 : 2);
        gesta_then_fails(s, i ? GESTA_FAILED : GESTA_BUSY);
        gesta_then_ignore_others(s);
        assert_passes(s);
    }
}

static void a_listener_that_answers_itself_is_reported(UNUSED void **state)
{
    gesta_scenario *s = probed(emit_one, answer_itself);
    gesta_when_subscriptions_run(s, "probe");
    assert_fails_with(s, "does one answer its own?");
}

static gesta_status later_status;

static gesta_status fail_when_sent(gesta_unit *unit, gesta_value command)
{
    return runs++ ? later_status : gesta_send(unit, command, NULL, NULL);
}

static void a_sent_command_that_keeps_failing_is_listed_once(UNUSED void **state)
{
    const int64_t century_ms = 100LL * 365 * 24 * 3600 * 1000;
    const gesta_status failures[] = {GESTA_FAILED, GESTA_BUSY};
    for (size_t i = 0; i < COUNT(failures); i++) {
        later_status = failures[i];
        gesta_scenario *s = probed(fail_when_sent, NULL);
        gesta_when_time_passes(s, century_ms);
        gesta_then_fails(s, later_status);
        assert_passes(s);
        assert_int_equal(runs - 1, later_status == GESTA_FAILED ? 10 : 1000);
    }
}

static int set_up(void **state)
{
    *state = post_new();
    return 0;
}

static int tear_down(void **state)
{
    gesta_domain_free(*state);
    gesta_domain_free(probing);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_events_are_ignored_only_on_request_and_in_order),
        cmocka_unit_test(a_failure_is_never_ignored),
        cmocka_unit_test(a_state_is_taken_where_it_is_expected),
        cmocka_unit_test(sent_commands_are_compared_in_plain_text_with_their_schedules),
        cmocka_unit_test(a_reply_is_expected_without_its_events),
        cmocka_unit_test(given_events_count_as_handled_unless_subscriptions_run_first),
        cmocka_unit_test(a_given_event_must_be_one_that_a_store_could_have),
        cmocka_unit_test(a_token_expires_by_the_scenarios_clock),
        cmocka_unit_test(a_call_gets_its_list_of_failures),
        cmocka_unit_test(each_read_fails_once_and_only_the_last_run_counts),
        cmocka_unit_test(code_that_trusts_a_failed_read_crashes_in_its_test),
        cmocka_unit_test(a_state_that_differs_from_a_replay_fails),
        cmocka_unit_test(a_listener_waits_after_a_transient_failure_and_stops_after_others),
        cmocka_unit_test(a_listener_that_answers_itself_is_reported),
        cmocka_unit_test(a_sent_command_that_keeps_failing_is_listed_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
