/* Work in several threads at once. */
#ifndef TESTS_SUPPORT_THREADS_H
#define TESTS_SUPPORT_THREADS_H

#include <stddef.h>

/* Calls `function` from `count` threads at once. It must not assert. */
void in_threads(size_t count, void (*function)(void *context, size_t number), void *context);

#endif
