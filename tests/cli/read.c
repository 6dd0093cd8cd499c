#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static gesta_id append(const struct test_db *db, const char *type, const gesta_raw_event *events,
                       size_t count, const char *metadata)
{
    gesta_id id = gesta_id_new();
    gesta_store *store;
    gesta_error error;
    assert_status(gesta_raw_open(&(gesta_options){.dsn = db->dsn}, &store, &error), GESTA_OK,
                  error);
    gesta_call call = {.metadata = metadata};
    assert_status(gesta_raw_append(store, type, id, 0, events, count, &call, &error), GESTA_OK,
                  error);
    gesta_store_close(store);
    return id;
}

static struct program *run_read(const struct test_db *db, const char *type, gesta_id id)
{
    return RUN(gesta_program, "--dsn", db->dsn, "read", type, gesta_id_format(id).text);
}

/* A member of the JSON object `line` that is a string, or "(none)". */
static const char *attribute(const char *line, const char *name)
{
    json_t *object = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(object);
    const char *value = json_string_value(json_object_get(object, name));
    const char *copy = text_of("%s", value ? value : "(none)");
    json_decref(object);
    return copy;
}

static const char *printed_payload(const struct test_db *db, const char *json)
{
    gesta_id id = append(db, "Note", &(gesta_raw_event){"Noted", json}, 1, NULL);
    const char *out = assert_exit(run_read(db, "Note", id), 0)->out;
    assert_contains(out, ",\"data\":");
    const char *data = strstr(out, ",\"data\":") + strlen(",\"data\":");
    return text_of("%.*s", (int)(strlen(data) - strlen("}\n")), data);
}

static void events_are_cloudevents_lines_in_order(void **state)
{
    struct test_db *db = *state;
    const gesta_raw_event events[] = {{"Placed", "{}"}, {"Said \"paid\"", "{}"}};
    gesta_id id = append(db, "Order", events, COUNT(events), NULL);
    size_t count;
    const char **lines = text_lines(assert_exit(run_read(db, "Order", id), 0)->out, &count);
    assert_int_equal(count, COUNT(events));
    for (size_t i = 0; i < COUNT(events); i++) {
        assert_string_equal(attribute(lines[i], "specversion"), "1.0");
        assert_string_equal(attribute(lines[i], "source"), "Order");
        assert_string_equal(attribute(lines[i], "subject"), gesta_id_format(id).text);
        assert_string_equal(attribute(lines[i], "type"), events[i].type);
        assert_string_equal(attribute(lines[i], "aggregateversion"), text_of("%zu", i + 1));
        assert_string_equal(attribute(lines[i], "datacontenttype"), "application/json");
        assert_null(strstr(lines[i], "metadata"));
        assert_int_equal(db_number(db,
                                   "SELECT version FROM gesta.event "
                                   "WHERE id = '%s' AND position = '%s' AND recorded_at = '%s'",
                                   attribute(lines[i], "id"), attribute(lines[i], "position"),
                                   attribute(lines[i], "time")),
                         i + 1);
    }
}

static void metadata_is_a_string_of_its_json(void **state)
{
    const char *metadata = "{\"z\":\"a\\\"d\\u0000é\u2028\", \"n\": 1e2, \"a\":-0}";
    gesta_id id = append(*state, "Order", &(gesta_raw_event){"Placed", "{}"}, 1, metadata);
    const char *line = assert_exit(run_read(*state, "Order", id), 0)->out;
    assert_string_equal(attribute(line, "metadata"), metadata);
    assert_string_equal(attribute(line, "gestametadata"), "(none)");
}

static void no_attribute_holds_a_control_character(void **state)
{
    const char *metadata = "{\r\n\t\"a\":\"\x7f\xc2\x85\"}";
    gesta_id id = append(*state, "Order", &(gesta_raw_event){"Placed", "[\n]"}, 1, metadata);
    const char *line = assert_exit(run_read(*state, "Order", id), 0)->out;
    assert_string_equal(attribute(line, "metadata"), "{   \"a\":\"\\u007f\\u0085\"}");
    assert_string_equal(attribute(line, "gestametadata"), "ew0KCSJhIjoif8KFIn0=");
    assert_string_equal(attribute(line, "gestadata"), "Wwpd");
    assert_string_equal(attribute(line, "rawdata"), "(none)");
}

