/* Whichever allocation fails, a call succeeds or says so, and writes all or nothing. */
#include "tests/memory/school.h"

#include <stdlib.h>

static void a_scenario_with_its_wiring_passes_or_says_why(UNUSED void **state)
{
    struct pupil zoe = pupil_for(1);
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        char report[4096] = "";
        FILE *file = fmemopen(report, sizeof report - 1, "w");
        allocation_faults_begin(&allocation_faults);
        gesta_domain *domain = school_new();
        gesta_scenario *s = gesta_scenario_new(domain);
        gesta_given(s, &member_type, nth(2), GESTA_VALUE(joined, "bob", NULL, "red"));
        gesta_when(s, value_of(&zoe));
        gesta_when_time_passes(s, 1);
        gesta_then(s, &member_type, zoe.id, GESTA_VALUE(joined, zoe.login, NULL, "red"));
        gesta_then(s, &roll_type, zoe.id, value_of(&zoe));
        gesta_then_reply(s, value_of(&zoe));
        bool passed = gesta_scenario_end(s, file);
        gesta_domain_free(domain);
        allocation_faults_end(&allocation_faults);
        assert_int_equal(fclose(file), 0);
        if (!passed)
            assert_contains(report, "out of memory");
        assert_true(passed || allocation_faults.struck);
    }
}

static GESTA_EMPTY_TYPE(note, "Note");

static gesta_status no_keys(UNUSED gesta_sets *sets, UNUSED const void *state)
{
    return GESTA_OK;
}

/* Each round connects anew, so the domain is small. */
static void a_store_opens_whole_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    gesta_options options = {.dsn = fixture->db->dsn, .schema = "small"};
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &roll_type, call_roll, GESTA_TYPES(&note_type));
    gesta_index(domain, &roll_type, &by_team_type);
    gesta_on_state(domain, &roll_type, no_keys, GESTA_TYPES(&by_team_type));
    for (struct allocation_faults allocation_faults = {.is_brief = true};
         allocation_faults_next(&allocation_faults);) {
        gesta_store *store = NULL;
        allocation_faults_begin(&allocation_faults);
        gesta_status status = gesta_store_open(domain, &options, &store, &fixture->error);
        allocation_faults_end(&allocation_faults);
        assert_int_equal(allocation_faults_passed(&allocation_faults, status, &fixture->error),
                         store != NULL);
        if (store)
            assert_false(gesta_query_count(store, TEAM("red"), NULL, &(int64_t){0}, NULL));
        gesta_store_close(store);
    }
    gesta_domain_free(domain);
}

static void a_command_lands_with_its_keys_and_token_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    int64_t count = 0;
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        struct pupil pupil = pupil_for(allocation_faults.round);
        gesta_call call = {.token = pupil.login, .metadata = "{\"a\":1}", .correlation_id = "c"};
        gesta_value reply;
        allocation_faults_begin(&allocation_faults);
        gesta_status status =
            gesta_execute(fixture->store, value_of(&pupil), &call, &reply, &fixture->error);
        allocation_faults_end(&allocation_faults);
        count += allocation_faults_passed(&allocation_faults, status, &fixture->error);
        assert_string_equal(reply.data ? GESTA_AS(reply, pupil)->name : "", status ? "" : "Zoë");
        gesta_value_free(reply);
        assert_enrolled(fixture, "gesta", count);
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.token"), count);
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.subject"), count);
    }
}

static void a_repeat_gets_its_reply_and_a_rival_its_reason(void **state)
{
    struct fixture *fixture = *state;
    struct pupil zoe = pupil_for(1);
    gesta_call call = {.token = "t"};
    assert_string_equal(run_with(fixture, call, value_of(&zoe)), "Ok");
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        gesta_value reply;
        gesta_failures failures;
        gesta_error refusal;
        allocation_faults_begin(&allocation_faults);
        gesta_status status =
            gesta_execute(fixture->store, value_of(&zoe), &call, &reply, &fixture->error);
        gesta_status refused = gesta_execute(fixture->store, JOIN(2, zoe.login),
                                             &(gesta_call){.failures = &failures}, NULL, &refusal);
        allocation_faults_end(&allocation_faults);
        if (allocation_faults_passed(&allocation_faults, status, &fixture->error))
            assert_string_equal(GESTA_AS(reply, pupil)->name, "Zoë");
        assert_true(refusal.reason == &login_taken ||
                    !allocation_faults_passed(&allocation_faults, refused, &refusal));
        gesta_value_free(reply);
        free(failures.errors);
    }
    assert_enrolled(fixture, "gesta", 1);
}

