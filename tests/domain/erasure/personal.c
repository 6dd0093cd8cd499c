/* Personal data is encrypted wherever it is stored, under one key for each subject. */
#include "tests/support/crowd.h"
#include "tests/support/program.h"

static gesta_status echo(gesta_unit *unit, gesta_value command)
{
    return gesta_reply(unit, command);
}

/* Records what it was given in aggregate 9. */
static gesta_status note_step(gesta_unit *unit, const gesta_instance *instance)
{
    return gesta_emit(unit, gesta_get(unit, &human_type, nth(9)),
                      GESTA_VALUE(crowd, instance->data.data, 1));
}

static const gesta_step steps[] = {{"note", .run = note_step}};
static const gesta_saga saga = {&mention_type, steps, 1};

static void wire_kept_data(struct fixture *fixture)
{
    gesta_domain *domain = crowd_domain(fixture);
    gesta_on_command(domain, &mention_type, echo);
    gesta_reply_type(domain, &mention_type);
    gesta_declare_saga(domain, &saga);
    fixture->store = fixture_open(fixture, (gesta_options){0});
}

static void a_long_history_leaves_no_snapshot_and_the_deleted_can_be_forgotten(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < 1200; i++)
        crowd_act(unit, &(struct deed){RENAME_TO, 1, .name = "Lovelace"});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    gesta_store_close(fixture->store);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_runs(fixture, DO(KILL, 1));
    assert_runs(fixture, DO(FORGET, 1));
    assert_runs(fixture, DO(FORGET, 1));
    assert_outcome(fixture, DO(RENAME_TO, 1, .name = GESTA_ERASED), "NotFound");
    gesta_value past;
    assert_false(gesta_query_state(fixture->store, &human_type, nth(1),
                                   &(gesta_as_of){.version = 1100}, NULL, &past, NULL, NULL));
    assert_true(gesta_is_erased(GESTA_AS(past, human)->name));
    gesta_value_free(past);
    assert_string_equal(row_counts(fixture), "1203 0 0");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.snapshot"), 0);
    assert_runs(fixture, DO(FORGET, 2));
    assert_outcome(fixture, DO(CREATE, 2, .name = "late"), "SubjectForgotten");
}

static void tokens_sent_commands_and_sagas_keep_nothing_readable(void **state)
{
    struct fixture *fixture = *state;
    wire_kept_data(fixture);
    gesta_id sent[2];
    for (uint64_t who = 1; who <= 2; who++) {
        gesta_value mention = GESTA_VALUE(mention, nth(who), "Lovelace");
        assert_string_equal(run_with(fixture, (gesta_call){.token = who == 1 ? "a" : "b"}, mention),
                            "Ok");
        gesta_unit *unit = fixture_unit(fixture);
        gesta_send(unit, mention, NULL, &sent[who - 1]);
        gesta_saga_start(unit, &saga, nth(who), mention);
        assert_string_equal(fixture_flush(fixture, unit), "Ok");
    }
    assert_nowhere(fixture, "Lovelace");
    assert_runs(fixture, DO(FORGET, 1));
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    for (uint64_t who = 1; who <= 2; who++) {
        const char *expected = who == 1 ? GESTA_ERASED : "Lovelace";
        gesta_value reply;
        assert_false(gesta_execute(fixture->store, GESTA_VALUE(mention, nth(who), "Lovelace"),
                                   &(gesta_call){.token = who == 1 ? "a" : "b"}, &reply, NULL));
        assert_string_equal(GESTA_AS(reply, mention)->name, expected);
        gesta_value_free(reply);
        gesta_outcome outcome;
        assert_status(gesta_await(fixture->store, sent[who - 1], NULL, &outcome, &fixture->error),
                      GESTA_OK, fixture->error);
        assert_string_equal(GESTA_AS(outcome.reply, mention)->name, expected);
        gesta_value_free(outcome.reply);
    }
    db_await(fixture->db, "SELECT count(*) = 2 FROM gesta.event WHERE type = 'SagaEnded'");
    gesta_worker_stop(worker);
    assert_int_equal(
        db_number(
            fixture->db,
            "SELECT count(*) FILTER (WHERE strpos(data::text, '[erased]') > 0) * 10 + count(*) "
            "FILTER (WHERE subjects IS NOT NULL) FROM gesta.event WHERE type = 'Crowd'"),
        11);
    assert_nowhere(fixture, "Lovelace");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event WHERE type = "
                                            "'SagaStarted' AND subjects = ARRAY[aggregate_id]"),
                     2);
}

