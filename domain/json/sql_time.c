#include "domain/json/sql_time.h"

#include "domain/base/lenient_time.h"

#include <stdio.h>
#include <string.h>

/* The calendar repeats itself every 400 years. */
static const int64_t CYCLE_US = INT64_C(146097) * 86400 * 1000000;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A year out of range is read as its like one cycle nearer, and the time is then moved back. */
bool sql_time_parse(const char *text, gesta_time *time)
{
    char nearer[64];
    int size = (int)strnlen(text, sizeof nearer);
    int64_t shift_us = 0;
    if (size == sizeof nearer)
        return gesta_time_parse(text, time);

    if (starts_with(text, "10000-")) {
        (void)snprintf(nearer, sizeof nearer, "9600%s", text + strlen("10000"));
        shift_us = CYCLE_US;
    } else if (starts_with(text, "0001-") && strcmp(text + size - strlen(" BC"), " BC") == 0) {
        (void)snprintf(nearer, sizeof nearer, "0400%.*s", size - (int)strlen("0001 BC"),
                       text + strlen("0001"));
        shift_us = -CYCLE_US;
    }

    gesta_time read;
    if (!time_parse_lenient(shift_us ? nearer : text, &read))
        return false;
    read.unix_us += shift_us;

    bool is_in_range = *gesta_time_format(read).text;
    if (is_in_range)
        *time = read;
    return is_in_range;
}
