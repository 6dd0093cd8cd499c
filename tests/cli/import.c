/* What `gesta import` makes of its input. */
#include "tests/support/transfer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define HEAD "{\"specversion\":\"1.0\",\"source\":\"/shop\",\"type\":\"Placed\","
#define STORED "SELECT count(*) FROM gesta.event"

static void other_systems_events_come_out_as_they_went_in(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = HEAD
        "\"id\":\"a\\/1\",\"subject\":\"ord\\u00e9r 7\",\"time\":\"2024-05-31T11:30:00.5+02:00\","
        "\"tenant\":\"acme\",\"rank\":5,\"data\":{\"n\":1e2}}\n" HEAD
        "\"id\":\"2\",\"subject\":\"ordér 7\",\"time\":\"2024-05-31T09:30:00Z\","
        "\"datacontenttype\":\"image/png\",\"data_base64\":\"AAEC\"}\n" HEAD
        "\"id\":\"0190A6A0-0000-7000-8000-00000000000A\",\"subject\":null,"
        "\"time\":\"1969-12-31T23:59:59Z\",\"metadata\":{\"a\": 1},\"aggregateversion\":1.0}\n";
    assert_string_equal(assert_exit(import_text(fixture, lines), 0)->out,
                        "3 imported, 0 already there\n");
    const char *order =
        "{\"specversion\":\"1.0\",\"id\":\"a\\/1\",\"source\":\"/shop\","
        "\"subject\":\"ord\\u00e9r "
        "7\",\"type\":\"Placed\",\"time\":\"2024-05-31T09:30:00.500000Z\","
        "\"position\":\"1\",\"aggregateversion\":\"1\",\"tenant\":\"acme\",\"rank\":5,"
        "\"datacontenttype\":\"application/json\",\"data\":{\"n\":1e2}}\n"
        "{\"specversion\":\"1.0\",\"id\":\"2\",\"source\":\"/shop\",\"subject\":\"ordér 7\","
        "\"type\":\"Placed\",\"time\":\"2024-05-31T09:30:00.000000Z\",\"position\":\"2\","
        "\"aggregateversion\":\"2\",\"datacontenttype\":\"image/png\",\"data_base64\":\"AAEC\"}\n";
    const char *other =
        "{\"specversion\":\"1.0\",\"id\":\"0190A6A0-0000-7000-8000-00000000000A\","
        "\"source\":\"/shop\",\"type\":\"Placed\",\"time\":\"1969-12-31T23:59:59.000000Z\","
        "\"position\":\"3\",\"aggregateversion\":\"1\",\"metadata\":\"{\\\"a\\\": 1}\","
        "\"datacontenttype\":\"application/json\",\"data\":null}\n";
    assert_string_equal(RUN_GESTA(fixture, "read", "/shop", "ordér 7")->out, order);
    assert_string_equal(RUN_GESTA(fixture, "read", "/shop", "")->out, other);
    assert_string_equal(exported(fixture), text_of("%s%s", order, other));
    assert_string_equal(exported_by_copy(fixture, exported(fixture)), exported(fixture));
    assert_string_equal(
        db_text(fixture->db, "SELECT concat_ws(' ', id, aggregate_id) "
                             "FROM gesta.event WHERE position = 2"),
        "271e6b7d-35e7-5c0e-9002-ef688e2fa735 2a77a25e-f24e-55e3-88f9-a4947bedc56c");
    assert_no_faults(fixture);
}

static void an_event_without_a_time_gets_that_of_its_import_once(void **state)
{
    struct fixture *fixture = *state;
    assert_exit(import_text(fixture, HEAD "\"id\":\"1\"}"), 0);
    assert_string_equal(import_text(fixture, HEAD "\"id\":\"1\"}")->out,
                        "0 imported, 1 already there\n");
    assert_int_equal(db_number(fixture->db, STORED " WHERE recorded_at > now() - interval '1 h'"),
                     1);
}

