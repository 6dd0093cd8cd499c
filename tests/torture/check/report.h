/* Violations, and memory. Running out of that ends the program. */
#ifndef TESTS_TORTURE_CHECK_REPORT_H
#define TESTS_TORTURE_CHECK_REPORT_H

#include "tests/torture/history.h"

#include <stdbool.h>
#include <stddef.h>

extern size_t violations;

/* Prints the first few of each promise. `call` may be NULL. Returns false. */
bool violate(const char *promise, const struct call *call, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void describe(const struct call *call);

extern const char *const kind_names[KINDS], *const outcome_names[OUTCOMES];

void *zeroed(size_t count, size_t size);

/* For any struct with `items` and `count`. */
#define PUSH(list, ...)                                                          \
    ((list).items = with_room((list).items, (list).count, sizeof *(list).items), \
     (list).items[(list).count++] = (__VA_ARGS__))
#define LAST(list) ((list).items[(list).count - 1])
void *with_room(void *items, size_t count, size_t size);

#endif
