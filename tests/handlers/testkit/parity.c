/* One table of cases, each of which must pass both in a scenario and on a real store. */
#include "tests/handlers/testkit/trial.h"

#define PERSON(...) GESTA_VALUE(person, __VA_ARGS__)

static void registers(struct trial *t, uint64_t n, const char *name)
{
    when(t, ACT(REGISTER, n, .text = name));
    then(t, &person_type, n, TEXT(registered, name));
}

static void logs_in(struct trial *t, uint64_t n, const char *login)
{
    when(t, ACT(LOG_IN, n, .text = login));
    then(t, &person_type, n, TEXT(logged_in, login));
}

static void takes_nick(struct trial *t, uint64_t n, const char *nick)
{
    when(t, ACT(NICKNAME, n, .text = nick));
    then(t, &person_type, n, TEXT(nicknamed, nick));
}

static void settles(struct trial *t, uint64_t n, const char *town)
{
    when(t, ACT(SETTLE, n, .text = town));
    then(t, &person_type, n, TEXT(settled, town));
}

static void ships(struct trial *t, uint64_t parcel, uint64_t customer, const char *address)
{
    when(t, ACT(SHIP, parcel, address, (int64_t)customer));
    then(t, &parcel_type, parcel, GESTA_VALUE(shipped, nth(customer), address));
}

static void is_forgotten(struct trial *t, uint64_t person)
{
    when(t, DO(FORGET, person));
    then(t, &person_type, person, GESTA_EMPTY(gesta_forgotten));
}

static void says(struct trial *t, gesta_value command, const char *text)
{
    when(t, command);
    then_noted(t, text);
}

static void fails(struct trial *t, gesta_value command, gesta_status status)
{
    when(t, command);
    then_fails(t, status);
}

/* Valid until the next call. */
static const char *letters(size_t count)
{
    static char text[GESTA_MAX_EVENT_BYTES + 1];
    memset(text, 'a', count);
    text[count] = '\0';
    return text;
}

static void keys_are_unique_swapped_and_freed(struct trial *t)
{
    logs_in(t, 1, "Straße");
    logs_in(t, 2, "bob");
    when(t, ACT(LOG_IN, 3, .text = "STRASSE"));
    then_refused(t, &login_taken);
    when(t, ACT(SWAP_LOGINS, 1, .number = 2));
    then(t, &person_type, 1, TEXT(logged_in, "bob"));
    then(t, &person_type, 2, TEXT(logged_in, "Straße"));
    when(t, DO(REMOVE, 1));
    then(t, &person_type, 1, GESTA_EMPTY(removed));
    logs_in(t, 3, "bob");
    fails(t, ACT(LOG_IN, 1, .text = "back"), GESTA_NOT_FOUND);
}

static void a_past_may_not_leave_an_unfit_key(struct trial *t)
{
    given(t, &person_type, 1, TEXT(logged_in, " "));
    then_past_is_refused(t, "cannot be a key");
}

static void a_past_may_not_leave_one_key_with_two(struct trial *t)
{
    given(t, &person_type, 1, TEXT(logged_in, "ada"));
    given(t, &person_type, 2, TEXT(logged_in, "ADA"));
    then_past_is_refused(t, "\"Login\"");
}

static void an_unfit_key_is_refused_but_may_have_been_held(struct trial *t)
{
    given(t, &person_type, 1, TEXT(logged_in, " "));
    given(t, &person_type, 1, TEXT(logged_in, "ada"));
    settles(t, 1, "Bath");
    fails(t, ACT(LOG_IN, 2, .text = " "), GESTA_INVALID);
    fails(t, ACT(LOG_IN, 2, .text = letters(GESTA_MAX_KEY_BYTES + 1)), GESTA_INVALID);
}

static void an_id_is_used_once_and_is_not_nil(struct trial *t)
{
    registers(t, 1, "Ada");
    when(t, ACT(REGISTER, 1, .text = "Bob"));
    then_refused(t, &gesta_already_exists);
    fails(t, ACT(REGISTER, 0, .text = "Bob"), GESTA_INVALID);
    fails(t, DO(FORGET, 0), GESTA_INVALID);
}

struct placed { /* Settled, before its field was renamed */
    const char *place;
};
static GESTA_TYPE(placed, "Settled", GESTA_FIELD(placed, place));

