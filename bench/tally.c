/* Counting operations, and their latencies in buckets about 1% wide. */
#include "bench.h"

#include <math.h>
#include <time.h>

static const double BUCKETS_PER_DOUBLING = 64;

int64_t clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void tally_note(const struct client *client, const struct op *op, uint64_t ops, int64_t now_us)
{
    struct tally *tally = client->tally;
    tally->accepted += op->doomed ? 0 : ops;
    if (now_us < client->plan->from_us) {
        tally->warm_us = now_us;
        return;
    }
    tally->ops += ops;
    tally->rejected += op->doomed;
    tally->last_us = now_us;
    size_t bucket = (size_t)(log2((double)(now_us - op->started_us + 1)) * BUCKETS_PER_DOUBLING);
    tally->latencies[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
}

void tally_add(struct tally *total, const struct tally *part)
{
    total->accepted += part->accepted;
    total->ops += part->ops;
    total->rejected += part->rejected;
    total->warm_us = part->warm_us > total->warm_us ? part->warm_us : total->warm_us;
    total->last_us = part->last_us > total->last_us ? part->last_us : total->last_us;
    for (size_t i = 0; i < BUCKETS; i++)
        total->latencies[i] += part->latencies[i];
}

double tally_percentile_ms(const struct tally *tally, double share)
{
    double left = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        left += share * (double)tally->latencies[i];
    size_t bucket = 0;
    while (bucket < BUCKETS - 1 && (left -= (double)tally->latencies[bucket]) > 0)
        bucket++;
    return (exp2((double)(bucket + 1) / BUCKETS_PER_DOUBLING) - 1) / 1000;
}
