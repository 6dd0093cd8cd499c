/* `gesta import --message-db`. GESTA_TEST_MESSAGE_DB may hold the DSN of a real Message DB that is
 * there for tests, and gets a few messages. */
#include "tests/support/admin.h"
#include "tests/support/server.h"
#include "tests/support/transfer.h"

#include <stdlib.h>

#define SOME_ID "0190a6a0-0000-7000-8000-000000000001"

#define MESSAGES                                                                          \
    "CREATE SCHEMA message_store;"                                                        \
    "CREATE TABLE message_store.messages (global_position bigint, stream_name text,"      \
    "    position bigint, data jsonb, metadata jsonb, id uuid DEFAULT gen_random_uuid()," \
    "    type text DEFAULT 'Said \"hi\"', time timestamp DEFAULT '2024-05-31 09:30:00.25');"

static void messages_become_events_of_their_streams(void **state)
{
    struct fixture *fixture = *state;
    const char *dsn =
        text_of("%s options='-c timezone=Asia/Tokyo -c datestyle=German'", fixture->db->dsn);
    assert_contains(assert_exit(RUN_GESTA(fixture, "import", "--message-db", dsn), 3)->err,
                    "cannot read the Message DB");
    db_run(fixture->db, MESSAGES
           "INSERT INTO message_store.messages VALUES (7, 'cart:command-a-b+c', 1, NULL, 'null'),"
           "    (2, 'cart:command-a-b+c', 0, '{\"n\":12345678901234567890}', '{\"by\":\"é\"}'),"
           "    (3, 'cart-" SOME_ID "', 0, '[]', NULL), (9, 'cart', 0, '1', NULL)");
    assert_string_equal(assert_exit(RUN_GESTA(fixture, "import", "--message-db", dsn), 0)->out,
                        "4 imported, 0 already there\n");
    size_t count;
    const char **lines =
        text_lines(RUN_GESTA(fixture, "read", "cart:command", "a-b+c")->out, &count);
    assert_int_equal(count, 2);
    assert_string_equal(
        lines[0],
        text_of("{\"specversion\":\"1.0\",\"id\":\"%s\",\"source\":\"cart:command\","
                "\"subject\":\"a-b+c\",\"type\":\"Said \\\"hi\\\"\","
                "\"time\":\"2024-05-31T09:30:00.250000Z\",\"position\":\"1\","
                "\"aggregateversion\":\"1\",\"metadata\":\"{\\\"by\\\": \\\"é\\\"}\","
                "\"datacontenttype\":\"application/json\",\"data\":{\"n\": 12345678901234567890}}",
                db_text(fixture->db,
                        "SELECT id FROM message_store.messages WHERE global_position = 2")));
    assert_contains(lines[1], "\"position\":\"3\",\"aggregateversion\":\"2\",\"datacontenttype\"");
    assert_contains(RUN_GESTA(fixture, "read", "cart", SOME_ID)->out, "\"data\":[]}");
    assert_contains(RUN_GESTA(fixture, "read", "cart", "")->out, "\"data\":1}");

    /* Both systems have written the next event of one stream. */
    gesta_id cart = gesta_cloudevent_aggregate("cart", "").id;
    assert_status(gesta_raw_append(fixture->store, "cart", cart, 1, &(gesta_raw_event){"Own", "1"},
                                   1, NULL, &fixture->error),
                  GESTA_OK, fixture->error);
    db_run(fixture->db,
           "INSERT INTO message_store.messages VALUES (10, 'new', 0), (12, 'cart', 1)");
    struct program *run = assert_exit(RUN_GESTA(fixture, "import", "--message-db", dsn), 1);
    assert_string_equal(run->out, "1 imported, 4 already there\n");
    assert_contains(run->err, "global position 12: ");
    assert_contains(run->err, "has another event");
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA message_store CASCADE");
}

static void streams_that_have_lost_messages_are_numbered_anew(void **state)
{
    struct fixture *fixture = *state;
    const char *const *import = GESTA(fixture, "import", "--message-db", fixture->db->dsn);
    db_run(fixture->db,
           MESSAGES "INSERT INTO message_store.messages VALUES (1, 'a', 1, '1'), (2, 'b', 0, '2'),"
                    "    (3, 'a', 2, '3'), (4, 'b', 5, '4'), (5, 'b', 6, '5')");
    assert_string_equal(program_run((struct launch){.argv = import})->out,
                        "5 imported, 0 already there\n");

    db_run(fixture->db,
           "DELETE FROM message_store.messages WHERE global_position <= 2;"
           "INSERT INTO message_store.messages VALUES (6, 'a', 3, '6'), (7, 'b', 7, '7')");
    assert_string_equal(program_run((struct launch){.argv = import})->out,
                        "2 imported, 3 already there\n");
    assert_string_equal(db_text(fixture->db,
                                "SELECT string_agg(concat(aggregate_type, version, '=', "
                                "data), ' ' ORDER BY position) FROM gesta.event"),
                        "a1=1 b1=2 a2=3 b2=4 b3=5 a3=6 b4=7");
    assert_contains(RUN_GESTA(fixture, "read", "b", "")->out, "\"streamposition\":\"5\"");
    assert_no_faults(fixture);
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA message_store CASCADE");
}

