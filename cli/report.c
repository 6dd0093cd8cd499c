#include "report.h"

#include <gesta/character.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_MESSAGE_BYTES = 8192
};

void mask_controls(char *text)
{
    while (*text) {
        gesta_character character = gesta_character_at(text);
        if (!character.is_safe)
            memset(text, '?', character.size);
        text += character.size;
    }
}

__attribute__((format(printf, 2, 0))) static void write_line(const char *cause, const char *format,
                                                             va_list args)
{
    char message[MAX_MESSAGE_BYTES];
    (void)vsnprintf(message, sizeof message, format, args);
    mask_controls(message);
    (void)fprintf(stderr, "gesta: %s%s%s\n", message, cause ? ": " : "", cause ? cause : "");
}

int report(int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(NULL, format, args);
    va_end(args);
    return code;
}

void report_errno(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(strerror(errno), format, args);
    va_end(args);
}

int report_error(const gesta_error *error)
{
    switch (error->status) {
    case GESTA_REFUSED:
    case GESTA_NOT_FOUND:
        return report(EXIT_REFUSED, "%s", error->message);
    case GESTA_INVALID:
        return report(EXIT_USAGE, "%s", error->message);
    default:
        return report(EXIT_FAILED, "%s", error->message);
    }
}

const char *quotable(const char *argument)
{
    return strpbrk(argument, ":=@") ? "..." : argument;
}
