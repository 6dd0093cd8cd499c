/* The forms in which CloudEvents come to `gesta import`, and in which they leave again. */
#include "tests/support/transfer.h"

#include <gesta/cloudevents.h>

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HEAD "{\"specversion\":\"1.0\",\"type\":\"Placed\","
#define FIRST                                                                                      \
    HEAD "\"source\":\"/shop\",\"id\":\"1\",\"subject\":\"é\",\"time\":\"2024-05-31T09:30:00Z\"," \
         "\"data\":{\"a\":[1,\"] \\\" }, \U0001F600\"]}}"
#define SECOND \
    HEAD "\"source\":\"/shop\",\"id\":\"2\",\"time\":\"2024-05-31T09:31:00Z\",\"data\":2}"
#define PRETTY_FIRST                                                                         \
    "{\r\n  \"specversion\": \"1.0\",\n\t\"type\" : \"Placed\",\n  \"source\": \"/shop\",\n" \
    "  \"id\": \"1\",\n  \"subject\": \"é\",\n  \"time\": \"2024-05-31T09:30:00Z\",\n"      \
    "  \"data\": {\n    \"a\": [\n      1,\n      \"] \\\" }, \U0001F600\"\n    ]\n  }\n}"

#define TRACEPARENT "\"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\""

static bool print(void *stream, const gesta_record *record)
{
    gesta_record placeless = *record;
    placeless.position = 0;
    char line[1024];
    assert_in_range(gesta_cloudevent_format(&placeless, line, sizeof line), 1, sizeof line - 1);
    return fprintf(stream, "%s\n", line) > 0;
}

/* The events that the library reads in these bytes, followed by its message if it fails. */
static const char *read_bytes(const char *bytes, size_t size)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(write(fileno(file), bytes, size), size);
    char *printed = NULL;
    size_t printed_size = 0;
    FILE *stream = open_memstream(&printed, &printed_size);
    assert_non_null(stream);

    gesta_input input = {.path = text_of("/proc/self/fd/%d", fileno(file))};
    gesta_error error;
    gesta_status status = gesta_cloudevents_read(&input, print, stream, &error);
    assert_int_equal(fclose(stream), 0);
    assert_int_equal(fclose(file), 0);
    const char *result = text_of("%s%s", printed, status ? error.message : "");
    free(printed);
    return result;
}

static const char *read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

static void events_may_be_pretty_in_a_row_or_in_arrays(UNUSED void **state)
{
    const char *clean = read_text(FIRST "\n" SECOND "\n");
    assert_contains(clean, "\"data\":2}\n");
    const char *const forms[] = {
        PRETTY_FIRST "\n" SECOND,
        FIRST SECOND,
        FIRST "\r" SECOND "\r",
        "[" FIRST "," SECOND "]",
        "\xef\xbb\xbf[\n" PRETTY_FIRST " ,\n" SECOND "\n]\n",
        "[" FIRST "]\n[ ]\n[" SECOND "]",
        HEAD
        "\"Source\":\"/shop\",\"ID\":\"1\",\"Subject\":\"é\",\"Time\":\"2024-05-31T09:30:00Z\","
        "\"D\\u0061ta\":{\"a\":[1,\"] \\\" }, \U0001F600\"]}}" SECOND};
    for (size_t i = 0; i < COUNT(forms); i++)
        assert_string_equal(read_text(forms[i]), clean);
    assert_string_equal(read_text("[]"), "");
}

