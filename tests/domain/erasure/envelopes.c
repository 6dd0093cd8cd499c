/* Replies and messages that may quote personal data: whole for those who need them, until one of
 * their subjects is forgotten. */
#include "tests/support/people.h"
#include "tests/support/program.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ADA = 1,
    BOB,
    GUEST_BOOK
};

static int setup(void **state)
{
    struct fixture *fixture = *state;
    people_wire(fixture);
    fixture_setup(state);
    people_abroad = fixture_open(fixture, (gesta_options){.schema = "abroad"});
    assert_runs(fixture, NAMED_TASK(CHRISTEN, ADA, "Lovelace"));
    assert_runs(fixture, NAMED_TASK(CHRISTEN, BOB, "Babbage"));
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(people_abroad);
    db_run(fixture->db, "DROP SCHEMA abroad CASCADE");
    return fixture_teardown(state);
}

/* The reply as JSON. */
static const char *reply_to(gesta_store *store, const char *token, gesta_value command)
{
    gesta_value reply;
    gesta_error error;
    char *json = NULL;
    assert_status(gesta_execute(store, command, &(gesta_call){.token = token}, &reply, &error),
                  GESTA_OK, error);
    assert_status(gesta_value_to_json(reply, &json, &error), GESTA_OK, error);
    const char *kept = text_of("%s", json);
    free(json);
    gesta_value_free(reply);
    return kept;
}

static void a_repeat_gets_its_reply_until_the_erasure_and_then_erased_texts(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *cold = fixture_open(fixture, (gesta_options){.no_cache = true});
    const char *portrait = reply_to(fixture->store, "portrait", TASK(PORTRAY, ADA));
    const char *bob = reply_to(fixture->store, "bob", TASK(SHOW, BOB));
    assert_contains(portrait, "\"words\":[\"Lovelace\",\"\"],\"bytes\":\"TG92ZWxhY2U=\"");
    assert_runs(fixture, TASK(GREET, BOB));
    assert_string_equal(reply_to(cold, "portrait", TASK(PORTRAY, ADA)), portrait);

    assert_runs(fixture, TASK(FORGET, ADA));
    const char *erased = text_of("{\"words\":[\"" GESTA_ERASED "\",\"\"],\"bytes\":\"\",\"json\":"
                                 "\"" GESTA_ERASED "\",\"length\":8,\"painter\":\"%s\","
                                 "\"signature\":\"Vermeer\"}",
                                 gesta_id_format(nth(99)).text);
    assert_string_equal(reply_to(cold, "portrait", TASK(PORTRAY, ADA)), erased);
    assert_string_equal(reply_to(fixture->store, "portrait", TASK(PORTRAY, ADA)), erased);
    assert_string_equal(reply_to(cold, "bob", TASK(SHOW, BOB)), bob);
    gesta_store_close(cold);
}

/* The caller may reuse its command as soon as it is submitted. */
static void a_queued_reply_is_erased_with_the_subject_that_was_submitted(void **state)
{
    struct fixture *fixture = *state;
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &queue, NULL), GESTA_OK);
    struct task task = {PORTRAY, nth(GUEST_BOOK), nth(ADA), "Lovelace"};
    gesta_value command = {&task_type, &task};
    assert_int_equal(gesta_queue_submit(queue, command, &(gesta_call){.token = "t"}, NULL, NULL),
                     GESTA_OK);
    task.subject = nth(BOB);
    gesta_queue_close(queue);

    task.subject = nth(ADA);
    assert_contains(reply_to(fixture->store, "t", command), "Lovelace");
    assert_runs(fixture, TASK(FORGET, ADA));
    assert_null(strstr(reply_to(fixture->store, "t", command), "Lovelace"));
}

static void any_of_more_subjects_than_a_flush_can_look_up_erases_a_reply(void **state)
{
    enum {
        FIRST = 100,
        GUESTS = GESTA_MAX_FLUSH_ITEMS + 50
    };
    struct fixture *fixture = *state;
    for (uint64_t guest = FIRST; guest < FIRST + GUESTS; guest++)
        assert_runs(fixture, GESTA_VALUE(task, MENTION, nth(GUEST_BOOK), nth(guest), "Guest"));

    gesta_store *cold = fixture_open(fixture, (gesta_options){.no_cache = true});
    assert_contains(reply_to(cold, "book", TASK(SHOW, GUEST_BOOK)), "Guest");
    assert_contains(reply_to(cold, "book", TASK(SHOW, GUEST_BOOK)), "Guest");
    assert_runs(fixture, TASK(FORGET, FIRST + GUESTS - 7));
    assert_contains(reply_to(cold, "book", TASK(SHOW, GUEST_BOOK)), GESTA_ERASED);
    gesta_store_close(cold);
}

