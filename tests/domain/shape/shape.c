/* Which changes to a field table can read what was stored before. */
#include "tests/domain/json/codec.h"

#include "domain/shape/shape.h"

/* Only what JSON can show goes into a shape, so these tables need no structs. */
#define TYPE(...)                                        \
    (&(gesta_type){"T", 0, (gesta_field[]){__VA_ARGS__}, \
                   sizeof((gesta_field[]){__VA_ARGS__}) / sizeof(gesta_field)})
#define F(label, what, ...)                                    \
    {                                                          \
        .name = #label, .kind = GESTA_KIND_##what, __VA_ARGS__ \
    }
#define INT(label, bytes, ...) F(label, SIGNED, .size = (bytes), __VA_ARGS__)
#define TEXT(label, ...) F(label, TEXT, __VA_ARGS__)
#define MAYBE .shape = GESTA_SHAPE_OPTIONAL
#define LIST .shape = GESTA_SHAPE_LIST

static gesta_error why;

static enum misfit misfit_of(const gesta_type *writer, const gesta_type *reader)
{
    json_t *written = shape_describe(writer);
    json_t *read = shape_describe(reader);
    enum misfit misfit = MISFIT_NONE;
    why = (gesta_error){0};
    assert_int_equal(shape_compare(written, read, &misfit, &why), GESTA_OK);
    json_decref(written);
    json_decref(read);
    return misfit;
}

