#include "lib/os/backoff.h"

#include "domain/base/clock.h"

#include <errno.h>
#include <sodium.h>

enum {
    FIRST_SPAN_US = 200,
    MOST_DOUBLINGS = 20,
    ITEM_US = 1000,
    BURST_US = 100000
};

int64_t backoff_us(unsigned tries, uint32_t longest_us)
{
    uint32_t span_us = longest_us;
    if (tries < MOST_DOUBLINGS && (uint32_t)FIRST_SPAN_US << tries < longest_us)
        span_us = (uint32_t)FIRST_SPAN_US << tries;

    uint32_t least_us = span_us / 4;
    return least_us + randombytes_uniform(span_us - least_us);
}

bool poll_pause(unsigned tries, uint32_t longest_us, int64_t deadline_us)
{
    int64_t now_us = time_monotonic_us();
    int64_t until_us = now_us + backoff_us(tries, longest_us);
    struct timespec until = timespec_of(until_us < deadline_us ? until_us : deadline_us);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
    return now_us < deadline_us;
}

/* The debt is kept as the time at which it will have been paid. */
int64_t pace(int64_t *debt_us, int64_t items, int64_t most_us)
{
    int64_t now_us = time_monotonic_us();
    if (*debt_us < now_us)
        *debt_us = now_us;

    *debt_us += items < most_us / ITEM_US ? items * ITEM_US : most_us;
    return *debt_us - BURST_US;
}
