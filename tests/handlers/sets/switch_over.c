/* Who waits while a deploy puts sets or event types in force, for how long, and what they are told.
 */
#include "tests/support/past.h"

static gesta_status find_ada_and_pay(gesta_unit *unit, UNUSED void *argument)
{
    (void)gesta_owner(unit, LOGIN("ada"));
    return gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
}

/* Leaves the statement's transaction open, with its locks, until PQfinish(). */
static PGconn *pause_after(struct fixture *fixture, const char *statement)
{
    PGconn *deployer = db_connect(fixture->db);
    db_run_on(deployer, "BEGIN; %s", statement);
    return deployer;
}

static void assert_told(struct fixture *fixture, gesta_value command, const char *cause)
{
    /* A deadline that passes during a try has no cause to give. */
    for (int tries = 0; tries < 20; tries++) {
        assert_string_equal(run_within(fixture, 150, command), "Busy");
        if (strstr(fixture->error.message, cause))
            return;
    }
    assert_contains(fixture->error.message, cause);
}

static void assert_only_members_wait(struct fixture *fixture, const char *statement)
{
    assert_runs(fixture, JOIN(1, "ada"));
    PGconn *deployer = pause_after(fixture, statement);

    assert_runs(fixture, PAY(0, 1, 5));
    assert_told(fixture, JOIN(2, "bob"), "writers of \"Member\" are paused while a deploy changes");
    assert_told(fixture, SCRIPT(find_ada_and_pay, NULL), "a deploy is changing a set");
    assert_runs(fixture, RENAME(1, "ada")); /* which only reads */

    PQfinish(deployer);
    assert_runs(fixture, JOIN(2, "bob"));
}

static void retiring_a_set_pauses_only_its_types(void **state)
{
    assert_only_members_wait(*state, "SELECT gesta.retire_set('ByTeam')");
}

static void fencing_event_types_pauses_only_their_aggregate_type(void **state)
{
    assert_only_members_wait(
        *state,
        "SELECT gesta.register_shapes(count(*) + count(until), "
        "'{\"fenced\": [\"Member\"], \"kept\": [], \"misfits\": [], \"added\": []}', false) "
        "FROM gesta.event_shape");
}

static void a_handler_that_needs_no_build_pauses_only_its_type(void **state)
{
    assert_only_members_wait(
        *state, "SELECT gesta.plan_sets(secret_check, NULL, '[{\"kind\": \"handler\", \"type\": "
                "\"Member\", \"name\": \"Promoted\", \"definition\": \"handlers: 1\", \"events\": "
                "[\"Promoted\"]}]', '15.0.0', '{}', true, true) FROM gesta.gesta_store");
}

static void a_new_secret_pauses_all_writers_and_says_so(void **state)
{
    struct fixture *fixture = *state;
    PGconn *deployer = pause_after(fixture, "SELECT gesta.lock_build('{}', gen_random_uuid(), 0)");
    assert_told(fixture, PAY(0, 1, 5), "all writers are paused");
    PQfinish(deployer);
    assert_runs(fixture, PAY(0, 1, 5));
}

/* What the old version meets while the new one's handler keeps it in its switch-over. */
static struct {
    struct fixture *old;
    bool has_written;
    const char *payment, *early_join, *patient_join;
} scene;

/* Its first call writes an event behind the build, which then replays that one under its lock. */
static gesta_status stall_under_the_lock(UNUSED gesta_sets *sets, const gesta_event *event)
{
    struct fixture *old = scene.old;
    if (!scene.has_written) {
        scene.has_written = true;
        return strcmp(run(old, JOIN(2, "bob")), "Ok") == 0 ? GESTA_OK : GESTA_FAILED;
    }
    if (event->aggregate_id.bytes[15] == 2 && !scene.payment) {
        scene.payment = run(old, PAY(0, 1, 5));
        scene.early_join = run_within(old, 100, JOIN(3, "cy"));
        scene.patient_join = run_within(old, 15000, JOIN(3, "cy"));
    }
    return GESTA_OK;
}

static void a_stalled_deployer_loses_its_lock_and_then_misses_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    scene.old = fixture;
    struct fixture next = {.db = fixture->db, .domain = club_new()};
    gesta_on_event(next.domain, &member_type, &joined_type, stall_under_the_lock);

    next.store = fixture_open(&next, (gesta_options){0});
    assert_string_equal(scene.payment, "Ok");
    assert_string_equal(scene.early_join, "Busy");
    assert_string_equal(scene.patient_join, "Ok");
    assert_int_equal(owner_of(&next, LOGIN("bob")), 2);
    assert_int_equal(owner_of(&next, LOGIN("cy")), 3);

    gesta_store_close(next.store);
    gesta_domain_free(next.domain);
}

static void an_open_transaction_on_another_type_neither_stops_a_build_nor_hides_events(void **state)
{
    struct fixture *fixture = *state;
    PGconn *payer = db_connect(fixture->db);
    db_run_on(payer, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = payer}, PAY(0, 1, 5)), "Ok");
    assert_runs(fixture, JOIN(1, "ada")); /* beyond the horizon */

    struct fixture next = {.db = fixture->db, .domain = club_new()};
    gesta_revision(next.domain, &unique_login_type, 1);
    next.store = fixture_open(&next, (gesta_options){0});
    assert_outcome(&next, JOIN(2, "ada"), "LoginTaken");

    db_run_on(payer, "COMMIT");
    PQfinish(payer);
    assert_int_equal(balance_of(next.store, 1), 5);
    gesta_store_close(next.store);
    gesta_domain_free(next.domain);
}

static void an_open_transaction_on_its_own_type_is_waited_for(void **state)
{
    struct fixture *fixture = *state;
    PGconn *joiner = db_connect(fixture->db);
    db_run_on(joiner, "BEGIN");
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(run_with(fixture, (gesta_call){.transaction = joiner}, JOIN(2, "bob")),
                        "Ok");

    struct fixture next = {.db = fixture->db, .domain = club_new()};
    gesta_revision(next.domain, &unique_login_type, 1);
    assert_status(past_open(&next, (gesta_options){.timeout_ms = 1500}), GESTA_BUSY, next.error);

    db_run_on(joiner, "COMMIT");
    PQfinish(joiner);
    assert_status(past_open(&next, (gesta_options){0}), GESTA_OK, next.error);
    assert_outcome(&next, JOIN(3, "bob"), "LoginTaken");
    gesta_store_close(next.store);
    gesta_domain_free(next.domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(retiring_a_set_pauses_only_its_types),
        FIXTURE_TEST(fencing_event_types_pauses_only_their_aggregate_type),
        FIXTURE_TEST(a_handler_that_needs_no_build_pauses_only_its_type),
        FIXTURE_TEST(a_new_secret_pauses_all_writers_and_says_so),
        FIXTURE_TEST(a_stalled_deployer_loses_its_lock_and_then_misses_nothing),
        FIXTURE_TEST(an_open_transaction_on_another_type_neither_stops_a_build_nor_hides_events),
        FIXTURE_TEST(an_open_transaction_on_its_own_type_is_waited_for),
    };
    return RUN_FIXTURE_TESTS(tests);
}
