/* The unit of work used directly, and the limits of a flush. */
#include "tests/support/fixture.h"

#include <stdio.h>
#include <stdlib.h>

static void a_second_load_does_not_hide_another_writer(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 10));
    gesta_unit *unit = fixture_unit(fixture);
    const struct wallet *wallet = gesta_load(unit, &wallet_type, nth(1));
    assert_runs(fixture, PAY(0, 1, 5));
    assert_ptr_equal(gesta_load(unit, &wallet_type, nth(1)), wallet);
    assert_int_equal(wallet->balance, 10);
    gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = -10));
    assert_int_equal(gesta_version(unit, wallet), 2);
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
    assert_ptr_equal(fixture->error.aggregate, &wallet_type);
    assert_true(gesta_id_equal(fixture->error.id, nth(1)));
    assert_int_equal(balance_of(fixture->store, 1), 15);
}

static void an_aggregate_that_was_only_read_is_a_condition(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    gesta_get(unit, &wallet_type, nth(2));
    assert_runs(fixture, PAY(0, 2, 5));
    assert_string_equal(fixture_flush(fixture, unit), "Conflict");
    assert_true(gesta_id_equal(fixture->error.id, nth(2)));
}

/* The schema has a table's name, and the server's messages are of no help. */
static void each_kind_of_failure_has_its_own_result(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    fixture->store = fixture_open(fixture, (gesta_options){.schema = "set_constraint"});
    assert_runs(fixture, JOIN(1, "ada"));
    assert_runs(fixture, JOIN(2, "bob"));
    gesta_unit *units[2] = {fixture_unit(fixture), fixture_unit(fixture)};
    for (size_t i = 0; i < COUNT(units); i++)
        gesta_emit(units[i], gesta_load(units[i], &member_type, nth(2)), NAMED(renamed, "ada"));
    assert_string_equal(fixture_flush(fixture, units[0]), "LoginTaken");
    assert_runs(fixture, RENAME(2, "bobby"));
    assert_string_equal(fixture_flush(fixture, units[1]), "Conflict"); /* outranks the key */

    db_run(fixture->db,
           "CREATE TABLE set_constraint.mine (n int CONSTRAINT set_constraint_pkey1 UNIQUE);"
           "INSERT INTO set_constraint.mine VALUES (1);"
           "CREATE FUNCTION set_constraint.note() RETURNS trigger LANGUAGE plpgsql AS "
           "'BEGIN INSERT INTO set_constraint.mine VALUES (1); RETURN NULL; END';"
           "CREATE TRIGGER note AFTER INSERT ON set_constraint.event "
           "EXECUTE FUNCTION set_constraint.note()");
    assert_outcome(fixture, JOIN(3, "eve"), "Failed");
    assert_string_equal(fixture->error.sqlstate, "23505");
    assert_int_equal(owner_of(fixture, LOGIN("eve")), 0);
}

static void adding_what_exists_is_a_refusal_and_not_a_conflict(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, PAY(0, 1, 10));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_create(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    assert_string_equal(fixture_flush(fixture, unit), "AlreadyExists");
}

static void a_unit_flushes_once_and_closing_drops_its_work(void **state)
{
    struct fixture *fixture = *state;
    gesta_unit *unit = fixture_unit(fixture);
    const struct wallet *wallet = gesta_create(unit, &wallet_type, nth(1));
    gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 4));
    assert_status(gesta_unit_flush(unit, &fixture->error), GESTA_OK, fixture->error);
    assert_int_equal(wallet->balance, 4);
    assert_int_equal(gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = 4)), GESTA_MISUSE);
    assert_string_equal(fixture_flush(fixture, unit), "Misuse");

    unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_load(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 4));
    gesta_unit_close(unit);
    assert_int_equal(balance_of(fixture->store, 1), 4);
}

