/* Work in several processes at once. */
#ifndef TESTS_SUPPORT_FORKS_H
#define TESTS_SUPPORT_FORKS_H

#include <stdbool.h>
#include <stddef.h>

/* Starts `count` children, which call `function` together and must not assert. No store may be
 * open, since its threads would not come along. */
void forks_start(size_t count, bool (*function)(void *context, size_t number), void *context);

/* Reaps those that have ended, and adds those whose function gave true to `*successes`. False once
 * none is left. */
bool forks_running(size_t *successes);

#endif