static void a_reply_outlives_a_change_of_secret(void **state)
{
    struct fixture *fixture = *state;
    const char *first = reply_to(fixture->store, "ada", TASK(SHOW, ADA));
    gesta_store *renewed =
        fixture_open(fixture, (gesta_options){.secret = {"0123456789abcdef", 16},
                                              .previous_secret = &(gesta_bytes){0}});
    assert_string_equal(reply_to(renewed, "ada", TASK(SHOW, ADA)), first);
    gesta_store_close(renewed);
}

/* "NAME: MESSAGE" of a refusal, or the name in a reply. */
static const char *outcome_of(struct fixture *fixture, gesta_id id)
{
    gesta_outcome outcome;
    assert_status(gesta_await(fixture->store, id, NULL, &outcome, &fixture->error), GESTA_OK,
                  fixture->error);
    const struct person *person = GESTA_AS(outcome.reply, person);
    const char *text =
        person ? text_of("%s", person->name)
               : text_of("%s: %s", gesta_error_name(&outcome.error), outcome.error.message);
    gesta_value_free(outcome.reply);
    return text;
}

static void an_outcome_is_whole_until_the_erasure(void **state)
{
    struct fixture *fixture = *state;
    gesta_id shown = people_send(fixture, TASK(SHOW, ADA));
    gesta_id refused = people_send(fixture, TASK(REFUSE, ADA));
    gesta_id declined = people_send(fixture, TASK(DECLINE, ADA));
    gesta_id other = people_send(fixture, TASK(REFUSE, BOB));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT bool_and(state = 'done') FROM gesta.scheduled_command");
    gesta_worker_stop(worker);
    assert_string_equal(outcome_of(fixture, shown), "Lovelace");
    assert_string_equal(outcome_of(fixture, refused), "Unwelcome: no LOVELACE");

    assert_runs(fixture, TASK(FORGET, ADA));
    assert_string_equal(outcome_of(fixture, shown), GESTA_ERASED);
    assert_contains(outcome_of(fixture, refused), "Unwelcome: Unwelcome: the message may quote");
    assert_string_equal(outcome_of(fixture, declined), "Unwelcome: not today");
    assert_string_equal(outcome_of(fixture, other), "Unwelcome: no BABBAGE");
}

static void the_status_shows_a_message_until_its_own_subject_is_forgotten(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, TASK(GREET, ADA));
    assert_runs(fixture, TASK(GREET, BOB));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_catches_up(fixture, "parks");
    assert_int_equal(gesta_subscription_wait(fixture->store, "stops", NULL, &fixture->error),
                     GESTA_FAILED);
    gesta_worker_stop(worker);
    assert_contains(fixture->error.message, "type date: \"Lovelace\"");
    assert_string_equal(status_at(fixture, "parked_events,1,error"), "no BABBAGE");

    /* Bob's events were in the batches that failed on Ada's, but came after them. */
    assert_runs(fixture, TASK(FORGET, BOB));
    assert_contains(status_at(fixture, "subscriptions,1,error"), "type date: \"Lovelace\"");
    assert_string_equal(status_at(fixture, "parked_events,0,error"), "no LOVELACE");
    assert_contains(status_at(fixture, "parked_events,1,error"),
                    "Unwelcome: the message may quote");

    assert_runs(fixture, TASK(FORGET, ADA));
    assert_contains(status_at(fixture, "subscriptions,1,error"),
                    "Failed, SQLSTATE 22007: the message");
}

static void without_the_secret_the_status_has_the_summary(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){.secret = {"0123456789abcdef", 16},
                                                           .previous_secret = &(gesta_bytes){0}});
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT stopped FROM gesta.subscription WHERE name = 'stops'");
    gesta_worker_stop(worker);

    assert_contains(status_at(fixture, "subscriptions,1,error"), "Lovelace");
    const char *shown =
        assert_exit(RUN(gesta_program, "status", "--dsn", fixture->db->dsn), 0)->out;
    assert_contains(shown, "Failed, SQLSTATE 22007: the message may quote personal data");
    assert_null(strstr(shown, "sealed:"));
}

