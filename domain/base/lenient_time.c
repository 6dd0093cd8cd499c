/* Each time is respelled as RFC 3339, which gesta_time_parse() then checks. */
#include "domain/base/lenient_time.h"

#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    DATE_BYTES = 10,
    MINUTES_END = 16 /* of 2024-05-31T09:30 */
};

static bool take(const char **at, const char *word)
{
    bool is_there = strncmp(*at, word, strlen(word)) == 0;
    if (is_there)
        *at += strlen(word);
    return is_there;
}

/* Takes two digits that spell a number below `limit`. */
static bool take_pair(const char **at, int limit, int *number)
{
    if (strspn(*at, DIGITS) < 2)
        return false;
    *number = ((*at)[0] - '0') * 10 + ((*at)[1] - '0');
    *at += 2;
    return *number < limit;
}

/* Z, UTC, GMT, +01, +0100, +01:00, or +00:19:32 as psql prints old times; Go's "+0000 UTC" too. */
static bool read_zone(const char *at, int *offset_s)
{
    take(&at, " ");
    if (take(&at, "Z") || take(&at, "z") || take(&at, "UTC") || take(&at, "GMT"))
        return !*at;
    bool is_behind = take(&at, "-");
    if (!is_behind && !take(&at, "+"))
        return false;

    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!take_pair(&at, 24, &hours))
        return false;
    if ((take(&at, ":") || strspn(at, DIGITS)) && !take_pair(&at, 60, &minutes))
        return false;
    if (take(&at, ":") && !take_pair(&at, 60, &seconds))
        return false;

    *offset_s = ((hours * 60 + minutes) * 60 + seconds) * (is_behind ? -1 : 1);
    return !*at || (!*offset_s && strcmp(at, " UTC") == 0);
}

bool time_parse_lenient(const char *text, gesta_time *time)
{
    if (gesta_time_parse(text, time))
        return true;
    if (strlen(text) < MINUTES_END || !strchr("Tt ", text[DATE_BYTES]))
        return false;

    const char *at = text + MINUTES_END;
    int seconds = 0;
    const char *fraction = "";
    int digits = 0;
    if (take(&at, ":")) {
        if (!take_pair(&at, 61, &seconds))
            return false;
        if ((*at == '.' || *at == ',') && strspn(at + 1, DIGITS)) {
            fraction = at + 1;
            at = fraction + strspn(fraction, DIGITS);
            digits = at - fraction < 6 ? (int)(at - fraction) : 6;
        }
    }

    char local[64];
    (void)snprintf(local, sizeof local, "%.10sT%.5s:%02d.%.*s0Z", text, text + DATE_BYTES + 1,
                   seconds, digits, fraction);
    int offset_s = 0;
    gesta_time read;
    if (!read_zone(at, &offset_s) || !gesta_time_parse(local, &read))
        return false;
    time->unix_us = read.unix_us - (int64_t)offset_s * 1000000;
    return true;
}
