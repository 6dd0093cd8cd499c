#include "tests/domain/type/sample.h"

#include "domain/crypto/key_hash.h"
#include "domain/json/json.h"
#include "domain/type/type.h"

struct login {
    const char *login;
};
static GESTA_TYPE(login, "UniqueLogin", GESTA_KEY(login, login, GESTA_FOLDED));

struct pair {
    const char *first, *second;
};
static GESTA_TYPE(pair, "Pair", GESTA_KEY(pair, first, GESTA_EXACT),
                  GESTA_KEY(pair, second, GESTA_EXACT));

struct every {
    bool flag;
    int16_t number;
    enum colour colour;
    gesta_id id;
    gesta_time time;
    gesta_bytes bytes;
    const char *exact, *folded;
};
static GESTA_TYPE(every, "Every", GESTA_FIELD(every, flag), GESTA_FIELD(every, number),
                  GESTA_FIELD(every, colour, .names = colours), GESTA_FIELD(every, id),
                  GESTA_FIELD(every, time), GESTA_FIELD(every, bytes),
                  GESTA_KEY(every, exact, GESTA_EXACT), GESTA_KEY(every, folded, GESTA_FOLDED));

struct narrow {
    int8_t number;
    uint8_t colour;
};
static GESTA_TYPE(narrow, "Seat", GESTA_FIELD(narrow, number),
                  GESTA_FIELD(narrow, colour, .names = colours + 1));

struct wide {
    const int64_t *number;
    enum colour colour;
};
static GESTA_TYPE(wide, "Seat", GESTA_OPTIONAL(wide, number),
                  GESTA_FIELD(wide, colour, .names = colours));

static struct key_secret secret_from(const char *text)
{
    uint8_t salt[32];
    for (size_t i = 0; i < sizeof salt; i++)
        salt[i] = (uint8_t)i;
    return key_secret_derive(salt, (gesta_bytes){text, text ? strlen(text) : 0});
}

static gesta_id hash_with(const char *secret_text, gesta_value key)
{
    struct key_secret secret = secret_from(secret_text);
    gesta_error error;
    gesta_id hash;
    assert_status(type_check(key.type, &error), GESTA_OK, error);
    assert_status(key_check_type(key.type, &error), GESTA_OK, error);
    assert_status(key_hash(&secret, key, &hash, &error), GESTA_OK, error);
    return hash;
}

static bool collide(gesta_value a, gesta_value b)
{
    return gesta_id_equal(hash_with(NULL, a), hash_with(NULL, b));
}

static void assert_id(gesta_id id, const char *expected)
{
    gesta_id_text actual = gesta_id_format(id);
    assert_string_equal(actual.text, expected);
}

/* The answers were computed from docs/format.md with Python's hashlib. Stored sets depend on them.
 */
static void hashes_match_the_specified_encoding(UNUSED void **state)
{
    gesta_value login = GESTA_VALUE(login, " Straße");
    assert_id(hash_with(NULL, login), "941b80b0-bac7-ff83-f77d-31eb83180a21");
    assert_id(hash_with("0123456789abcdef", login), "ce1f3427-8174-59df-7ff7-729ab700edb5");
    gesta_value every = GESTA_VALUE(every, true, -2, GREEN,
                                    {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
                                    {1717147800000000}, {"\0\xff", 2}, " Tök", " Tök");
    assert_id(hash_with(NULL, every), "55274aaa-509d-f581-9ea0-306117db42ca");
}

static void another_secret_has_another_check_value(UNUSED void **state)
{
    struct key_secret secret = secret_from(NULL);
    assert_id(key_secret_check(&secret), "fad19f1f-23dc-1842-d9ba-fe683f56da7c");
    secret = secret_from("0123456789abcdef");
    assert_id(key_secret_check(&secret), "a0ef8fa2-2fe0-48e7-4cba-74c67bfaf1ad");
}

static void folded_parts_ignore_spelling_and_exact_ones_do_not(UNUSED void **state)
{
    assert_true(collide(GESTA_VALUE(login, "Jos\u00e9"), GESTA_VALUE(login, "JOSE\u0301 ")));
    assert_false(collide(GESTA_VALUE(login, "Jos\u00e9"), GESTA_VALUE(login, "Jose")));
    assert_false(collide(GESTA_VALUE(pair, "a", "b"), GESTA_VALUE(pair, "A", "b")));
    assert_false(collide(GESTA_VALUE(pair, "a", "b"), GESTA_VALUE(pair, "a ", "b")));
}

static void parts_and_sets_do_not_run_together(UNUSED void **state)
{
    assert_false(collide(GESTA_VALUE(pair, "ab", "c"), GESTA_VALUE(pair, "a", "bc")));
    assert_false(collide(GESTA_VALUE(pair, "a", ""), GESTA_VALUE(pair, "", "a")));
    gesta_type other = login_type;
    other.name = "UniqueNickname";
    gesta_value login = GESTA_VALUE(login, "ada");
    assert_false(collide(login, (gesta_value){&other, login.data}));
}

static void a_key_with_an_absent_part_is_nil_but_an_empty_part_counts(UNUSED void **state)
{
    assert_true(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(login, NULL))));
    assert_true(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(pair, "tenant", NULL))));
    assert_true(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(pair, "\xff", NULL))));
    assert_true(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(wide, NULL, RED))));
    assert_false(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(every, .exact = "", .folded = "a"))));
}