static char logged[16384];

static void keep_line(UNUSED void *context, UNUSED gesta_level level, const char *line)
{
    size_t used = strlen(logged);
    (void)snprintf(logged + used, sizeof logged - used, "%s\n", line);
}

static void the_logger_gets_what_a_saga_does_not_record(void **state)
{
    struct fixture *fixture = *state;
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){.logger = keep_line});
    people_start(fixture, 1, NAMED_TASK(REFUSE, ADA, "Augusta"));
    people_start(fixture, 2, NAMED_TASK(REFUSE_ABROAD, ADA, "Countess"));
    people_start(fixture, 3, TASK(DECLINE, ADA));
    people_start(fixture, 4, TASK(REFUSE, 50));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT count(*) = 4 FROM gesta.event WHERE type = 'SagaEnded'");
    gesta_worker_stop(worker);
    gesta_store_close(fixture->store);
    fixture->store = NULL;

    assert_contains(logged, "step home was refused: no AUGUSTA");
    assert_contains(logged, "step abroad was refused: no COUNTESS");
    assert_string_equal(
        db_text(fixture->db,
                "SELECT string_agg(left(data ->> 'message', 22), ';' ORDER BY aggregate_id)"
                " FROM gesta.event WHERE data ->> 'failure' = 'Unwelcome'"),
        "Unwelcome: the message;Unwelcome: the message;not today;no ");
}

static void a_name_that_is_not_kept_still_replaces_and_cancels(void **state)
{
    struct fixture *fixture = *state;
    const char *timers = "SELECT count(*) || ' ' || count(name) FROM gesta.scheduled_command";
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, TASK(GREET, BOB), &(gesta_schedule){.name = "Lovelace"}, NULL);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    assert_string_equal(db_text(fixture->db, "%s", timers), "1 1");

    assert_runs(fixture, TASK(REMIND, ADA));
    assert_string_equal(db_text(fixture->db, "%s", timers), "1 0");
    assert_runs(fixture, TASK(UNREMIND, ADA));
    assert_string_equal(db_text(fixture->db, "%s", timers), "0 0");
}

static gesta_status quote_own_table(gesta_unit *unit, UNUSED const gesta_event *event)
{
    return gesta_sql(unit, "SELECT name::date FROM roll", (gesta_value){0}, GESTA_ANY_ROWS, NULL);
}

static void what_the_server_quotes_from_a_table_is_not_stored(void **state)
{
    struct fixture *fixture = *state;
    gesta_subscribe(people_wire(fixture), &(gesta_subscription){.name = "roll",
                                                                .listener = quote_own_table,
                                                                .events = GESTA_TYPES(&moved_type),
                                                                .attempts = 1});
    db_run(fixture->db, "CREATE TABLE roll AS SELECT 'Lovelace' AS name");
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_status status = gesta_subscription_wait(fixture->store, "roll", NULL, &fixture->error);
    gesta_worker_stop(worker);
    assert_int_equal(status, GESTA_FAILED);
    assert_contains(fixture->error.message, "Failed, SQLSTATE 22007: the message may quote");
}

#define PEOPLE_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PEOPLE_TEST(a_repeat_gets_its_reply_until_the_erasure_and_then_erased_texts),
        PEOPLE_TEST(a_queued_reply_is_erased_with_the_subject_that_was_submitted),
        PEOPLE_TEST(any_of_more_subjects_than_a_flush_can_look_up_erases_a_reply),
        PEOPLE_TEST(a_reply_outlives_a_change_of_secret),
        PEOPLE_TEST(an_outcome_is_whole_until_the_erasure),
        PEOPLE_TEST(the_status_shows_a_message_until_its_own_subject_is_forgotten),
        PEOPLE_TEST(without_the_secret_the_status_has_the_summary),
        PEOPLE_TEST(the_logger_gets_what_a_saga_does_not_record),
        PEOPLE_TEST(a_name_that_is_not_kept_still_replaces_and_cancels),
        PEOPLE_TEST(what_the_server_quotes_from_a_table_is_not_stored),
    };
    return RUN_FIXTURE_TESTS(tests);
}
