#include "domain/base/error.h"

#include <gesta/character.h>
#include <gesta/lease.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

const gesta_reason gesta_already_exists = {"AlreadyExists", "the aggregate already exists"};
const gesta_reason gesta_condition_failed = {"ConditionFailed", "a condition does not hold"};
const gesta_reason gesta_token_mismatch = {"TokenMismatch",
                                           "the token has been used with another command"};
const gesta_reason gesta_lease_lost = {"LeaseLost", "the lease has expired or been released"};

const char *gesta_library_version(void)
{
    return GESTA_VERSION;
}

const char *gesta_error_name(const gesta_error *error)
{
    static const char *const names[] = {"Ok",          "Refused", "NotFound",     "Conflict",
                                        "Invalid",     "Misuse",  "Incompatible", "Busy",
                                        "Unavailable", "Unknown", "Failed",       "Pending"};
    if (error->reason)
        return error->reason->name;
    return names[(size_t)error->status <= GESTA_PENDING ? error->status : GESTA_FAILED];
}

/* Copies `text` as one printable line. The copy is never longer. */
static void copy_printable(char *out, const char *text)
{
    const char *start = out;
    while (*text) {
        gesta_character character = gesta_character_at(text);
        if (character.is_visible) {
            out = mempcpy(out, text, character.size);
        } else if (strchr("\n\r\t", *text)) {
            bool is_between_words = out > start && out[-1] != ' ' && text[1];
            if (is_between_words)
                *out++ = ' ';
        } else {
            *out++ = '?';
        }
        text += character.size;
    }
    *out = '\0';
}

gesta_status error_clear(gesta_error *error)
{
    if (error) {
        memset(error, 0, offsetof(gesta_error, message));
        error->message[0] = '\0';
    }
    return GESTA_OK;
}

gesta_status error_vset(gesta_error *error, gesta_status status, const char *format, va_list args)
{
    if (!error)
        return status;
    char text[sizeof error->message] = "";
    (void)vsnprintf(text, sizeof text, format, args);
    error_clear(error);
    error->status = status;
    copy_printable(error->message, text);
    return status;
}

gesta_status error_set(gesta_error *error, gesta_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vset(error, status, format, args);
    va_end(args);
    return status;
}

gesta_status error_wrap(gesta_error *error, gesta_status status, const char *format, ...)
{
    if (!error)
        return status;
    gesta_error context;
    va_list args;
    va_start(args, format);
    error_vset(&context, status, format, args);
    va_end(args);
    error_set(&context, status, "%s: %s", context.message, error->message);
    error->status = status;
    memcpy(error->message, context.message, strlen(context.message) + 1);
    return status;
}

gesta_status error_refuse(gesta_error *error, const gesta_reason *reason)
{
    error_set(error, GESTA_REFUSED, "%s", reason->message ? reason->message : reason->name);
    if (error)
        error->reason = reason;
    return GESTA_REFUSED;
}

gesta_status error_system(gesta_error *error, const char *what)
{
    char buffer[128];
    return error_set(error, GESTA_FAILED, "%s: %s", what, strerror_r(errno, buffer, sizeof buffer));
}

bool error_has_state(const gesta_error *error, const char *states)
{
    return error->sqlstate[0] && strstr(states, error->sqlstate);
}

gesta_status error_copy(gesta_error *error, const gesta_error *from)
{
    if (error && error != from)
        memcpy(error, from, offsetof(gesta_error, message) + strlen(from->message) + 1);
    return from->status;
}