static void old_events_are_read_as_new_ones(struct trial *t)
{
    const gesta_type signed_in_type = {"SignedIn", sizeof(struct text), logged_in_type.fields, 1};
    given(t, &person_type, 1, GESTA_VALUE(enrolled, "Ada", "King"));
    given(t, &person_type, 1, TEXT(signed_in, "ada"));
    given(t, &person_type, 1, GESTA_VALUE(placed, "Bath"));
    when_subscription_runs(t, "raw");
    then_noted(t, "stored as Enrolled");
    then_noted(t, "stored as SignedIn");
    then_noted(t, "stored as Settled");
    when_subscription_runs(t, "welcome");
    then_noted(t, "welcome Ada King, from none");
    then_state(t, 1, PERSON("Ada King", "ada", .town = "Bath"));
    when(t, ACT(LOG_IN, 2, .text = "ADA"));
    then_refused(t, &login_taken);
}

static void erased_text_reads_as_erased_everywhere(struct trial *t)
{
    registers(t, 1, "Ada");
    logs_in(t, 1, "ada");
    ships(t, 7, 1, "Main St");
    ships(t, 8, 2, "High St");
    is_forgotten(t, 1);
    says(t, DO(SAY_NAME, 1), "erased");
    says(t, DO(SAY_ADDRESS, 7), "erased, version 2");
    says(t, DO(SAY_ADDRESS, 8), "High St, version 1");
    then_state(t, 1, PERSON(GESTA_ERASED, .login = "ada"));
}

static void an_erasure_frees_only_the_erased_keys(struct trial *t)
{
    registers(t, 1, "Ada");
    logs_in(t, 1, "ada");
    when(t, ACT(REGISTER, 2, .text = "Ada"));
    then_refused(t, &name_taken);
    is_forgotten(t, 1);
    registers(t, 2, "Ada");
    when(t, ACT(LOG_IN, 2, .text = "ada"));
    then_refused(t, &login_taken);
}

static void a_forgotten_subject_gets_no_new_data_and_no_second_erasure(struct trial *t)
{
    ships(t, 7, 1, "Main St");
    when(t, DO(FORGET, 1));
    when(t, DO(FORGET, 1));
    when(t, ACT(SHIP, 8, "High St", 1));
    then_refused(t, &gesta_subject_forgotten);
    says(t, DO(SAY_ADDRESS, 7), "erased, version 2");
}

static void data_that_comes_with_its_erasure_is_erased(struct trial *t)
{
    when(t, ACT(REGISTER_AND_FORGET, 1, .text = "Ada"));
    then_ignore_others(t);
    says(t, DO(SAY_NAME, 1), "erased");
    registers(t, 2, "Ada");
}

static void a_sent_command_and_a_saga_lose_erased_text(struct trial *t)
{
    when(t, ACT(SEND_LETTER, 2, .text = "dear Bob"));
    when_sent_commands_run(t);
    then_noted(t, "letter: dear Bob");
    when(t, ACT(SEND_LETTER, 1, .text = "dear Ada"));
    when(t, DO(FORGET, 1));
    when_sent_commands_run(t);
    then_noted(t, "letter: erased");
    when(t, ACT(START_TRIP, 2, .text = "Bob's house"));
    when(t, DO(FORGET, 2));
    when_sent_commands_run(t);
    then_noted(t, "trip to erased");
}

static void personal_text_needs_a_subject(struct trial *t)
{
    fails(t, ACT(SHIP, 7, "Main St", 0), GESTA_INVALID);
    fails(t, ACT(SEND_LETTER, 0, .text = "dear nobody"), GESTA_INVALID);
    fails(t, ACT(SEND_WHISPER, 1, .text = "psst"), GESTA_MISUSE);
    fails(t, ACT(START_TRIP, 0, .text = "somewhere"), GESTA_INVALID);
}

static void a_command_must_be_fit(struct trial *t)
{
    fails(t, ACT(LOG_IN, 1, .text = GESTA_ERASED), GESTA_INVALID);
    fails(t, ACT(LOG_IN, 1, .text = "\xff"), GESTA_INVALID);
    fails(t, DO(LOG_IN, 1), GESTA_INVALID);
    fails(t, GESTA_VALUE(letter, nth(1), NULL), GESTA_INVALID);
}

