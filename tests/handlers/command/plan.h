/* A command written as a list of steps, run in each calling style, on a club in which "Closed" is a
 * final event. Members 1 and 2 exist at version 1 and 2, and member 3 has been deleted. */
#ifndef TESTS_HANDLERS_COMMAND_PLAN_H
#define TESTS_HANDLERS_COMMAND_PLAN_H

#include "tests/support/fixture.h"
#include "tests/support/program.h"

#include <stdlib.h>

enum verb {
    END,
    EXPECT,
    LOAD,
    ADD,    /* create, with a login and perhaps an e-mail address */
    WRITE,  /* get and rename */
    DELETE, /* load and close */
    REFUSE
};

struct step {
    enum verb verb;
    uint64_t member;
    int64_t version;
    const char *login, *email;
};

#define STEPS(...) ((struct step[]){__VA_ARGS__, {.verb = END}})
#define PLAN(...) SCRIPT(follow, STEPS(__VA_ARGS__))
/* clang-format off */
#define EXPECT(n, at) {EXPECT, n, .version = (at)}
#define LOAD(n) {LOAD, .member = (n)}
#define ADD(n, ...) {ADD, n, .login = __VA_ARGS__}
#define WRITE(n, name) {WRITE, n, .login = (name)}
#define DELETE(n) {DELETE, .member = (n)}
#define REFUSE() {.verb = REFUSE}
/* clang-format on */

static gesta_status follow(gesta_unit *unit, void *steps)
{
    for (const struct step *step = steps; step->verb; step++) {
        gesta_id id = nth(step->member);
        if (step->verb == EXPECT)
            gesta_expect(unit, &member_type, id, step->version);
        else if (step->verb == LOAD)
            gesta_load(unit, &member_type, id);
        else if (step->verb == ADD)
            gesta_emit(unit, gesta_create(unit, &member_type, id),
                       GESTA_VALUE(joined, step->login, step->email, "team"));
        else if (step->verb == WRITE)
            gesta_emit(unit, gesta_get(unit, &member_type, id), NAMED(renamed, step->login));
        else if (step->verb == DELETE)
            gesta_emit(unit, gesta_load(unit, &member_type, id), GESTA_EMPTY(closed));
        else
            gesta_refuse(unit, &team_full);
    }
    return GESTA_OK;
}

/* The club's own handlers would free a closed member's keys, so these never do. */
static gesta_status hold_all(gesta_sets *sets, const void *state)
{
    const struct member *member = state;
    gesta_set_insert(sets, GESTA_VALUE(unique_email, member->email));
    return gesta_set_insert(sets, TEAM(member->team));
}

static gesta_status hold_login(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets, LOGIN(((const struct member *)event->state)->login));
}

static int plan_group_setup(void **state)
{
    fixture_group_setup(state);
    struct fixture *fixture = *state;
    gesta_domain_free(fixture->domain);
    gesta_domain *domain = fixture->domain = club_without_sets();
    gesta_final_event(domain, &member_type, &closed_type);
    gesta_constraint(domain, &member_type, &unique_login_type, &login_taken);
    gesta_constraint(domain, &member_type, &unique_email_type, &email_taken);
    gesta_index(domain, &member_type, &by_team_type);
    gesta_on_event(domain, &member_type, &joined_type, hold_login);
    gesta_on_event(domain, &member_type, &renamed_type, hold_login);
    gesta_on_state(domain, &member_type, hold_all, GESTA_TYPES(&unique_email_type, &by_team_type));
    return 0;
}

static void populate(struct fixture *fixture)
{
    db_run(fixture->db, "DELETE FROM gesta.event; DELETE FROM gesta.set_constraint;"
                        "DELETE FROM gesta.set_secondary_index");
    assert_runs(fixture, PLAN(ADD(1, "one", "1@x"), ADD(2, "2", "2@x"), WRITE(2, "two"),
                              ADD(3, "three", "3@x")));
    assert_runs(fixture, PLAN(DELETE(3)));
}