static void files_as_people_save_them_give_the_same_store(void **state)
{
    struct fixture *fixture = *state;
    const char *a = HEAD "\"id\":\"1\",\"time\":\"2024-05-31T09:30:00Z\",\"data\":[1]}";
    const char *b = HEAD "\"id\":\"2\",\"time\":\"2024-05-31T09:30:00Z\",\"data\":2}";
    const char *files[] = {
        text_of("%s\r\n%s\r\n", a, b), text_of("\xef\xbb\xbf%s\n\xef\xbb\xbf%s", a, b),
        text_of("\n \t\r\n  %s \n\n%s\n\n\r", a, b), text_of("%s\n%s\n%s\n", a, a, b),
        text_of(
            "{ \"data\": [1] , \"id\": \"1\", \"time\": \"2024-05-30 23:30:00.000-10:00\", "
            "\"specversion\": \"1.0\", \"type\": \"Pl\\u0061ced\", \"source\": \"\\/shop\" }\n%s",
            b)};
    const char *clean = exported_by_copy(fixture, text_of("%s\n%s\n", a, b));
    assert_contains(clean, "\"aggregateversion\":\"2\"");
    for (size_t i = 0; i < COUNT(files); i++)
        assert_string_equal(exported_by_copy(fixture, files[i]), clean);
}

