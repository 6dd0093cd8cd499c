/* `gesta tail`. The format of its lines is tested in read.c. */
#include "tests/support/transfer.h"

#include <signal.h>
#include <stdlib.h>

#define TAIL(fixture, ...) WORDS(gesta_program, "--dsn", (fixture)->db->dsn, "tail", __VA_ARGS__)
#define RUN_TAIL(fixture, ...) program_run((struct launch){.argv = TAIL(fixture, __VA_ARGS__)})

/* Appends events whose payloads count from `first`, to an aggregate of their own. */
static void append(struct fixture *fixture, PGconn *transaction, size_t first, size_t count)
{
    static gesta_raw_event events[5000];
    for (size_t i = 0; i < count; i++)
        events[i] = (gesta_raw_event){"Counted", text_of("%zu", first + i)};
    assert_status(gesta_raw_append(fixture->store, "Counter", gesta_id_new(), 0, events, count,
                                   &(gesta_call){.transaction = transaction}, &fixture->error),
                  GESTA_OK, fixture->error);
}

static void assert_counts(const char *out, size_t first, size_t expected)
{
    size_t count;
    const char **lines = text_lines(out, &count);
    assert_int_equal(count, expected);
    for (size_t i = 0; i < count; i++)
        assert_contains(lines[i], text_of("\"data\":%zu}", first + i));
}

static void it_prints_the_events_after_a_position_in_order(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(assert_exit(RUN_TAIL(fixture, NULL), 0)->out, "");
    db_run(fixture->db, "SELECT setval('gesta.event_position', 9007199254740992)");
    append(fixture, NULL, 0, 5000);
    append(fixture, NULL, 5000, 2);
    struct program *run = assert_exit(RUN_TAIL(fixture, NULL), 0);
    assert_counts(run->out, 0, 5002);
    assert_contains(run->out, "\"position\":\"9007199254740993\"");
    assert_string_equal(run->err, "");
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from", "9007199254740993"), 0)->out, 1, 5001);
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from=9007199254745994"), 0)->out, 0, 0);
}

/* What to give --from, in order to resume after the event at this position. */
static const char *place_of(struct fixture *fixture, int position)
{
    return text_of(
        "%d:%s", position,
        db_text(fixture->db, "SELECT id FROM gesta.event WHERE position = %d", position));
}

static void restore_to(struct fixture *fixture, int position)
{
    db_run(fixture->db, "DELETE FROM gesta.event WHERE position > %d", position);
    db_run(fixture->db, "SELECT setval('gesta.event_position', %d)", position);
}

static void assert_refuses_to_resume(struct fixture *fixture, const char *from, const char *cause)
{
    const char *const *cases[] = {TAIL(fixture, "--from", from),
                                  TAIL(fixture, "--from", from, "--follow")};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct program *run = assert_exit(program_run((struct launch){.argv = cases[i]}), 3);
        assert_contains(run->err, cause);
        assert_string_equal(run->out, "");
    }
}

static void it_does_not_resume_from_an_event_that_a_restore_lost(void **state)
{
    struct fixture *fixture = *state;
    append(fixture, NULL, 0, 4);
    const char *lost = place_of(fixture, 3);
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from", lost), 0)->out, 3, 1);
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from", place_of(fixture, 4)), 0)->out, 0, 0);

    restore_to(fixture, 2);
    assert_refuses_to_resume(fixture, "3", "past the end of the log");
    assert_refuses_to_resume(fixture, lost, "past the end of the log");

    append(fixture, NULL, 2, 5);
    assert_refuses_to_resume(fixture, lost, "does not have that id at position 3");
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from", place_of(fixture, 2)), 0)->out, 2, 5);
}

