#include "tests/domain/type/sample.h"

#include "domain/json/json.h"
#include "domain/type/type.h"

/* A table for `struct TAG`, made on the spot. */
#define TABLE(tag, ...)                                                               \
    (&(const gesta_type){"T", sizeof(struct tag), (const gesta_field[]){__VA_ARGS__}, \
                         sizeof((const gesta_field[]){__VA_ARGS__}) / sizeof(gesta_field)})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void assert_mistake(const gesta_type *type, const char *place, const char *cure)
{
    gesta_error error;
    assert_status(type_check(type, &error), GESTA_MISUSE, error);
    assert_contains(error.message, place);
    assert_contains(error.message, cure);
    assert_int_equal(error.status, GESTA_MISUSE);
    assert_int_equal(type_check(type, NULL), GESTA_MISUSE);
}

struct padded {
    bool first;
    gesta_id id;
    int64_t wide;
    int16_t narrow;
    struct line line;
    char *const text;
    bool last;
};

static void sound_tables_pass_with_padding_recursion_and_any_order(UNUSED void **state)
{
    const gesta_type *const types[] = {
        &sample_type, &node_type, &closed_type,
        TABLE(padded, GESTA_FIELD(padded, last), GESTA_FIELD(padded, wide), GESTA_FIELD(padded, id),
              GESTA_FIELD(padded, line, .of = &line_type), GESTA_FIELD(padded, narrow),
              GESTA_OPTIONAL(padded, text), GESTA_FIELD(padded, first))};
    gesta_error error;
    for (size_t i = 0; i < COUNT(types); i++)
        assert_status(type_check(types[i], &error), GESTA_OK, error);
}

struct odd {
    float real;
    char letter;
    char array[8];
    struct line lines[1];
    const struct odd *pointer;
    const char **texts;
    size_t count;
    union {
        int64_t whole;
        double part;
    } either;
};

static void members_that_cannot_be_stored_are_refused(UNUSED void **state)
{
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, real)), "T.real", "use double");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, letter)), "T.letter", "int8_t");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, array)), "T.array", "const char *");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, either)), "T.either", "cannot be stored");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, lines, .of = &line_type)), "T.lines", "GESTA_LIST");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, pointer)), "T.pointer", "GESTA_OPTIONAL");
    assert_mistake(TABLE(odd, GESTA_OPTIONAL(odd, texts)), "T.texts", "drop one *");
    assert_mistake(TABLE(sample, GESTA_LIST(sample, text, tag_count)), "T.text", "gesta_bytes");
    assert_mistake(TABLE(odd, {.name = "x", .kind = GESTA_KIND_SIGNED, .size = 3}), "T.x",
                   "GESTA_FIELD");
}

static void a_struct_needs_its_own_table_and_nothing_else_takes_one(UNUSED void **state)
{
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, line)), "T.line", "add .of");
    assert_mistake(TABLE(sample, GESTA_OPTIONAL(sample, gift, .of = &node_type)), "T.gift",
                   "another size");
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, id, .of = &line_type)), "T.id", "remove it");
    assert_mistake(TABLE(sample, GESTA_KEY(sample, limit, GESTA_EXACT)), "T.limit", "only a text");
}

static void enum_names_must_be_on_an_integer_and_distinct(UNUSED void **state)
{
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, flag, .names = colours)), "T.flag", "remove");
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, tiny, .names = colours + 3)), "T.tiny",
                   "empty");
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, tiny, .names = NAMES("a", ""))), "T.tiny",
                   "needs a name");
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, tiny, .names = NAMES("a", "b", "a"))),
                   "T.tiny", "\"a\" twice");
    char texts[129][3];
    const char *names[130] = {0};
    for (int i = 0; i < 129; i++)
        names[i] = memcpy(texts[i], (char[]){(char)('a' + i / 16), (char)('a' + i % 16), 0}, 3);
    assert_mistake(TABLE(sample, GESTA_FIELD(sample, tiny, .names = names)), "T.tiny", "widen");
}

static void fields_may_not_repeat_overlap_or_leave_the_struct(UNUSED void **state)
{
    assert_mistake(TABLE(line, GESTA_FIELD(line, sku), GESTA_FIELD(line, sku)), "T.sku", "twice");
    assert_mistake(
        TABLE(sample, GESTA_LIST(sample, tags, tag_count), GESTA_FIELD(sample, tag_count)),
        "T.tag_count", "overlaps tags");
    assert_mistake(TABLE(sample, GESTA_LIST(sample, tags, tag_count),
                         GESTA_LIST(sample, lines, tag_count, .of = &line_type)),
                   "T.lines", "count of its own");
    assert_mistake(TABLE(odd, GESTA_FIELD(odd, either.whole), GESTA_FIELD(odd, either.part)),
                   "T.either.part", "unions");
    assert_mistake(TABLE(line, GESTA_FIELD(sample, id)), "T.id", "same tag");
}