/* Commands that build on each other: the balance tells whether a failed one was built on. */
static void each_command_of_a_batch_answers_for_itself(void **state)
{
    struct fixture *fixture = *state;
    int64_t balance = 0;
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        gesta_value commands[] = {PAY(0, 1, 1), PAY(0, 1, 1), PAY(0, 1, 1)};
        gesta_result results[COUNT(commands)];
        allocation_faults_begin(&allocation_faults);
        size_t failed =
            gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results);
        allocation_faults_end(&allocation_faults);
        for (gesta_result *each = results; each < results + COUNT(results); each++) {
            if (allocation_faults_passed(&allocation_faults, each->error.status, &each->error))
                assert_int_equal(GESTA_AS(each->reply, wallet)->balance, ++balance);
            else
                failed--;
            gesta_value_free(each->reply);
        }
        assert_int_equal(failed, 0);
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), balance);
    }
}

static void each_command_that_a_queue_takes_gets_its_result(void **state)
{
    struct fixture *fixture = *state;
    int64_t count = 0;
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        gesta_result results[2];
        gesta_queue *queue = NULL;
        size_t submitted = 0;
        size_t taken = 0;
        allocation_faults_begin(&allocation_faults);
        gesta_status status = gesta_queue_open(fixture->store, NULL, &queue, &fixture->error);
        for (; !status && submitted < COUNT(results); submitted += !status)
            status = gesta_queue_submit(queue, PAY(0, allocation_faults.round, 1),
                                        &(gesta_call){.metadata = "{}"}, NULL, &fixture->error);
        while (queue && taken < COUNT(results) && gesta_queue_next(queue, true, &results[taken]))
            taken++;
        gesta_queue_close(queue);
        allocation_faults_end(&allocation_faults);
        allocation_faults_passed(&allocation_faults, status, &fixture->error);
        assert_int_equal(taken, submitted);
        for (gesta_result *each = results; each < results + taken; each++) {
            count += allocation_faults_passed(&allocation_faults, each->error.status, &each->error);
            gesta_value_free(each->reply);
        }
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), count);
    }
}

static void a_flush_lands_with_its_look_ups_and_sql_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    int64_t count = 0;
    assert_runs(fixture, JOIN(1, "0", .team = "red"));
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        const char *login = text_of("%" PRId64, count + 1);
        gesta_unit *unit = NULL;
        allocation_faults_begin(&allocation_faults);
        gesta_status status = gesta_unit_open(fixture->store, NULL, &unit, &fixture->error);
        if (!status) {
            gesta_emit(unit, gesta_load(unit, &member_type, nth(1)), NAMED(renamed, login));
            gesta_sql(unit, "INSERT INTO line (amount) VALUES ($1)",
                      GESTA_VALUE(wallet, gesta_count(unit, TEAM("red"))), 1, NULL);
            status = gesta_unit_flush(unit, &fixture->error);
        }
        gesta_unit_close(unit);
        allocation_faults_end(&allocation_faults);
        count += allocation_faults_passed(&allocation_faults, status, &fixture->error);
        assert_int_equal(owner_of(fixture, LOGIN(text_of("%" PRId64, count))), 1);
        assert_string_equal(row_counts(fixture), text_of("%" PRId64 " 1 1", count + 1));
        assert_int_equal(db_number(fixture->db, "SELECT coalesce(sum(amount), 0) FROM line"),
                         count);
    }
}

/* The parser grows its buffer within the text, and then reads a number. */
static void json_is_read_exactly_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    static const char json[] = "{\"from\":\"01234567-89ab-cdef-0123-456789abcdef\",\"amount\":7,"
                               "\"to\":\"01234567-89ab-cdef-0123-456789abcdef\"}";
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        gesta_value command = {0};
        allocation_faults_begin(&allocation_faults);
        gesta_status status = gesta_command_parse(fixture->store, "Pay", json, strlen(json),
                                                  &command, NULL, &fixture->error);
        allocation_faults_end(&allocation_faults);
        if (allocation_faults_passed(&allocation_faults, status, &fixture->error))
            assert_true(gesta_id_equal(GESTA_AS(command, pay)->from, GESTA_AS(command, pay)->to));
        gesta_value_free(command);
    }
}

