#include "domain/type/value_compare.h"
#include "domain/type/value.h"
#include "tests/support/test.h"

#include <math.h>

GESTA_STRUCT(part, "Part", (const char *, name), (double, price));
GESTA_STRUCT(whole, "Whole", (int16_t, small), GESTA_OPTIONAL_OF(const char *, note),
             GESTA_OPTIONAL_OF(int64_t, limit), (gesta_bytes, bytes), (gesta_json, json),
             GESTA_LIST_OF(const char *, tags, tag_count),
             GESTA_LIST_OF(struct part, parts, part_count));

static const int64_t limit = 5;
static const char *const tags[] = {"a", "b"};
static const struct part parts[] = {{"bolt", NAN}, {"nut", 0.0}};
static const struct whole original = {1, "note", &limit, {"xyz", 3}, {"[1]"}, tags, 2, parts, 2};

/* Makes the nth change to a copy and gives its path, or NULL past the last. */
static const char *change(struct whole *copy, int n)
{
    switch (n) {
    case 0:
        copy->small = 257;
        return "small: differs";
    case 1:
        copy->note = NULL;
        return "note: differs";
    case 2:
        ((char *)copy->note)[3] = 'E';
        return "note: differs";
    case 3:
        *(int64_t *)copy->limit = 6;
        return "limit: differs";
    case 4:
        ((char *)copy->bytes.data)[2] = 'Z';
        return "bytes: differs";
    case 5:
        copy->json.text = "[2]";
        return "json: differs";
    case 6:
        ((const char **)copy->tags)[1] = "c";
        return "tags[1]: differs";
    case 7:
        copy->tag_count = 1;
        return "tags: differs";
    case 8:
        copy->parts = NULL;
        return "parts: differs";
    case 9:
        ((struct part *)copy->parts)[1].price = -0.0;
        return "parts[1].price: differs";
    default:
        return NULL;
    }
}

static void a_copy_is_equal_until_any_part_of_it_changes(UNUSED void **state)
{
    gesta_value value = {&whole_type, &original};
    const char *message = "";
    for (int n = 0; message; n++) {
        gesta_value copy;
        gesta_error error;
        assert_status(value_clone(value, true, &copy, &error), GESTA_OK, error);
        assert_status(value_compare(value, copy.data, &error), GESTA_OK, error);

        message = change((struct whole *)copy.data, n);
        if (message) {
            assert_status(value_compare(value, copy.data, &error), GESTA_INVALID, error);
            assert_string_equal(error.message, message);
            assert_status(value_compare(copy, value.data, &error), GESTA_INVALID, error);
        }
        gesta_value_free(copy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_equal_until_any_part_of_it_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
