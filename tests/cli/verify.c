/* `gesta verify` and `gesta retire`. */
#include "tests/support/transfer.h"

#include <stdlib.h>

#define EVENT "(SELECT * FROM event WHERE position = 2) e"

/* Each harms a sound store so that just one check fails. */
static const struct harm {
    const char *check, *sql;
} harms[] = {
    {"versions", "UPDATE event SET version = 4 WHERE position = 4"},
    {"versions", "DELETE FROM event WHERE position = 3"},
    {"order", "UPDATE event SET position = 7 - position WHERE position IN (3, 4)"},
    {"ids", "UPDATE event SET id = e.id FROM " EVENT " WHERE event.position = 3"},
    {"positions", "UPDATE event SET position = 2 WHERE position = 3"},
    {"sequences", "SELECT setval('event_position', 4)"},
    {"sequences", "SELECT setval('event_position', 5, false)"},
    {"sequences", "INSERT INTO lease SELECT 1, now(), id, id, 'job' FROM " EVENT},
    {"sizes", "UPDATE event SET metadata = '{}' WHERE position = 1"},
    {"imports", "DELETE FROM event WHERE position = 5"},
    {"registry", "UPDATE set_constraint SET code = 999"},
    {"registry", "UPDATE set_secondary_index SET code = (SELECT code FROM set_constraint)"},
    {"keys", "UPDATE set_constraint SET aggregate_id = gen_random_uuid()"},
    {"keys", "UPDATE set_secondary_index SET aggregate_id = gen_random_uuid()"},
    {"checkpoints", "UPDATE subscription SET position = 6"},
    {"checkpoints", "UPDATE subscription SET event_id = gen_random_uuid()"},
    {"parked", "UPDATE parked_event SET version = 2, subscription = E'\\033[2J'"},
    {"snapshots", "UPDATE snapshot SET head = gen_random_uuid()"},
    {"subjects", "UPDATE event SET subjects = ARRAY[id] WHERE position = 1"},
    {"types", "UPDATE event SET type = 'Movd' WHERE position = 2"},
    {"plain", "INSERT INTO plain_subject VALUES (gen_random_uuid(), 'Member')"},
    {"sets", "UPDATE set_registry SET state = 'stale' WHERE name = 'ByTeam'"},
    {"clashes", "INSERT INTO set_clash (code, aggregate_id, hash) "
                "SELECT code, aggregate_id, hash FROM set_constraint"},
    {"unfit", "UPDATE set_constraint SET hash = '6e6f206b-6579-3a01-0000-000000000001'"},
    {"unreadable", "UPDATE set_secondary_index SET hash = '6e6f206b-6579-3a02-0000-000000000001'"},
};

static void fill(struct fixture *fixture)
{
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    assert_runs(fixture, PAY(0, 2, 1));
    assert_runs(fixture, PAY(0, 3, 1));
    assert_runs(fixture, PAY(0, 3, 1));
    assert_exit(import_text(fixture, foreign_lines(0, 1, 1)), 0);
    db_run(fixture->db,
           "SET search_path = gesta;"
           "INSERT INTO subscription (name, part, revision, position, event_id, fresh) "
           "SELECT 'mail', 0, 0, position, id, false FROM " EVENT ";"
           "INSERT INTO parked_event SELECT 'mail', aggregate_id, aggregate_type, version, '' "
           "FROM " EVENT ";"
           "INSERT INTO snapshot SELECT version, aggregate_id, id, id, id, aggregate_type, '{}' "
           "FROM " EVENT);
}

static void each_check_can_fail_and_alone(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture);
    assert_no_faults(fixture);
    for (size_t i = 0; i < COUNT(harms); i++) {
        db_run(fixture->db, "BEGIN; %s", harms[i].sql);
        assert_string_equal(db_text(fixture->db,
                                    "SELECT concat(string_agg(DISTINCT \"check\", ' ')) "
                                    "FROM find_faults(100)"),
                            harms[i].check);
        db_run(fixture->db, "ROLLBACK; SELECT setval('event_position', 5)");
    }
}

static void faults_are_printed_as_text_and_exit_with_1(void **state)
{
    struct fixture *fixture = *state;
    fill(fixture);
    db_run(fixture->db, "%s; %s", harms[4].sql, harms[16].sql);
    assert_string_equal(assert_exit(RUN_GESTA(fixture, "verify"), 1)->out,
                        text_of("positions: 2 events are at position 2\n"
                                "parked: ?[2J has parked version 2 of %s %s, which is not stored\n",
                                wallet_type.name, gesta_id_format(nth(2)).text));
    assert_contains(assert_exit(RUN_GESTA(fixture, "verify", "--schema=typo"), 3)->err, "typo");

    db_run(fixture->db, "%s", harms[5].sql);
    assert_contains(assert_exit(RUN_GESTA(fixture, "verify"), 3)->err, "event_position is behind");
}

static void a_retired_set_loses_its_rows_and_its_writers(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    assert_contains(assert_exit(RUN_GESTA(fixture, "retire", "Typo"), 1)->err, "no set \"Typo\"");
    assert_string_equal(row_counts(fixture), "1 1 1");
    assert_exit(RUN_GESTA(fixture, "retire", unique_login_type.name), 0);
    assert_string_equal(row_counts(fixture), "1 0 1");
    assert_outcome(fixture, JOIN(2, "ada"), "Incompatible");
    assert_no_faults(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_check_can_fail_and_alone),
        FIXTURE_TEST(faults_are_printed_as_text_and_exit_with_1),
        FIXTURE_TEST(a_retired_set_loses_its_rows_and_its_writers),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