static void queries_give_the_true_answer_or_none(void **state)
{
    struct fixture *fixture = *state;
    struct pupil zoe = pupil_for(1);
    assert_runs(fixture, value_of(&zoe));
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        gesta_ref refs[] = {{&roll_type, zoe.id}, {&member_type, zoe.id}};
        gesta_value states[3] = {0};
        gesta_ref owner = {0};
        gesta_id ids[2] = {0};
        size_t count = 0;
        gesta_error *error = &fixture->error;
        allocation_faults_begin(&allocation_faults);
        bool failed =
            gesta_query_states(fixture->store, refs, 2, NULL, states, NULL, error) ||
            gesta_query_state(fixture->store, &roll_type, zoe.id, NULL, NULL, &states[2], NULL,
                              error) ||
            gesta_query_owner(fixture->store, LOGIN(zoe.login), NULL, &owner, error) ||
            gesta_query_members(fixture->store, TEAM("red"), nth(0), NULL, ids, 2, &count, error);
        allocation_faults_end(&allocation_faults);
        if (allocation_faults_passed(&allocation_faults, failed ? error->status : GESTA_OK,
                                     error)) {
            assert_string_equal(GESTA_AS(states[0], roll)->names[0], "Zoë");
            assert_string_equal(GESTA_AS(states[1], member)->login, zoe.login);
            assert_string_equal(GESTA_AS(states[2], roll)->names[0], "Zoë");
            assert_true(count == 1 && gesta_id_equal(*ids, zoe.id) &&
                        gesta_id_equal(owner.id, *ids));
        }
        for (size_t i = 0; i < COUNT(states); i++)
            gesta_value_free(states[i]);
    }
}

static bool add_names(void *names, UNUSED const gesta_record *record, UNUSED const gesta_type *type,
                      gesta_value event)
{
    const struct pupil *pupil = GESTA_AS(event, pupil);
    *(char **)names = stpcpy(*(char **)names, pupil ? pupil->name : event.type->name);
    return true;
}

static void a_read_of_the_log_resumes_where_it_failed(void **state)
{
    struct fixture *fixture = *state;
    struct pupil zoe = pupil_for(1);
    assert_runs(fixture, value_of(&zoe));
    for (struct allocation_faults allocation_faults = {0};
         allocation_faults_next(&allocation_faults);) {
        char names[64] = "";
        char *end = names;
        gesta_cursor cursor = {0};
        allocation_faults_begin(&allocation_faults);
        gesta_status status =
            gesta_log_read(fixture->store, &cursor, NULL, add_names, &end, &fixture->error);
        allocation_faults_end(&allocation_faults);
        if (!allocation_faults_passed(&allocation_faults, status, &fixture->error))
            assert_false(gesta_log_read(fixture->store, &cursor, NULL, add_names, &end, NULL));
        assert_string_equal(names, "JoinedZoë");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scenario_with_its_wiring_passes_or_says_why),
        cmocka_unit_test(a_store_opens_whole_or_not_at_all),
        SCHOOL_TEST(a_command_lands_with_its_keys_and_token_or_not_at_all),
        SCHOOL_TEST(a_repeat_gets_its_reply_and_a_rival_its_reason),
        SCHOOL_TEST(each_command_of_a_batch_answers_for_itself),
        SCHOOL_TEST(each_command_that_a_queue_takes_gets_its_result),
        SCHOOL_TEST(a_flush_lands_with_its_look_ups_and_sql_or_not_at_all),
        SCHOOL_TEST(json_is_read_exactly_or_not_at_all),
        SCHOOL_TEST(queries_give_the_true_answer_or_none),
        SCHOOL_TEST(a_read_of_the_log_resumes_where_it_failed),
    };
    return cmocka_run_group_tests(tests, school_group_setup, school_group_teardown);
}
