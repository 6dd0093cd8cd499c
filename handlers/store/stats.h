/* What a store counts of its commands. Every series exists from the start, so that counting takes
 * no lock and no memory, and labels are bounded by the domain. */
#ifndef HANDLERS_STORE_STATS_H
#define HANDLERS_STORE_STATS_H

#include "domain/model/registry.h"
#include "lib/os/meter.h"

enum {
    OUTCOMES = GESTA_PENDING
};

struct command_tally {
    const char *name;
    struct counter outcomes[OUTCOMES], conflicts;
    struct histogram durations_us;
};

struct constraint_tally {
    const char *name;
    struct counter violations;
};

struct tally {
    struct command_tally *commands; /* the first is for what is no command of the domain */
    size_t command_count;
    struct constraint_tally *constraints;
    size_t constraint_count;
    struct table by_type;
    struct counter cache_hits, cache_misses;
};

/* The arena tells of a failure. */
void tally_init(struct tally *tally, gesta_arena *arena, const gesta_domain *domain);

/* Counts a command that has ended. */
void tally_command(struct tally *tally, gesta_value command, const gesta_error *outcome,
                   unsigned conflicts, int64_t duration_us);

/* The same for a flush or an append, which has just ended. */
void tally_write(struct tally *tally, const gesta_error *outcome, int64_t since_us);

/* `key` is a constraint's type. */
void tally_violation(struct tally *tally, const gesta_type *key);

#endif
