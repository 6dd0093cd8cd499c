#include "money.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* False if the number would overflow. */
static bool append_digits(int64_t *number, const char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int digit = digits[i] - '0';
        if (*number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return true;
}

bool number_parse(const char *text, int64_t *number)
{
    int64_t value = 0;
    size_t count = count_digits(text);
    if (count == 0 || text[count] != '\0' || !append_digits(&value, text, count))
        return false;
    *number = value;
    return true;
}

bool money_parse(const char *text, int64_t *cents)
{
    size_t units = count_digits(text);
    bool has_point = text[units] == '.';
    const char *fraction = text + units + has_point;
    size_t decimals = count_digits(fraction);
    if (units == 0 || (has_point && decimals == 0) || decimals > 2 || fraction[decimals] != '\0')
        return false;

    int64_t value = 0;
    if (!append_digits(&value, text, units) || !append_digits(&value, fraction, decimals) ||
        !append_digits(&value, "00", 2 - decimals))
        return false;
    *cents = value;
    return true;
}

struct money_text money_format(int64_t cents)
{
    struct money_text money;
    uint64_t size = cents < 0 ? -(uint64_t)cents : (uint64_t)cents;
    snprintf(money.text, sizeof money.text, "%s%" PRIu64 ".%02" PRIu64, cents < 0 ? "-" : "",
             size / 100, size % 100);
    return money;
}
