/* `gesta export`, its way back in, and pg_dump's. */
#include "tests/support/transfer.h"

#include <stdlib.h>

static void append(struct fixture *fixture, gesta_call call, const char *json)
{
    assert_status(gesta_raw_append(fixture->store, "Note", gesta_id_new(), 0,
                                   &(gesta_raw_event){"Noted", json}, 1, &call, &fixture->error),
                  GESTA_OK, fixture->error);
}

static void a_copy_has_the_same_rows_byte_for_byte(void **state)
{
    struct fixture *fixture = *state;
    const char *payloads[] = {
        "{\"z\": 1e2,\t\"a\":-0, \"big\":12345678901234567890,\"nul\":\"\\u0000\",\"é\":\"\\/\"}",
        " [1.50 ] ",
        "\n{\r\n \"data\": \"}\\\\\"\n}\n",
        "null",
        "\"\x7f \xc2\x9b \u2028\"",
        text_of("\"%0*d\"", GESTA_MAX_EVENT_BYTES - 2, 7)};
    for (size_t i = 0; i < COUNT(payloads); i++)
        append(fixture,
               (gesta_call){.metadata = i % 2 ? NULL : "{\"z\":\"\\u0000\",\r\n\"a\": -0} "},
               payloads[i]);
    const char *lines = exported(fixture);
    assert_string_equal(lines, RUN_GESTA(fixture, "tail")->out);
    struct launch launch = {.argv = GESTA(fixture, "import", "--schema=twin", "-"), .input = lines};
    assert_exit(program_run(launch), 0);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event a JOIN twin.event b "
                                            "ON a::text = b::text"),
                     COUNT(payloads));
    assert_string_equal(import_text(fixture, lines)->out, "0 imported, 6 already there\n");
}

static void a_payload_that_was_edited_outranks_its_raw_form(void **state)
{
    struct fixture *fixture = *state;
    append(fixture, (gesta_call){0}, "[1,\n2]");
    char *line = strdup(exported(fixture));
    assert_non_null(line);
    line[strlen(line) - strlen("2]}\n")] = '3';
    assert_contains(exported_by_copy(fixture, line),
                    "\"1\",\"datacontenttype\":\"application/json\","
                    "\"data\":[1, 3]}");
    free(line);
}

static void it_has_all_that_was_committed_and_waits_for_nothing_else(void **state)
{
    struct fixture *fixture = *state;
    PGconn *slow = db_connect(fixture->db);
    db_run_on(slow, "BEGIN");
    append(fixture, (gesta_call){.transaction = slow}, "\"slow\"");
    append(fixture, (gesta_call){0}, "\"done\"");
    assert_contains(exported(fixture), "done");
    assert_null(strstr(exported(fixture), "slow"));
    PQfinish(slow);
}

struct meddler {
    struct fixture *fixture;
    const char *sql; /* to run at the first event */
    size_t seen;
};

static bool meddle(void *context, UNUSED const gesta_record *record)
{
    struct meddler *meddler = context;
    if (!meddler->seen++)
        db_run(meddler->fixture->db, "%s", meddler->sql);
    return true;
}

static void a_commit_that_straddles_its_pages_is_left_out_whole(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db, "BEGIN");
    append(fixture, (gesta_call){.transaction = fixture->db->admin}, "1");
    assert_exit(import_text(fixture, foreign_lines(0, 2500, 5)), 0);
    append(fixture, (gesta_call){.transaction = fixture->db->admin}, "2");
    append(fixture, (gesta_call){0}, "3");
    struct meddler meddler = {fixture, "COMMIT", 0};
    assert_status(gesta_export(fixture->store, NULL, meddle, &meddler, &fixture->error), GESTA_OK,
                  fixture->error);
    assert_int_equal(meddler.seen, 2501);

    meddler =
        (struct meddler){fixture,
                         "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE "
                         "datname = current_database() AND state = 'idle in transaction'",
                         0};
    assert_status(gesta_export(fixture->store, NULL, meddle, &meddler, &fixture->error),
                  GESTA_UNAVAILABLE, fixture->error);
}

static void a_failed_write_is_a_failure(void **state)
{
    struct fixture *fixture = *state;
    append(fixture, (gesta_call){0}, "1");
    struct launch launch = {.argv = GESTA(fixture, "export"), .output_path = "/dev/full"};
    assert_contains(assert_exit(program_run(launch), 3)->err, "No space left");
}

struct mover {
    gesta_import *import;
    size_t most_bytes;
};

