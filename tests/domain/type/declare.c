/* GESTA_STRUCT gives the struct and the table that one would write by hand. What must not compile
 * is in tests/package/declarations.sh. */
#include "tests/support/test.h"

#include "domain/json/json.h"
#include "domain/type/type.h"
#include "domain/type/value.h"

#include <gesta/gesta.h>

#include <stdlib.h>

enum speed {
    NORMAL,
    EXPRESS
};

/* clang-format off */
GESTA_STRUCT(line, "Line", (const char *, sku), (int8_t, quantity));
GESTA_STRUCT(order, "Order",
             (bool, paid),
             (int16_t, small),
             (uint64_t, large, .was = "big"),
             (double, weight, .fallback = "1.5"),
             (gesta_id, customer),
             (const char *, address, .personal = true, .subject = "customer"),
             (gesta_time, placed),
             (gesta_bytes, signature),
             (gesta_json, extra),
             (enum speed, speed, .names = GESTA_NAMES("Normal", "Express")),
             (struct line, first),
             GESTA_OPTIONAL_OF(const char *, note),
             GESTA_OPTIONAL_OF(int64_t, discount),
             GESTA_OPTIONAL_OF(struct line, gift),
             GESTA_LIST_OF(const char *, tags, tag_count),
             GESTA_LIST_OF(struct line, lines, line_count, .was = "items"),
             GESTA_LIST_OF(struct order, parts, part_count));
/* clang-format on */
GESTA_STRUCT(by_sku, "BySku", GESTA_KEY_TEXT(sku, GESTA_FOLDED), (int, shelf));
GESTA_STRUCT(emptied, "Emptied");

static void every_kind_of_member_is_read_and_written(UNUSED void **state)
{
#define SAME                                                                           \
    "\"customer\":\"00000000-0000-0000-0000-000000000007\",\"address\":\"here\","      \
    "\"placed\":\"1970-01-01T00:00:01.000000Z\",\"signature\":\"YQ==\",\"extra\":[1]," \
    "\"speed\":\"Express\",\"first\":{\"sku\":\"a\",\"quantity\":1},\"note\":\"n\","   \
    "\"discount\":5,\"gift\":{\"sku\":\"g\",\"quantity\":2},\"tags\":[\"x\",\"y\"],"
    const char *stored =
        "{\"paid\":true,\"small\":-3,\"big\":9," SAME "\"items\":[{\"sku\":\"b\",\"quantity\":3}]}";
    gesta_arena arena = {0};
    gesta_error error;
    void *data = NULL;
    assert_status(type_check(&order_type, &error), GESTA_OK, error);
    assert_status(json_decode(&arena, &order_type, (struct json_text){stored, strlen(stored)},
                              JSON_EVENT, &data, &error),
                  GESTA_OK, error);

    const struct order *order = data;
    assert_int_equal(order->speed, EXPRESS);
    assert_string_equal(order->note, "n");
    assert_int_equal(*order->discount, 5);
    assert_string_equal(order->gift->sku, "g");
    assert_string_equal(order->tags[order->tag_count - 1], "y");
    assert_int_equal(order->lines[0].quantity, 3);

    char *json = NULL;
    assert_false(gesta_value_to_json((gesta_value){&order_type, order}, &json, NULL));
    assert_string_equal(json, "{\"paid\":true,\"small\":-3,\"large\":9,\"weight\":1.5," SAME
                              "\"lines\":[{\"sku\":\"b\",\"quantity\":3}],\"parts\":[]}");
    free(json);
    arena_free(&arena);
}

static void options_reach_the_table(UNUSED void **state)
{
    const gesta_field *address = type_field_named(&order_type, "address");
    assert_true(address->personal);
    assert_string_equal(address->subject, "customer");
    assert_ptr_equal(type_field_named(&order_type, "parts")->of, &order_type);
    assert_int_equal(by_sku_type.fields[0].match, GESTA_FOLDED);
    assert_string_equal(emptied_type.name, "Emptied");
    assert_int_equal(emptied_type.field_count, 0);
}

/* Snapshots are stored under the fingerprint, so moving to GESTA_STRUCT must not change it. */
static void a_table_by_hand_describes_the_same_type(UNUSED void **state)
{
    const gesta_field fields[] = {GESTA_KEY(by_sku, sku, GESTA_FOLDED), GESTA_FIELD(by_sku, shelf)};
    const gesta_type by_hand = {"BySku", sizeof(struct by_sku), fields, COUNT(fields)};
    assert_true(gesta_id_equal(type_fingerprint(&by_hand, 0), type_fingerprint(&by_sku_type, 0)));
}

static void padding_is_not_taken_for_a_missing_member(UNUSED void **state)
{
    struct line line;
    memset(&line, 0xff, sizeof line);
    line.sku = "a";
    assert_true(value_is_covered((gesta_value){&line_type, &line}));

    const gesta_field fields[] = {GESTA_FIELD(line, sku), GESTA_FIELD(line, quantity)};
    const gesta_type by_hand = {"Line", sizeof line, fields, COUNT(fields)};
    assert_false(value_is_covered((gesta_value){&by_hand, &line}));
}

