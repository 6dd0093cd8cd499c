/* Counters and histograms that any thread adds to without a lock. Zeroed ones are ready. */
#ifndef LIB_OS_METER_H
#define LIB_OS_METER_H

#include <stdatomic.h>
#include <stdint.h>

struct counter {
    _Atomic uint64_t count;
};

static inline void counter_add(struct counter *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&counter->count, amount, memory_order_relaxed);
}

static inline uint64_t counter_read(const struct counter *counter)
{
    return atomic_load_explicit(&counter->count, memory_order_relaxed);
}

enum {
    BOUNDS = 16,
    SHORTEST_BOUND_US = 125
};

/* Bucket n takes what earlier ones do not, up to `unit << n`; the last takes the rest. */
struct histogram {
    struct counter sum, buckets[BOUNDS + 1];
};

static inline void histogram_add(struct histogram *histogram, uint64_t unit, uint64_t value)
{
    unsigned n = 0;
    while (n < BOUNDS && value > unit << n)
        n++;
    counter_add(&histogram->buckets[n], 1);
    counter_add(&histogram->sum, value);
}

#endif
