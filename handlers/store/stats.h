/* What a store counts of its commands. Every series exists from the start, so that counting takes
 * no lock and no memory, and labels are bounded by the domain. */
#ifndef HANDLERS_STORE_STATS_H
#define HANDLERS_STORE_STATS_H

#include "domain/model/registry.h"
#include "lib/os/meter.h"

enum {
    OUTCOMES = GESTA_PENDING
};

struct command_stats {
    const char *name;
    struct counter outcomes[OUTCOMES], conflicts;
    struct histogram durations_us;
};

struct constraint_stats {
    const char *name;
    struct counter violations;
};

struct stats {
    struct command_stats *commands; /* the first is for what is no command of the domain */
    size_t command_count;
    struct constraint_stats *constraints;
    size_t constraint_count;
    struct hashmap by_type;
    struct counter cache_hits, cache_misses;
};

/* The arena tells of a failure. */
void stats_init(struct stats *stats, gesta_arena *arena, const gesta_domain *domain);

/* Counts a command that has ended. */
void stats_command(struct stats *stats, gesta_value command, const gesta_error *outcome,
                   unsigned conflicts, int64_t duration_us);

/* The same for a flush or an append, which has just ended. */
void stats_write(struct stats *stats, const gesta_error *outcome, int64_t since_us);

/* `key` is a constraint's type. */
void stats_violation(struct stats *stats, const gesta_type *key);

#endif
