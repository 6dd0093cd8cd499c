/* Whichever allocation fails, workers and coordinators finish their work exactly once. */
#include "tests/memory/school.h"

#include <stdlib.h>

enum {
    LOOKS_AFTER_FAILURE = 5
};

/* Gives the work some time to recover, but leaves one that has been put off to the end. */
static void watch(struct site *site, struct famine *famine, const char *done)
{
    for (int looks = 0; looks < LOOKS_AFTER_FAILURE && !db_number(site->db, "%s", done);
         looks += famine_has_struck())
        db_run(site->db, "SELECT pg_sleep(0.001)");
    famine_end(famine);
}

static void a_worker_starts_whole_or_not_at_all(void **state)
{
    struct site *site = *state;
    for (struct famine famine = {.is_brief = true}; famine_next(&famine);) {
        gesta_worker *worker = NULL;
        famine_begin(&famine);
        gesta_status status = gesta_worker_start(site->store, NULL, &worker, &site->error);
        famine_end(&famine);
        assert_int_equal(famine_passed(&famine, status, &site->error), worker != NULL);
        gesta_worker_stop(worker);
    }
}

static void a_subscription_handles_each_event_once(void **state)
{
    struct site *site = *state;
    gesta_worker *worker = works_start(site, (gesta_worker_options){.no_commands = true});
    assert_catches_up(site, "lines");
    for (struct famine famine = {.is_brief = true}; famine_next(&famine);) {
        famine_begin(&famine);
        famine_spare_caller();
        while (strcmp(run(site, PAY(0, famine.round, 1)), "Ok") != 0)
            assert_true(famine_has_struck());
        watch(site, &famine,
              "SELECT ((SELECT count(*) FROM line) = count(*))::int FROM gesta.event");
    }
    assert_catches_up(site, "lines");
    assert_lines_match(site);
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

static void enrol_later(struct site *site, gesta_status (*how)(gesta_unit *unit, void *pupil))
{
    static const char idle[] =
        "SELECT count(*) = 0 FROM gesta.scheduled_command WHERE state <> 'done'";
    gesta_worker *worker =
        works_start(site, (gesta_worker_options){.subscriptions = (const char *[]){NULL}});
    int64_t count = 0;
    for (struct famine famine = {.is_brief = true}; famine_next(&famine);) {
        struct pupil pupil = pupil_for(famine.round);
        const char *done = text_of("SELECT count(*) FROM gesta.event WHERE aggregate_type = 'Roll' "
                                   "AND aggregate_id = '%s'",
                                   gesta_id_format(pupil.id).text);
        famine_begin(&famine);
        gesta_status status =
            gesta_execute(site->store, SCRIPT(how, &pupil), NULL, NULL, &site->error);
        famine_spare_caller();
        watch(site, &famine, status ? "SELECT 1" : done);
        count += famine_passed(&famine, status, &site->error);
    }
    db_await(site->db, idle);
    assert_enrolled(site, "gesta", count);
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
    struct site *site = *state;
    gesta_store *stores[] = {site->store, site_open(site, (gesta_options){.schema = "other"})};
    gesta_coordinator *coordinator = NULL;
    assert_false(gesta_coordinator_open(stores, 2, 200, &coordinator, NULL));
    int64_t count = 0;
    for (struct famine famine = {.is_brief = true}; famine_next(&famine);) {
        gesta_value commands[] = {PAY(0, famine.round, 1), PAY(0, famine.round, 1)};
        famine_begin(&famine);
        gesta_status status =
            gesta_execute_together(coordinator, commands, NULL, NULL, &site->error);
        famine_end(&famine);
        count += famine_passed(&famine, status, &site->error);
        db_await(site->db, "SELECT count(*) = 0 FROM pg_prepared_xacts");
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.event"), count);
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM other.event"), count);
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
