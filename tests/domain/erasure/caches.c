/* After an erasure no process reads the data again, and only commands on that subject notice. */
#include "handlers/store/loader.h"
#include "tests/support/crowd.h"
#include "tests/support/program.h"

static void no_cache_brings_back_what_another_process_has_forgotten(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    for (int way = 0; way < 3; way++) {
        uint64_t ada = 10 + (uint64_t)way;
        assert_runs(fixture, DO(CREATE, ada, .name = "Augusta"));
        assert_runs(fixture, DO(RENAME_TO, ada, .name = "Lovelace"));
        assert_outcome(fixture, DO(CREATE, 2, .name = "LOVELACE"), "NameTaken");
        assert_runs(fixture, DO(MENTION, 3, ada, "Countess"));
        assert_name(other, ada, "Lovelace", 0);
        assert_name(other, 3, "Countess", 0);
        assert_runs(fixture, DO(FORGET, ada));
        assert_name(other, 3, GESTA_ERASED, way);
        assert_name(other, ada, GESTA_ERASED, way);
        assert_name(fixture->store, ada, GESTA_ERASED, way);
        assert_name(fixture->store, 3, GESTA_ERASED, way);
        assert_string_equal(run_on(other, DO(RENAME_TO, ada, .name = "Back")), "SubjectForgotten");
        assert_string_equal(run_on(other, DO(MENTION, 3, ada, "Back")), "SubjectForgotten");
        assert_string_equal(run_on(other, DO(RENAME_TO, ada, .name = GESTA_ERASED)), "Ok");
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.set_constraint"), 0);
    }
    assert_nowhere(fixture, "Lovelace");
    assert_nowhere(fixture, "Countess");
    gesta_store_close(other);
}

static void a_batch_reads_nothing_past_its_own_erasure_and_others_stay_whole(void **state)
{
    struct fixture *fixture = *state;
    const gesta_value commands[] = {DO(CREATE, 1, .name = "ada"),
                                    DO(RENAME_TO, 1, .name = "eve"),
                                    DO(CREATE, 2, .name = "bob"),
                                    DO(MENTION, 3, 1, "eve"),
                                    DO(READ, 3),
                                    DO(FORGET, 1),
                                    DO(READ, 3),
                                    DO(READ, 1),
                                    DO(READ, 2),
                                    DO(CREATE, 4, .name = "eve")};
    const char *const names[COUNT(commands)] = {
        [4] = "eve", [6] = GESTA_ERASED, GESTA_ERASED, "bob"};
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(fixture->store, commands, COUNT(commands), NULL, results),
                     0);
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (names[i])
            assert_string_equal(GESTA_AS(results[i].reply, human)->name, names[i]);
        gesta_value_free(results[i].reply);
    }
}

static void an_erasure_that_was_rolled_back_does_not_hide_the_next(void **state)
{
    struct fixture *fixture = *state;
    PGconn *connection = db_connect(fixture->db);
    db_run_on(connection, "BEGIN");
    gesta_call call = {.transaction = connection};
    assert_string_equal(run_with(fixture, call, DO(FORGET, 2)), "Ok");
    assert_string_equal(run_with(fixture, call, DO(READ, 3)), "Ok");
    db_run_on(connection, "ROLLBACK");
    PQfinish(connection);
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, DO(FORGET, 1)), "Ok");
    gesta_store_close(other);
    assert_name(fixture->store, 1, GESTA_ERASED, 0);
}

/* Outside the transaction the name is still there, so other readers keep caching it. */
static void a_transaction_reads_its_own_erasure_however_busy_the_cache(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *store = fixture->store;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    gesta_call call = {.transaction = db_connect(fixture->db)};
    db_run_on(call.transaction, "BEGIN");
    assert_string_equal(run_with(fixture, call, DO(FORGET, 1)), "Ok");

    struct loader loader = loader_for(store, &call);
    const struct loaded_aggregate *loaded =
        loader_want(&loader, domain_aggregate_named(fixture->domain, "Person"), nth(1), NULL);
    for (int round = 0; round < 5 && loader.open; round++) {
        struct job *job = loader_request(&loader);
        assert_name(store, 1, "ada", 0);
        assert_false(store_run(store, call.transaction, &job, store_deadline_us(store, NULL),
                               &fixture->error));
        assert_false(loader_absorb(&loader, job, &fixture->error));
        job_free(job);
    }
    PQfinish(call.transaction);
    assert_int_equal(loader.open, 0);
    assert_string_equal(((const struct human *)loaded->aggregate->state)->name, GESTA_ERASED);
    loader_free(&loader);
}

