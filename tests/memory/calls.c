/* Whichever allocation fails, a call succeeds or says so, and writes all or nothing. */
#include "tests/memory/school.h"

#include <stdlib.h>

static void a_scenario_with_its_wiring_passes_or_says_why(UNUSED void **state)
{
    struct pupil zoe = pupil_for(1);
    for (struct famine famine = {0}; famine_next(&famine);) {
        char report[4096] = "";
        FILE *file = fmemopen(report, sizeof report - 1, "w");
        famine_begin(&famine);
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
        famine_end(&famine);
        assert_int_equal(fclose(file), 0);
        if (!passed)
            assert_contains(report, "out of memory");
        assert_true(passed || famine.struck);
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
    struct site *site = *state;
    gesta_options options = {.dsn = site->db->dsn, .schema = "small"};
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &roll_type, call_roll, GESTA_TYPES(&note_type));
    gesta_index(domain, &roll_type, &by_team_type);
    gesta_on_state(domain, &roll_type, no_keys, GESTA_TYPES(&by_team_type));
    for (struct famine famine = {.is_brief = true}; famine_next(&famine);) {
        gesta_store *store = NULL;
        famine_begin(&famine);
        gesta_status status = gesta_store_open(domain, &options, &store, &site->error);
        famine_end(&famine);
        assert_int_equal(famine_passed(&famine, status, &site->error), store != NULL);
        if (store)
            assert_false(gesta_query_count(store, TEAM("red"), NULL, &(int64_t){0}, NULL));
        gesta_store_close(store);
    }
    gesta_domain_free(domain);
}

static void a_command_lands_with_its_keys_and_token_or_not_at_all(void **state)
{
    struct site *site = *state;
    int64_t count = 0;
    for (struct famine famine = {0}; famine_next(&famine);) {
        struct pupil pupil = pupil_for(famine.round);
        gesta_call call = {.token = pupil.login, .metadata = "{\"a\":1}", .correlation_id = "c"};
        gesta_value reply;
        famine_begin(&famine);
        gesta_status status =
            gesta_execute(site->store, value_of(&pupil), &call, &reply, &site->error);
        famine_end(&famine);
        count += famine_passed(&famine, status, &site->error);
        assert_string_equal(reply.data ? GESTA_AS(reply, pupil)->name : "", status ? "" : "Zoë");
        gesta_value_free(reply);
        assert_enrolled(site, "gesta", count);
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.token"), count);
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.subject"), count);
    }
}

static void a_repeat_gets_its_reply_and_a_rival_its_reason(void **state)
{
    struct site *site = *state;
    struct pupil zoe = pupil_for(1);
    gesta_call call = {.token = "t"};
    assert_string_equal(run_with(site, call, value_of(&zoe)), "Ok");
    for (struct famine famine = {0}; famine_next(&famine);) {
        gesta_value reply;
        gesta_failures failures;
        gesta_error refusal;
        famine_begin(&famine);
        gesta_status status =
            gesta_execute(site->store, value_of(&zoe), &call, &reply, &site->error);
        gesta_status refused = gesta_execute(site->store, JOIN(2, zoe.login),
                                             &(gesta_call){.failures = &failures}, NULL, &refusal);
        famine_end(&famine);
        if (famine_passed(&famine, status, &site->error))
            assert_string_equal(GESTA_AS(reply, pupil)->name, "Zoë");
        assert_true(refusal.reason == &login_taken || !famine_passed(&famine, refused, &refusal));
        gesta_value_free(reply);
        free(failures.errors);
    }
    assert_enrolled(site, "gesta", 1);
}

/* Commands that build on each other: the balance tells whether a failed one was built on. */
static void each_command_of_a_batch_answers_for_itself(void **state)
{
    struct site *site = *state;
    int64_t balance = 0;
    for (struct famine famine = {0}; famine_next(&famine);) {
        gesta_value commands[] = {PAY(0, 1, 1), PAY(0, 1, 1), PAY(0, 1, 1)};
        gesta_result results[COUNT(commands)];
        famine_begin(&famine);
        size_t failed = gesta_execute_batch(site->store, commands, COUNT(commands), NULL, results);
        famine_end(&famine);
        for (gesta_result *each = results; each < results + COUNT(results); each++) {
            if (famine_passed(&famine, each->error.status, &each->error))
                assert_int_equal(GESTA_AS(each->reply, wallet)->balance, ++balance);
            else
                failed--;
            gesta_value_free(each->reply);
        }
        assert_int_equal(failed, 0);
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.event"), balance);
    }
}

