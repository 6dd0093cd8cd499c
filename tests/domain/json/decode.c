/* Reading JSON that someone else wrote. */
#include "tests/domain/json/codec.h"

#include <stdio.h>

static void assert_unreadable(const gesta_type *type, const char *text, const char *message)
{
    gesta_error error;
    void *data = NULL;
    assert_status(json_decode(&scratch, type, text_of(text), JSON_EVENT, &data, &error),
                  GESTA_INVALID, error);
    assert_contains(error.message, message);
}

static const char *object_with(const char *name, const char *value)
{
    size_t size = strlen(name) + strlen(value) + 6;
    char *text = arena_take(&scratch, size);
    snprintf(text, size, "{\"%s\":%s}", name, value);
    return text;
}

static void integers_are_checked_against_their_width(UNUSED void **state)
{
    const char *const cases[][5] = {
        {"i8", "-129", "-128", "127", "128"},
        {"u8", "-1", "0", "255", "256"},
        {"i32", "-2147483649", "-2147483648", "2147483647", "2147483648"},
        {"u32", "-1", "0", "4294967295", "4294967296"},
        {"i64", "-9223372036854775809", "-9223372036854775808", "9223372036854775807",
         "9223372036854775808"},
        {"u64", "-1", "0", "9223372036854775807", "18446744073709551615"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t j = 1; j <= 4; j++) {
            const char *text = object_with(cases[i][0], cases[i][j]);
            if (j == 1 || j == 4)
                assert_unreadable(&any_type, text, "is outside the range");
            else
                assert_string_equal(recoded(&any_type, text), text);
        }
    }
}

