/* The calendar is worked out here because gmtime_r() and timegm() take a process-wide lock, and
 * count leap seconds when TZ names a "right/" zone. */
#include <gesta/time.h>

enum {
    SECOND_US = 1000000,
    DAY_SECONDS = 86400,
    LAST_YEAR = 9999
};

static bool is_leap(int64_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Days from 0001-01-01 to the first of a month, where month 13 ends the year. */
static int64_t days_before(int64_t year, int64_t month)
{
    static const short in_year[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    int64_t past = year - 1;
    int64_t leap_days = year ? past / 4 - past / 100 + past / 400 : -1; /* year 0 is leap */
    if (month > 2 && is_leap(year))
        leap_days++;
    return past * 365 + leap_days + in_year[month - 1];
}

static int64_t year_start_us(int64_t year)
{
    return (days_before(year, 1) - days_before(1970, 1)) * DAY_SECONDS * SECOND_US;
}

static bool is_storable(int64_t unix_us)
{
    return unix_us >= year_start_us(1) && unix_us < year_start_us(LAST_YEAR + 1);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Whether `text` starts like `pattern`, in which 0 stands for a digit and T for either case. */
static bool starts_like(const char *text, const char *pattern)
{
    for (; *pattern; text++, pattern++) {
        bool matches = *text == *pattern || (*pattern == '0' && is_digit(*text)) ||
                       (*pattern == 'T' && *text == 't');
        if (!matches)
            return false;
    }
    return true;
}

static int64_t read_digits(const char *text, int count)
{
    int64_t number = 0;
    for (int i = 0; i < count; i++)
        number = number * 10 + (text[i] - '0');
    return number;
}

static const char *read_fraction(const char *text, int64_t *fraction_us)
{
    if (!starts_like(text, ".0"))
        return text;
    text++;
    for (int64_t weight = SECOND_US / 10; is_digit(*text); text++, weight /= 10)
        *fraction_us += (*text - '0') * weight;
    return text;
}

static bool read_offset(const char *text, int64_t *minutes)
{
    if (*text == 'Z' || *text == 'z')
        return !text[1];
    if ((*text != '+' && *text != '-') || !starts_like(text + 1, "00:00") || text[6])
        return false;
    int64_t hour = read_digits(text + 1, 2);
    int64_t minute = read_digits(text + 4, 2);
    *minutes = (hour * 60 + minute) * (*text == '-' ? -1 : 1);
    return hour < 24 && minute < 60;
}

bool gesta_time_parse(const char *text, gesta_time *time)
{
    int64_t fraction_us = 0;
    int64_t offset = 0;
    if (!text || !starts_like(text, "0000-00-00T00:00:00") ||
        !read_offset(read_fraction(text + 19, &fraction_us), &offset))
        return false;

    int64_t year = read_digits(text, 4);
    int64_t month = read_digits(text + 5, 2);
    int64_t day = read_digits(text + 8, 2);
    int64_t hour = read_digits(text + 11, 2);
    int64_t minute = read_digits(text + 14, 2);
    int64_t second = read_digits(text + 17, 2); /* a leap second counts as the one after it */
    if (month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 60 ||
        day > days_before(year, month + 1) - days_before(year, month))
        return false;

    int64_t days = days_before(year, month) + day - 1 - days_before(1970, 1);
    int64_t seconds = days * DAY_SECONDS + (hour * 60 + minute - offset) * 60 + second;
    int64_t unix_us = seconds * SECOND_US + fraction_us;
    if (!is_storable(unix_us))
        return false;
    time->unix_us = unix_us;
    return true;
}

static void write_digits(char *text, int count, int64_t number)
{
    for (; count--; number /= 10)
        text[count] = (char)('0' + number % 10);
}

gesta_time_text gesta_time_format(gesta_time time)
{
    if (!is_storable(time.unix_us))
        return (gesta_time_text){""};
    int64_t elapsed_us = time.unix_us - year_start_us(1);
    int64_t seconds = elapsed_us / SECOND_US % DAY_SECONDS;
    int64_t days = elapsed_us / SECOND_US / DAY_SECONDS;

    int64_t year = days / 366 + 1;
    while (days_before(year + 1, 1) <= days)
        year++;
    int64_t month = 1;
    while (month < 12 && days_before(year, month + 1) <= days)
        month++;

    gesta_time_text out = {"0000-00-00T00:00:00.000000Z"};
    write_digits(out.text, 4, year);
    write_digits(out.text + 5, 2, month);
    write_digits(out.text + 8, 2, days - days_before(year, month) + 1);
    write_digits(out.text + 11, 2, seconds / 3600);
    write_digits(out.text + 14, 2, seconds / 60 % 60);
    write_digits(out.text + 17, 2, seconds % 60);
    write_digits(out.text + 20, 6, elapsed_us % SECOND_US);
    return out;
}