static void a_fault_in_an_array_is_named_after_the_events_before_it(UNUSED void **state)
{
    const char *first = read_text(FIRST);
    const char *const cases[][2] = {
        {"[" FIRST, "line 1: the input ends within an array; it is cut short"},
        {"[" FIRST ",\n{\"id\":", "line 2: the input ends within this event"},
        {"[" FIRST ",]", "line 1: a comma follows the array's last event"},
        {"[" PRETTY_FIRST "\n" SECOND "]", "line 15: an event in an array must be followed by"},
        {"[" FIRST ",{}]", "event 2: it has no \"specversion\""},
        {"[" FIRST ",[" SECOND "]]", "line 1: it is not a JSON object"},
        {FIRST "]", "line 1: it is not a JSON object"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_contains(read_text(cases[i][0]), text_of("%s%s", first, cases[i][1]));
}

static void squeezing_a_pretty_event_makes_no_number_of_two(void **state)
{
    const char *event = HEAD "\n\"source\":\"s\",\"id\":\"1\",\"data\":[1\n2]}";
    assert_contains(assert_exit(import_text(*state, event), 2)->err, "its data: not valid JSON");
}

/* With `cut` bytes missing from its end. */
static const char *read_as(const char *encoding, const char *text, size_t cut)
{
    char *from = strdup(text);
    size_t size = strlen(text);
    size_t room = 2 * size;
    char *bytes = malloc(room);
    assert_true(from && bytes);
    iconv_t converter = iconv_open(encoding, "UTF-8");
    char *to = bytes;
    assert_int_equal(iconv(converter, &(char *){from}, &size, &to, &room), 0);
    iconv_close(converter);

    const char *result = read_bytes(bytes, (size_t)(to - bytes) - cut);
    free(bytes);
    free(from);
    return result;
}

static void utf16_is_read_after_a_byte_order_mark(UNUSED void **state)
{
    const char *clean = read_text(FIRST SECOND);
    assert_string_equal(read_as("UTF-16LE", "\ufeff" FIRST "\r\n" SECOND "\r\n", 0), clean);
    assert_string_equal(read_as("UTF-16BE", "\ufeff" FIRST "\n\ufeff" SECOND, 0), clean);
    assert_string_equal(read_as("UTF-16LE", "\ufeff" FIRST "\n" SECOND "\n\n", 1),
                        text_of("%sline 3: it is not valid UTF-16", clean));

    /* The halves of a surrogate pair come in different reads of 256 KiB. */
    const int units = 128 << 10;
    int before = (int)(strstr(FIRST, "\U0001F600") - FIRST) - 1;
    const char *split = text_of("\ufeff%*s" FIRST SECOND, units - 2 - before, "");
    assert_string_equal(read_as("UTF-16LE", split, 0), clean);
}

static const char *read_time(const char *time)
{
    return read_text(text_of(HEAD "\"source\":\"s\",\"id\":\"1\",\"time\":\"%s\"}", time));
}

static void a_time_may_be_written_as_common_tools_do_but_needs_a_zone(UNUSED void **state)
{
    const char *const same[] = {"2024-05-31T10:30:00+0100",   "2024-05-31 10:30:00+01",
                                "2024-05-31 09:30:00 UTC",    "2024-05-31T09:30Z",
                                "2024-05-31 04:00-05:30",     "2024-05-31 09:49:32+00:19:32",
                                "2024-05-31 10:30:00 +01:00", "2024-05-31 09:30:00 +0000 UTC",
                                "2024-05-31 09:30:00,000 GMT"};
    for (size_t i = 0; i < COUNT(same); i++)
        assert_contains(read_time(same[i]), "\"2024-05-31T09:30:00.000000Z\"");
    assert_contains(read_time("2024-06-01 00:30:00.1234567+15"), "\"2024-05-31T09:30:00.123456Z\"");

    const char *const bad[] = {"2024-05-31T09:30",         "2024-05-31",
                               "2024-05-31 09:30:00 CST",  "2024-05-31T09:30+1",
                               "2024-05-31T09:30:00+0160", "2024-02-30 09:30+01",
                               "2024-05-31T09:30.5Z",      "2024-05-31 09:30:00 +0100 UTC"};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_contains(read_time(bad[i]), "line 1: its \"time\" is");
}

static bool watch_heap(void *context, UNUSED const gesta_record *record)
{
    size_t *most_bytes = context;
    if (record->position % 1024 == 0 && heap_bytes() > *most_bytes)
        *most_bytes = heap_bytes();
    return true;
}

static void an_array_on_one_line_is_read_in_flat_memory(UNUSED void **state)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    for (int i = 0; i < 30000; i++)
        (void)fprintf(file, "%c" HEAD "\"source\":\"s\",\"id\":\"%d\",\"data\":\"%01000d\"}",
                      i ? ',' : '[', i, 0);
    assert_true(fputs("]", file) >= 0 && fflush(file) == 0);

    gesta_input input = {.path = text_of("/proc/self/fd/%d", fileno(file))};
    size_t before = heap_bytes();
    size_t most_bytes = 0;
    assert_int_equal(gesta_cloudevents_read(&input, watch_heap, &most_bytes, NULL), GESTA_OK);
    assert_int_equal(input.read_bytes, input.size_bytes - 1);
    assert_in_range(most_bytes, 0, before + (12 << 20));
    assert_int_equal(fclose(file), 0);
}

/* Exports the fixture, and checks that an import of that gives the same rows. */
static const char *exported_exactly(struct fixture *fixture)
{
    const char *lines = exported(fixture);
    struct launch launch = {.argv = GESTA(fixture, "import", "--schema=twin", "-"), .input = lines};
    assert_exit(program_run(launch), 0);
    assert_string_equal(db_text(fixture->db, "SELECT coalesce(string_agg(e, ' '), '') FROM "
                                             "(SELECT e::text FROM gesta.event e EXCEPT "
                                             " SELECT e::text FROM twin.event e) lost"),
                        "");
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA twin CASCADE");
    return lines;
}

static void long_sources_are_kept_whole_and_apart(void **state)
{
    struct fixture *fixture = *state;
    const char *sources[] = {text_of("/%0161dé%0300d", 0, 1), text_of("/%0161dé%0300d", 0, 2)};
    for (size_t i = 0; i < COUNT(sources); i++) {
        const char *line = text_of(HEAD "\"source\":\"%s\",\"id\":\"1\"}", sources[i]);
        assert_string_equal(import_text(fixture, line)->out, "1 imported, 0 already there\n");
        const char *out = assert_exit(RUN_GESTA(fixture, "read", sources[i], ""), 0)->out;
        assert_contains(out, text_of("\"source\":\"%s\"", sources[i]));
        assert_contains(out, "\"aggregateversion\":\"1\"");
    }
    exported_exactly(fixture);
}

static void another_systems_metadata_may_be_anything(void **state)
{
    struct fixture *fixture = *state;
    const char *const values[] = {"\"k=v;x=y\"", "\"{broken\"", "\"\"", "7", "[1]", "\"\\u0000\""};
    for (size_t i = 0; i < COUNT(values); i++) {
        const char *member = text_of(",\"metadata\":%s", values[i]);
        assert_exit(import_text(fixture, foreign_line(text_of("%zu", i), "o", member)), 0);
        assert_contains(exported(fixture), text_of("%s,", member));
    }
    assert_int_equal(db_number(fixture->db, "SELECT count(metadata) FROM gesta.event"), 0);
    exported_exactly(fixture);
}

static void append(struct fixture *fixture, const char *type, gesta_call call)
{
    assert_status(gesta_raw_append(fixture->store, type, gesta_id_new(), 0,
                                   &(gesta_raw_event){"Noted", "{}"}, 1, &call, &fixture->error),
                  GESTA_OK, fixture->error);
}

static void a_source_is_always_a_uri_reference(void **state)
{
    struct fixture *fixture = *state;
    const char *const types[][2] = {{"Bank account", "Bank%20account"},
                                    {"Bank%20account", NULL},
                                    {"100%", "100%25"},
                                    {"Café \"x\"", "Caf%C3%A9%20%22x%22"},
                                    {"my_type:command", "my_type%3Acommand"},
                                    {"List[1]", "List%5B1%5D"},
                                    {"a#b#c", "a%23b%23c"},
                                    {"//host:port", "%2F%2Fhost%3Aport"},
                                    {"account:command", NULL},
                                    {"https://u@[::1]:80/a?b#c", NULL}};
    for (size_t i = 0; i < COUNT(types); i++)
        append(fixture, types[i][0], (gesta_call){0});

    size_t count;
    const char **lines = text_lines(exported_exactly(fixture), &count);
    assert_int_equal(count, COUNT(types));
    for (size_t i = 0; i < COUNT(types); i++)
        assert_contains(lines[i], types[i][1]
                                      ? text_of("\"source\":\"%s\",\"gestas", types[i][1])
                                      : text_of("\"source\":\"%s\",\"subject", types[i][0]));
}

static void a_trace_is_printed_in_its_own_extensions(void **state)
{
    struct fixture *fixture = *state;
    append(fixture, "Note",
           (gesta_call){.traceparent = text_of("%.55s", &TRACEPARENT[1]),
                        .tracestate = "v=1",
                        .correlation_id = "c"});
    append(fixture, "Note",
           (gesta_call){.metadata = "{\"traceparent\":\"no\",\"tracestate\":\"v=1\"}"});
    const char *both = ",\"traceparent\":\"theirs\",\"tracestate\":\"v=1\",\"metadata\":"
                       "{\"traceparent\":" TRACEPARENT ",\"tracestate\":\"v=1\"}";
    assert_exit(import_text(fixture, foreign_line("1", "o", both)), 0);

    size_t count;
    const char **lines = text_lines(exported_exactly(fixture), &count);
    assert_int_equal(count, 3);
    assert_contains(lines[0],
                    "}\",\"traceparent\":" TRACEPARENT
                    ",\"tracestate\":\"v=1\",\"correlationid\":\"c\",\"datacontenttype\"");
    assert_contains(lines[1], "}\",\"datacontenttype\"");
    assert_contains(lines[2], "}\",\"traceparent\":\"theirs\",\"tracestate\":\"v=1\",\"datacon");
}

static void what_version_0_1_exported_imports_to_the_same_events(void **state)
{
    struct fixture *fixture = *state;
    const char *lines =
        "{\"specversion\":\"1.0\",\"id\":\"a\",\"source\":\"Bank account%20\",\"type\":\"T\","
        "\"time\":\"2024-05-31T09:30:00.000000Z\",\"position\":\"1\",\"aggregateversion\":\"1\","
        "\"metadata\":\"{\\u000a}\",\"rawdata\":\"[1,\\u000d\\u000a2]\",\"Subject\":\"s\",\"Data\":"
        "1,"
        "\"traceparent\":" TRACEPARENT
        ",\"datacontenttype\":\"application/json\",\"data\":[1,  2]}\n";
    assert_exit(import_text(fixture, lines), 0);
    assert_string_equal(
        db_text(fixture->db, "SELECT concat_ws('|', id, aggregate_id, aggregate_type, "
                             "data, metadata, origin) FROM gesta.event"),
        "0306ccd9-60d3-5da5-9900-3fe86e2e5fb0|1b4db7eb-4057-5ddf-91e0-36dec72071f5|Bank "
        "account%20|[1,\r\n2]|{\n}|{\"Subject\":\"s\",\"Data\":1,\"traceparent\":\"00-"
        "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\",\"id\":\"a\",\"subject\":null}");
    exported_exactly(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_may_be_pretty_in_a_row_or_in_arrays),
        cmocka_unit_test(a_fault_in_an_array_is_named_after_the_events_before_it),
        FIXTURE_TEST(squeezing_a_pretty_event_makes_no_number_of_two),
        cmocka_unit_test(utf16_is_read_after_a_byte_order_mark),
        cmocka_unit_test(a_time_may_be_written_as_common_tools_do_but_needs_a_zone),
        cmocka_unit_test(an_array_on_one_line_is_read_in_flat_memory),
        FIXTURE_TEST(long_sources_are_kept_whole_and_apart),
        FIXTURE_TEST(another_systems_metadata_may_be_anything),
        FIXTURE_TEST(a_source_is_always_a_uri_reference),
        FIXTURE_TEST(a_trace_is_printed_in_its_own_extensions),
        FIXTURE_TEST(what_version_0_1_exported_imports_to_the_same_events),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
