/* Reading the log. */
#include "tests/support/fixture.h"
#include "tests/support/plant.h"

#include <stdatomic.h>

struct reading {
    gesta_cursor cursor;
    int64_t count, sum, stop_at, last_position;
    uint64_t order; /* a hash of the ids, in order */
    size_t most_bytes;
};

static bool note_raw(void *context, const gesta_record *record)
{
    struct reading *reading = context;
    if (record->position <= reading->last_position)
        return false;
    reading->last_position = record->position;
    for (size_t i = 0; i < sizeof record->id; i++)
        reading->order = reading->order * 31 + record->id.bytes[i];
    if (reading->count % 64 == 0 && heap_bytes() > reading->most_bytes)
        reading->most_bytes = heap_bytes();
    return ++reading->count != reading->stop_at;
}

static bool note(void *context, const gesta_record *record, const gesta_type *aggregate,
                 gesta_value event)
{
    if (aggregate == &wallet_type)
        ((struct reading *)context)->sum += GESTA_AS(event, moved)->amount;
    return note_raw(context, record);
}

static gesta_status read_on(struct fixture *fixture, struct reading *reading)
{
    return gesta_log_read(fixture->store, &reading->cursor, NULL, note, reading, &fixture->error);
}

static void insert_events(struct fixture *fixture, int count, int note_bytes)
{
    db_run(fixture->db,
           "INSERT INTO gesta.event SELECT nextval('gesta.event_position'), n, now(), "
           "gen_random_uuid(), '00000000-0000-0000-0000-000000000001', length(data), 'Wallet', "
           "'Moved', data::json FROM generate_series(1, %d) n, "
           "format('{\"amount\":1,\"note\":\"%%s\"}', repeat('x', %d)) data",
           count, note_bytes);
}

static void a_cursor_resumes_after_the_last_event_visited(void **state)
{
    struct fixture *fixture = *state;
    struct reading reading = {0};
    assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
    assert_int_equal(reading.cursor.position, 0);
    insert_events(fixture, 9000, 0);
    const int64_t stops[] = {1, 1001, 1002, 4500, 0};
    for (size_t i = 0; i < COUNT(stops); i++) {
        reading.stop_at = stops[i];
        assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
        assert_int_equal(reading.sum, stops[i] ? stops[i] : 9000);
        assert_int_equal(reading.cursor.position, reading.sum);
    }
}

static void gaps_anywhere_lose_and_repeat_nothing(void **state)
{
    struct fixture *fixture = *state;
    insert_events(fixture, 12000, 0);
    const int gaps[] = {11999, 8997, 8996, 5998, 2999, 3000, 2000, 2001, 1000, 1};
    for (size_t i = 0; i < COUNT(gaps); i++) {
        db_run(fixture->db, "DELETE FROM gesta.event WHERE position = %d", gaps[i]);
        struct reading reading = {0};
        assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
        assert_int_equal(reading.count, 11999 - i);
        assert_int_equal(reading.cursor.position, 12000);
    }
}

static void foreign_aggregates_are_passed_over_but_an_unreadable_event_stops_the_read(void **state)
{
    struct fixture *fixture = *state;
    const char *const types[][2] = {{"Wallet", "Moved"}, {"Other", "Odd"}, {"Wallet", "Odd"}};
    for (uint64_t i = 0; i < COUNT(types); i++)
        plant_event(fixture->db, types[i][0], nth(i + 1),
                    (gesta_raw_event){types[i][1], "{\"amount\":5}"});
    struct reading reading = {0};
    assert_status(read_on(fixture, &reading), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "\"Odd\"");
    assert_int_equal(reading.count, 1);
    assert_int_equal(reading.cursor.position, 2);
    reading = (struct reading){0};
    assert_int_equal(
        gesta_log_read_raw(fixture->store, &reading.cursor, NULL, note_raw, &reading, NULL),
        GESTA_OK);
    assert_int_equal(reading.count, 3);
}

static void a_cursor_notices_a_restore(void **state)
{
    struct fixture *fixture = *state;
    insert_events(fixture, 3, 0);
    struct reading reading = {0};
    assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
    db_run(fixture->db, "DELETE FROM gesta.event WHERE position = 3; "
                        "SELECT setval('gesta.event_position', 2)");
    assert_runs(fixture, PAY(0, 2, 1));
    assert_status(read_on(fixture, &reading), GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "restored");
}