static bool move(void *context, const gesta_record *record)
{
    struct mover *mover = context;
    if (record->position % 64 < 2 && heap_bytes() > mover->most_bytes)
        mover->most_bytes = heap_bytes();
    return gesta_import_add(mover->import, record, NULL) == GESTA_OK;
}

static void memory_stays_flat_in_both_directions(void **state)
{
    struct fixture *fixture = *state;
    db_run(fixture->db,
           "INSERT INTO gesta.event SELECT nextval('gesta.event_position'), n, now(), "
           "gen_random_uuid(), '%s', 1000002, 'Note', 'Noted', to_json(repeat('x', 1000000)) "
           "FROM generate_series(1, %d) n",
           gesta_id_format(nth(1)).text, heap_bytes() ? 70 : 5);
    gesta_store *copy = fixture_open(fixture, (gesta_options){.schema = "large"});
    struct mover mover = {0};
    size_t before = heap_bytes();
    assert_int_equal(gesta_import_open(copy, NULL, &mover.import, NULL), GESTA_OK);
    assert_int_equal(gesta_export(fixture->store, NULL, move, &mover, NULL), GESTA_OK);
    assert_status(gesta_import_flush(mover.import, &fixture->error), GESTA_OK, fixture->error);
    assert_int_equal(gesta_import_count(mover.import).stored, before ? 70 : 5);
    assert_in_range(mover.most_bytes, 0, before + (40 << 20));
    gesta_import_close(mover.import);
    gesta_store_close(copy);
}

static void a_dump_restores_a_store_that_goes_on_where_it_was(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada", .team = "red"));
    assert_string_equal(run_with(fixture, (gesta_call){.token = "t"}, PAY(0, 2, 10)), "Ok");
    const char *foreign = foreign_lines(0, 10, 2);
    assert_exit(import_text(fixture, foreign), 0);
    gesta_cursor cursor = {0};
    assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);

    struct fixture restored = {.db = db_create(), .domain = fixture->domain};
    assert_exit(RUN("bash", "-o", "pipefail", "-c",
                    "pg_dump -Fc -n gesta -d \"$1\" | pg_restore --single-transaction -d \"$2\"",
                    "bash", fixture->db->dsn, restored.db->dsn),
                0);
    assert_no_faults(&restored);
    assert_string_equal(exported(&restored), exported(fixture));
    assert_string_equal(import_text(&restored, foreign)->out, "0 imported, 10 already there\n");
    restored.store =
        fixture_open(&restored, (gesta_options){.no_migrate = true, .no_backfill = true});
    assert_outcome(&restored, JOIN(3, "Ada"), login_taken.name);
    assert_string_equal(run_with(&restored, (gesta_call){.token = "t"}, PAY(0, 2, 10)), "Ok");
    assert_runs(&restored, PAY(0, 2, 5));
    assert_int_equal(balance_of(restored.store, 2), 15);
    int64_t last = cursor.position;
    assert_int_equal(gesta_log_read_raw(restored.store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);
    assert_int_equal(cursor.position, last + 1);
    gesta_store_close(restored.store);
    db_drop(restored.db);
}

static void an_imported_store_takes_the_secret_of_its_first_program(void **state)
{
    struct fixture *fixture = *state;
    assert_runs(fixture, JOIN(1, "ada"));
    struct launch launch = {.argv = GESTA(fixture, "import", "--schema=keyed", "-"),
                            .input = exported(fixture)};
    assert_exit(program_run(launch), 0);
    gesta_store *store = fixture_open(
        fixture, (gesta_options){.schema = "keyed", .secret = {"0123456789abcdef", 16}});
    assert_string_equal(run_on(store, JOIN(2, "Ada")), login_taken.name);
    gesta_store_close(store);
    assert_exit(program_run(launch), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_copy_has_the_same_rows_byte_for_byte),
        FIXTURE_TEST(a_payload_that_was_edited_outranks_its_raw_form),
        FIXTURE_TEST(it_has_all_that_was_committed_and_waits_for_nothing_else),
        FIXTURE_TEST(a_commit_that_straddles_its_pages_is_left_out_whole),
        FIXTURE_TEST(a_failed_write_is_a_failure),
        FIXTURE_TEST(memory_stays_flat_in_both_directions),
        FIXTURE_TEST(an_imported_store_takes_the_secret_of_its_first_program),
        FIXTURE_TEST(a_dump_restores_a_store_that_goes_on_where_it_was),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