/* As with a restored backup, or a promoted standby that lagged. */
static void an_erasure_that_the_server_lost_does_not_hide_the_next(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(FORGET, 2));
    assert_name(fixture->store, 1, "ada", 0);
    db_run(fixture->db, "DELETE FROM gesta.subject WHERE id = '%s'", gesta_id_format(nth(2)).text);
    db_run(fixture->db, "DELETE FROM gesta.event WHERE aggregate_type = 'gesta:Subject'");
    gesta_store *other = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(run_on(other, DO(FORGET, 1)), "Ok");
    gesta_store_close(other);
    assert_name(fixture->store, 1, GESTA_ERASED, 0);
}

static gesta_status count_and_forget(gesta_unit *unit, void *argument)
{
    struct deed *deed = argument;
    deed->other++;
    return crowd_act(unit, deed);
}

static void a_batch_of_erasures_does_not_rerun_them_all_after_each(void **state)
{
    enum {
        PEOPLE = 120
    };
    struct fixture *fixture = *state;
    struct deed deeds[PEOPLE];
    struct script_call calls[PEOPLE];
    struct script scripts[PEOPLE];
    gesta_value commands[PEOPLE];
    gesta_result results[PEOPLE];
    for (size_t i = 0; i < PEOPLE; i++) {
        assert_runs(fixture, DO(CREATE, i + 1, .name = text_of("p%zu", i)));
        deeds[i] = (struct deed){FORGET, .person = i + 1};
        calls[i] = (struct script_call){count_and_forget, &deeds[i]};
        scripts[i] = (struct script){{&calls[i], sizeof *calls}};
        commands[i] = (gesta_value){&script_type, &scripts[i]};
    }
    assert_int_equal(gesta_execute_batch(fixture->store, commands, PEOPLE, NULL, results), 0);
    uint64_t runs = 0;
    for (size_t i = 0; i < PEOPLE; i++)
        runs += deeds[i].other;
    assert_in_range(runs, PEOPLE, 6 * PEOPLE);
    assert_string_equal(row_counts(fixture), "360 0 0");
}

static const char *address_of(gesta_store *store, uint64_t order)
{
    gesta_value state;
    assert_false(
        gesta_query_state(store, &purchase_type, nth(order), NULL, NULL, &state, NULL, NULL));
    const char *address = text_of("%s", GESTA_AS(state, purchase)->address);
    gesta_value_free(state);
    return address;
}

static void an_aggregate_that_the_eraser_does_not_know_is_outdated_too(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(ORDER, 1, 7, "Main St"));
    assert_string_equal(address_of(fixture->store, 7), "Main St");

    struct fixture club = {.db = fixture->db, .domain = club_new()};
    club.store = fixture_open(&club, (gesta_options){0});
    assert_runs(&club, DO(FORGET, 1));
    assert_string_equal(address_of(fixture->store, 7), GESTA_ERASED);

    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_outcome(&club, DO(FORGET, 2), "Incompatible");
    assert_contains(club.error.message, "UniqueName");
    assert_name(fixture->store, 2, "bob", 0);
    gesta_store_close(club.store);
    gesta_domain_free(club.domain);
}

static void a_unit_conflicts_only_with_the_erasure_of_a_subject_that_it_has_met(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    assert_runs(fixture, DO(CREATE, 2, .name = "bob"));
    assert_runs(fixture, DO(MENTION, 3, 1, "Countess"));
    struct deed deeds[] = {{RENAME_TO, 2, .name = "rob"},
                           {ORDER, 2, 8, "High St"},
                           {MENTION, 3, 2, "rob"},
                           {ORDER, 1, 7, "Main St"}};
    gesta_unit *units[COUNT(deeds)];
    for (size_t i = 0; i < COUNT(deeds); i++)
        crowd_act(units[i] = fixture_unit(fixture), &deeds[i]);

    assert_runs(fixture, DO(FORGET, 1));
    for (size_t i = 0; i < COUNT(deeds); i++)
        assert_string_equal(fixture_flush(fixture, units[i]), i < 2 ? "Ok" : "Conflict");
}

