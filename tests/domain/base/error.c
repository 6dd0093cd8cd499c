#include "tests/support/test.h"

#include "domain/base/error.h"
#include "domain/type/field.h"

static void a_message_is_one_printable_line(UNUSED void **state)
{
    gesta_error error;
    error_set(&error, GESTA_INVALID, "%s", "é\r\n\tb\x1b[0m \xff \xe2\x80\xa8\n");
    assert_string_equal(error.message, "é b?[0m ? ?");
}

static void a_long_message_is_cut_and_stays_utf8(UNUSED void **state)
{
    char text[1001] = "";
    for (size_t i = 0; i < 1000; i++)
        text[i] = "é"[i % 2];
    gesta_error error;
    error_set(&error, GESTA_INVALID, "%s", text);
    assert_int_equal(strlen(error.message), sizeof error.message - 1);
    assert_true(text_is_utf8(error.message, strlen(error.message)));
}

static void setting_forgets_the_details_but_wrapping_and_copying_keep_them(UNUSED void **state)
{
    gesta_error error = {.reason = &gesta_already_exists, .message = "cause"};
    assert_int_equal(error_wrap(&error, GESTA_REFUSED, "line %d", 3), GESTA_REFUSED);
    gesta_error copy;
    assert_int_equal(error_copy(&copy, &error), GESTA_REFUSED);
    assert_string_equal(copy.message, "line 3: cause");
    assert_string_equal(gesta_error_name(&copy), "AlreadyExists");
    error_set(&error, GESTA_BUSY, "(%s)", error.message);
    assert_string_equal(error.message, "(line 3: cause)");
    assert_string_equal(gesta_error_name(&error), "Busy");
}

static void without_an_error_the_status_still_comes_back(UNUSED void **state)
{
    assert_int_equal(error_set(NULL, GESTA_BUSY, "busy"), GESTA_BUSY);
    assert_int_equal(error_wrap(NULL, GESTA_MISUSE, "context"), GESTA_MISUSE);
    assert_int_equal(error_no_memory(NULL), GESTA_FAILED);
    assert_int_equal(error_clear(NULL), GESTA_OK);
}

static void statuses_have_names_even_out_of_range(UNUSED void **state)
{
    assert_string_equal(gesta_error_name(&(gesta_error){.status = GESTA_OK}), "Ok");
    assert_string_equal(gesta_error_name(&(gesta_error){.status = GESTA_PENDING}), "Pending");
    assert_string_equal(gesta_error_name(&(gesta_error){.status = (gesta_status)15}), "Failed");
}

static void a_long_path_loses_its_start_and_keeps_the_cause(UNUSED void **state)
{
    struct path steps[100] = {{NULL, "outermost", 0}};
    for (size_t i = 1; i < COUNT(steps); i++)
        steps[i] = (struct path){&steps[i - 1], i % 2 ? NULL : "children", i};
    gesta_error error;
    path_error(&error, &steps[2], "is wrong");
    assert_string_equal(error.message, "outermost[1].children: is wrong");
    path_error(&error, &steps[99], "is wrong");
    assert_memory_equal(error.message, "..", 2);
    assert_contains(error.message, "[97].children[99]: is wrong");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_one_printable_line),
        cmocka_unit_test(a_long_message_is_cut_and_stays_utf8),
        cmocka_unit_test(setting_forgets_the_details_but_wrapping_and_copying_keep_them),
        cmocka_unit_test(without_an_error_the_status_still_comes_back),
        cmocka_unit_test(statuses_have_names_even_out_of_range),
        cmocka_unit_test(a_long_path_loses_its_start_and_keeps_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
