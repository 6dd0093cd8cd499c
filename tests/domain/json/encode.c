/* Writing JSON, and the round trip. */
#include "tests/domain/crypto/locales.h"
#include "tests/domain/json/codec.h"

#include "domain/type/value.h"

#include <float.h>
#include <pthread.h>

static void assert_unwritable(gesta_value value, const char *message)
{
    gesta_error error;
    struct json_text json;
    assert_status(json_encode(&scratch, value, JSON_EVENT, GESTA_MAX_EVENT_BYTES, &json, &error),
                  GESTA_INVALID, error);
    assert_contains(error.message, message);
}

/* Gives its argument if 2.5 always went out and came back right. */
static void *recode_doubles(void *locale)
{
    uselocale(locale);
    gesta_arena arena = {0};
    bool right = true;
    for (int i = 0; i < 5000 && right; i++, arena_reset(&arena)) {
        struct json_text json;
        void *data = NULL;
        right = !json_encode(&arena, GESTA_VALUE(any, .real = &(double){2.5}), JSON_EVENT, 99,
                             &json, NULL) &&
                strcmp(json.text, "{\"real\":2.5}") == 0 &&
                !json_decode(&arena, &any_type, json, JSON_EVENT, &data, NULL) &&
                *((struct any *)data)->real == 2.5 && uselocale(NULL) == locale;
    }
    arena_free(&arena);
    return right ? locale : NULL;
}

/* It runs first, so that the threads also race to seed jansson. */
static void threads_with_different_decimal_points_write_the_same_json(UNUSED void **state)
{
    enter_locale("de_DE", "ISO-8859-1");
    assert_string_equal(localeconv()->decimal_point, ",");
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t locales[] = {LC_GLOBAL_LOCALE, plain, LC_GLOBAL_LOCALE, plain};
    pthread_t threads[COUNT(locales)];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, recode_doubles, locales[i]), 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, locales[i]);
    }
    freelocale(plain);
}

static void a_decimal_point_of_two_bytes_does_not_reach_the_json(UNUSED void **state)
{
    enter_locale("ps_AF", "UTF-8");
    assert_int_equal(strlen(localeconv()->decimal_point), 2);
    const char *text = "{\"real\":0.1,\"json\":[2.5]}";
    assert_string_equal(recoded(&any_type, text), text);
}

static void each_kind_has_its_stored_form(UNUSED void **state)
{
    gesta_value value = GESTA_VALUE(
        sample, .flag = true, .tiny = -8, .small = 65535, .colour = BLUE, .large = INT64_MIN,
        .ratio = 0.1, .text = "é\"\n/", .id = {{0xab, [15] = 1}}, .time = {1717147800000001},
        .bytes = {"\xfb\xff", 2}, .json = {" {\"z\": 1, \"a\": [ ]} "}, .line = {"", 0}, .note = "",
        .tags = colours, .tag_count = 2);
    assert_string_equal(
        encoded(value, JSON_EVENT),
        "{\"flag\":true,\"tiny\":-8,\"small\":65535,\"colour\":\"blue\","
        "\"large\":-9223372036854775808,\"ratio\":0.1,\"text\":\"é\\\"\\n/\","
        "\"id\":\"ab000000-0000-0000-0000-000000000001\","
        "\"time\":\"2024-05-31T09:30:00.000001Z\",\"bytes\":\"+/8=\","
        "\"json\":{\"z\":1,\"a\":[]},\"line\":{\"sku\":\"\",\"price\":0},\"note\":\"\","
        "\"lines\":[],\"tags\":[\"red\",\"green\"]}");
    assert_string_equal(encoded(GESTA_EMPTY(closed), JSON_EVENT), "{}");
}

