#include "duration.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>

bool duration_parse(const char *option, const char *text, uint32_t *ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    if (!text)
        return true;
    char *unit = NULL;
    double number = strtod(text, &unit);
    bool is_decimal = unit > text && unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; is_decimal && i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i].name) == 0 && number * units[i].ms <= 49 * 86400e3) {
            *ms = (uint32_t)(number * units[i].ms);
            return true;
        }
    }
    report(EXIT_USAGE, "%s needs a time such as 500ms, 30s, 5m or 1.5h, up to 49d, not \"%s\"",
           option, quotable(text));
    return false;
}