/* A deposit of 7 draws its position, and then waits for this connection's lock. */
static void only_a_slow_commit_of_this_store_holds_the_reader_back(void **state)
{
    struct fixture *fixture = *state;
    skip_on_citus(fixture);
    db_run(fixture->db, "SELECT setval('gesta.event_position', (1::bigint << 55) - 2);"
                        "CREATE FUNCTION gesta.linger() RETURNS trigger LANGUAGE plpgsql AS "
                        "'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';"
                        "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON gesta.event INITIALLY "
                        "DEFERRED FOR EACH ROW WHEN (NEW.data->>'amount' = '7') "
                        "EXECUTE FUNCTION gesta.linger()");
    PGconn *stranger = db_connect(fixture->db);
    db_run_on(stranger, "BEGIN; CREATE TABLE other (); SELECT pg_advisory_xact_lock(7)");
    assert_runs(fixture, PAY(0, 1, 1));
    gesta_queue *queue = NULL;
    assert_int_equal(gesta_queue_open(fixture->store, NULL, &queue, NULL), GESTA_OK);
    assert_int_equal(gesta_queue_submit(queue, PAY(0, 1, 7), NULL, NULL, NULL), GESTA_OK);
    db_await(fixture->db,
             "SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
    assert_runs(fixture, PAY(0, 2, 100));

    struct reading reading = {0};
    assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
    assert_int_equal(reading.sum, 1);
    PQfinish(stranger);
    gesta_queue_close(queue);
    assert_status(read_on(fixture, &reading), GESTA_OK, fixture->error);
    assert_int_equal(reading.sum, 108);
    assert_int_equal(reading.cursor.position, (1LL << 55) + 1);
}

struct following {
    struct fixture *fixture;
    gesta_store *stores[4];
    atomic_int writers, failures;
    struct reading live;
};

static void write_or_follow(void *context, size_t number)
{
    struct following *following = context;
    for (size_t i = 0; number > 0 && i < 150; i++)
        following->failures +=
            strcmp(run_on(following->stores[number % 4], PAY(0, number, i % 10 ? 1 : 13)), "Ok") !=
            0;
    following->writers -= number > 0;
    while (number == 0 && following->writers)
        following->failures += 1000 * (read_on(following->fixture, &following->live) != GESTA_OK);
}

static void a_reader_beside_writers_and_rollbacks_sees_what_a_replay_sees(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "ALTER TABLE gesta.event ADD CHECK (data->>'amount' <> '13')");
    struct following following = {.fixture = fixture, .writers = 8};
    for (size_t i = 0; i < COUNT(following.stores); i++)
        following.stores[i] = fixture_open(fixture, (gesta_options){0});
    in_threads(9, write_or_follow, &following);
    for (size_t i = 0; i < COUNT(following.stores); i++)
        gesta_store_close(following.stores[i]);
    assert_int_equal(following.failures, 8 * 15);
    struct reading replay = {0};
    assert_status(read_on(fixture, &following.live), GESTA_OK, fixture->error);
    assert_status(read_on(fixture, &replay), GESTA_OK, fixture->error);
    assert_int_equal(following.live.count, 8 * 135);
    assert_int_equal(following.live.order, replay.order);
}

static size_t most_heap_bytes;

static void apply_and_weigh(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    struct moved *total = state;
    total->note = GESTA_AS(event, moved)->note;
    if (total->amount++ % 64 == 0 && heap_bytes() > most_heap_bytes)
        most_heap_bytes = heap_bytes();
}

static void assert_flat_memory(struct fixture *fixture, int count, int note_bytes)
{
    db_run(fixture->db, "TRUNCATE gesta.event");
    insert_events(fixture, count, note_bytes);
    size_t limit = heap_bytes() + (24 << 20);
    struct reading log = {0};
    struct reading stream = {0};
    assert_status(read_on(fixture, &log), GESTA_OK, fixture->error);
    assert_status(gesta_raw_read(fixture->store, "Wallet", nth(1), 0, NULL, note_raw, &stream,
                                 &fixture->error),
                  GESTA_OK, fixture->error);
    assert_int_equal(log.sum, count);
    assert_int_equal(stream.order, log.order);

    gesta_type total_type = moved_type;
    total_type.name = "Wallet";
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &total_type, apply_and_weigh, GESTA_TYPES(&moved_type));
    gesta_store *store = NULL;
    gesta_value total;
    assert_int_equal(
        gesta_store_open(domain, &(gesta_options){.dsn = fixture->db->dsn}, &store, NULL), 0);
    assert_int_equal(gesta_query_state(store, &total_type, nth(1), NULL, NULL, &total, NULL, NULL),
                     0);
    assert_int_equal(((const struct moved *)total.data)->amount, count);
    gesta_value_free(total);
    gesta_store_close(store);
    gesta_domain_free(domain);
    assert_in_range(log.most_bytes, 0, limit);
    assert_in_range(stream.most_bytes, 0, limit);
    assert_in_range(most_heap_bytes, 0, limit);
}

static void memory_is_flat_for_many_small_events_and_for_the_largest(void **state)
{
    bool weighed = heap_bytes() > 0 && !((struct fixture *)*state)->db->pooler;
    assert_flat_memory(*state, weighed ? 1000000 : 20000, 60);
    assert_flat_memory(*state, weighed ? 500 : 10, GESTA_MAX_EVENT_BYTES - 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_cursor_resumes_after_the_last_event_visited),
        FIXTURE_TEST(gaps_anywhere_lose_and_repeat_nothing),
        FIXTURE_TEST(foreign_aggregates_are_passed_over_but_an_unreadable_event_stops_the_read),
        FIXTURE_TEST(a_cursor_notices_a_restore),
        FIXTURE_TEST(only_a_slow_commit_of_this_store_holds_the_reader_back),
        FIXTURE_TEST(a_reader_beside_writers_and_rollbacks_sees_what_a_replay_sees),
        FIXTURE_TEST(memory_is_flat_for_many_small_events_and_for_the_largest),
    };
    return RUN_FIXTURE_TESTS(tests);
}