enum {
    RACES = 20,
    RACERS = 4
};

static void write_first(void *context, size_t number)
{
    gesta_store **stores = context;
    for (uint64_t who = 1; who <= RACES; who++)
        run_on(stores[number % 2], number ? DO(MENTION, 100 * number + who, who, "seen")
                                          : DO(CREATE, who, .name = text_of("p%d", (int)who)));
}

static void racing_first_writes_share_one_key(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *stores[] = {fixture->store, fixture_open(fixture, (gesta_options){0})};
    in_threads(RACERS, write_first, stores);
    gesta_store_close(stores[1]);
    gesta_store *cold = fixture_open(fixture, (gesta_options){.no_cache = true});
    for (uint64_t who = 1; who <= RACES; who++)
        for (uint64_t number = 0; number < RACERS; number++)
            assert_name(cold, 100 * number + who, number ? "seen" : text_of("p%d", (int)who), 0);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.subject"), RACES);
    gesta_store_close(cold);
}

static void a_wrong_secret_is_no_erasure_and_a_new_one_keeps_the_data(void **state)
{
    struct fixture *fixture = *state;
    wire_kept_data(fixture);
    gesta_bytes secret = {"0123456789abcdef", 16};
    gesta_call token = {.token = "t"};
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_runs(fixture, DO(FORGET, 2));
    assert_string_equal(run_with(fixture, token, PAY(0, 1, 1)), "Ok");
    gesta_store *renewed = fixture_open(
        fixture, (gesta_options){.secret = secret, .previous_secret = &(gesta_bytes){0}});
    assert_false(gesta_execute(renewed, PAY(0, 1, 1), &token, NULL, NULL));
    assert_int_equal(balance_of(renewed, 1), 1);
    gesta_store_close(renewed);
    renewed = fixture_open(fixture, (gesta_options){.secret = secret});
    assert_name(renewed, 1, "ada", 0);
    assert_name(renewed, 2, GESTA_ERASED, 0);
    assert_string_equal(run_on(renewed, DO(CREATE, 3, .name = "ADA")), "NameTaken");
    gesta_store_close(renewed);

    gesta_value past;
    assert_int_equal(gesta_query_state(fixture->store, &human_type, nth(1),
                                       &(gesta_as_of){.version = 1}, NULL, &past, NULL,
                                       &fixture->error),
                     GESTA_INCOMPATIBLE);
    assert_contains(fixture->error.message, "another secret");
    assert_string_equal(
        run_with(fixture, (gesta_call){.token = "u"}, GESTA_VALUE(mention, nth(7), "cy")),
        "Incompatible");
}

struct wrong {
    int64_t age;
    const char *name;
};

static void mistakes_in_a_table_are_named(UNUSED void **state)
{
    const gesta_field fields[][2] = {
        {GESTA_FIELD(wrong, age, .personal = true), GESTA_FIELD(wrong, name)},
        {GESTA_FIELD(wrong, age), GESTA_FIELD(wrong, name, .personal = true, .subject = "age")},
        {GESTA_FIELD(wrong, age), GESTA_FIELD(wrong, name, .subject = "age")}};
    const char *const messages[] = {"only a text", "gesta_id", "add .personal"};
    for (size_t i = 0; i < COUNT(fields); i++) {
        char *json = NULL;
        gesta_error error;
        gesta_type type = {"Wrong", sizeof(struct wrong), fields[i], 2};
        assert_int_equal(
            gesta_value_to_json((gesta_value){&type, &(struct wrong){1, ""}}, &json, &error),
            GESTA_MISUSE);
        assert_contains(error.message, messages[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CROWD_TEST(a_long_history_leaves_no_snapshot_and_the_deleted_can_be_forgotten),
        BARE_TEST(tokens_sent_commands_and_sagas_keep_nothing_readable),
        CROWD_TEST(racing_first_writes_share_one_key),
        BARE_TEST(a_wrong_secret_is_no_erasure_and_a_new_one_keeps_the_data),
        cmocka_unit_test(mistakes_in_a_table_are_named),
    };
    return RUN_FIXTURE_TESTS(tests);
}