static void random_values_come_back_equal_both_replayed_and_decoded(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++, arena_reset(&scratch)) {
        const struct sample *sample = random_sample(&seed, &scratch);
        struct json_text json;
        const void *replayed = NULL;
        gesta_error error;
        assert_status(json_encode_event(&scratch, (gesta_value){&sample_type, sample}, &json,
                                        &scratch, &replayed, &error),
                      GESTA_OK, error);
        assert_samples_equal(replayed, sample);
        gesta_value back = decoded(&sample_type, json.text, (enum json_mode)(i % 3));
        assert_samples_equal(back.data, sample);
        assert_true(value_is_covered(back));
    }
}

static void doubles_come_back_bit_for_bit(UNUSED void **state)
{
    const double cases[] = {0.0, -0.0, 0.1 + 0.2, 1e15, 1e23, 0x1p63, DBL_MAX, DBL_MIN, 0x1p-1074};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *text = encoded(GESTA_VALUE(any, .real = &cases[i]), JSON_EVENT);
        const struct any *back = decoded(&any_type, text, JSON_EVENT).data;
        assert_memory_equal(back->real, &cases[i], sizeof(double));
    }
}

static void a_new_event_is_applied_as_it_will_be_replayed(UNUSED void **state)
{
    gesta_value event =
        GESTA_VALUE(any, .real = &(double){0.1 + 0.2}, .json = &(gesta_json){"[ 1e2, 0.1 ]"});
    struct json_text json;
    const void *replayed = NULL;
    assert_int_equal(json_encode_event(&scratch, event, &json, &scratch, &replayed, NULL),
                     GESTA_OK);
    const struct any *stored = decoded(&any_type, json.text, JSON_EVENT).data;
    assert_string_equal(stored->json->text, "[100.0,0.1]");
    assert_string_equal(((const struct any *)replayed)->json->text, stored->json->text);
}