struct trio {
    int16_t a, b, c;
};

static void a_member_left_out_is_noticed_wherever_it_is(UNUSED void **state)
{
    assert_mistake(TABLE(trio, GESTA_FIELD(trio, b), GESTA_FIELD(trio, c)), "at the start",
                   "list every");
    assert_mistake(TABLE(trio, GESTA_FIELD(trio, a), GESTA_FIELD(trio, c)), "after a",
                   "list every");
    assert_mistake(TABLE(trio, GESTA_FIELD(trio, a), GESTA_FIELD(trio, b)), "after b",
                   "list every");
}

struct box {
    struct line line;
};

static void mistakes_are_found_in_the_types_within(UNUSED void **state)
{
    const gesta_type *inner = TABLE(line, GESTA_FIELD(line, sku));
    assert_mistake(TABLE(box, GESTA_FIELD(box, line, .of = inner)), "after sku", "list every");
    gesta_type box = {"Box", sizeof(struct box), NULL, 1};
    assert_mistake(&box, "Box", "GESTA_TYPE");
    box.fields = (const gesta_field[]){GESTA_FIELD(box, line, .of = &box)};
    assert_mistake(&box, "contains itself", ".of");
}

static void a_type_needs_a_name_and_a_bounded_size(UNUSED void **state)
{
    assert_mistake(NULL, "NULL", "&TAG_type");
    assert_mistake(&(gesta_type){0}, "a type", "needs a name");
    assert_mistake(&(gesta_type){.name = "Huge", .size = GESTA_MAX_STRUCT_BYTES + 1}, "65536",
                   "list");
}

static void names_are_short_printable_utf8(UNUSED void **state)
{
    char name[GESTA_MAX_NAME_BYTES + 2] = "";
    memset(name, 'n', GESTA_MAX_NAME_BYTES + 1);
    const char *const bad[] = {NULL, "", name, "a\nb", "\x7f", "\xc2\x85", "\xc3", "\xed\xa0\x80"};
    gesta_error error;
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_status(type_check_name("an event type", bad[i], &error), GESTA_INVALID, error);
        assert_ptr_equal(strstr(error.message, "an event type "), error.message);
    }
    assert_status(type_check_name("a type", name + 1, &error), GESTA_OK, error);
    assert_status(type_check_name("a type", "Größe geändert", &error), GESTA_OK, error);
}

static void a_fingerprint_follows_all_that_shapes_the_json(UNUSED void **state)
{
    const gesta_type *plain = TABLE(line, GESTA_FIELD(line, sku), GESTA_FIELD(line, price));
    const gesta_field sku = GESTA_FIELD(line, sku);
    const gesta_id prints[] = {
        type_fingerprint(plain, 0),
        type_fingerprint(plain, 1),
        type_fingerprint(&line_type, 0),
        type_fingerprint(&node_type, 0),
        type_fingerprint(TABLE(line, GESTA_OPTIONAL(line, sku), GESTA_FIELD(line, price)), 0),
        type_fingerprint(TABLE(line, sku, GESTA_FIELD(line, price, .names = colours)), 0),
        type_fingerprint(TABLE(line, sku, GESTA_FIELD(line, price, .names = colours + 1)), 0),
        type_fingerprint(TABLE(box, GESTA_FIELD(box, line, .of = plain)), 0),
        type_fingerprint(TABLE(box, GESTA_FIELD(box, line, .of = &line_type)), 0)};
    for (size_t i = 0; i < COUNT(prints); i++)
        for (size_t j = 0; j < i; j++)
            assert_false(gesta_id_equal(prints[i], prints[j]));
    const gesta_type *twin = TABLE(line, sku, GESTA_FIELD(line, price));
    assert_true(gesta_id_equal(type_fingerprint(twin, 0), prints[0]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_tables_pass_with_padding_recursion_and_any_order),
        cmocka_unit_test(members_that_cannot_be_stored_are_refused),
        cmocka_unit_test(a_struct_needs_its_own_table_and_nothing_else_takes_one),
        cmocka_unit_test(enum_names_must_be_on_an_integer_and_distinct),
        cmocka_unit_test(fields_may_not_repeat_overlap_or_leave_the_struct),
        cmocka_unit_test(a_member_left_out_is_noticed_wherever_it_is),
        cmocka_unit_test(mistakes_are_found_in_the_types_within),
        cmocka_unit_test(a_type_needs_a_name_and_a_bounded_size),
        cmocka_unit_test(names_are_short_printable_utf8),
        cmocka_unit_test(a_fingerprint_follows_all_that_shapes_the_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
