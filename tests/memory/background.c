/* Whichever allocation fails, workers and coordinators finish their work exactly once. */
#include "tests/memory/school.h"

#include <stdlib.h>

enum {
    LOOKS_AFTER_FAILURE = 5
};

/* Gives the work some time to recover, but leaves one that has been put off to the end. */
static void watch(struct fixture *fixture, struct allocation_faults *allocation_faults,
                  const char *done)
{
    for (int looks = 0; looks < LOOKS_AFTER_FAILURE && !db_number(fixture->db, "%s", done);
         looks += allocation_faults_has_struck())
        db_run(fixture->db, "SELECT pg_sleep(0.001)");
    allocation_faults_end(allocation_faults);
}

static void a_worker_starts_whole_or_not_at_all(void **state)
{
    struct fixture *fixture = *state;
    for (struct allocation_faults allocation_faults = {.is_brief = true};
         allocation_faults_next(&allocation_faults);) {
        gesta_worker *worker = NULL;
        allocation_faults_begin(&allocation_faults);
        gesta_status status = gesta_worker_start(fixture->store, NULL, &worker, &fixture->error);
        allocation_faults_end(&allocation_faults);
        assert_int_equal(allocation_faults_passed(&allocation_faults, status, &fixture->error),
                         worker != NULL);
        gesta_worker_stop(worker);
    }
}

static void a_subscription_handles_each_event_once(void **state)
{
    struct fixture *fixture = *state;
    gesta_worker *worker = works_start(fixture, (gesta_worker_options){.no_commands = true});
    assert_catches_up(fixture, "lines");
    for (struct allocation_faults allocation_faults = {.is_brief = true};
         allocation_faults_next(&allocation_faults);) {
        allocation_faults_begin(&allocation_faults);
        allocation_faults_spare_caller();
        while (strcmp(run(fixture, PAY(0, allocation_faults.round, 1)), "Ok") != 0)
            assert_true(allocation_faults_has_struck());
        watch(fixture, &allocation_faults,
              "SELECT ((SELECT count(*) FROM line) = count(*))::int FROM gesta.event");
    }
    assert_catches_up(fixture, "lines");
    assert_lines_match(fixture);
    gesta_worker_stop(worker);
}

static gesta_status send(gesta_unit *unit, void *pupil)
{
    return gesta_send(unit, value_of(pupil), NULL, NULL);
}

static gesta_status start(gesta_unit *unit, void *pupil)
{
    return gesta_saga_start(unit, &enrolment, ((const struct pupil *)pupil)->id, value_of(pupil));
}

static void enrol_later(struct fixture *fixture, gesta_status (*how)(gesta_unit *unit, void *pupil))
{
    static const char idle[] =
        "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'";
    gesta_worker *worker =
        works_start(fixture, (gesta_worker_options){.subscriptions = (const char *[]){NULL}});
    int64_t count = 0;
    for (struct allocation_faults allocation_faults = {.is_brief = true};
         allocation_faults_next(&allocation_faults);) {
        struct pupil pupil = pupil_for(allocation_faults.round);
        const char *done = text_of("SELECT count(*) FROM gesta.event WHERE aggregate_type = 'Roll' "
                                   "AND aggregate_id = '%s'",
                                   gesta_id_format(pupil.id).text);
        allocation_faults_begin(&allocation_faults);
        gesta_status status =
            gesta_execute(fixture->store, SCRIPT(how, &pupil), NULL, NULL, &fixture->error);
        allocation_faults_spare_caller();
        watch(fixture, &allocation_faults, status ? "SELECT 1" : done);
        count += allocation_faults_passed(&allocation_faults, status, &fixture->error);
    }
    db_await(fixture->db, idle);
    assert_enrolled(fixture, "gesta", count);
    gesta_worker_stop(worker);
}

static void a_sent_command_runs_once(void **state)
{
    enrol_later(*state, send);
}

static void a_sagas_step_runs_once(void **state)
{
    enrol_later(*state, start);
}

static void a_commit_across_stores_lands_in_all_or_none(void **state)
{
    struct fixture *fixture = *state;
    gesta_store *stores[] = {fixture->store,
                             fixture_open(fixture, (gesta_options){.schema = "other"})};
    gesta_coordinator *coordinator = NULL;
    assert_false(gesta_coordinator_open(stores, 2, 200, &coordinator, NULL));
    int64_t count = 0;
    for (struct allocation_faults allocation_faults = {.is_brief = true};
         allocation_faults_next(&allocation_faults);) {
        gesta_value commands[] = {PAY(0, allocation_faults.round, 1),
                                  PAY(0, allocation_faults.round, 1)};
        allocation_faults_begin(&allocation_faults);
        gesta_status status =
            gesta_execute_together(coordinator, commands, NULL, NULL, &fixture->error);
        allocation_faults_end(&allocation_faults);
        count += allocation_faults_passed(&allocation_faults, status, &fixture->error);
        db_await(fixture->db, "SELECT count(*) = 0 FROM pg_prepared_xacts");
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event"), count);
        assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM other.event"), count);
    }
    gesta_coordinator_close(coordinator);
    gesta_store_close(stores[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCHOOL_TEST(a_worker_starts_whole_or_not_at_all),
        SCHOOL_TEST(a_subscription_handles_each_event_once),
        SCHOOL_TEST(a_sent_command_runs_once),
        SCHOOL_TEST(a_sagas_step_runs_once),
        SCHOOL_TEST(a_commit_across_stores_lands_in_all_or_none),
    };
    return cmocka_run_group_tests(tests, school_group_setup, school_group_teardown);
}
