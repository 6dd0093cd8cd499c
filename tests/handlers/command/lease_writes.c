/* Writes that are made under a lease. */
#include "tests/handlers/command/lease.h"

static gesta_status record(gesta_unit *unit, UNUSED void *argument)
{
    return gesta_sql(unit, "INSERT INTO gesta.own SELECT", (gesta_value){0}, 1, NULL);
}

static gesta_unit *stage_deposit(struct fixture *fixture, const gesta_lease *lease)
{
    gesta_unit *unit = NULL;
    assert_int_equal(gesta_unit_open(fixture->store, &UNDER(*lease), &unit, NULL), GESTA_OK);
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    return unit;
}

static void assert_every_write(struct fixture *fixture, const gesta_lease *lease,
                               const char *expected)
{
    gesta_call call = {.lease = lease};
    assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), expected);
    assert_string_equal(run_with(fixture, call, SCRIPT(record, NULL)), expected);
    assert_string_equal(fixture_flush(fixture, stage_deposit(fixture, lease)), expected);

    gesta_value commands[] = {PAY(0, 1, 1), PAY(0, 1, 1), PAY(0, 2, 1)};
    gesta_result results[COUNT(commands)];
    size_t failed = gesta_execute_batch(fixture->store, commands, COUNT(commands), &call, results);
    assert_int_equal(failed, strcmp(expected, "Ok") == 0 ? 0 : COUNT(commands));
    for (size_t i = 0; i < COUNT(results); i++) {
        assert_string_equal(gesta_error_name(&results[i].error), expected);
        gesta_value_free(results[i].reply);
    }

    PGconn *pg = db_connect(fixture->db);
    db_run_on(pg, "BEGIN");
    for (int joined = 0; joined < 2; joined++) {
        call.transaction = joined ? pg : NULL;
        gesta_status status =
            gesta_raw_append(fixture->store, "Note", gesta_id_new(), 0,
                             &(gesta_raw_event){"N", "1"}, 1, &call, &fixture->error);
        assert_string_equal(outcome(fixture, status), expected);
    }
    assert_string_equal(run_with(fixture, call, PAY(0, 1, 1)), expected);
    assert_string_equal(run_with(fixture, call, SCRIPT(record, NULL)), expected);
    db_run_on(pg, "COMMIT");
    PQfinish(pg);
}

static void a_holder_that_was_paused_past_expiry_can_do_nothing(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE TABLE gesta.own ()");
    gesta_lease paused = take(fixture, "job");
    assert_every_write(fixture, &paused, "Ok");
    expire(fixture);
    assert_every_write(fixture, &paused, "LeaseLost");
    assert_string_equal(renew(fixture, &paused), "LeaseLost");

    gesta_lease next = take(fixture, "job"); /* under the same owner's name */
    assert_every_write(fixture, &paused, "LeaseLost");
    assert_string_equal(renew(fixture, &paused), "LeaseLost");
    assert_string_equal(release(fixture, &paused), "LeaseLost");
    assert_ptr_equal(fixture->error.reason, &gesta_lease_lost);
    assert_string_equal(row_counts(fixture), "8 0 0");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.own"), 2);

    assert_every_write(fixture, &next, "Ok");
    expire(fixture);
    assert_string_equal(release(fixture, &next), "LeaseLost");
}

static gesta_status lose_the_lease_meanwhile(gesta_unit *unit, void *fixture)
{
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    if (gesta_unit_status(unit, NULL) == GESTA_OK)
        expire(fixture);
    return record(unit, NULL);
}

static void a_lease_that_is_lost_after_the_reads_is_caught_by_the_commit(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "CREATE TABLE gesta.own ()");
    gesta_lease lease = take(fixture, "job");
    gesta_unit *unit = stage_deposit(fixture, &lease);
    assert_int_equal(gesta_unit_status(unit, NULL), GESTA_OK);
    assert_string_equal(run_with(fixture, UNDER(lease), SCRIPT(lose_the_lease_meanwhile, fixture)),
                        "LeaseLost");
    assert_runs(fixture, PAY(0, 1, 5)); /* the loss outranks this conflict */
    assert_string_equal(fixture_flush(fixture, unit), "LeaseLost");

    lease = take(fixture, "job");
    PGconn *pg = db_connect(fixture->db);
    db_run_on(pg, "BEGIN");
    assert_string_equal(run_with(fixture, (gesta_call){.lease = &lease, .transaction = pg},
                                 SCRIPT(lose_the_lease_meanwhile, fixture)),
                        "LeaseLost");
    assert_string_equal(try_for(fixture, "job"), "Ok"); /* the refusal has left no lock */
    db_run_on(pg, "COMMIT");
    PQfinish(pg);
    assert_int_equal(balance_of(fixture->store, 1), 5);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.own"), 0);
}

static void commands_that_share_a_commit_each_answer_for_their_own_lease(void **state)
{
    struct fixture *fixture = *state;
    gesta_lease lost = take(fixture, "job");
    expire(fixture);
    gesta_lease held = take(fixture, "job");
    const gesta_lease *leases[] = {&held, &lost, NULL};
    gesta_queue *queue = NULL;
    assert_int_equal(
        gesta_queue_open(fixture->store, &(gesta_queue_options){.ordered = true}, &queue, NULL), 0);
    for (uint64_t i = 0; i < 60; i++)
        assert_int_equal(gesta_queue_submit(queue, PAY(0, 1 + i % 2, 1),
                                            &(gesta_call){.lease = leases[i % 3]}, NULL, NULL),
                         GESTA_OK);
    gesta_result result;
    for (size_t i = 0; gesta_queue_next(queue, true, &result); i++) {
        assert_string_equal(gesta_error_name(&result.error), i % 3 == 1 ? "LeaseLost" : "Ok");
        gesta_value_free(result.reply);
    }
    gesta_queue_close(queue);
    assert_string_equal(row_counts(fixture), "40 0 0");
}

static void a_lease_does_not_pass_while_a_flush_under_it_is_uncommitted(void **state)
{
    struct fixture *fixture = *state;
    PGconn *pg = db_connect(fixture->db);
    for (int expires = 0; expires < 2; expires++) {
        gesta_lease lease = take(fixture, "job");
        db_run_on(pg, "BEGIN");
        assert_string_equal(
            run_with(fixture, (gesta_call){.lease = &lease, .transaction = pg}, PAY(0, 1, 1)),
            "Ok");
        assert_string_equal(renew(fixture, &lease), "Ok");
        if (expires)
            expire(fixture);
        else
            assert_string_equal(release(fixture, &lease), "Ok");
        assert_string_equal(acquire(fixture, &lease, 30), "Busy");
        db_run_on(pg, "COMMIT");
    }
    PQfinish(pg);
    take(fixture, "job");
    assert_int_equal(balance_of(fixture->store, 1), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_holder_that_was_paused_past_expiry_can_do_nothing),
        FIXTURE_TEST(a_lease_that_is_lost_after_the_reads_is_caught_by_the_commit),
        FIXTURE_TEST(commands_that_share_a_commit_each_answer_for_their_own_lease),
        FIXTURE_TEST(a_lease_does_not_pass_while_a_flush_under_it_is_uncommitted)};
    return RUN_FIXTURE_TESTS(tests);
}
