/* What the program prints, and its exit codes. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include "account.h"

/* From least to most severe. */
enum {
    EXIT_OK,
    EXIT_REFUSED,
    EXIT_USAGE,
    EXIT_FAILED
};

int exit_code_of(gesta_status status);

/* Writes the error to stderr and gives its exit code. */
int report(const gesta_error *error);

/* Each writes one line of JSON to stdout. A result's message names `bad_line`, unless that is 0. */
void print_account(gesta_id id, const struct account *account);
void print_result(const gesta_error *result, uint64_t bad_line);

#endif