static void each_command_that_a_queue_takes_gets_its_result(void **state)
{
    struct site *site = *state;
    int64_t count = 0;
    for (struct famine famine = {0}; famine_next(&famine);) {
        gesta_result results[2];
        gesta_queue *queue = NULL;
        size_t submitted = 0;
        size_t taken = 0;
        famine_begin(&famine);
        gesta_status status = gesta_queue_open(site->store, NULL, &queue, &site->error);
        for (; !status && submitted < COUNT(results); submitted += !status)
            status = gesta_queue_submit(queue, PAY(0, famine.round, 1),
                                        &(gesta_call){.metadata = "{}"}, NULL, &site->error);
        while (queue && taken < COUNT(results) && gesta_queue_next(queue, true, &results[taken]))
            taken++;
        gesta_queue_close(queue);
        famine_end(&famine);
        famine_passed(&famine, status, &site->error);
        assert_int_equal(taken, submitted);
        for (gesta_result *each = results; each < results + taken; each++) {
            count += famine_passed(&famine, each->error.status, &each->error);
            gesta_value_free(each->reply);
        }
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.event"), count);
    }
}

static void a_flush_lands_with_its_look_ups_and_sql_or_not_at_all(void **state)
{
    struct site *site = *state;
    int64_t count = 0;
    assert_runs(site, JOIN(1, "0", .team = "red"));
    for (struct famine famine = {0}; famine_next(&famine);) {
        const char *login = text_of("%" PRId64, count + 1);
        gesta_unit *unit = NULL;
        famine_begin(&famine);
        gesta_status status = gesta_unit_open(site->store, NULL, &unit, &site->error);
        if (!status) {
            gesta_emit(unit, gesta_load(unit, &member_type, nth(1)), NAMED(renamed, login));
            gesta_sql(unit, "INSERT INTO line (amount) VALUES ($1)",
                      GESTA_VALUE(wallet, gesta_count(unit, TEAM("red"))), 1, NULL);
            status = gesta_unit_flush(unit, &site->error);
        }
        gesta_unit_close(unit);
        famine_end(&famine);
        count += famine_passed(&famine, status, &site->error);
        assert_int_equal(owner_of(site, LOGIN(text_of("%" PRId64, count))), 1);
        assert_string_equal(row_counts(site), text_of("%" PRId64 " 1 1", count + 1));
        assert_int_equal(db_number(site->db, "SELECT coalesce(sum(amount), 0) FROM line"), count);
    }
}

/* The parser grows its buffer within the text, and then reads a number. */
static void json_is_read_exactly_or_not_at_all(void **state)
{
    struct site *site = *state;
    static const char json[] = "{\"from\":\"01234567-89ab-cdef-0123-456789abcdef\",\"amount\":7,"
                               "\"to\":\"01234567-89ab-cdef-0123-456789abcdef\"}";
    for (struct famine famine = {0}; famine_next(&famine);) {
        gesta_value command = {0};
        famine_begin(&famine);
        gesta_status status = gesta_command_parse(site->store, "Pay", json, strlen(json), &command,
                                                  NULL, &site->error);
        famine_end(&famine);
        if (famine_passed(&famine, status, &site->error))
            assert_true(gesta_id_equal(GESTA_AS(command, pay)->from, GESTA_AS(command, pay)->to));
        gesta_value_free(command);
    }
}

static void queries_give_the_true_answer_or_none(void **state)
{
    struct site *site = *state;
    struct pupil zoe = pupil_for(1);
    assert_runs(site, value_of(&zoe));
    for (struct famine famine = {0}; famine_next(&famine);) {
        gesta_ref refs[] = {{&roll_type, zoe.id}, {&member_type, zoe.id}};
        gesta_value states[3] = {0};
        gesta_ref owner = {0};
        gesta_id ids[2] = {0};
        size_t count = 0;
        gesta_error *error = &site->error;
        famine_begin(&famine);
        bool failed =
            gesta_query_states(site->store, refs, 2, NULL, states, NULL, error) ||
            gesta_query_state(site->store, &roll_type, zoe.id, NULL, NULL, &states[2], NULL,
                              error) ||
            gesta_query_owner(site->store, LOGIN(zoe.login), NULL, &owner, error) ||
            gesta_query_members(site->store, TEAM("red"), nth(0), NULL, ids, 2, &count, error);
        famine_end(&famine);
        if (famine_passed(&famine, failed ? error->status : GESTA_OK, error)) {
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
    struct site *site = *state;
    struct pupil zoe = pupil_for(1);
    assert_runs(site, value_of(&zoe));
    for (struct famine famine = {0}; famine_next(&famine);) {
        char names[64] = "";
        char *end = names;
        gesta_cursor cursor = {0};
        famine_begin(&famine);
        gesta_status status =
            gesta_log_read(site->store, &cursor, NULL, add_names, &end, &site->error);
        famine_end(&famine);
        if (!famine_passed(&famine, status, &site->error))
            assert_false(gesta_log_read(site->store, &cursor, NULL, add_names, &end, NULL));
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
