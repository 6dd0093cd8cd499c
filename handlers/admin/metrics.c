/* A store's counts as samples. */
#include <gesta/metrics.h>

#include "domain/base/clock.h"
#include "domain/model/subscription.h"
#include "handlers/store/store.h"
#include "lib/db/lag.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LAG_WAIT_US = 1000000,
    MILLION = 1000000
};

struct reading {
    gesta_sample_visitor *visit;
    void *context;
    gesta_sample sample;
};

static void begin(struct reading *reading, const char *type, const char *name, const char *help)
{
    reading->sample = (gesta_sample){.name = name, .suffix = "", .type = type, .help = help};
}

static void label(struct reading *reading, size_t place, const char *name, const char *value)
{
    reading->sample.labels[place] = (gesta_label){name, value};
    reading->sample.label_count = place + 1;
}

static void emit(struct reading *reading, double value)
{
    reading->sample.value = value;
    reading->visit(reading->context, &reading->sample);
}

static void emit_count(struct reading *reading, const struct counter *counter)
{
    emit(reading, (double)counter_read(counter));
}

/* The count is the buckets' own total, so that they agree while others go on adding. */
static void emit_histogram(struct reading *reading, const struct histogram *histogram, bool is_time)
{
    uint64_t count = 0;
    reading->sample.suffix = "_bucket";
    for (unsigned n = 0; n <= BOUNDS; n++) {
        char bound[32] = "+Inf";
        uint64_t us = (uint64_t)SHORTEST_BOUND_US << n;
        if (n < BOUNDS && is_time)
            (void)snprintf(bound, sizeof bound, "%" PRIu64 ".%06" PRIu64, us / MILLION,
                           us % MILLION);
        else if (n < BOUNDS)
            (void)snprintf(bound, sizeof bound, "%u", 1U << n);
        label(reading, 1, "le", bound);
        count += counter_read(&histogram->buckets[n]);
        emit(reading, (double)count);
    }
    reading->sample.label_count = 1;
    reading->sample.suffix = "_sum";
    emit(reading, (double)counter_read(&histogram->sum) / (is_time ? MILLION : 1));
    reading->sample.suffix = "_count";
    emit(reading, (double)count);
}

static void read_commands(struct reading *reading, const struct stats *stats)
{
    const struct command_stats *end = stats->commands + stats->command_count;
    begin(reading, "counter", "gesta_commands_total", "Commands that have ended.");
    for (const struct command_stats *each = stats->commands; each < end; each++) {
        label(reading, 0, "type", each->name);
        for (size_t i = 0; i < OUTCOMES; i++) {
            label(reading, 1, "outcome",
                  gesta_error_name(&(gesta_error){.status = (gesta_status)i}));
            emit_count(reading, &each->outcomes[i]);
        }
    }
    begin(reading, "histogram", "gesta_command_duration_seconds",
          "From a command's submission to its outcome.");
    for (const struct command_stats *each = stats->commands; each < end; each++) {
        label(reading, 0, "type", each->name);
        emit_histogram(reading, &each->durations_us, true);
    }
    begin(reading, "counter", "gesta_conflicts_total", "Attempts that read what had changed.");
    for (const struct command_stats *each = stats->commands; each < end; each++) {
        label(reading, 0, "type", each->name);
        emit_count(reading, &each->conflicts);
    }
    begin(reading, "counter", "gesta_violations_total", "Claims of a key that was taken.");
    for (size_t i = 0; i < stats->constraint_count; i++) {
        label(reading, 0, "constraint", stats->constraints[i].name);
        emit_count(reading, &stats->constraints[i].violations);
    }
}

static void read_engine(struct reading *reading, const gesta_store *store)
{
    const struct monitor *monitor = &store->monitor;
    begin(reading, "histogram", "gesta_batch_size", "Requests that shared a round trip.");
    label(reading, 0, "kind", "commit");
    emit_histogram(reading, &monitor->commit_sizes, false);
    label(reading, 0, "kind", "read");
    emit_histogram(reading, &monitor->read_sizes, false);
    const struct {
        const char *name, *help;
        const struct counter *counter;
    } plain[] = {
        {"gesta_cache_hits_total", "Aggregates found in the cache.", &store->stats.cache_hits},
        {"gesta_cache_misses_total", "Aggregates sought there in vain.",
         &store->stats.cache_misses},
        {"gesta_connections_lost_total", "Connections lost or given up.", &monitor->losses},
        {"gesta_reconnections_total", "Lost connections opened again.", &monitor->reconnections},
        {"gesta_lost_answers_total", "Commits whose answer never came.", &monitor->lost_answers}};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) {
        begin(reading, "counter", plain[i].name, plain[i].help);
        emit_count(reading, plain[i].counter);
    }
}

static bool needs_worker(const gesta_domain *domain)
{
    for (size_t i = 0; i < domain->subscription_count; i++)
        if (!domain->subscriptions[i]->given.at_flush)
            return true;
    return false;
}

enum lag_gauge {
    LAG_POSITIONS,
    LAG_SECONDS,
    LAG_STOPPED,
    LAG_PARKED,
    LAG_GAUGES
};

static void emit_lags(struct reading *reading, const gesta_domain *domain,
                      struct subscription_lags lags)
{
    static const struct {
        const char *name, *help;
    } gauges[LAG_GAUGES] = {[LAG_POSITIONS] = {"gesta_subscription_lag_positions",
                                               "From the slowest part to the log's end."},
                            [LAG_SECONDS] = {"gesta_subscription_lag_seconds",
                                             "The age of the next event for that part."},
                            [LAG_STOPPED] = {"gesta_subscription_stopped_parts",
                                             "Parts that have given up on an event."},
                            [LAG_PARKED] = {"gesta_subscription_parked_aggregates",
                                            "Aggregates whose events are parked."}};

    for (size_t gauge = 0; gauge < LAG_GAUGES; gauge++) {
        begin(reading, "gauge", gauges[gauge].name, gauges[gauge].help);
        for (size_t i = 0; i < lags.count; i++) {
            const struct subscription_lag *lag = &lags.list[i];
            const double values[LAG_GAUGES] = {[LAG_POSITIONS] = (double)lag->positions,
                                               [LAG_SECONDS] = (double)lag->age_us / MILLION,
                                               [LAG_STOPPED] = (double)lag->stopped_parts,
                                               [LAG_PARKED] = (double)lag->parked_aggregates};
            label(reading, 0, "subscription", lag->name);
            if (domain_subscription(domain, lag->name))
                emit(reading, values[gauge]);
        }
    }
}

/* Only the server knows the lag of a subscription whose worker is stuck, dead or elsewhere. */
static void read_lags(struct reading *reading, gesta_store *store)
{
    gesta_arena arena = {0};
    struct subscription_lags lags;
    gesta_error error;
    if (db_subscription_lags(&store->db, &arena, &lags, time_monotonic_us() + LAG_WAIT_US, &error))
        monitor_log_limited(&store->monitor, "cannot measure subscriptions' lag: %s",
                            error.message);
    else
        emit_lags(reading, store->binding.domain, lags);
    arena_free(&arena);
}

void gesta_metrics_read(gesta_store *store, gesta_sample_visitor *visit, void *context)
{
    struct reading reading = {.visit = visit, .context = context};
    read_commands(&reading, &store->stats);
    read_engine(&reading, store);
    if (needs_worker(store->binding.domain))
        read_lags(&reading, store);
}
