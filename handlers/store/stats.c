#include "handlers/store/stats.h"

#include "domain/base/id.h"
#include "domain/saga/saga.h"
#include "domain/unit/schedule.h"
#include "domain/unit/statement.h"

static void enter(struct tally *tally, gesta_arena *arena, const gesta_type *type, enum role role,
                  void *series)
{
    union table_value *slot = table_put(&tally->by_type, arena, table_key_of(type, role));
    if (slot)
        slot->pointer = series;
}

static void add_command(struct tally *tally, gesta_arena *arena, const gesta_type *type)
{
    struct command_tally *command = &tally->commands[tally->command_count++];
    command->name = type ? type->name : "";
    enter(tally, arena, type, ROLE_COMMAND, command);
}

void tally_init(struct tally *tally, gesta_arena *arena, const gesta_domain *domain)
{
    tally->commands = gesta_arena_alloc(arena, (1 + domain->command_count + domain->saga_count) *
                                                   sizeof *tally->commands);
    tally->constraints = gesta_arena_alloc(arena, domain->set_count * sizeof *tally->constraints);
    if (arena->failed)
        return;
    add_command(tally, arena, NULL);
    for (size_t i = 0; i < domain->command_count; i++)
        add_command(tally, arena, domain->commands[i]->type);
    for (size_t i = 0; i < domain->saga_count; i++)
        add_command(tally, arena, &domain->sagas[i]->task);
    for (size_t a = 0; a < domain->aggregate_count; a++) {
        for (size_t i = 0; i < domain->aggregates[a]->set_count; i++) {
            const struct set *set = &domain->aggregates[a]->sets[i];
            if (!set->reason || domain_set(domain, set->key) != set)
                continue;
            struct constraint_tally *constraint = &tally->constraints[tally->constraint_count++];
            constraint->name = set->key->name;
            enter(tally, arena, set->key, ROLE_KEY, constraint);
        }
    }
}

void tally_command(struct tally *tally, gesta_value command, const gesta_error *outcome,
                   unsigned conflicts, int64_t duration_us)
{
    const gesta_type *type = command.type;
    if (type == &errand_type) {
        type = ((const struct errand *)command.data)->counts_as;
        if (!type || outcome->reason == &statement_overtaken)
            return;
    }
    struct command_tally *found = table_get(&tally->by_type, table_key_of(type, ROLE_COMMAND));
    struct command_tally *series = found ? found : tally->commands;
    size_t status = outcome->status;
    counter_add(&series->outcomes[status < OUTCOMES ? status : GESTA_FAILED], 1);
    histogram_add(&series->durations_us, SHORTEST_BOUND_US, (uint64_t)duration_us);
    if (conflicts)
        counter_add(&series->conflicts, conflicts);
    if (outcome->key && outcome->status == GESTA_REFUSED)
        tally_violation(tally, outcome->key);
}

void tally_write(struct tally *tally, const gesta_error *outcome, int64_t since_us)
{
    tally_command(tally, (gesta_value){0}, outcome, outcome->status == GESTA_CONFLICT,
                  time_monotonic_us() - since_us);
}

void tally_violation(struct tally *tally, const gesta_type *key)
{
    struct constraint_tally *series = table_get(&tally->by_type, table_key_of(key, ROLE_KEY));
    if (series)
        counter_add(&series->violations, 1);
}
