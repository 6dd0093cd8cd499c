/* What workers' statements cost the server as their tables grow. */
#include "tests/support/fixture.h"
#include "tests/support/program.h"

#define ID "'00000000-0000-0000-0000-000000000001'"
#define SEND(type) "SELECT schedule_command(" ID ", 'a', '" type "', '{}', NULL, 0, 0, NULL)"

/* In an order that leaves nothing behind. */
static const char *const statements[] = {
    "SELECT park_event('s', 'Wallet', " ID ", 1, NULL)",
    "SELECT find_parked('s', json_build_array(" ID "), 0, 1)",
    "SELECT find_parked('s', NULL, 0, 1)",
    "SELECT park_event('s', 'Wallet', " ID ", NULL, NULL)",
    "SELECT open_checkpoint(oldest_library(), 's', 0, 1, 1, false, NULL, NULL)",
    "SELECT open_checkpoint(oldest_library(), 't', 0, 1, 1, false, NULL, NULL)",
    "SELECT move_key(2, 1, " ID ", " ID ", " ID ")",
    "SELECT move_key(1, 1, " ID ", " ID ", NULL)",
    "SELECT move_key(4, 2, " ID ", " ID ", NULL)",
    "SELECT move_key(3, 2, " ID ", " ID ", NULL)",
    SEND("Pay"),
    "SELECT claim_commands(oldest_library(), '[\"Pay\", \"Join\"]', '{0}', 256, 1000, 1000)",
    "SELECT finish_command(" ID ", 'waiting', 0, 1, 0, NULL, NULL, NULL, NULL)",
    "SELECT command_outcome(" ID ")",
    "SELECT finish_command(" ID ", NULL, 0, 1, 0, NULL, NULL, NULL, NULL)",
    SEND("Join"),
    "SELECT schedule_command(NULL, 'a', NULL, NULL, NULL, 0, 0, NULL)",
    "SELECT claim_commands(oldest_library(), '[\"Pay\", \"Join\"]', '{0}', 256, 1000, 1000)",
    "SELECT claim_commands(oldest_library(), '[\"Stranger\"]', '{0}', 1, 1000, 1000)",
};

/* One aggregate has all the keys. The commands are another program's, wait for another store, are
 * for later, or are done. */
static void grow(struct test_db *db)
{
    db_run(db, "INSERT INTO parked_event SELECT 's', id, 'Wallet', 1, '' FROM many;"
               "INSERT INTO set_constraint SELECT id, " ID ", 1 FROM many;"
               "INSERT INTO set_secondary_index SELECT id, " ID ", 2 FROM many;"
               "INSERT INTO scheduled_command (due_at, try_at, id, lane, state, type, command)"
               "  SELECT now(), now() + (n %% 4 / 2) * interval '1 hour', id, (n %% 4 = 1)::int,"
               "         CASE n %% 4 WHEN 3 THEN 'done' ELSE 'waiting' END,"
               "         CASE n %% 4 WHEN 0 THEN 'Stranger' ELSE 'Pay' END, '{}' FROM many");
}

static int64_t buffers_of(struct test_db *db, const char *statement)
{
    const char *plan = db_text(db, "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) %s", statement);
    return db_number(db,
                     "SELECT (p ->> 'Shared Hit Blocks')::int + (p ->> 'Shared Read Blocks')::int "
                     "FROM (SELECT $$%s$$::json #> '{0, Plan}') t (p)",
                     text_of("%s", plan));
}

/* Of several runs the cheapest counts, since any may have had to read the catalogs again. */
static int count_costly(struct test_db *db)
{
    bool cheap[COUNT(statements)] = {false};
    for (size_t i = 0; i < 4 * COUNT(cheap); i++)
        cheap[i % COUNT(cheap)] |= buffers_of(db, statements[i % COUNT(cheap)]) <= 80;
    int count = 0;
    for (size_t i = 0; i < COUNT(cheap); i++) {
        count += !cheap[i];
        if (!cheap[i])
            print_error("it reads too much: %s\n", statements[i]);
    }
    return count;
}

static void plans_made_on_empty_tables_stay_right_when_they_grow(void **state)
{
    struct fixture *fixture = *state;
    struct test_db *db = fixture->db;
    const char *const tables[] = {"parked_event", "set_constraint", "set_secondary_index",
                                  "scheduled_command"};
    int costly = 0;
    for (int analyzed = 0; analyzed < 2; analyzed++) {
        gesta_store_close(fixture_open(fixture, (gesta_options){0}));
        db_run(db, "SET search_path = gesta; SELECT subscribe('s', 1, false), "
                   "subscribe('t', 1, false);"
                   "CREATE VIEW many AS SELECT n, md5(n::text)::uuid AS id"
                   "  FROM generate_series(1, 40000) n");
        for (size_t i = 0; i < COUNT(tables); i++)
            db_run(db, "ALTER TABLE %s SET (autovacuum_enabled = off); %s %s", tables[i],
                   analyzed ? "ANALYZE" : "TABLE", tables[i]);
        for (size_t i = 0; i < 8 * COUNT(statements); i++)
            db_run(db, "%s", statements[i % COUNT(statements)]);
        grow(db);
        costly += count_costly(db);
        db_run(db, "DROP SCHEMA gesta CASCADE");
    }
    assert_int_equal(costly, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(plans_made_on_empty_tables_stay_right_when_they_grow),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