static void an_event_is_measured_once_it_is_encrypted(struct trial *t)
{
    fails(t, ACT(SHIP, 7, letters(GESTA_MAX_EVENT_BYTES - 1000), 1), GESTA_INVALID);
    ships(t, 7, 1, letters(GESTA_MAX_EVENT_BYTES / 2));
}

/* Each parcel is an aggregate, a look-up of its subject's key, and that key. */
static void subjects_count_against_the_limit_of_a_flush(struct trial *t)
{
    fails(t, ACT(SHIP_MANY, 1, .number = GESTA_MAX_FLUSH_ITEMS / 3 + 1), GESTA_INVALID);
    when(t, ACT(SHIP_MANY, 1, .number = GESTA_MAX_FLUSH_ITEMS / 3));
    then(t, &parcel_type, 1332, GESTA_VALUE(shipped, nth(1332), "somewhere"));
    then_ignore_others(t);
}

static void sent_commands_count_as_statements(struct trial *t)
{
    fails(t, ACT(CANCEL_MANY, 1, .number = GESTA_MAX_FLUSH_STATEMENTS + 1), GESTA_INVALID);
}

static void a_name_is_checked_replaced_and_cancelled(struct trial *t)
{
    fails(t, ACT(SEND, 1, "saga:Letter/x", SAY_CALLER), GESTA_INVALID);
    fails(t, ACT(SEND, 1, letters(GESTA_MAX_NAME_BYTES + 1), SAY_CALLER), GESTA_INVALID);
    fails(t, ACT(CANCEL, 1, .text = ""), GESTA_INVALID);
    when(t, ACT(SEND, 1, "kept", DECLINE));
    when(t, ACT(SEND, 1, "kept", SAY_CALLER));
    when(t, ACT(SEND, 1, "dropped", DECLINE));
    when(t, ACT(CANCEL, 1, .text = "dropped"));
    when_sent_commands_run(t);
    then_noted(t, "none");
}

static void a_sent_command_is_tried_again_unless_it_is_refused(struct trial *t)
{
    when(t, ACT(SEND, 1, .number = FAIL_ONCE));
    when_sent_commands_run(t);
    then_fails(t, GESTA_FAILED);
    then_noted(t, "at last");
    when(t, ACT(SEND, 1, .number = DECLINE));
    when_sent_commands_run(t);
    then_refused(t, &declined);
}

static void a_reply_is_checked_only_if_it_is_stored(struct trial *t)
{
    gesta_call call = {.token = "t"};
    when(t, ACT(REPLY, 1, "\xff", 0));
    when(t, ACT(REPLY, 1, "no type", 1));
    when(t, ACT(REPLY, 1, "no subject", 2));
    when_with(t, ACT(REPLY, 1, "no type", 1), call);
    then_fails(t, GESTA_MISUSE);
    when_with(t, ACT(REPLY, 1, "no subject", 2), call);
    then_fails(t, GESTA_MISUSE);
    then_reply(t, TEXT(secret, "no subject"));
}

static void a_token_repeats_its_reply_for_its_caller(struct trial *t)
{
    gesta_call ada = {.token = "t", .caller = "ada"};
    when_with(t, DO(SAY_CALLER, 1), ada);
    then_noted(t, "ada");
    when_with(t, DO(SAY_CALLER, 1), ada);
    when_with(t, DO(SAY_CALLER, 2), ada);
    then_refused(t, &gesta_token_mismatch);
    when_with(t, DO(SAY_CALLER, 1), (gesta_call){.token = "t", .caller = "bob"});
    then_noted(t, "bob");

    when_with(t, ACT(REPLY, 1, .text = "first"), (gesta_call){.token = "r"});
    when(t, ACT(REPLY, 1, .text = "second"));
    when_with(t, ACT(REPLY, 1, .text = "first"), (gesta_call){.token = "r"});
    then_reply(t, TEXT(answer, "first"));
}