static void widening_renumbering_and_making_optional_keep_hash_and_description(UNUSED void **state)
{
    assert_true(collide(GESTA_VALUE(narrow, -5, 0), GESTA_VALUE(wide, &(int64_t){-5}, GREEN)));
    gesta_arena arena = {0};
    assert_string_equal(key_describe(&arena, &narrow_type), key_describe(&arena, &wide_type));
    assert_string_equal(key_describe(&arena, &every_type),
                        "flag bool, number integer, colour enum, id id, time time, bytes bytes, "
                        "exact exact text, folded folded text");
    arena_free(&arena);
}

static void a_bad_part_is_named_but_not_quoted(UNUSED void **state)
{
    char huge[GESTA_MAX_KEY_BYTES + 2] = "";
    memset(huge, 'a', GESTA_MAX_KEY_BYTES + 1);
    const struct {
        gesta_value key;
        const char *message;
    } cases[] = {{GESTA_VALUE(login, "private\xff"), "UniqueLogin.login: is not valid UTF-8"},
                 {GESTA_VALUE(pair, "", "private\xff"), "Pair.second: is not valid UTF-8"},
                 {GESTA_VALUE(pair, huge, ""), "Pair.first: is longer than 4096 bytes"},
                 {GESTA_VALUE(narrow, 0, 2), "Seat.colour: 2 has no name"},
                 {GESTA_VALUE(every, .bytes = {NULL, 1}, .exact = "", .folded = "a"),
                  "Every.bytes: is NULL but has a length of 1"},
                 {GESTA_EMPTY(login), "UniqueLogin has fields but its data is NULL"}};
    struct key_secret secret = secret_from(NULL);
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_error error;
        gesta_id hash;
        assert_status(key_hash(&secret, cases[i].key, &hash, &error), GESTA_INVALID, error);
        assert_string_equal(error.message, cases[i].message);
    }
    assert_false(gesta_id_is_nil(hash_with(NULL, GESTA_VALUE(pair, huge + 1, ""))));
}

static void parts_without_one_clear_equality_are_wiring_mistakes(UNUSED void **state)
{
    const struct {
        gesta_field field;
        const char *cure;
    } cases[] = {{GESTA_FIELD(sample, ratio), "scale it"},
                 {GESTA_FIELD(sample, json), "many spellings"},
                 {GESTA_FIELD(sample, line, .of = &line_type), "make its members parts"},
                 {GESTA_LIST(sample, tags, tag_count), "one key for each item"},
                 {GESTA_FIELD(sample, text), "GESTA_FOLDED"},
                 {GESTA_OPTIONAL(sample, note), "GESTA_FOLDED"}};
    gesta_error error;
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_type type = {"Key", sizeof(struct sample), &cases[i].field, 1};
        assert_status(key_check_type(&type, &error), GESTA_MISUSE, error);
        assert_contains(error.message, cases[i].field.name);
        assert_contains(error.message, cases[i].cure);
    }
    assert_status(key_check_type(&closed_type, &error), GESTA_MISUSE, error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_match_the_specified_encoding),
        cmocka_unit_test(another_secret_has_another_check_value),
        cmocka_unit_test(folded_parts_ignore_spelling_and_exact_ones_do_not),
        cmocka_unit_test(parts_and_sets_do_not_run_together),
        cmocka_unit_test(a_key_with_an_absent_part_is_nil_but_an_empty_part_counts),
        cmocka_unit_test(widening_renumbering_and_making_optional_keep_hash_and_description),
        cmocka_unit_test(a_bad_part_is_named_but_not_quoted),
        cmocka_unit_test(parts_without_one_clear_equality_are_wiring_mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