static void a_wrong_value_is_refused_with_its_cause(UNUSED void **state)
{
    const char *const cases[][3] = {
        {"flag", "1", "flag: expected true or false, found an integer"},
        {"i32", "\"1\"", "i32: expected an integer, found a string"},
        {"i32", "1e2", "found a number with a fraction or an exponent"},
        {"real", "[]", "real: expected a number, found an array"},
        {"real", "1e999", "not valid JSON"},
        {"colour", "\"Red\"", "colour: \"Red\" is not one of red, green, blue"},
        {"colour", "\"red\\u0000\"", "colour: has \\u0000"},
        {"text", "\"a\\u0000b\"", "text: has \\u0000"},
        {"text", "\"\xff\"", "not valid JSON"},
        {"text", "\"\\ud800\"", "not valid JSON"},
        {"id", "\"1\"", "id: is not a UUID"},
        {"time", "\"2024-05-31\"", "time: is not an RFC 3339 time"},
        {"bytes", "\"YQ\"", "bytes: is not base64"},
        {"bytes", "\"YQ==YQ==\"", "bytes: is not base64"},
        {"bytes", "\"YQé\"", "bytes: is not base64"},
        {"json", "[12345678901234567890]", "json: has an integer beyond 64 bits"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_unreadable(&any_type, object_with(cases[i][0], cases[i][1]), cases[i][2]);
    assert_unreadable(&any_type, object_with("json", nested_arrays(GESTA_MAX_DEPTH)), "nested");
    assert_unreadable(&closed_type, "[]", "expected an object, found an array");
}

static void a_message_gives_the_path(UNUSED void **state)
{
    assert_unreadable(&node_type, "{\"next\":{\"children\":[{},{},{\"children\":7}]}}",
                      "next.children[2].children: expected an array, found an integer");
}

static void null_means_absent_only_for_optionals_and_lists(UNUSED void **state)
{
    assert_string_equal(recoded(&node_type, "{\"next\":null,\"children\":null}"),
                        "{\"children\":[]}");
    assert_string_equal(recoded(&node_type, "{}"), "{\"children\":[]}");
    assert_string_equal(recoded(&any_type, "{\"text\":null,\"json\":null}"), "{}");
    assert_unreadable(&line_type, "{\"sku\":null,\"price\":1}",
                      "sku: expected a string, found null");
    assert_unreadable(&line_type, "{\"sku\":\"\"}", "price: is missing");
}

static void an_event_may_have_any_other_members_in_any_order(UNUSED void **state)
{
    assert_string_equal(
        recoded(&line_type,
                "{\"z\":\"\\u0000\",\"price\":-0,\"y\":[1e2,12345678901234567890],\"sku\":\"\"}"),
        "{\"sku\":\"\",\"price\":0}");
}

static void a_long_integer_suits_a_double_and_disturbs_no_other_member(UNUSED void **state)
{
    assert_string_equal(recoded(&any_type, "{\"real\":3}"), "{\"real\":3.0}");
    assert_string_equal(recoded(&any_type,
                                "{\"text\":\"\\\" 100000000000000000000 \\\\\","
                                "\"real\": 100000000000000000000 ,\"i64\":9223372036854775807}"),
                        "{\"i64\":9223372036854775807,\"real\":1e20,"
                        "\"text\":\"\\\" 100000000000000000000 \\\\\"}");
}

static void raw_json_passes_with_odd_but_valid_spellings(UNUSED void **state)
{
    const char *const texts[] = {"\"\\u0000\"",
                                 "1e2",
                                 "-0",
                                 "12345678901234567890",
                                 " null ",
                                 "{\"z\":1,\"a\":-123456789012345678901234567890,\"z\":2}",
                                 nested_arrays(GESTA_MAX_DEPTH)};
    gesta_error error;
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_status(json_check(text_of(texts[i]), false, &error), GESTA_OK, error);
}

static void raw_json_must_be_one_bounded_value(UNUSED void **state)
{
    const char *const texts[] = {"",
                                 " ",
                                 "{}{}",
                                 "[1,]",
                                 "NaN",
                                 "\"\xff\"",
                                 "012345678901234567890",
                                 "[12345678901234567890,]",
                                 nested_arrays(GESTA_MAX_DEPTH + 1),
                                 nested_arrays(100000)};
    gesta_error error;
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_status(json_check(text_of(texts[i]), false, &error), GESTA_INVALID, error);
    assert_status(json_check((struct json_text){"[1\0]", 4}, false, &error), GESTA_INVALID, error);
    assert_status(json_check(text_of("[]"), true, &error), GESTA_INVALID, error);
}

static void damaged_json_is_read_or_refused_and_what_is_read_can_be_written(UNUSED void **state)
{
    static const char damage[] = "\"\\{}[],:-.e09 nu\xff";
    uint64_t seed = 1;
    for (int i = 0; i < 3000; i++, arena_reset(&scratch)) {
        gesta_value value = {&sample_type, random_sample(&seed, &scratch)};
        struct json_text json = text_of(encoded(value, JSON_EVENT));
        ((char *)json.text)[random_below(&seed, json.size)] =
            damage[random_below(&seed, sizeof damage)];
        void *data = NULL;
        gesta_status status = json_decode(&scratch, &sample_type, json, JSON_EVENT, &data, NULL);
        if (status == GESTA_OK)
            status = json_encode(&scratch, (gesta_value){&sample_type, data}, JSON_EVENT, SIZE_MAX,
                                 &json, NULL);
        else
            data = NULL;
        assert_int_equal(status, data ? GESTA_OK : GESTA_INVALID);
    }
}

struct shell {
    const char *command;
};
static GESTA_TYPE(shell, "Shell", GESTA_FIELD(shell, command));

static const gesta_type *find_type(const void *context, const char *name)
{
    const gesta_type *const *type = context;
    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return *type;
}

/* The command as JSON, or the message that refused it. */
static const char *command_from(const char *name, struct json_text json)
{
    gesta_error error;
    gesta_value command;
    gesta_status status = json_decode_command(&scratch, name, json, find_type,
                                              GESTA_TYPES(&line_type, &closed_type, &shell_type),
                                              &command, NULL, &error);
    if (status == GESTA_OK)
        return encoded(command, JSON_COMMAND);
    assert_int_equal(status, GESTA_INVALID);
    return arena_text(&scratch, error.message, strlen(error.message));
}

static void a_command_is_named_by_the_caller_or_by_a_member(UNUSED void **state)
{
    assert_string_equal(
        command_from(NULL, text_of("{\"price\":1,\"command\":\"Line\",\"sku\":\"a\"}")),
        "{\"sku\":\"a\",\"price\":1}");
    assert_string_equal(command_from("Closed", (struct json_text){"{}{", 2}), "{}");
    assert_string_equal(command_from("Shell", text_of("{\"command\":\"ls\"}")),
                        "{\"command\":\"ls\"}");
}

static void a_command_must_be_known_and_have_only_its_own_members(UNUSED void **state)
{
    const char *const cases[][2] = {
        {"7", "expected an object"},
        {"{}", "command: is missing"},
        {"{\"command\":7}", "command: expected a string"},
        {"{\"command\":\"Open\"}", "unknown command \"Open\""},
        {"{\"command\":\"Closed\\u0000\"}", "command: has \\u0000"},
        {"{\"command\":\"Shell\"}", "pass its name separately"},
        {"{\"command\":\"Line\",\"sku\":\"\",\"prise\":1}", "Line has no field \"prise\""},
        {"{\"command\":\"Line\",\"sku\":\"\",\"price\":1,\"price\":2}", "duplicate"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_contains(command_from(NULL, text_of(cases[i][0])), cases[i][1]);
    assert_contains(command_from("Closed", text_of(nested_arrays(GESTA_MAX_EVENT_BYTES))), "limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_checked_against_their_width),
        cmocka_unit_test(a_wrong_value_is_refused_with_its_cause),
        cmocka_unit_test(a_message_gives_the_path),
        cmocka_unit_test(null_means_absent_only_for_optionals_and_lists),
        cmocka_unit_test(an_event_may_have_any_other_members_in_any_order),
        cmocka_unit_test(a_long_integer_suits_a_double_and_disturbs_no_other_member),
        cmocka_unit_test(raw_json_passes_with_odd_but_valid_spellings),
        cmocka_unit_test(raw_json_must_be_one_bounded_value),
        cmocka_unit_test(damaged_json_is_read_or_refused_and_what_is_read_can_be_written),
        cmocka_unit_test(a_command_is_named_by_the_caller_or_by_a_member),
        cmocka_unit_test(a_command_must_be_known_and_have_only_its_own_members),
    };
    return cmocka_run_group_tests(tests, NULL, free_scratch);
}