static void a_payload_keeps_its_bytes(void **state)
{
    const char *payloads[] = {
        "{\"z\": 1e2,\t\"a\":-0, \"big\":12345678901234567890,\"nul\":\"\\u0000\",\"é\":\"\\/\"}",
        " [1.50 ] ",
        "\"text\"",
        "null",
        "\"\x7f \xc2\x9b \u2028\"",
        text_of("\"%0*d\"", GESTA_MAX_EVENT_BYTES - 2, 7)};
    for (size_t i = 0; i < COUNT(payloads); i++)
        assert_string_equal(printed_payload(*state, payloads[i]), payloads[i]);
}

static void a_payload_stays_on_one_line_and_cannot_command_a_terminal(void **state)
{
    assert_string_equal(printed_payload(*state, "{\r\n\"a\":\n1}"), "{  \"a\": 1}");

    const char *json = "[\t\"\x7f \xc2\x9b \u2028 \u00a0\"\n]";
    gesta_id id = append(*state, "Note", &(gesta_raw_event){"Noted", json}, 1, NULL);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_int_equal(unlockpt(terminal), 0);
    struct launch launch = {.argv = WORDS(gesta_program, "--dsn", ((struct test_db *)*state)->dsn,
                                          "read", "Note", gesta_id_format(id).text),
                            .output_path = ptsname(terminal)};
    assert_exit(program_run(launch), 0);
    char shown[1024] = "";
    for (size_t size = 0; !strchr(shown, '\n'); size++)
        assert_int_equal(read(terminal, shown + size, 1), 1);
    assert_contains(shown, "[\t\"\\u007f \\u009b \\u2028 \u00a0\" ]}");
    close(terminal);
}

static void an_aggregate_without_events_exits_with_1(void **state)
{
    gesta_id id = append(*state, "Order", &(gesta_raw_event){"Placed", "{}"}, 1, NULL);
    struct program *run = assert_exit(run_read(*state, "Invoice", id), 1);
    assert_contains(run->err, "has no events");
    assert_string_equal(run->out, "");
}

static void reading_installs_nothing(void **state)
{
    struct test_db *db = *state;
    struct program *run = RUN(gesta_program, "--dsn", db->dsn, "--schema", "typo", "read", "Order",
                              gesta_id_format(gesta_id_new()).text);
    assert_contains(assert_exit(run, 3)->err, "typo");
    assert_int_equal(db_number(db, "SELECT count(*) FROM pg_namespace WHERE nspname = 'typo'"), 0);
}

static void a_long_stream_is_printed_whole_or_fails(void **state)
{
    const struct test_db *db = *state;
    static gesta_raw_event events[5000];
    for (size_t i = 0; i < COUNT(events); i++)
        events[i] = (gesta_raw_event){"Counted", text_of("%zu", i)};
    gesta_id id = append(db, "Counter", events, COUNT(events), NULL);
    size_t count;
    const char **lines = text_lines(assert_exit(run_read(db, "Counter", id), 0)->out, &count);
    assert_int_equal(count, COUNT(events));
    for (size_t i = 0; i < count; i++)
        assert_contains(lines[i], text_of("\"data\":%zu}", i));

    const char *redirections[] = {"exec \"$@\" >/dev/full", "exec \"$@\" >&-"};
    for (size_t i = 0; i < COUNT(redirections); i++) {
        struct program *run = RUN("sh", "-c", redirections[i], "sh", gesta_program, "--dsn",
                                  db->dsn, "read", "Counter", gesta_id_format(id).text);
        assert_contains(assert_exit(run, 3)->err, "cannot write");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_cloudevents_lines_in_order),
        cmocka_unit_test(metadata_is_a_string_of_its_json),
        cmocka_unit_test(no_attribute_holds_a_control_character),
        cmocka_unit_test(a_payload_keeps_its_bytes),
        cmocka_unit_test(a_payload_stays_on_one_line_and_cannot_command_a_terminal),
        cmocka_unit_test(an_aggregate_without_events_exits_with_1),
        cmocka_unit_test(reading_installs_nothing),
        cmocka_unit_test(a_long_stream_is_printed_whole_or_fails),
    };
    return cmocka_run_group_tests(tests, db_setup, db_teardown);
}