static void bad_input_is_named_by_line_and_cause_and_what_came_before_is_stored(void **state)
{
    struct fixture *fixture = *state;
    const struct {
        const char *line, *cause;
    } cases[] = {
        {"id,type", "not a JSON object"},
        {"[{}]", "no \"specversion\""},
        {"[1]", "not a JSON object"},
        {",", "not in an array"},
        {"{", "lacks a closing brace"},
        {HEAD "\"id\":\"x\",\"data\":{\"a\":\"b", "cut short"},
        {HEAD "\"id\":\"x\",}", "not valid JSON at byte"},
        {HEAD "\"id\":\"x\",\"data\":{\"a\":tru}}", "its data: not valid JSON"},
        {HEAD "\"id\":\"x\",\"data\":\"\xe9\"}", "not UTF-8"},
        {HEAD "\"id\":\"\xe9\"}", "not UTF-8"},
        {HEAD "\"id\":\"x\",\"extra\":01}", "attributes: not valid JSON"},
        {HEAD "\"id\":\"x\\u0000\"}", "\"id\": it has \\u0000"},
        {HEAD "\"id\":7}", "\"id\" is not a string"},
        {HEAD "\"id\":\"\"}", "no \"id\""},
        {HEAD "\"id\":\"x\",\"id\":\"y\"}", "\"id\" twice"},
        {"{\"id\":\"x\"}", "no \"specversion\""},
        {"{\"specversion\":\"0.3\"}", "is \"0.3\""},
        {"{\"specversion\":\"1.0\",\"id\":\"x\",\"source\":\"s\",\"type\":\"\\u001b\"}", "control"},
        {HEAD "\"id\":\"x\",\"time\":\"2024-05-31T09:30:00\"}", "not RFC 3339"},
        {HEAD "\"id\":\"x\",\"aggregateversion\":0}", "whole number from 1"},
        {HEAD "\"id\":\"x\",\"aggregateversion\":\"1.5\"}", "whole number from 1"},
        {HEAD "\"id\":\"x\",\"data\":1,\"Data\":2}", "\"data\" twice, whatever the case"},
        {HEAD "\"id\":\"x\",\"data\":1,\"data_base64\":\"\"}", "both"},
        {HEAD "\"id\":\"x\",\"personalkeys\":\"*\"}", "not the base64"},
        {HEAD "\"id\":\"x\",\"personalkeys\":\"AAAA\"}", "not 88 bytes each"},
        {text_of(HEAD "\"id\":\"%0*d\"}", GESTA_MAX_METADATA_BYTES, 0), "over the limit"},
        {text_of(HEAD "\"id\":\"x\",\"data\":\"%0*d\"}", GESTA_MAX_EVENT_BYTES, 0),
         "over the limit"},
        {text_of("{\"%0*d", 9 << 20, 0), "over the limit of 8 MiB"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *input = text_of("%s\n%s\n%s", foreign_lines(i, 1, 1), cases[i].line,
                                    foreign_line("after", "o", ""));
        struct program *run = assert_exit(import_text(fixture, input), 2);
        assert_contains(run->err, "line 3: ");
        assert_contains(run->err, cases[i].cause);
        assert_int_equal(db_number(fixture->db, STORED), i + 1);
    }
    struct launch utf16 = {
        .argv = GESTA(fixture, "import", "-"), .input = "{\0}\0", .input_size = 4};
    assert_contains(assert_exit(program_run(utf16), 2)->err, "line 1: it has a NUL byte");
}

static void an_event_that_does_not_fit_the_store_stops_it(void **state)
{
    struct fixture *fixture = *state;
    assert_exit(
        import_text(fixture, foreign_line("1", "o", ",\"data\":{\"a\":1,\"b\":\"\\u0000\"}")), 0);
    const struct {
        const char *line, *cause;
    } cases[] = {
        {foreign_line("x", "o", ",\"aggregateversion\":1"), "has another event"},
        {foreign_line("x", "o", ",\"aggregateversion\":3"), "its aggregate's next is 2"},
        {foreign_line("1", "o", ",\"aggregateversion\":2"), "stored as version 1"},
        {foreign_line("1", "p", ""), "another aggregate has its id"},
        {foreign_line("1", "o", ",\"data\":{\"a\":2,\"b\":\"\\u0000\"}"), "other data"},
        {"{\"specversion\":\"1.0\",\"source\":\"/"
         "shop\",\"type\":\"X\",\"id\":\"1\",\"subject\":\"o\"}\n",
         "another type"},
        {foreign_line("16", "o0", ",\"data\":0"), "other data"}, /* than the line before */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *input = text_of("%s%s%sbad\n", foreign_lines(10 + i, 1, 1), cases[i].line,
                                    foreign_line("after", "q", ""));
        struct program *run = assert_exit(import_text(fixture, input), 1);
        assert_contains(run->err, "line 2: ");
        assert_contains(run->err, cases[i].cause);
        assert_int_equal(db_number(fixture->db, STORED), i + 2);
    }
    const char *respelled = foreign_line("1", "o", ",\"data\":{\"b\": \"\\u0000\", \"a\": 1.0}");
    assert_string_equal(import_text(fixture, respelled)->out, "0 imported, 1 already there\n");
}

static void versions_are_counted_across_batches_files_and_repeats(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(import_text(fixture, foreign_lines(0, 4500, 3))->out,
                        "4500 imported, 0 already there\n");
    assert_string_equal(import_text(fixture, foreign_lines(4000, 1000, 3))->out,
                        "500 imported, 500 already there\n");
    assert_int_equal(db_number(fixture->db, STORED " WHERE version = data::text::int / 3 + 1 "
                                                   "AND position = data::text::int + 1"),
                     5000);
    assert_no_faults(fixture);
}

static void the_stores_own_events_are_known_without_their_versions(void **state)
{
    struct fixture *fixture = *state;
    const char *own = "";
    for (int64_t round = 0; round < 2; round++) {
        assert_status(gesta_raw_append(fixture->store, "/shop", nth(1), 2 * round,
                                       &(gesta_raw_event){"Placed", "null"}, 1, NULL,
                                       &fixture->error),
                      GESTA_OK, fixture->error);
        const char *id = db_text(fixture->db, "SELECT id FROM gesta.event ORDER BY position DESC");
        own = text_of("%s%s", own, foreign_line(id, gesta_id_format(nth(1)).text, ""));
        const char *line = foreign_line(round ? "b" : "a", gesta_id_format(nth(1)).text, "");
        assert_string_equal(import_text(fixture, line)->out, "1 imported, 0 already there\n");
    }
    assert_string_equal(import_text(fixture, own)->out, "0 imported, 2 already there\n");
}

static void progress_shows_only_on_a_terminal(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = foreign_lines(0, 2, 1);
    assert_string_equal(import_text(fixture, lines)->err, "");
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_int_equal(unlockpt(terminal), 0);
    struct launch launch = {.argv = WORDS("sh", "-c", "exec \"$@\" 2>&1", "sh", gesta_program,
                                          "--dsn", fixture->db->dsn, "import", "-"),
                            .input = lines,
                            .output_path = ptsname(terminal)};
    assert_exit(program_run(launch), 0);
    char shown[1024] = "";
    for (size_t size = 0; !strchr(shown, '\n'); size++)
        assert_int_equal(read(terminal, shown + size, 1), 1);
    assert_contains(shown, "events: 1 (49%)");
    assert_contains(shown, "\r\033[K0 imported, 2 already there");
    close(terminal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(other_systems_events_come_out_as_they_went_in),
        FIXTURE_TEST(an_event_without_a_time_gets_that_of_its_import_once),
        FIXTURE_TEST(files_as_people_save_them_give_the_same_store),
        FIXTURE_TEST(bad_input_is_named_by_line_and_cause_and_what_came_before_is_stored),
        FIXTURE_TEST(an_event_that_does_not_fit_the_store_stops_it),
        FIXTURE_TEST(versions_are_counted_across_batches_files_and_repeats),
        FIXTURE_TEST(the_stores_own_events_are_known_without_their_versions),
        FIXTURE_TEST(progress_shows_only_on_a_terminal),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