#define assert_fits(writer, reader) assert_int_equal(misfit_of(writer, reader), MISFIT_NONE)
#define assert_misfit(writer, reader, how, part)                \
    (assert_int_equal(misfit_of(writer, reader), MISFIT_##how), \
     assert_non_null(strstr(why.message, part)))

static void harmless_changes_fit(UNUSED void **state)
{
    const gesta_type *old = TYPE(INT(n, 4, ), TEXT(note, MAYBE));
    assert_fits(&any_type, &any_type);
    assert_fits(old, TYPE(TEXT(note, MAYBE), INT(n, 8, )));
    assert_fits(old, TYPE(INT(n, 4, MAYBE)));
    assert_fits(old, TYPE(F(n, DOUBLE, ), F(note, JSON, MAYBE)));
    assert_fits(old, TYPE(INT(n, 4, ), TEXT(note, MAYBE), TEXT(tags, LIST)));
    assert_fits(old, TYPE(INT(count, 4, .was = "n"), TEXT(memo, MAYBE, .was = "note")));
    assert_fits(old, TYPE(INT(n, 4, ), TEXT(memo, MAYBE, .fallback = "null")));
    assert_fits(old, TYPE(INT(n, 4, ), TEXT(note, .fallback = "\"\""), INT(m, 1, .fallback = "1")));
    assert_fits(TYPE(F(n, UNSIGNED, .size = 4)), TYPE(INT(n, 8, )));
    assert_fits(TYPE(INT(e, 4, .names = GESTA_NAMES("a", "b"))),
                TYPE(INT(e, 1, .names = GESTA_NAMES("c", "b", "a"))));
    assert_fits(TYPE(F(who, ID, )), TYPE(TEXT(who, )));
}

static void what_would_not_decode_is_loud(UNUSED void **state)
{
    const gesta_type *old = TYPE(INT(n, 4, ));
    assert_misfit(old, TYPE(INT(n, 4, ), INT(m, 4, )), LOUD, "T.m: it is not stored");
    assert_misfit(old, TYPE(INT(n, 2, )), LOUD, "T.n: its integer");
    assert_misfit(old, TYPE(F(n, UNSIGNED, .size = 8)), LOUD, "widen it");
    assert_misfit(old, TYPE(TEXT(n, )), LOUD, "stored as integer but read as text");
    assert_misfit(old, TYPE(TEXT(m, .was = "n")), LOUD, "T.m: it is stored as integer");
    assert_misfit(old, TYPE(INT(n, 4, LIST)), LOUD, "stored as one value");
    assert_misfit(TYPE(INT(n, 4, MAYBE)), old, LOUD, "add a .fallback");
    assert_misfit(TYPE(INT(n, 4, MAYBE, .fallback = "1")), TYPE(INT(n, 4, .fallback = "1")), LOUD,
                  "stored as an optional");
    assert_misfit(TYPE(INT(e, 4, .names = GESTA_NAMES("a", "b"))),
                  TYPE(INT(e, 4, .names = GESTA_NAMES("a"))), LOUD, "\"b\" has gone");
}

static void what_would_be_misread_is_silent(UNUSED void **state)
{
    const gesta_type *old = TYPE(TEXT(note, MAYBE));
    assert_misfit(old, TYPE(TEXT(memo, MAYBE)), SILENT, "add .was = \"note\"");
    assert_misfit(old, TYPE(INT(n, 4, ), TEXT(memos, LIST)), SILENT, "T.memos");
    assert_misfit(old, TYPE(TEXT(third, MAYBE, .was = "second")), SILENT, "add .was = \"note\"");
    assert_misfit(old, TYPE(TEXT(note, MAYBE, .fallback = "\"\"")), SILENT, "stored as absent");
    assert_misfit(old, TYPE(F(note, BYTES, MAYBE)), SILENT, "read as bytes");
    assert_misfit(TYPE(INT(n, 8, )), TYPE(F(n, DOUBLE, )), SILENT, "read as double");
    assert_misfit(TYPE(F(in, STRUCT, .of = old)),
                  TYPE(F(in, STRUCT, .of = TYPE(TEXT(x, .fallback = "\"\""))), TEXT(note, MAYBE)),
                  SILENT, "T.note");
}

static void a_fallback_does_not_hide_a_rename(UNUSED void **state)
{
    const gesta_type *old = TYPE(TEXT(ccy, .fallback = "\"EUR\""));
    const gesta_type *renamed = TYPE(TEXT(currency, .was = "ccy"));
    assert_misfit(old, TYPE(TEXT(currency, .fallback = "\"EUR\"")), SILENT, ".was = \"ccy\"");
    assert_fits(old, renamed);
    assert_misfit(renamed, old, SILENT, "a later program stores it as \"currency\"");
}

static void a_text_may_become_personal_but_not_plain_again(UNUSED void **state)
{
    const gesta_type *plain = TYPE(TEXT(email, ));
    const gesta_type *sealed = TYPE(TEXT(email, .personal = true));
    const gesta_type *outer = TYPE(F(who, STRUCT, .of = sealed));
    assert_fits(plain, sealed);
    assert_fits(outer, TYPE(F(who, STRUCT, .of = TYPE(TEXT(x, .fallback = "\"\"")))));
    assert_misfit(sealed, plain, SILENT, "T.email: it is stored encrypted");
    assert_misfit(outer, TYPE(F(who, STRUCT, .of = plain)), SILENT, "T.email");
    assert_misfit(outer, TYPE(F(who, JSON, )), SILENT, "T.who: it is stored encrypted");
}

static void recursive_types_are_compared_to_their_end(UNUSED void **state)
{
    gesta_type tree;
    gesta_type even;
    gesta_type odd;
    tree = *TYPE(INT(n, 4, ), F(kids, STRUCT, LIST, .of = &tree));
    even = *TYPE(INT(n, 4, ), F(kids, STRUCT, LIST, .of = &odd));
    odd = *TYPE(INT(n, 8, ), F(kids, STRUCT, LIST, .of = &even));
    assert_fits(&tree, &tree);
    assert_fits(&tree, &even);
    assert_misfit(&even, &tree, LOUD, "widen it");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(harmless_changes_fit),
        cmocka_unit_test(what_would_not_decode_is_loud),
        cmocka_unit_test(what_would_be_misread_is_silent),
        cmocka_unit_test(a_fallback_does_not_hide_a_rename),
        cmocka_unit_test(a_text_may_become_personal_but_not_plain_again),
        cmocka_unit_test(recursive_types_are_compared_to_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, free_scratch);
}
