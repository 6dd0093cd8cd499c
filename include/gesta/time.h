/* Instants, passed by value. */
#ifndef GESTA_TIME_H
#define GESTA_TIME_H

#include <gesta/base.h>

typedef struct gesta_time {
    int64_t unix_us; /* microseconds since 1970-01-01T00:00:00Z; years 1 to 9999 can be stored */
} gesta_time;

typedef struct gesta_time_text {
    char text[28];
} gesta_time_text;

/* Reads RFC 3339 with any offset; digits beyond microseconds are dropped. False, with `time`
 * untouched, for anything else. */
GESTA_API GESTA_CHECKED bool gesta_time_parse(const char *text, gesta_time *time);

/* RFC 3339 in UTC with six decimals, or the empty text outside the years 1 to 9999. */
GESTA_API gesta_time_text gesta_time_format(gesta_time time);

#endif
