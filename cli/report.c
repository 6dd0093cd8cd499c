#include "report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_MESSAGE_BYTES = 8192
};

static void mask_controls(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
            at[0] = at[1] = '?';
        else if (*at < 0x20 || *at == 0x7f)
            *at = '?';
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