static void declared_types_go_through_their_domain(void **state)
{
    struct fixture *fixture = *state;
    const char *dsn = fixture->db->dsn;
    db_run(fixture->db, MESSAGES "INSERT INTO message_store.messages VALUES"
                                 "    (1, 'Member-a', 0, '{\"login\":\"ada\"}'),"
                                 "    (4, 'Member-b', 0, '{\"login\":\"ADA\"}');"
                                 "UPDATE message_store.messages SET type = 'Joined'");
    assert_contains(assert_exit(RUN_GESTA(fixture, "import", "--message-db", dsn), 1)->err,
                    "`admin import`");
    ADMIN(fixture, 2, "import", "--message-db");
    ADMIN(fixture, 2, "import", "--message-db", dsn, "-");

    const char *clash = "global position 4: LoginTaken";
    assert_contains(ADMIN(fixture, 1, "import", "--dry-run", "--message-db", dsn).out, clash);
    assert_contains(ADMIN(fixture, 1, "import", "--message-db", dsn).err, clash);
    db_run(fixture->db, "UPDATE message_store.messages SET data = '{\"login\":\"bob\"}' "
                        "WHERE global_position = 4");
    assert_string_equal(ADMIN(fixture, 0, "import", "--message-db", dsn).out,
                        "1 imported, 1 already there\n");
    assert_outcome(fixture, JOIN(1, "bob"), "LoginTaken");
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA message_store CASCADE");
}

static void a_replica_will_do(void **state)
{
    struct fixture *fixture = *state;
    struct server *primary = server_create("");
    db_run(&primary->db, MESSAGES "INSERT INTO message_store.messages VALUES (1, 'a', 0)");
    struct server *replica = server_follow(primary, "");
    struct program *run = RUN_GESTA(fixture, "import", "--message-db", replica->db.dsn);
    assert_string_equal(assert_exit(run, 0)->out, "1 imported, 0 already there\n");
    server_remove(replica);
    server_remove(primary);
}

static void a_real_message_db_moves_in(void **state)
{
    struct fixture *fixture = *state;
    const char *dsn = getenv("GESTA_TEST_MESSAGE_DB");
    if (!dsn) {
        print_message("skipped: GESTA_TEST_MESSAGE_DB names no Message DB\n");
        skip();
    }
    struct test_db real = {.admin = PQconnectdb(dsn)};
    const char *subject = text_of("%s+eu", gesta_id_format(gesta_id_new()).text);
    db_run(&real,
           "SET search_path = message_store, public;"
           "SELECT write_message(gen_random_uuid()::text, 'gestaTest-%s', 'Counted',"
           "    jsonb_build_object('n', n), '{\"correlationStreamName\":\"a-1\"}', n - 2)"
           "FROM generate_series(1, 50) n",
           subject);
    assert_exit(RUN_GESTA(fixture, "import", "--message-db", dsn), 0);
    assert_string_equal(
        db_text(fixture->db,
                "SELECT md5(string_agg(concat_ws(' ', id, aggregate_type, version, type,"
                "    recorded_at AT TIME ZONE 'UTC', data, metadata), ' ' ORDER BY position))"
                "FROM gesta.event"),
        db_text(&real,
                "SELECT md5(string_agg(concat_ws(' ', id, category(stream_name), position + 1,"
                "    type, time, coalesce(data, 'null'), nullif(metadata, 'null')), ' '"
                "    ORDER BY global_position)) FROM messages"));
    assert_contains(RUN_GESTA(fixture, "read", "gestaTest", subject)->out, "\"data\":{\"n\": 50}}");
    assert_int_equal(strtol(RUN_GESTA(fixture, "import", "--message-db", dsn)->out, NULL, 10), 0);
    assert_no_faults(fixture);
    free(real.text);
    PQfinish(real.admin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(messages_become_events_of_their_streams),
        FIXTURE_TEST(streams_that_have_lost_messages_are_numbered_anew),
        FIXTURE_TEST(declared_types_go_through_their_domain),
        FIXTURE_TEST(a_replica_will_do),
        FIXTURE_TEST(a_real_message_db_moves_in),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
