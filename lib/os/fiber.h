/* Fibers: functions that run on stacks of their own, so that they can be suspended in the middle
 * and resumed later. A fiber runs only inside fiber_start() or fiber_resume(), on the thread that
 * calls them, which need not be the same each time. A switch leaves the signal mask as it is. */
#ifndef LIB_OS_FIBER_H
#define LIB_OS_FIBER_H

#include <stdbool.h>
#include <stddef.h>

enum {
    /* What a thread gets by default. Only the pages that are used take memory. */
    FIBER_STACK_BYTES = 8 << 20,
    /* Below the stack. It is as wide as the kernel's gap, so a large frame cannot jump it. */
    FIBER_GUARD_BYTES = 1 << 20
};

struct fiber;

/* NULL when out of memory. */
struct fiber *fiber_new(void);

/* It must not be suspended. NULL is ignored. */
void fiber_free(struct fiber *fiber);

/* Run a function until it returns, which gives true, or until it calls fiber_suspend(). Once it has
 * returned, the fiber can start another. */
bool fiber_start(struct fiber *fiber, void (*function)(void *argument), void *argument);
bool fiber_resume(struct fiber *fiber);

/* For the running fiber to call. It returns when the fiber is resumed. */
void fiber_suspend(struct fiber *fiber);

/* For a fiber that is not running: returns the pages that deeper calls have left behind to the
 * system, and gives the bytes of stack that are in use. */
size_t fiber_trim(struct fiber *fiber);

#endif
