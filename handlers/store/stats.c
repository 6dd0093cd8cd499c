#include "handlers/store/stats.h"

#include "domain/base/clock.h"
#include "domain/saga/saga.h"
#include "domain/unit/schedule.h"
#include "domain/unit/statement.h"

static void add_series(struct stats *stats, gesta_arena *arena, const gesta_type *type,
                       enum role role, void *series)
{
    union hashmap_value *slot = hashmap_put(&stats->by_type, arena, hashmap_key_of(type, role));
    if (slot)
        slot->pointer = series;
}

static void add_command(struct stats *stats, gesta_arena *arena, const gesta_type *type)
{
    struct command_stats *command = &stats->commands[stats->command_count++];
    command->name = type ? type->name : "";
    add_series(stats, arena, type, ROLE_COMMAND, command);
}

void stats_init(struct stats *stats, gesta_arena *arena, const gesta_domain *domain)
{
    stats->commands = gesta_arena_alloc(arena, (1 + domain->command_count + domain->saga_count) *
                                                   sizeof *stats->commands);
    stats->constraints = gesta_arena_alloc(arena, domain->set_count * sizeof *stats->constraints);
    if (arena->failed)
        return;

    add_command(stats, arena, NULL);
    for (size_t i = 0; i < domain->command_count; i++)
        add_command(stats, arena, domain->commands[i]->type);
    for (size_t i = 0; i < domain->saga_count; i++)
        add_command(stats, arena, &domain->sagas[i]->task);

    for (size_t a = 0; a < domain->aggregate_count; a++) {
        for (size_t i = 0; i < domain->aggregates[a]->set_count; i++) {
            const struct set *set = &domain->aggregates[a]->sets[i];
            if (!set->reason || domain_set(domain, set->key) != set)
                continue;
            struct constraint_stats *constraint = &stats->constraints[stats->constraint_count++];
            constraint->name = set->key->name;
            add_series(stats, arena, set->key, ROLE_KEY, constraint);
        }
    }
}

void stats_command(struct stats *stats, gesta_value command, const gesta_error *outcome,
                   unsigned conflicts, int64_t duration_us)
{
    const gesta_type *type = command.type;
    if (type == &internal_command_type) {
        type = ((const struct internal_command *)command.data)->counts_as;
        if (!type || outcome->reason == &statement_overtaken)
            return;
    }

    struct command_stats *found = hashmap_get(&stats->by_type, hashmap_key_of(type, ROLE_COMMAND));
    struct command_stats *series = found ? found : stats->commands;
    size_t status = outcome->status;
    counter_add(&series->outcomes[status < OUTCOMES ? status : GESTA_FAILED], 1);
    histogram_add(&series->durations_us, SHORTEST_BOUND_US, (uint64_t)duration_us);
    if (conflicts)
        counter_add(&series->conflicts, conflicts);
    if (outcome->key && outcome->status == GESTA_REFUSED)
        stats_violation(stats, outcome->key);
}

void stats_write(struct stats *stats, const gesta_error *outcome, int64_t since_us)
{
    stats_command(stats, (gesta_value){0}, outcome, outcome->status == GESTA_CONFLICT,
                  time_monotonic_us() - since_us);
}

void stats_violation(struct stats *stats, const gesta_type *key)
{
    struct constraint_stats *series = hashmap_get(&stats->by_type, hashmap_key_of(key, ROLE_KEY));
    if (series)
        counter_add(&series->violations, 1);
}
