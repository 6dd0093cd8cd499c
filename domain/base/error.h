/* Filling in errors. `error` may be NULL throughout, and each function returns the status. */
#ifndef DOMAIN_BASE_ERROR_H
#define DOMAIN_BASE_ERROR_H

#include <gesta/error.h>

#include <stdarg.h>

/* Resets `error` to this status and message. Control characters and bytes that are not UTF-8 are
 * replaced, so a message may quote anything. The arguments may point into `error`. */
gesta_status error_set(gesta_error *error, gesta_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
gesta_status error_vset(gesta_error *error, gesta_status status, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

/* Changes the status and puts "CONTEXT: " before the message; the rest stays. */
gesta_status error_wrap(gesta_error *error, gesta_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* GESTA_REFUSED, with the reason's message. */
gesta_status error_refuse(gesta_error *error, const gesta_reason *reason);

/* GESTA_FAILED, with what errno says. */
gesta_status error_system(gesta_error *error, const char *what);

/* Whether the SQLSTATE is one of `states`, a list such as "40001 40P01". */
bool error_has_state(const gesta_error *error, const char *states);

gesta_status error_copy(gesta_error *error, const gesta_error *from);
gesta_status error_clear(gesta_error *error);

static inline gesta_status error_no_memory(gesta_error *error)
{
    error_set(error, GESTA_FAILED, "out of memory");
    return GESTA_FAILED;
}

#endif
