#include "domain/base/clock.h"

static int64_t read_clock_us(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

gesta_time time_now(void)
{
    return (gesta_time){read_clock_us(CLOCK_REALTIME)};
}

int64_t time_monotonic_us(void)
{
    return read_clock_us(CLOCK_MONOTONIC);
}
