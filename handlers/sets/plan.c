#include "handlers/sets/plan.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"
#include "domain/model/upcast.h"

#include <inttypes.h>

enum {
    LONGEST_PAUSE_US = 800000,
    FULLY_BACKED_OFF = 20, /* tries, after which a pause no longer grows */
    LOCK_TRY_US = 200000
};

static bool has_folded_text(const gesta_type *key)
{
    for (size_t i = 0; i < key->field_count; i++)
        if (key->fields[i].kind == GESTA_KIND_TEXT && key->fields[i].match == GESTA_FOLDED)
            return true;
    return false;
}

/* Definitions are stored and compared, so their wording is part of the store's format. */
static struct set_declaration declare_set(gesta_arena *arena, const gesta_domain *domain,
                                          const struct aggregate_type *type, const struct set *set)
{
    const char *parts = key_describe(arena, set->key);
    return (struct set_declaration){.kind = set->reason ? "constraint" : "index",
                                    .name = set->key->name,
                                    .type = type->state->name,
                                    .definition = arena_print(arena, "%s; revision %" PRIu32 "%s",
                                                              parts ? parts : "",
                                                              domain_revision(domain, set->key),
                                                              set->is_eventual ? "; eventual" : ""),
                                    .is_eventual = set->is_eventual,
                                    .is_folded = has_folded_text(set->key)};
}

static struct set_declaration declare_handler(gesta_arena *arena, const struct aggregate_type *type,
                                              const struct event_rule *rule)
{
    struct set_declaration handler = {.kind = "handler",
                                      .name = rule->type->name,
                                      .type = type->state->name,
                                      .definition =
                                          arena_print(arena, "handlers: %zu%s", rule->handler_count,
                                                      rule->final ? "; final" : ""),
                                      .events = upcast_stored_names(arena, type, rule->type)};
    while (handler.events && handler.events[handler.event_count])
        handler.event_count++;
    return handler;
}

static void declare_aggregate(struct set_plan *plan, const struct aggregate_type *type)
{
    gesta_arena *arena = &plan->store->arena;
    for (size_t i = 0; i < type->set_count; i++)
        plan->declarations[type->sets[i].number] =
            declare_set(arena, plan->store->binding.domain, type, &type->sets[i]);

    for (size_t i = 0; type->set_count && i < type->event_count; i++) {
        const struct event_rule *rule = &type->events[i];
        bool changes_keys = rule->handler_count || rule->final;
        if (changes_keys && ARENA_PUSH(arena, plan->declarations, plan->count))
            plan->declarations[plan->count - 1] = declare_handler(arena, type, rule);
    }
}

gesta_status set_plan_init(struct set_plan *plan, gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    gesta_arena *arena = &store->arena;
    plan->store = store;
    if (domain->set_count) {
        if (!arena_extend(arena, (void *)&plan->declarations, &plan->count, domain->set_count,
                          sizeof *plan->declarations))
            return error_no_memory(error);
        for (size_t i = 0; i < domain->aggregate_count; i++)
            declare_aggregate(plan, domain->aggregates[i]);
    }

    plan->sets = gesta_arena_alloc(arena, plan->count * sizeof *plan->sets);
    plan->codes =
        gesta_arena_alloc(arena, (plan->count + domain->aggregate_count) * sizeof *plan->codes);
    plan->secrets = gesta_arena_alloc(arena, plan->count * sizeof *plan->secrets);
    store->binding.codes = plan->codes;
    store->binding.set_secrets = plan->secrets;
    return arena->failed ? error_no_memory(error) : GESTA_OK;
}

gesta_status set_plan_refresh(struct set_plan *plan, gesta_error *error)
{
    gesta_store *store = plan->store;
    const struct binding *binding = &store->binding;
    struct set_plan_request request = {.secrets = {binding->secret_check, binding->previous_check},
                                       .declarations = plan->declarations,
                                       .count = plan->count,
                                       .unicode_version = fold_unicode_version(),
                                       .outdated = plan->outdated,
                                       .may_build = plan->options.may_build,
                                       .may_enforce = plan->options.may_enforce};

    int64_t deadline_us = store_deadline_us(store, NULL);
    gesta_status status;
    do {
        status = db_plan_sets(&store->db, &request, plan->sets, &plan->summary, deadline_us, error);
        if (status == GESTA_FAILED)
            error_wrap(error, status, "cannot register the sets in schema \"%s\"",
                       store->target.schema);
        if (!status && plan->summary.is_blocked)
            status = sets_back_off(deadline_us, error);
    } while (!status && plan->summary.is_blocked);
    if (status)
        return status;

    for (size_t i = 0; i < plan->count; i++) {
        plan->codes[i] = plan->sets[i].code;
        plan->secrets[i] = key_secret_of_generation(&binding->secret, plan->sets[i].generation);
    }
    return GESTA_OK;
}

const gesta_type *const *sets_list_keys(gesta_arena *arena, const gesta_domain *domain)
{
    const gesta_type **keys = gesta_arena_alloc(arena, (domain->set_count + 1) * sizeof(void *));
    for (size_t a = 0; keys && a < domain->aggregate_count; a++)
        for (size_t i = 0; i < domain->aggregates[a]->set_count; i++)
            keys[domain->aggregates[a]->sets[i].number] = domain->aggregates[a]->sets[i].key;
    return keys;
}

bool sets_pause(int64_t deadline_us)
{
    return poll_pause(FULLY_BACKED_OFF, LONGEST_PAUSE_US, deadline_us - LOCK_TRY_US);
}

gesta_status sets_back_off(int64_t deadline_us, gesta_error *error)
{
    if (sets_pause(deadline_us))
        return GESTA_OK;
    return error_set(
        error, GESTA_BUSY,
        "the sets cannot be changed while a commit is unfinished, or another deploy is under way");
}
