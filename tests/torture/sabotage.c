/* The checker can fail: when a function of the scratch store is broken on purpose, and when a sound
 * run's history or tables are tampered with. */
#include "tests/support/test.h"
#include "tests/torture/rig.h"

#include <unistd.h>

enum {
    POLL_US = 20000,
    MOST_POLLS = 3000,
    FIRST_CALLS = 1500,
    MOST_CALLS_TRIED = 50000
};

#define SLOW_CALL_NS 5000000000

/* With `cuts`, the answers to commits keep getting lost. */
static void run(struct rig *rig, int calls, bool cuts)
{
    rig_start(rig);
    for (int polls = 0; rig->history->last_call < calls && polls < MOST_POLLS; polls++) {
        if (cuts && polls % 5 == 0)
            proxy_spoil(rig->proxies[1], FAULT_CUT_AFTER, 0, false);
        usleep(POLL_US);
    }
    rig_settle(rig, 0);
}

struct breakage {
    const char *function, *sound, *broken;
    const char *finding;
    bool needs_cuts;
    const char *sql; /* breaks the store, if no function is given */
};

static void break_store(struct test_db *db, struct breakage breakage)
{
    if (breakage.sql) {
        db_run(db, "%s", breakage.sql);
        return;
    }
    const char *source = text_of("pg_get_functiondef('gesta.%s'::regproc)", breakage.function);
    assert_contains(db_text(db, "SELECT %s", source), breakage.sound);
    db_run(db, "DO $d$ BEGIN EXECUTE replace(%s, $$%s$$, $$%s$$); END $d$", source, breakage.sound,
           breakage.broken);
    db_run(db, "UPDATE gesta.gesta_store SET functions = '{}'"); /* or an open would mend it */
}

/* It takes a race to show, so a run that has had none is followed by a longer one. */
static void assert_found(struct rig *rig, struct breakage breakage)
{
    const struct program *checker = NULL;
    for (int calls = FIRST_CALLS; calls < MOST_CALLS_TRIED; calls *= 2) {
        rig_reset(rig);
        for (int i = 0; i < STORES; i++)
            break_store(&rig->servers[i]->db, breakage);
        run(rig, calls, breakage.needs_cuts);
        if (strstr((checker = rig_check(rig))->out, breakage.finding))
            break;
    }
    assert_contains(checker->out, breakage.finding);
    assert_int_equal(checker->code, 1);
}

static void a_commit_that_takes_no_locks_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){"commit_batch", "WHERE NOT CASE WHEN lock_shared[i]",
                                   "WHERE NOT CASE WHEN true", .finding = "Serializable: "});
}

static void a_commit_that_does_not_check_look_ups_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){"changed_lookups", "WHERE ", "WHERE kinds[l.item] > 3 AND ",
                                   .finding = "Serializable: "});
}

static void a_horizon_that_ignores_writers_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){"horizon", "l.objsubid = 2", "false", .finding = "Ordered: "});
}

static void a_lost_answer_that_is_taken_for_a_lost_commit_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){"resolve_attempt", "WHERE c.event_id =",
                                   "WHERE false AND c.event_id =", "Once: ", .needs_cuts = true});
}

/* SQL that has the store skip some changes to a table in silence. */
#define SKIP(changes)                                                                            \
    "CREATE FUNCTION gesta.skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';" \
    "CREATE TRIGGER skip BEFORE " changes " EXECUTE FUNCTION gesta.skip()"

static void an_erasure_that_frees_no_keys_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){
                     .sql = SKIP("DELETE ON gesta.set_constraint FOR EACH ROW WHEN "
                                 "(OLD.aggregate_id >= '01000000-0000-0000-0000-000000000000')"),
                     .finding = "Erased: the key made of its alias is held without the alias"});
}

static void an_erasure_that_keeps_the_secret_is_found(void **state)
{
    assert_found(*state,
                 (struct breakage){.sql = SKIP("UPDATE OR DELETE ON gesta.subject FOR EACH ROW"),
                                   .finding = "Erased: it read an alias after its erasure"});
}

static void assert_finding(struct rig *rig, const char *finding)
{
    assert_contains(assert_exit(rig_check(rig), 1)->out, finding);
}

static void assert_missed(struct rig *rig, const char *table, const char *condition,
                          const char *finding)
{
    struct test_db *db = &rig->servers[0]->db;
    db_run(db,
           "CREATE TABLE gone AS WITH gone AS (DELETE FROM gesta.%s WHERE ctid = "
           "(SELECT max(ctid) FROM gesta.%s WHERE %s) RETURNING *) TABLE gone",
           table, table, condition);
    assert_finding(rig, finding);
    db_run(db, "INSERT INTO gesta.%s TABLE gone; DROP TABLE gone", table);
}

/* The last call without a token that had this outcome. A success within one store must have seen
 * an event. */
static struct call *find(struct rig *rig, enum kind kind, enum outcome outcome)
{
    struct call *call = &rig->history->calls[rig->history->last_call];
    for (; call > rig->history->calls; call--)
        if (call->request.kind == (int32_t)kind && call->outcome == (int32_t)outcome &&
            !call->token && (outcome != DONE || kind == CROSS || call->sight.versions[0]))
            return call;
    fail_msg("no call of kind %d had outcome %d", kind, outcome);
    return call;
}

static void assert_forged(struct rig *rig, int32_t *field, int32_t value, const char *finding)
{
    int32_t truth = *field;
    *field = value;
    assert_finding(rig, finding);
    *field = truth;
}