static void what_json_cannot_carry_is_refused_by_name(UNUSED void **state)
{
    assert_unwritable(GESTA_VALUE(any, .u64 = &(uint64_t){1ULL << 63}), "u64: 9223372036854775808");
    assert_unwritable(GESTA_VALUE(any, .real = &(double){NAN}), "real: is NaN");
    assert_unwritable(GESTA_VALUE(any, .real = &(double){-INFINITY}), "real: is NaN or infinite");
    assert_unwritable(GESTA_VALUE(any, .colour = &(enum colour){3}), "colour: 3 has no name");
    assert_unwritable(GESTA_VALUE(any, .time = &(gesta_time){INT64_MAX}), "time: is outside");
    assert_unwritable(GESTA_VALUE(any, .bytes = &(gesta_bytes){NULL, 1}), "bytes: is NULL");
    assert_unwritable(GESTA_VALUE(line, .price = 1), "sku: is NULL");
    assert_unwritable(GESTA_VALUE(node, .child_count = 1), "children: is NULL");
    assert_unwritable(GESTA_EMPTY(line), "Line has fields");
    const char *const texts[] = {"\xff", "a\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_unwritable(GESTA_VALUE(any, .text = texts[i]), "text: is not valid UTF-8");
    const char *const jsons[] = {
        NULL, "", "{", "1 2", "{\"a\":1,\"a\":2}", "[12345678901234567890]"};
    for (size_t i = 0; i < COUNT(jsons); i++)
        assert_unwritable(GESTA_VALUE(any, .json = &(gesta_json){jsons[i]}), "json: ");
}

static void the_size_limit_is_exact(UNUSED void **state)
{
    char text[5001] = "";
    memset(text, '\n', 5000);
    gesta_value value = GESTA_VALUE(line, .sku = text);
    size_t size = strlen(encoded(value, JSON_EVENT));
    struct json_text json;
    assert_int_equal(json_encode(&scratch, value, JSON_EVENT, size, &json, NULL), GESTA_OK);
    for (size_t less = 1; less < 20; less++)
        assert_int_equal(json_encode(&scratch, value, JSON_EVENT, size - less, &json, NULL),
                         GESTA_INVALID);
}

static void a_huge_value_is_refused_without_being_read(UNUSED void **state)
{
    assert_unwritable(GESTA_VALUE(any, .bytes = &(gesta_bytes){"", SIZE_MAX}), "limit of 1048576");
    assert_unwritable(GESTA_VALUE(node, .children = &(struct node){0}, .child_count = SIZE_MAX),
                      "limit");
    struct node doubling[30] = {0};
    for (size_t i = 1; i < COUNT(doubling); i++)
        doubling[i] = (struct node){&doubling[i - 1], &doubling[i - 1], 1};
    assert_unwritable((gesta_value){&node_type, &doubling[29]}, "limit");
}

static void the_deepest_value_that_is_written_can_be_read(UNUSED void **state)
{
    struct node chain[GESTA_MAX_DEPTH] = {0};
    for (size_t i = 1; i < COUNT(chain); i++)
        chain[i - 1].next = &chain[i];
    const gesta_value deepest[] = {
        {&node_type, chain + 1},
        GESTA_VALUE(any, .json = &(gesta_json){nested_arrays(GESTA_MAX_DEPTH - 1)})};
    for (size_t i = 0; i < COUNT(deepest); i++) {
        const char *text = encoded(deepest[i], JSON_EVENT);
        assert_string_equal(recoded(deepest[i].type, text), text);
        assert_int_equal(json_check(text_of(text), true, NULL), GESTA_OK);
    }
    assert_unwritable((gesta_value){&node_type, chain}, "nested more than 64");
    assert_unwritable(GESTA_VALUE(any, .json = &(gesta_json){nested_arrays(GESTA_MAX_DEPTH)}),
                      "nested");
}

static void a_state_keeps_null_apart_from_empty(UNUSED void **state)
{
    gesta_value value = GESTA_VALUE(sample, .line = {"", 0}, .tags = colours, .tag_count = 4);
    const struct sample *back = decoded(&sample_type, encoded(value, JSON_STATE), JSON_STATE).data;
    assert_null(back->text);
    assert_null(back->json.text);
    assert_null(back->tags[3]);
    assert_string_equal(back->line.sku, "");
    value = GESTA_VALUE(any, .json = &(gesta_json){"null"});
    const struct any *any = decoded(&any_type, encoded(value, JSON_STATE), JSON_STATE).data;
    assert_string_equal(any->json->text, "null");
}

static void a_user_gets_json_to_free_or_the_fault_in_the_table(UNUSED void **state)
{
    char *json = NULL;
    gesta_error error;
    assert_status(gesta_value_to_json(GESTA_VALUE(line, .price = 3), &json, &error), GESTA_OK,
                  error);
    assert_string_equal(json, "{\"sku\":null,\"price\":3}");
    free(json);
    gesta_type partial = line_type;
    partial.field_count = 1;
    assert_status(gesta_value_to_json((gesta_value){&partial, &(struct line){0}}, &json, &error),
                  GESTA_MISUSE, error);
    assert_null(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(threads_with_different_decimal_points_write_the_same_json,
                                  restore_locale),
        cmocka_unit_test_teardown(a_decimal_point_of_two_bytes_does_not_reach_the_json,
                                  restore_locale),
        cmocka_unit_test(each_kind_has_its_stored_form),
        cmocka_unit_test(random_values_come_back_equal_both_replayed_and_decoded),
        cmocka_unit_test(doubles_come_back_bit_for_bit),
        cmocka_unit_test(a_new_event_is_applied_as_it_will_be_replayed),
        cmocka_unit_test(what_json_cannot_carry_is_refused_by_name),
        cmocka_unit_test(the_size_limit_is_exact),
        cmocka_unit_test(a_huge_value_is_refused_without_being_read),
        cmocka_unit_test(the_deepest_value_that_is_written_can_be_read),
        cmocka_unit_test(a_state_keeps_null_apart_from_empty),
        cmocka_unit_test(a_user_gets_json_to_free_or_the_fault_in_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, free_scratch);
}