static void an_unfinished_erasure_holds_up_no_other_subject(void **state)
{
    struct fixture *fixture = *state;
    for (uint64_t who = 1; who <= 3; who++)
        assert_runs(fixture, DO(CREATE, who, .name = text_of("p%d", (int)who)));
    PGconn *connection = db_connect(fixture->db);
    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = connection}, DO(FORGET, 1)),
                        "Ok");

    assert_runs(fixture, DO(RENAME_TO, 2, .name = "bob"));
    assert_runs(fixture, DO(FORGET, 3));
    assert_string_not_equal(run_within(fixture, 300, DO(ORDER, 1, 7, "Main St")), "Ok");
    db_run_on(connection, "COMMIT");
    PQfinish(connection);
    assert_outcome(fixture, DO(ORDER, 1, 7, "Main St"), "SubjectForgotten");
}

static void an_erasure_misses_no_aggregate_that_got_the_data_meanwhile(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, DO(CREATE, 1, .name = "ada"));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_forget(unit, nth(1));
    assert_runs(fixture, DO(MENTION, 3, 1, "Countess"));
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
}

static void a_long_aggregate_loses_the_texts_of_one_subject_at_a_time(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    for (int i = 0; i < 1500; i++)
        crowd_act(unit, &(struct deed){MENTION, 3, 2, "bob"});
    crowd_act(unit, &(struct deed){MENTION, 3, 1, "Countess"});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    gesta_store *cold = fixture_open(fixture, (gesta_options){0});
    assert_name(cold, 3, "Countess", 0);
    assert_runs(fixture, DO(FORGET, 2));
    assert_name(cold, 3, "Countess", 1);
    assert_runs(fixture, DO(FORGET, 1));
    assert_name(cold, 3, GESTA_ERASED, 2);
    gesta_store_close(cold);
}

enum {
    RACES = 30
};

static void order_or_forget(void *context, size_t number)
{
    gesta_store **stores = context;
    for (uint64_t who = 1; who <= RACES; who++) {
        if (number) {
            run_on(stores[number % 2], DO(ORDER, who, 100 * number + who, "Main St"));
            run_on(stores[number % 2], DO(MENTION, 100 * number + who, who, "seen"));
        } else {
            run_on(stores[0], DO(FORGET, who));
        }
    }
}

static void racing_writers_of_a_subject_are_refused_or_erased(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *stores[] = {fixture->store, fixture_open(fixture, (gesta_options){0})};
    in_threads(4, order_or_forget, stores);
    gesta_store_close(stores[1]);
    assert_int_equal(
        db_number(fixture->db,
                  "SELECT count(*) FROM gesta.event WHERE aggregate_type = 'gesta:Subject'"),
        RACES);
    assert_int_equal(db_number(fixture->db,
                               "SELECT count(*) FILTER (WHERE type = 'gesta:Redacted') - count(*) "
                               "FILTER (WHERE type IN ('Placed', 'Crowd')) FROM gesta.event"),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CROWD_TEST(no_cache_brings_back_what_another_process_has_forgotten),
        CROWD_TEST(a_batch_reads_nothing_past_its_own_erasure_and_others_stay_whole),
        CROWD_TEST(an_erasure_that_was_rolled_back_does_not_hide_the_next),
        CROWD_TEST(a_transaction_reads_its_own_erasure_however_busy_the_cache),
        CROWD_TEST(an_erasure_that_the_server_lost_does_not_hide_the_next),
        CROWD_TEST(a_batch_of_erasures_does_not_rerun_them_all_after_each),
        CROWD_TEST(an_aggregate_that_the_eraser_does_not_know_is_outdated_too),
        CROWD_TEST(a_unit_conflicts_only_with_the_erasure_of_a_subject_that_it_has_met),
        CROWD_TEST(an_unfinished_erasure_holds_up_no_other_subject),
        CROWD_TEST(an_erasure_misses_no_aggregate_that_got_the_data_meanwhile),
        CROWD_TEST(a_long_aggregate_loses_the_texts_of_one_subject_at_a_time),
        CROWD_TEST(racing_writers_of_a_subject_are_refused_or_erased),
    };
    return RUN_FIXTURE_TESTS(tests);
}