static void assert_too_early(struct rig *rig, struct call *call, const char *finding)
{
    int64_t invoked_ns = call->invoked_ns, returned_ns = call->returned_ns;
    call->invoked_ns = call->returned_ns = 1;
    assert_finding(rig, finding);
    call->invoked_ns = invoked_ns;
    call->returned_ns = returned_ns;
}

/* A payment to account 1 from the other store, which has not heard of it. */
static void commit_half(struct rig *rig)
{
    int32_t op = ++rig->history->last_call;
    rig->history->calls[op].request = (struct request){op, CROSS, 1, 1, -5};
    rig->history->calls[op].invoked_ns = history_now_ns();
    db_run(&rig->servers[0]->db,
           "INSERT INTO gesta.event (position, version, recorded_at, id, aggregate_id, size, "
           "aggregate_type, type, data) "
           "SELECT nextval('gesta.event_position'), count(*) + 1, now(), gen_random_uuid(), "
           "'%032d', 0, 'Account', 'Paid', json_build_object('op', %d, 'value', 5) "
           "FROM gesta.event WHERE (aggregate_id, aggregate_type) = ('%032d', 'Account')",
           1, op, 1);
}

/* A reader of the second store who, just after a slow commit across stores was acknowledged, sees
 * the account as it was at first. */
static void assert_stale_read_is_found(struct rig *rig)
{
    struct call *payment = find(rig, CROSS, DONE);
    payment->invoked_ns -= SLOW_CALL_NS;
    assert_exit(rig_check(rig), 0);

    int32_t op = ++rig->history->last_call, account = payment->request.b;
    struct call *audit = &rig->history->calls[op];
    audit->request = (struct request){op, AUDIT, account, account, 0};
    audit->store = 1;
    audit->outcome = DONE;
    audit->invoked_ns = audit->returned_ns = payment->returned_ns + 1;
    assert_finding(rig, "had returned before");
    audit->outcome = GIVEN_UP;
}

static void assert_added(struct rig *rig, const char *sql, const char *undo, const char *finding)
{
    db_run(&rig->servers[0]->db, "%s", sql);
    assert_finding(rig, finding);
    db_run(&rig->servers[0]->db, "%s", undo);
}

static void assert_erasures_are_checked(struct rig *rig)
{
    assert_missed(rig, "event", "aggregate_type = 'gesta:Subject'", "lacks the event that subject");
    assert_missed(rig, "set_constraint", "aggregate_id::text LIKE '01%'", "its card holds");
    assert_missed(rig, "directory", "true", "the directory lists its card 0 times");
    assert_added(rig, "CREATE TABLE gesta.notes AS SELECT 'failed on " ALIAS_PREFIX "7' AS error",
                 "DROP TABLE gesta.notes", "table notes of store 0 has an alias in plain text");
    assert_forged(rig, &find(rig, RECALL, DONE)->sight.versions[HOLDS_BADGE], 0,
                  "its badge, which is not personal, is free");
}

static void tampering_is_found(void **state)
{
    struct rig *rig = *state;
    rig_reset(rig);
    rig_start(rig);
    db_await(&rig->servers[0]->db,
             "SELECT count(*) > 1000 AND bool_or(type = 'SagaStarted') "
             "AND count(*) FILTER (WHERE aggregate_type = 'gesta:Subject') > 5 "
             "AND (SELECT count(*) > 10 FROM gesta.decision) "
             "AND (SELECT count(*) > 5 FROM gesta.directory) "
             "AND EXISTS (SELECT FROM gesta.receipt) FROM gesta.event");
    rig_settle(rig, 0);
    assert_exit(rig_check(rig), 0);
    assert_missed(rig, "set_constraint", "aggregate_id::text LIKE '00%'",
                  "logins of store 0 differ");
    assert_missed(rig, "set_secondary_index", "true", "teams of store 0 differ");
    assert_missed(rig, "receipt", "true", "has 0 receipts");
    assert_missed(rig, "mirror", "true", "Ordered: the subscription");
    assert_missed(rig, "event", "type = 'SagaEnded'", "ended 0 times");
    assert_forged(rig, &find(rig, RENAME, LOGIN_TAKEN)->outcome, DONE, "acknowledged, but");
    assert_forged(rig, &find(rig, TRANSFER, DONE)->outcome, GIVEN_UP, "reported as not written");
    assert_forged(rig, &find(rig, TRANSFER, DONE)->sight.look, 1,
                  "at its place in the log it sees");
    assert_forged(rig, &find(rig, AUDIT, DONE)->outcome, TOO_POOR, "with those versions");
    assert_too_early(rig, find(rig, AUDIT, DONE), "had returned before");
    assert_too_early(rig, find(rig, RENAME, LOGIN_TAKEN), "Serializable: ");
    assert_erasures_are_checked(rig);
    assert_stale_read_is_found(rig);
    commit_half(rig);
    assert_finding(rig, "only store 0 has it");
    assert_finding(rig, "the balances add up to 5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commit_that_takes_no_locks_is_found),
        cmocka_unit_test(a_commit_that_does_not_check_look_ups_is_found),
        cmocka_unit_test(a_horizon_that_ignores_writers_is_found),
        cmocka_unit_test(a_lost_answer_that_is_taken_for_a_lost_commit_is_found),
        cmocka_unit_test(an_erasure_that_frees_no_keys_is_found),
        cmocka_unit_test(an_erasure_that_keeps_the_secret_is_found),
        cmocka_unit_test(tampering_is_found),
    };
    return cmocka_run_group_tests(tests, rig_setup, rig_teardown);
}
