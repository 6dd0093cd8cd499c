/* Exit codes and messages. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <gesta/error.h>

enum {
    EXIT_OK,
    EXIT_REFUSED,
    EXIT_USAGE,
    EXIT_FAILED
};

#define EXIT_CODES \
    "0 success, 1 refused or not found, 2 bad arguments or input, 3 any other failure."

/* Puts '?' for each character that a terminal would obey. */
void mask_controls(char *text);

/* Writes one line to stderr, with '?' for each control character, and returns `code`. */
int report(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reports a failure, followed by the description of errno. */
void report_errno(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports the library's error, and returns the exit code for its status. */
int report_error(const gesta_error *error);

/* An argument that a message may repeat, or "..." for one that could be a misplaced DSN. */
const char *quotable(const char *argument);

#endif
