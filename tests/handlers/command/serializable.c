/* Each test forces one interleaving on every anomaly, in both orders. Only the first side may pass.
 */
#include "tests/handlers/command/anomalies.h"
#include "tests/support/fixture.h"
#include "tests/support/gate.h"

#include <unistd.h>

struct side {
    anomaly *decide;
    uint64_t number;
};

static gesta_status play(gesta_unit *unit, void *argument)
{
    const struct side *side = argument;
    return side->decide(unit, side->number);
}

struct duel {
    struct fixture *fixture;
    gesta_store *other_store;
    struct side sides[2]; /* the first to commit, then the second */
    const char *outcomes[3];
    gesta_unit *units[3];
};

/* Gives what became of the second side: it must be the outcome that the test expects. */
typedef const char *interleaving(struct duel *duel);

static void reset(struct fixture *fixture)
{
    db_run(fixture->db, "DELETE FROM gesta.event; DELETE FROM gesta.set_constraint;"
                        "DELETE FROM gesta.set_secondary_index");
    for (uint64_t i = 1; i <= 2; i++) {
        assert_runs(fixture, JOIN(i, logins[i], .team = "duty"));
        assert_runs(fixture, PAY(0, i, 1));
    }
}

static void try_all(struct fixture *fixture, gesta_options options, interleaving *interleave,
                    const char *expected)
{
    size_t wrong = 0;
    for (size_t i = 0; i < 2 * COUNT(anomalies); i++) {
        anomaly *decide = anomalies[i / 2].decide;
        struct duel duel = {fixture, .sides = {{decide, 1 + i % 2}, {decide, 2 - i % 2}}};
        reset(fixture);
        duel.other_store = fixture_open(fixture, options);
        const char *outcome = interleave(&duel);
        gesta_store_close(duel.other_store);
        int64_t events = db_number(fixture->db, "SELECT count(*) FROM gesta.event "
                                                "WHERE data::text !~ 'bystander'");
        if (strcmp(outcome, expected) == 0 && events == 5)
            continue;
        print_error("%s, side %zu first: the second got %s, and there are %d events\n",
                    anomalies[i / 2].name, 1 + i % 2, outcome, (int)events);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

static gesta_queue *queue_of(gesta_store *store, bool ordered)
{
    gesta_queue *queue = NULL;
    gesta_queue_options options = {.ordered = ordered};
    assert_int_equal(gesta_queue_open(store, &options, &queue, NULL), GESTA_OK);
    return queue;
}

static void submit(gesta_queue *queue, gesta_value command, void *tag)
{
    assert_int_equal(gesta_queue_submit(queue, command, NULL, tag, NULL), GESTA_OK);
}

/* Across connections. */

static gesta_status decide_and_be_overtaken(gesta_unit *unit, void *argument)
{
    struct duel *duel = argument;
    gesta_status status = play(unit, &duel->sides[1]);
    if (status == GESTA_OK && !duel->outcomes[0])
        duel->outcomes[0] = run(duel->fixture, SCRIPT(play, &duel->sides[0]));
    return status;
}

static const char *overtake(struct duel *duel)
{
    const char *outcome = run_on(duel->other_store, SCRIPT(decide_and_be_overtaken, duel));
    assert_non_null(duel->outcomes[0]);
    assert_string_equal(duel->outcomes[0], "Ok");
    return outcome;
}

static void a_command_overtaken_after_it_has_decided_is_run_again(void **state)
{
    try_all(*state, (gesta_options){0}, overtake, "TooLate");
}

/* The first side has been checked and has written, but nobody can see that yet. It commits once the
 * server has answered the second side's commit, which only a lock can have stopped. */
static const char *overlap(struct duel *duel)
{
    PGconn *connection = db_connect(duel->fixture->db);
    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(duel->fixture, (gesta_call){.transaction = connection},
                                 SCRIPT(play, &duel->sides[0])),
                        "Ok");
    gesta_queue *queue = queue_of(duel->other_store, false);
    submit(queue, SCRIPT(play, &duel->sides[1]), NULL);
    gesta_result result;
    bool done = false;
    while (!(done = gesta_queue_next(queue, false, &result)) && !has_busy_job(duel->other_store))
        usleep(100);
    db_run_on(connection, "COMMIT");
    PQfinish(connection);
    assert_true(done || gesta_queue_next(queue, true, &result));
    gesta_queue_close(queue);
    return gesta_error_name(&result.error);
}

static void a_command_waits_for_a_rival_that_is_checked_but_not_committed(void **state)
{
    try_all(*state, (gesta_options){0}, overlap, "TooLate");
}

/* Within one store. Commits are held until both sides have decided, and then offered to one batch,
 * behind a bystander. That shares the first side's transaction, so they were merged. */

static gesta_status stand_by(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_emit(unit, gesta_create(unit, &wallet_type, nth(99)),
                      GESTA_VALUE(moved, .note = "bystander"));
}

static const char *outcome_of_merge(struct duel *duel)
{
    assert_string_equal(duel->outcomes[0], "Ok");
    assert_string_equal(duel->outcomes[2], "Ok");
    assert_true(db_number(duel->fixture->db,
                          "SELECT count(*) FROM gesta.event WHERE recorded_at = "
                          "(SELECT recorded_at FROM gesta.event WHERE data::text ~ 'bystander')") >
                1);
    return duel->outcomes[1];
}

static void submit_held(struct duel *duel, gesta_queue *queue, gesta_value command, size_t place)
{
    size_t before = waiting_commits(duel->other_store);
    submit(queue, command, &duel->outcomes[place]);
    gesta_result result;
    while (waiting_commits(duel->other_store) == before) {
        assert_false(gesta_queue_next(queue, false, &result));
        usleep(100);
    }
}

static const char *merge_commands(struct duel *duel, bool ordered)
{
    gesta_queue *queue = queue_of(duel->other_store, ordered);
    hold_commits(duel->other_store, true);
    submit_held(duel, queue, SCRIPT(stand_by, NULL), 2);
    submit_held(duel, queue, SCRIPT(play, &duel->sides[0]), 0);
    submit_held(duel, queue, SCRIPT(play, &duel->sides[1]), 1);
    hold_commits(duel->other_store, false);
    gesta_result result;
    while (gesta_queue_next(queue, true, &result))
        *(const char **)result.tag = gesta_error_name(&result.error);
    gesta_queue_close(queue);
    return outcome_of_merge(duel);
}

static const char *merge_unordered(struct duel *duel)
{
    return merge_commands(duel, false);
}

static const char *merge_ordered(struct duel *duel)
{
    return merge_commands(duel, true);
}

static void commands_offered_to_one_batch_do_not_both_pass(void **state)
{
    try_all(*state, (gesta_options){0}, merge_unordered, "TooLate");
}

static void commands_without_a_cache_do_not_both_pass(void **state)
{
    try_all(*state, (gesta_options){.no_cache = true}, merge_unordered, "TooLate");
}

static void commands_of_an_ordered_queue_do_not_both_pass(void **state)
{
    try_all(*state, (gesta_options){0}, merge_ordered, "TooLate");
}

/* The bystander's thread goes first, then the sides', and a fourth lets them all go. */
static void flush_in_turn(void *context, size_t turn)
{
    struct duel *duel = context;
    while (waiting_commits(duel->other_store) < turn)
        usleep(100);
    if (turn == COUNT(duel->units)) {
        hold_commits(duel->other_store, false);
        return;
    }
    size_t place = (turn + 2) % 3;
    gesta_error error;
    (void)!gesta_unit_flush(duel->units[place], &error);
    duel->outcomes[place] = gesta_error_name(&error);
    gesta_unit_close(duel->units[place]);
}

/* A repository does not see what others have staged, so both sides decide to write. */
static const char *merge_flushes(struct duel *duel)
{
    for (size_t i = 0; i < COUNT(duel->units); i++) {
        assert_int_equal(gesta_unit_open(duel->other_store, NULL, &duel->units[i], NULL), GESTA_OK);
        gesta_unit *unit = duel->units[i];
        assert_int_equal(i < 2 ? play(unit, &duel->sides[i]) : stand_by(unit, NULL), GESTA_OK);
    }
    hold_commits(duel->other_store, true);
    in_threads(COUNT(duel->units) + 1, flush_in_turn, duel);
    return outcome_of_merge(duel);
}

static void of_two_flushes_offered_to_one_batch_the_second_conflicts(void **state)
{
    try_all(*state, (gesta_options){0}, merge_flushes, "Conflict");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_command_overtaken_after_it_has_decided_is_run_again),
        FIXTURE_TEST(a_command_waits_for_a_rival_that_is_checked_but_not_committed),
        FIXTURE_TEST(commands_offered_to_one_batch_do_not_both_pass),
        FIXTURE_TEST(commands_without_a_cache_do_not_both_pass),
        FIXTURE_TEST(commands_of_an_ordered_queue_do_not_both_pass),
        FIXTURE_TEST(of_two_flushes_offered_to_one_batch_the_second_conflicts),
    };
    return RUN_FIXTURE_TESTS(tests);
}