enum style {
    BY_COMMAND,
    BY_COLD_COMMAND, /* on a store that has nothing cached */
    BY_BATCH,
    BY_QUEUE,
    BY_REPOSITORY,
    BY_TRANSACTION,
    STYLES
};

static void run_queued(gesta_store *store, gesta_value command, const gesta_call *call,
                       gesta_result *result)
{
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(store, NULL, &queue, NULL), GESTA_OK);
    assert_int_equal(gesta_queue_submit(queue, command, call, NULL, NULL), GESTA_OK);
    assert_true(gesta_queue_next(queue, true, result));
    gesta_queue_close(queue);
}

static gesta_error run_in(struct fixture *fixture, enum style style, struct step *steps,
                          gesta_call call)
{
    gesta_value command = SCRIPT(follow, steps);
    gesta_result result;
    if (style == BY_BATCH) {
        (void)!gesta_execute_batch(fixture->store, &command, 1, &call, &result);
    } else if (style == BY_QUEUE) {
        run_queued(fixture->store, command, &call, &result);
    } else if (style == BY_REPOSITORY) {
        gesta_unit *unit = NULL;
        assert_int_equal(gesta_unit_open(fixture->store, &call, &unit, NULL), GESTA_OK);
        follow(unit, steps);
        (void)!gesta_unit_flush(unit, &result.error);
        gesta_unit_close(unit);
    } else if (style == BY_TRANSACTION) {
        db_run_on(call.transaction = db_connect(fixture->db), "BEGIN");
        (void)!gesta_execute(fixture->store, command, &call, NULL, &result.error);
        db_run_on(call.transaction, "COMMIT");
        PQfinish(call.transaction);
    } else if (style == BY_COLD_COMMAND) {
        gesta_store *store = fixture_open(fixture, (gesta_options){0});
        (void)!gesta_execute(store, command, &call, NULL, &result.error);
        gesta_store_close(store);
    } else {
        (void)!gesta_execute(fixture->store, command, &call, NULL, &result.error);
    }
    return result.error;
}

/* "Ok", or each failure's name and member: "ConditionFailed:1 LoginTaken:4". Frees the list. */
static inline const char *describe(gesta_failures *failures)
{
    const char *text = failures->count ? "" : " Ok";
    for (size_t i = 0; i < failures->count; i++)
        text = text_of("%s %s:%d", text, gesta_error_name(&failures->errors[i]),
                       failures->errors[i].id.bytes[sizeof(gesta_id) - 1]);
    free(failures->errors);
    return text + 1;
}

/* In every style the steps give this list, and the same error with and without asking for it. They
 * write only if they succeed. */
static inline void check_plan(struct fixture *fixture, struct step *steps, const char *expected,
                              int line)
{
    populate(fixture);
    const char *before = text_of("%s", row_counts(fixture));
    for (enum style style = 0; style < STYLES; style++) {
        gesta_failures failures = {.count = 99};
        gesta_error error = run_in(fixture, style, steps, (gesta_call){.failures = &failures});
        assert_string_equal(failures.count ? failures.errors[0].message : "", error.message);
        const char *listed = describe(&failures);
        if (strcmp(listed, expected) != 0)
            fail_msg("line %d, style %d: expected %s, got %s", line, style, expected, listed);
        if (error.status) {
            assert_string_equal(run_in(fixture, style, steps, (gesta_call){0}).message,
                                error.message);
            assert_string_equal(row_counts(fixture), before);
        } else if (style + 1 < STYLES && strcmp(row_counts(fixture), before) != 0) {
            populate(fixture);
        }
    }
}

#define assert_plan(fixture, expected, ...) \
    check_plan(fixture, STEPS(__VA_ARGS__), expected, __LINE__)
#define RUN_PLAN_TESTS(tests) \
    cmocka_run_group_tests(tests, plan_group_setup, fixture_group_teardown)

#endif
