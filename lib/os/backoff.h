/* Waits between tries, and between repeats of what is costly. */
#ifndef LIB_OS_BACKOFF_H
#define LIB_OS_BACKOFF_H

#include <stdbool.h>
#include <stdint.h>

/* A random wait that grows with `tries`, up to `longest_us`. */
int64_t backoff_us(unsigned tries, uint32_t longest_us);

/* Sleeps for backoff_us(), but not past the deadline. False if that had passed already. */
bool poll_pause(unsigned tries, uint32_t longest_us, int64_t deadline_us);

/* Limits the rate of an action, and gives the time when it may next be done. Each use adds to a
 * debt: a millisecond for each of its `items`, up to `most_us`. Time pays the debt off. There is no
 * wait while it is under 100 ms, so a short burst is not slowed. `*debt_us` starts at 0. */
int64_t pace(int64_t *debt_us, int64_t items, int64_t most_us);

#endif
