#include "tests/domain/crypto/locales.h"
#include "tests/support/random.h"

#include "domain/crypto/fold.h"

#include <ctype.h>
#include <utf8proc.h>

static void assert_folds_to(const char *text, const char *expected)
{
    struct folded folded;
    gesta_error error;
    assert_status(fold_text(text, &folded, &error), GESTA_OK, error);
    assert_string_equal(folded.text, expected);
    assert_int_equal(folded.size, strlen(expected));
}

static void assert_refused(const char *text, const char *message)
{
    struct folded folded;
    gesta_error error;
    assert_status(fold_text(text, &folded, &error), GESTA_INVALID, error);
    assert_contains(error.message, message);
}

static void spellings_of_one_login_fold_alike(UNUSED void **state)
{
    const char *const cases[][2] = {{"Jos\u00e9", "jos\u00e9"},
                                    {"JOSE\u0301", "jos\u00e9"},
                                    {"Stra\u00dfe", "strasse"},
                                    {"STRASSE", "strasse"},
                                    {"STRA\u1e9eE", "strasse"},
                                    {"\uff21\uff44\uff41", "ada"},
                                    {"a\u200bd\u00ada", "ada"},
                                    {"ada ", "ada"},
                                    {"\u3000\u200b\t ada\u2028\u00a0", "ada"},
                                    {"Ada  L", "ada  l"},
                                    {"ILIK", "ilik"},
                                    {"I\u0131\u0130", "i\u0131i\u0307"},
                                    {"\u03a3\u03c2", "\u03c3\u03c3"},
                                    {"\ufb01\u2122", "fitm"},
                                    {"\u1100\u1161\u11a8", "\uac01"},
                                    {"\u1fb3\u0301", "\u03ac\u03b9"},
                                    {"\u03b1\u0301\u0345", "\u03ac\u03b9"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_folds_to(cases[i][0], cases[i][1]);
}

static void the_turkish_locale_changes_nothing(void **state)
{
    enter_locale("tr_TR", "ISO-8859-9");
    assert_int_not_equal(tolower('I'), 'i');
    spellings_of_one_login_fold_alike(state);
}

static void text_without_a_stable_folding_is_refused(UNUSED void **state)
{
    assert_refused("a\xff", "UTF-8");
    assert_refused("\xed\xa0\x80", "UTF-8");
    assert_refused("", "empty");
    assert_refused(" \t\n", "empty");
    assert_refused("\u200b\u3000", "empty");
    assert_refused("a\U00050000", "unassigned");
    assert_refused("a\U000e0fff", "unassigned"); /* and ignorable */
    assert_refused("\uac00\u11a7", "U+11A7");
    assert_refused("\u1100\u1161\u200b\u11a7", "U+11A7");
    assert_folds_to("\uac01\u11a7", "\uac01\u11a7");
}

static void the_limit_holds_before_and_after_folding(UNUSED void **state)
{
    char text[GESTA_MAX_KEY_BYTES + 2] = "";
    memset(text, 'a', GESTA_MAX_KEY_BYTES + 1);
    assert_refused(text, "longer than 4096 bytes");
    assert_folds_to(text + 1, text + 1);
    for (size_t i = 0; i < 3; i++)
        text[1 + i] = "\ufdfa"[i]; /* one character that folds to 18 */
    assert_refused(text + 1, "once folded");
}

static void ascii_folds_the_same_by_the_short_way_and_the_long(UNUSED void **state)
{
    for (int a = 1; a < 128; a++) {
        for (int b = 1; b < 128; b++) {
            char ascii[] = {(char)a, 'X', (char)a, (char)b, 0};
            char unicode[16];
            snprintf(unicode, sizeof unicode, "%s\u200b", ascii);
            struct folded folded;
            assert_int_equal(fold_text(ascii, &folded, NULL), GESTA_OK);
            assert_folds_to(unicode, folded.text);
        }
    }
}

/* False if the text is refused. */
static bool check_folding_is_stable(const utf8proc_uint8_t *text)
{
    struct folded folded;
    if (fold_text((const char *)text, &folded, NULL) != GESTA_OK)
        return false;
    assert_folds_to(folded.text, folded.text);
    utf8proc_uint8_t *decomposed = utf8proc_NFD(text);
    assert_folds_to((const char *)decomposed, folded.text);
    free(decomposed);
    return true;
}

static void every_character_folds_idempotently_and_like_its_decomposition(UNUSED void **state)
{
    size_t accepted = 0;
    for (int32_t c = 1; c < 0x20000; c++) {
        utf8proc_uint8_t text[5] = {0};
        utf8proc_encode_char(c, text);
        if (utf8proc_category(c) != UTF8PROC_CATEGORY_CN)
            accepted += check_folding_is_stable(text);
    }
    assert_true(accepted > 70000);
}

static void random_text_folds_idempotently_and_like_its_decomposition(UNUSED void **state)
{
    static const int32_t ranges[][2] = {
        {0x20, 0x17f},    {0x300, 0x36f},   {0x340, 0x34f},   {0x390, 0x3c9},   {0xf71, 0xf84},
        {0x1100, 0x11c3}, {0x1e00, 0x200f}, {0x3131, 0x3164}, {0xac00, 0xac1d}, {0xff61, 0xff9f}};
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int i = 0; i < 20000; i++) {
        utf8proc_uint8_t text[32] = {0};
        utf8proc_uint8_t *end = text;
        for (size_t n = 1 + random_below(&seed, 6); n > 0; n--) {
            const int32_t *range = ranges[random_below(&seed, COUNT(ranges))];
            int32_t span = range[1] - range[0] + 1;
            end += utf8proc_encode_char(range[0] + (int32_t)random_below(&seed, (size_t)span), end);
        }
        accepted += check_folding_is_stable(text);
    }
    assert_true(accepted > 18000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_login_fold_alike),
        cmocka_unit_test_teardown(the_turkish_locale_changes_nothing, restore_locale),
        cmocka_unit_test(text_without_a_stable_folding_is_refused),
        cmocka_unit_test(the_limit_holds_before_and_after_folding),
        cmocka_unit_test(ascii_folds_the_same_by_the_short_way_and_the_long),
        cmocka_unit_test(every_character_folds_idempotently_and_like_its_decomposition),
        cmocka_unit_test(random_text_folds_idempotently_and_like_its_decomposition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