static void appending_leaves_the_list_that_it_began_with_alone(UNUSED void **state)
{
    static const struct line first[] = {{"a", 1}};
    gesta_arena arena = {0};
    struct order order = {.lines = first, .line_count = 1};
    GESTA_APPEND(&arena, order.lines, order.line_count, {.sku = "b", .quantity = 2});
    GESTA_APPEND(&arena, order.lines, order.line_count, order.lines[0]);
    for (int i = 0; i < 10000; i++)
        GESTA_APPEND(&arena, order.tags, order.tag_count, gesta_arena_text(&arena, "tag %d", i));

    assert_int_equal(order.line_count, 3);
    assert_int_equal(order.lines[1].quantity, 2);
    assert_string_equal(order.lines[2].sku, "a");
    assert_int_equal(order.tag_count, 10000);
    assert_string_equal(order.tags[0], "tag 0");
    assert_string_equal(order.tags[9999], "tag 9999");
    assert_in_range(arena.size, 1, 2 << 20);
    arena_free(&arena);
}

static void a_list_that_cannot_grow_stays_as_it_was_and_fails_the_arena(UNUSED void **state)
{
    static const struct line first[] = {{"a", 1}};
    gesta_arena arena = {0};
    struct order order = {.lines = first, .line_count = SIZE_MAX / 8};
    GESTA_APPEND(&arena, order.lines, order.line_count, first[0]);
    assert_true(arena.failed);
    assert_ptr_equal(order.lines, first);
    assert_int_equal(order.line_count, SIZE_MAX / 8);
    arena_free(&arena);
}

static void a_copy_outlives_the_block_and_the_text_of_its_value(UNUSED void **state)
{
    gesta_value copies[3];
    for (int i = 0; i < 3; i++) {
        char sku[] = {(char)('a' + i), '\0'};
        assert_false(gesta_value_copy(GESTA_VALUE(line, .sku = sku), &copies[i], NULL));
    }
    for (int i = 0; i < 3; i++) {
        assert_int_equal(GESTA_AS(copies[i], line)->sku[0], 'a' + i);
        gesta_value_free(copies[i]);
    }

    gesta_error error;
    assert_status(gesta_value_copy(GESTA_VALUE(order, .tag_count = 1), copies, &error),
                  GESTA_INVALID, error);
    assert_contains(error.message, "tags");
    assert_null(copies[0].type);
}

/* A shelf holds each article that was put on it, and no other shelf may. */
GESTA_STRUCT(put, "Put", (gesta_id, shelf), (const char *, sku));
GESTA_STRUCT(clear, "Clear", (gesta_id, shelf));
GESTA_STRUCT(stocked, "Stocked", (const char *, sku));
GESTA_STRUCT(shelf, "Shelf", GESTA_LIST_OF(const char *, skus, sku_count));
GESTA_STRUCT(by_size, "BySize", (size_t, size));
static const gesta_reason elsewhere = {"Elsewhere", "another shelf has it"};

GESTA_HANDLER(put, unit, command)
{
    return GESTA_EMIT(unit, GESTA_GET(unit, shelf, command->shelf), stocked, .sku = command->sku);
}

GESTA_HANDLER(clear, unit, command)
{
    const struct shelf *shelf = GESTA_LOAD(unit, shelf, command->shelf);
    if (gesta_count(unit, GESTA_VALUE(by_size, shelf->sku_count)) != 1)
        return GESTA_OK;
    return gesta_emit(unit, shelf, GESTA_EMPTY(emptied));
}

GESTA_APPLY(shelf, shelf, event, arena)
{
    const struct stocked *stocked = GESTA_AS(event, stocked);
    if (stocked)
        GESTA_APPEND(arena, shelf->skus, shelf->sku_count, stocked->sku);
    else
        shelf->sku_count = 0;
}

GESTA_KEYS(shelf, by_sku, sets, shelf)
{
    for (size_t i = 0; i < shelf->sku_count; i++)
        GESTA_INSERT(sets, by_sku, .sku = shelf->skus[i]);
}

GESTA_KEYS(shelf, by_size, sets, shelf)
{
    GESTA_INSERT(sets, by_size, .size = shelf->sku_count);
}

static void typed_functions_are_wired_by_their_tags(UNUSED void **state)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    GESTA_AGGREGATE(domain, shelf, stocked, emptied);
    GESTA_CONSTRAINT(domain, shelf, by_sku, &elsewhere);
    GESTA_INDEX(domain, shelf, by_size);
    GESTA_COMMAND(domain, put);
    GESTA_COMMAND(domain, clear);

    gesta_id top = gesta_id_new();
    gesta_id bottom = gesta_id_new();
    gesta_scenario *s = gesta_scenario_new(domain);
    gesta_given(s, &shelf_type, top, GESTA_VALUE(stocked, "tea"));
    gesta_when(s, GESTA_VALUE(put, bottom, "TEA"));
    gesta_then_refused(s, &elsewhere);
    gesta_when(s, GESTA_VALUE(clear, top));
    gesta_then(s, &shelf_type, top, GESTA_EMPTY(emptied));
    gesta_when(s, GESTA_VALUE(put, bottom, "TEA"));
    gesta_then(s, &shelf_type, bottom, GESTA_VALUE(stocked, "TEA"));
    assert_true(gesta_scenario_end(s, stderr));
    gesta_domain_free(domain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_member_is_read_and_written),
        cmocka_unit_test(options_reach_the_table),
        cmocka_unit_test(a_table_by_hand_describes_the_same_type),
        cmocka_unit_test(padding_is_not_taken_for_a_missing_member),
        cmocka_unit_test(appending_leaves_the_list_that_it_began_with_alone),
        cmocka_unit_test(a_list_that_cannot_grow_stays_as_it_was_and_fails_the_arena),
        cmocka_unit_test(a_copy_outlives_the_block_and_the_text_of_its_value),
        cmocka_unit_test(typed_functions_are_wired_by_their_tags)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
