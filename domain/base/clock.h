/* Reading this machine's clocks. */
#ifndef DOMAIN_BASE_CLOCK_H
#define DOMAIN_BASE_CLOCK_H

#include <gesta/time.h>

#include <time.h>

/* The wall clock, which may jump. */
gesta_time time_now(void);

/* CLOCK_MONOTONIC, for deadlines. */
int64_t time_monotonic_us(void);

static inline struct timespec timespec_of(int64_t us)
{
    return (struct timespec){us / 1000000, us % 1000000 * 1000};
}

#endif