static void the_librarys_cursor_is_refused_past_the_end_too(void **state)
{
    struct fixture *fixture = *state;
    append(fixture, NULL, 0, 2000); /* full pages, so that the reader guesses beyond the end */
    gesta_cursor cursor = {.position = 0};
    assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);
    cursor = (gesta_cursor){.position = 2000};
    assert_int_equal(gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, NULL),
                     GESTA_OK);

    restore_to(fixture, 1999);
    assert_status(
        gesta_log_read_raw(fixture->store, &cursor, NULL, keep_going, NULL, &fixture->error),
        GESTA_INCOMPATIBLE, fixture->error);
    assert_contains(fixture->error.message, "past the end of the log");
}

static void it_resumes_from_the_id_that_it_printed_for_an_imported_event(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = text_of("%s%s", foreign_line("urn:a", "o", ""), foreign_lines(7, 1, 1));
    assert_exit(import_text(fixture, lines), 0);
    assert_counts(assert_exit(RUN_TAIL(fixture, "--from", "1:urn:a"), 0)->out, 7, 1);
    assert_refuses_to_resume(fixture, "1:urn:b", "does not have that id");
}

static void it_skips_no_commit_that_is_under_way(void **state)
{
    struct fixture *fixture = *state;
    PGconn *slow = db_connect(fixture->db);
    append(fixture, NULL, 0, 1);
    db_run_on(slow, "BEGIN");
    append(fixture, slow, 1, 1);
    append(fixture, NULL, 2, 1);
    struct program *follower = program_start((struct launch){.argv = TAIL(fixture, "--follow")});
    struct program *run = assert_exit(RUN_TAIL(fixture, NULL), 3);
    assert_counts(run->out, 0, 1);
    assert_contains(run->err, "wait for an unfinished transaction");
    assert_counts(program_await(follower, "\n"), 0, 1);

    db_run_on(slow, "COMMIT");
    PQfinish(slow);
    assert_counts(program_await(follower, "\"data\":2}\n"), 0, 3);
    db_run(fixture->db, "UPDATE gesta.event SET id = md5(id::text)::uuid");
    assert_contains(assert_exit(program_finish(follower), 3)->err, "was restored");
}

static void a_closed_pipe_ends_it_quietly_whether_idle_or_writing(void **state)
{
    struct fixture *fixture = *state;
    const char *script = "trap '' PIPE; \"$@\" | head -n 1; exit ${PIPESTATUS[0]}";
    for (size_t count = 1; count <= 5000; count *= 5000) {
        append(fixture, NULL, 0, count);
        struct program *run = RUN("bash", "-c", script, "bash", gesta_program, "--dsn",
                                  fixture->db->dsn, "tail", "--follow");
        assert_counts(assert_exit(run, 128 + SIGPIPE)->out, 0, 1);
        assert_string_equal(run->err, "");
    }
}

static void a_failed_write_is_a_failure(void **state)
{
    struct fixture *fixture = *state;
    struct program *run = RUN("sh", "-c", "exec \"$@\" >&-", "sh", gesta_program, "--dsn",
                              fixture->db->dsn, "tail", "--follow");
    assert_contains(assert_exit(run, 3)->err, "cannot write");
    append(fixture, NULL, 0, 1);
    const char *const *cases[] = {TAIL(fixture, NULL), TAIL(fixture, "--follow")};
    for (size_t i = 0; i < COUNT(cases); i++) {
        run = program_run((struct launch){.argv = cases[i], .output_path = "/dev/full"});
        assert_contains(assert_exit(run, 3)->err, "cannot write the output: No space left");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(it_prints_the_events_after_a_position_in_order),
        FIXTURE_TEST(it_does_not_resume_from_an_event_that_a_restore_lost),
        FIXTURE_TEST(the_librarys_cursor_is_refused_past_the_end_too),
        FIXTURE_TEST(it_resumes_from_the_id_that_it_printed_for_an_imported_event),
        FIXTURE_TEST(it_skips_no_commit_that_is_under_way),
        FIXTURE_TEST(a_closed_pipe_ends_it_quietly_whether_idle_or_writing),
        FIXTURE_TEST(a_failed_write_is_a_failure),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_FIXTURE_TESTS(tests);
}
