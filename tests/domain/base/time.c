#include "tests/support/test.h"

#include "domain/base/clock.h"

#include <time.h>

static const int64_t first_us = -62135596800000000;
static const int64_t last_us = 253402300799999999;

static void times_agree_with_the_c_library_and_read_back(UNUSED void **state)
{
    for (int64_t us = first_us; us <= last_us; us += 7000003000001) {
        int64_t fraction = (us - first_us) % 1000000;
        struct tm parts;
        gmtime_r(&(time_t){(us - fraction) / 1000000}, &parts);
        char rest[32];
        assert_int_equal(strftime(rest, sizeof rest, "-%m-%dT%H:%M:%S.", &parts), 16);
        gesta_time_text out = gesta_time_format((gesta_time){us});
        assert_memory_equal(out.text + 4, rest, 16);
        gesta_time time;
        assert_true(gesta_time_parse(out.text, &time));
        assert_int_equal(time.unix_us, us);
    }
}

static void only_the_years_1_to_9999_are_written(UNUSED void **state)
{
    const struct {
        int64_t us;
        const char *text;
    } cases[] = {{first_us, "0001-01-01T00:00:00.000000Z"},
                 {-1, "1969-12-31T23:59:59.999999Z"},
                 {last_us, "9999-12-31T23:59:59.999999Z"},
                 {first_us - 1, ""},
                 {last_us + 1, ""},
                 {INT64_MIN, ""},
                 {INT64_MAX, ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_time_text out = gesta_time_format((gesta_time){cases[i].us});
        assert_string_equal(out.text, cases[i].text);
    }
}

static void offsets_fractions_and_leap_seconds_are_read(UNUSED void **state)
{
    const char *const cases[][2] = {
        {"2024-03-01T01:30:00+05:45", "2024-02-29T19:45:00.000000Z"},
        {"2000-02-29t12:00:00.5z", "2000-02-29T12:00:00.500000Z"},
        {"1969-12-31T23:59:59.1234569999999999999999-00:00", "1969-12-31T23:59:59.123456Z"},
        {"2016-12-31T23:59:60Z", "2017-01-01T00:00:00.000000Z"},
        {"0000-12-31T23:00:00-01:00", "0001-01-01T00:00:00.000000Z"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        gesta_time time;
        assert_true(gesta_time_parse(cases[i][0], &time));
        gesta_time_text out = gesta_time_format(time);
        assert_string_equal(out.text, cases[i][1]);
    }
}

static void other_texts_are_refused_and_leave_the_time_alone(UNUSED void **state)
{
    const char *const texts[] = {NULL,
                                 "",
                                 "2024-05-31",
                                 "2024-05-31T09:30:00",
                                 "2024-05-31 09:30:00Z",
                                 "2024-05-31T09:30:00.Z",
                                 "2024-05-31T09:30:00Zx",
                                 "2024-05-31T09:30:00+0100",
                                 "2024-05-31T09:30:00+24:00",
                                 "2024-05-31T09:30:00+01:60",
                                 "2024-05-31T24:00:00Z",
                                 "2024-05-31T09:60:00Z",
                                 "2024-05-31T09:30:61Z",
                                 "2024-00-01T00:00:00Z",
                                 "2024-13-01T00:00:00Z",
                                 "2024-04-00T00:00:00Z",
                                 "2024-04-31T00:00:00Z",
                                 "1900-02-29T00:00:00Z",
                                 "0000-12-31T23:59:59Z",
                                 "9999-12-31T23:59:59-00:01"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        gesta_time time = {7};
        assert_false(gesta_time_parse(texts[i], &time));
        assert_int_equal(time.unix_us, 7);
    }
}

static void the_clocks_count_microseconds(UNUSED void **state)
{
    assert_in_range(time_now().unix_us / 1000000, time(NULL) - 5, time(NULL) + 5);
    int64_t start_us = time_monotonic_us();
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    assert_in_range(time_monotonic_us() - start_us, 20000, 15000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_agree_with_the_c_library_and_read_back),
        cmocka_unit_test(only_the_years_1_to_9999_are_written),
        cmocka_unit_test(offsets_fractions_and_leap_seconds_are_read),
        cmocka_unit_test(other_texts_are_refused_and_leave_the_time_alone),
        cmocka_unit_test(the_clocks_count_microseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