static const char *flush_events(struct fixture *fixture, uint64_t n, size_t count, const char *last)
{
    gesta_unit *unit = fixture_unit(fixture);
    const struct member *member = gesta_get(unit, &member_type, nth(n));
    for (size_t i = 1; i <= count; i++) {
        char login[32];
        (void)snprintf(login, sizeof login, "step%zu", i);
        gesta_emit(unit, member, NAMED(renamed, i == count ? last : login));
    }
    return fixture_flush(fixture, unit);
}

static void a_flush_of_any_size_is_all_or_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    assert_string_equal(fixture_flush(fixture, fixture_unit(fixture)), "Ok");
    assert_string_equal(flush_events(fixture, 2, 0, "ada"), "Ok");
    assert_string_equal(flush_events(fixture, 2, 1, "ada"), "LoginTaken");
    assert_string_equal(flush_events(fixture, 2, 70000, "ada"), "LoginTaken");
    assert_string_equal(flush_events(fixture, 2, GESTA_MAX_FLUSH_EVENTS + 1, "bob"), "Invalid");
    assert_contains(fixture->error.message, "100000 events");
    assert_string_equal(row_counts(fixture), "1 1 0");
    assert_string_equal(flush_events(fixture, 2, 70000, "bob"), "Ok");
    assert_string_equal(row_counts(fixture), "70001 2 0");
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event "
                                            "WHERE position <> version + 1 AND position > 1"),
                     0);
}

static const char *flush_members(struct fixture *fixture, size_t count)
{
    gesta_unit *unit = fixture_unit(fixture);
    for (size_t i = 1; i <= count; i++) {
        char login[32];
        (void)snprintf(login, sizeof login, "m%zu", i);
        gesta_emit(unit, gesta_create(unit, &member_type, nth(i)),
                   GESTA_VALUE(joined, .login = login));
    }
    return fixture_flush(fixture, unit);
}

static void a_flush_holds_a_thousand_aggregates_and_keys(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(flush_members(fixture, 501), "Invalid");
    assert_contains(fixture->error.message, "at most 1000");
    assert_string_equal(flush_members(fixture, 1001), "Invalid");
    assert_string_equal(flush_members(fixture, 500), "Ok");
    assert_string_equal(row_counts(fixture), "500 500 0");
}

static const char *flush_notes(struct fixture *fixture, size_t count, size_t event_bytes)
{
    size_t size = event_bytes - strlen("{\"amount\":1,\"note\":\"\"}");
    char *note = calloc(1, size + 1);
    assert_non_null(note);
    memset(note, 'x', size);
    gesta_unit *unit = fixture_unit(fixture);
    for (size_t i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, 1, note));
    free(note);
    return fixture_flush(fixture, unit);
}

static void bytes_are_limited_by_event_and_by_flush(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(flush_notes(fixture, 1, GESTA_MAX_EVENT_BYTES + 1), "Invalid");
    assert_contains(fixture->error.message, "1048576");
    assert_string_equal(flush_notes(fixture, 65, GESTA_MAX_EVENT_BYTES), "Invalid");
    assert_contains(fixture->error.message, "67108864");
    assert_string_equal(flush_notes(fixture, 9, GESTA_MAX_EVENT_BYTES), "Ok");
    gesta_store *cold = fixture_open(fixture, (gesta_options){.no_snapshots = true});
    assert_int_equal(balance_of(cold, 1), 9);
    gesta_store_close(cold);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_second_load_does_not_hide_another_writer),
        FIXTURE_TEST(an_aggregate_that_was_only_read_is_a_condition),
        BARE_TEST(each_kind_of_failure_has_its_own_result),
        FIXTURE_TEST(adding_what_exists_is_a_refusal_and_not_a_conflict),
        FIXTURE_TEST(a_unit_flushes_once_and_closing_drops_its_work),
        FIXTURE_TEST(a_flush_of_any_size_is_all_or_nothing),
        FIXTURE_TEST(a_flush_holds_a_thousand_aggregates_and_keys),
        FIXTURE_TEST(bytes_are_limited_by_event_and_by_flush),
    };
    return RUN_FIXTURE_TESTS(tests);
}
