/* Reading aggregates, typed and raw. */
#include "tests/support/fixture.h"

static gesta_status state_as_of(struct fixture *fixture, gesta_as_of as_of, int64_t *balance,
                                int64_t *version)
{
    gesta_value state;
    gesta_status status = gesta_query_state(fixture->store, &wallet_type, nth(1), &as_of, NULL,
                                            &state, version, &fixture->error);
    *balance = status ? -1 : GESTA_AS(state, wallet)->balance;
    gesta_value_free(state);
    return status;
}

static void deposit_ones(struct fixture *fixture, size_t count)
{
    gesta_unit *unit = fixture_unit(fixture);
    for (size_t i = 0; i < count; i++)
        gesta_emit(unit, gesta_get(unit, &wallet_type, nth(1)), GESTA_VALUE(moved, .amount = 1));
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void an_aggregate_reads_as_of_any_version(void **state)
{
    struct fixture *fixture = *state;
    int64_t balance = 0;
    int64_t version = 0;
    assert_status(state_as_of(fixture, (gesta_as_of){0}, &balance, &version), GESTA_NOT_FOUND,
                  fixture->error);
    deposit_ones(fixture, 2500);
    const int64_t versions[] = {1, 999, 1000, 1001, 1002, 2002, 2500, 0};
    for (size_t i = 0; i < COUNT(versions); i++) {
        assert_status(
            state_as_of(fixture, (gesta_as_of){.version = versions[i]}, &balance, &version),
            GESTA_OK, fixture->error);
        assert_int_equal(version, versions[i] ? versions[i] : 2500);
        assert_int_equal(balance, version);
    }
    assert_status(state_as_of(fixture, (gesta_as_of){.version = 2501}, &balance, &version),
                  GESTA_NOT_FOUND, fixture->error);
    assert_contains(fixture->error.message, "only at version 2500");
    assert_status(state_as_of(fixture, (gesta_as_of){.version = -1}, &balance, &version),
                  GESTA_INVALID, fixture->error);
}

static void an_aggregate_reads_as_of_a_time_by_the_servers_clock(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < 3; i++)
        deposit_ones(fixture, 2);
    int64_t third = db_number(fixture->db, "SELECT (extract(epoch FROM recorded_at) * 1e6)::bigint "
                                           "FROM gesta.event WHERE version = 3");
    int64_t balance = 0;
    assert_status(state_as_of(fixture, (gesta_as_of){.time = {third}}, &balance, NULL), GESTA_OK,
                  fixture->error);
    assert_int_equal(balance, 4); /* a flush has one time */
    assert_status(state_as_of(fixture, (gesta_as_of){.time = {third - 1}}, &balance, NULL),
                  GESTA_OK, fixture->error);
    assert_int_equal(balance, 2);
    assert_status(state_as_of(fixture, (gesta_as_of){.time = {1}}, &balance, NULL), GESTA_NOT_FOUND,
                  fixture->error);
    assert_int_equal(balance_of(fixture->store, 1), 6);
}

struct reading {
    const gesta_raw_event *expected;
    int64_t seen, stop_at;
    const char *metadata;
};

static bool compare(void *context, const gesta_record *record)
{
    struct reading *reading = context;
    assert_int_equal(record->version, ++reading->seen);
    if (reading->expected) {
        assert_int_equal(record->position, record->version);
        assert_true(record->time.unix_us > 1700000000000000);
        assert_string_equal(record->type, reading->expected[record->version - 1].type);
        assert_string_equal(record->json, reading->expected[record->version - 1].json);
        assert_string_equal(record->metadata, reading->metadata);
        assert_string_equal(record->aggregate_type, "Odd 'one'");
    }
    return record->version != reading->stop_at;
}