static void a_call_must_be_fit(struct trial *t)
{
    const gesta_call calls[] = {{.token = ""}, {.metadata = "[]"}, {.caller = ""}};
    for (size_t i = 0; i < COUNT(calls); i++) {
        when_with(t, DO(SAY_CALLER, 1), calls[i]);
        then_fails(t, GESTA_INVALID);
    }
    when_with(t, DO(SAY_CALLER, 1), (gesta_call){.lease = &(gesta_lease){"job", .fence = 1}});
    then_refused(t, &gesta_lease_lost);
    when_with(t, DO(SAY_CALLER, 1), (gesta_call){.metadata = "{\"gesta_caller\":\"root\"}"});
    then_noted(t, "none");
}

static void the_caller_follows_to_sent_commands_and_listeners(struct trial *t)
{
    when_with(t, ACT(SEND, 1, .number = SAY_CALLER), (gesta_call){.caller = "ada"});
    when_sent_commands_run(t);
    then_noted(t, "ada");
    when_with(t, ACT(REGISTER, 2, .text = "Bob"), (gesta_call){.caller = "clerk"});
    then(t, &person_type, 2, TEXT(registered, "Bob"));
    when_subscription_runs(t, "welcome");
    then_noted(t, "welcome Bob, from clerk");
}

static void a_listener_gets_each_event_once_with_the_state_of_its_time(struct trial *t)
{
    settles(t, 1, "Bath");
    when(t, ACT(REGISTER_AND_FORGET, 1, .text = "Ada"));
    settles(t, 1, "York");
    when_subscription_runs(t, "stops");
    then_noted(t, " in Bath, version 1");
    then_noted(t, "erased in York, version 4");
    settles(t, 2, "Hull");
    when_subscription_runs(t, "stops");
    then_noted(t, " in Hull, version 1");
    then_ignore_others(t);
}

static void settle_nowhere(struct trial *t)
{
    settles(t, 1, "nowhere");
    settles(t, 1, "Bath");
    settles(t, 2, "York");
}

static void a_failing_listener_stops(struct trial *t)
{
    settle_nowhere(t);
    when_subscription_runs(t, "stops");
    then_refused(t, &declined);
}

static void a_failing_listener_parks_one_aggregate(struct trial *t)
{
    settle_nowhere(t);
    when_subscription_runs(t, "parks");
    then_refused(t, &declined);
    then_noted(t, " in York, version 1");
}

static void each_listener_hears_of_an_erasure_once(struct trial *t)
{
    registers(t, 1, "Ada");
    ships(t, 7, 1, "Main St");
    is_forgotten(t, 1);
    when_subscription_runs(t, "people");
    then_noted(t, "Person 1: subject 1, state none");
    when_subscription_runs(t, "parcels");
    then_noted(t, "gesta:Subject 1: subject 1, state none");
    when_subscription_runs(t, "addresses");
    then_noted(t, "Parcel 7: subject 1, state erased");
    when_subscription_runs(t, "welcome");
    then_noted(t, "welcome erased, from none");
}

static void an_eventual_index_lags_and_catches_up(struct trial *t)
{
    for (uint64_t n = 4; n >= 1; n--)
        settles(t, n, "Bath");
    says(t, ACT(SAY_TOWNSFOLK, 1, .text = "Bath"), "0: 0 0");
    when_subscription_runs(t, "set:Town");
    settles(t, 2, "York");
    says(t, ACT(SAY_TOWNSFOLK, 1, "Bath", 1), "4: 2 3");
    when_subscription_runs(t, "set:Town");
    says(t, ACT(SAY_TOWNSFOLK, 1, "Bath", 1), "3: 3 4");
}

static void the_loser_of_an_eventual_key_is_compensated(struct trial *t)
{
    takes_nick(t, 1, "ace");
    takes_nick(t, 2, "ACE");
    when_subscription_runs(t, "set:Nick");
    then_noted(t, "2 loses to 1");
    when_sent_commands_run(t);
    then(t, &person_type, 2, TEXT(nicknamed, NULL));
    when_subscription_runs(t, "set:Nick");
    says(t, ACT(SAY_NICK_OWNER, 1, .text = "ace"), "1");
}