static void raw_events_come_back_byte_for_byte(void **state)
{
    struct fixture *fixture = *state;
    assert_status(
        gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn}, &fixture->store, &fixture->error),
        GESTA_OK, fixture->error);
    const gesta_raw_event events[] = {{"A", "{\"z\": \"\\u0000\",\n \"a\":1e2, \"a\": -0}"},
                                      {"B\"; --", "123456789012345678901"},
                                      {"\u00e9", " [\"\u00e9\", null] "}};
    gesta_call call = {.metadata = "{\"k\" :1}"};
    assert_status(gesta_raw_append(fixture->store, "Odd 'one'", nth(1), 0, events, COUNT(events),
                                   &call, &fixture->error),
                  GESTA_OK, fixture->error);
    struct reading reading = {.expected = events, .metadata = call.metadata};
    assert_status(gesta_raw_read(fixture->store, "Odd 'one'", nth(1), 0, NULL, compare, &reading,
                                 &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(reading.seen, 3);
}

static void a_raw_read_pages_from_a_version_until_told_to_stop(void **state)
{
    struct fixture *fixture = *state;
    deposit_ones(fixture, 2500);
    const struct reading cases[] = {{.seen = 0}, {.seen = 1500}, {.seen = 7, .stop_at = 1200}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct reading reading = cases[i];
        assert_status(gesta_raw_read(fixture->store, "Wallet", nth(1), reading.seen, NULL, compare,
                                     &reading, &fixture->error),
                      GESTA_OK, fixture->error);
        assert_int_equal(reading.seen, reading.stop_at ? reading.stop_at : 2500);
    }
}

static void a_raw_append_checks_its_version_and_its_input(void **state)
{
    struct fixture *fixture = *state;
    gesta_raw_event events[] = {{"Moved", "{\"amount\":1}"}, {"Moved", "{\"amount\":2}"}};
    const int64_t versions[] = {1, 0, 0, 1, 3, 2};
    const gesta_status statuses[] = {GESTA_CONFLICT, GESTA_OK,       GESTA_CONFLICT,
                                     GESTA_CONFLICT, GESTA_CONFLICT, GESTA_OK};
    for (size_t i = 0; i < COUNT(versions); i++)
        assert_int_equal(
            gesta_raw_append(fixture->store, "Purse", nth(1), versions[i], events, 2, NULL, NULL),
            statuses[i]);

    const gesta_raw_event bad[] = {{"Moved", "{"},   {"Moved", "\"\xff\""},
                                   {"Moved", "1 2"}, {"Moved", NULL},
                                   {"", "{}"},       {"A\n", "{}"}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        events[1] = bad[i];
        assert_status(
            gesta_raw_append(fixture->store, "Purse", nth(1), 4, events, 2, NULL, &fixture->error),
            GESTA_INVALID, fixture->error);
        assert_contains(fixture->error.message, "events[1]");
    }
    assert_string_equal(row_counts(fixture), "4 0 0");
}

static void raw_events_cannot_slip_past_a_constraint(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    gesta_store *raw = NULL;
    assert_status(gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn}, &raw, &fixture->error),
                  GESTA_OK, fixture->error);
    gesta_store *const stores[] = {raw, fixture->store};
    for (size_t i = 0; i < COUNT(stores); i++) {
        assert_status(gesta_raw_append(stores[i], "Member", nth(2), 0,
                                       &(gesta_raw_event){"Joined", "{\"login\":\"ada\"}"}, 1, NULL,
                                       &fixture->error),
                      GESTA_INCOMPATIBLE, fixture->error);
        assert_contains(fixture->error.message, "write through the domain");
    }
    gesta_store_close(raw);
    assert_string_equal(row_counts(fixture), "1 1 0");
}

static void a_hole_in_a_stream_is_reported_and_not_skipped(void **state)
{
    struct fixture *fixture = *state;
    deposit_ones(fixture, 3);
    db_run(fixture->db, "DELETE FROM gesta.event WHERE version = 2");
    int64_t balance = 0;
    assert_status(state_as_of(fixture, (gesta_as_of){.version = 3}, &balance, NULL),
                  GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "event 2 of Wallet");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(an_aggregate_reads_as_of_any_version),
        FIXTURE_TEST(an_aggregate_reads_as_of_a_time_by_the_servers_clock),
        BARE_TEST(raw_events_come_back_byte_for_byte),
        FIXTURE_TEST(a_raw_read_pages_from_a_version_until_told_to_stop),
        FIXTURE_TEST(a_raw_append_checks_its_version_and_its_input),
        FIXTURE_TEST(raw_events_cannot_slip_past_a_constraint),
        FIXTURE_TEST(a_hole_in_a_stream_is_reported_and_not_skipped),
    };
    return RUN_FIXTURE_TESTS(tests);
}