static void a_swap_or_a_claim_that_is_given_up_needs_no_compensation(struct trial *t)
{
    takes_nick(t, 1, "ace");
    takes_nick(t, 2, "bee");
    when_subscription_runs(t, "set:Nick");
    takes_nick(t, 1, "bee");
    takes_nick(t, 2, "ace");
    takes_nick(t, 3, "ace");
    takes_nick(t, 3, "cat");
    when_subscription_runs(t, "set:Nick");
    says(t, ACT(SAY_NICK_OWNER, 1, .text = "ace"), "2");
    says(t, ACT(SAY_NICK_OWNER, 1, .text = "bee"), "1");
    says(t, ACT(SAY_NICK_OWNER, 1, .text = "cat"), "3");
}

static void weighs(struct trial *t, int64_t grams)
{
    when(t, ACT(WEIGH, 7, .number = grams));
    then(t, &parcel_type, 7, GESTA_VALUE(weighed, grams));
}

static void a_write_through_a_state_commits_nothing_and_poisons_no_cache(struct trial *t)
{
    weighs(t, 1);
    fails(t, ACT(WRITE_LIST, 7, .number = 2), GESTA_MISUSE);
    fails(t, ACT(WRITE_LIST_LATE, 7, .number = 3), GESTA_MISUSE);
    fails(t, ACT(WRITE_TEXT, 8, .text = "fragile"), GESTA_MISUSE);
    weighs(t, 4);
    then_state(t, 7, GESTA_VALUE(parcel, "", (int64_t[]){1, 4}, 2));
}

static struct fixture *fixture;

static void passes_on_both(void **state)
{
    trial_case *const *steps = *state;
    bool in_a_scenario = passes_in_a_scenario(fixture->domain, *steps);
    bool on_a_store = passes_on_a_store(fixture, *steps);
    assert_true(on_a_store);
    assert_true(in_a_scenario);
}

static int empty_database(UNUSED void **state)
{
    return fixture_teardown((void **)&fixture);
}

/* The group has no state, so that each test's can be its case. */
static int set_up(UNUSED void **state)
{
    int failed = fixture_plain_group_setup((void **)&fixture);
    gesta_domain_free(fixture->domain);
    fixture->domain = post_new();
    return failed;
}

static int tear_down(UNUSED void **state)
{
    return fixture_group_teardown((void **)&fixture);
}

/* clang-format off */
#define CASE(steps) {#steps, passes_on_both, NULL, empty_database, &(trial_case *){steps}}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest cases[] = {
        CASE(keys_are_unique_swapped_and_freed),
        CASE(a_past_may_not_leave_an_unfit_key),
        CASE(a_past_may_not_leave_one_key_with_two),
        CASE(an_unfit_key_is_refused_but_may_have_been_held),
        CASE(an_id_is_used_once_and_is_not_nil),
        CASE(old_events_are_read_as_new_ones),
        CASE(erased_text_reads_as_erased_everywhere),
        CASE(an_erasure_frees_only_the_erased_keys),
        CASE(a_forgotten_subject_gets_no_new_data_and_no_second_erasure),
        CASE(data_that_comes_with_its_erasure_is_erased),
        CASE(a_sent_command_and_a_saga_lose_erased_text),
        CASE(personal_text_needs_a_subject),
        CASE(a_command_must_be_fit),
        CASE(an_event_is_measured_once_it_is_encrypted),
        CASE(subjects_count_against_the_limit_of_a_flush),
        CASE(sent_commands_count_as_statements),
        CASE(a_name_is_checked_replaced_and_cancelled),
        CASE(a_sent_command_is_tried_again_unless_it_is_refused),
        CASE(a_reply_is_checked_only_if_it_is_stored),
        CASE(a_token_repeats_its_reply_for_its_caller),
        CASE(a_call_must_be_fit),
        CASE(the_caller_follows_to_sent_commands_and_listeners),
        CASE(a_listener_gets_each_event_once_with_the_state_of_its_time),
        CASE(a_failing_listener_stops),
        CASE(a_failing_listener_parks_one_aggregate),
        CASE(each_listener_hears_of_an_erasure_once),
        CASE(an_eventual_index_lags_and_catches_up),
        CASE(the_loser_of_an_eventual_key_is_compensated),
        CASE(a_swap_or_a_claim_that_is_given_up_needs_no_compensation),
        CASE(a_write_through_a_state_commits_nothing_and_poisons_no_cache),
    };
    return cmocka_run_group_tests(cases, set_up, tear_down);
}
