#include "domain/model/subscription.h"

#include "domain/model/origin.h"
#include "domain/model/upcast.h"
#include "domain/model/wiring.h"

#include <gesta/personal.h>

enum {
    LONGEST_NAME_BYTES = 150, /* which leaves room in the names of its leases */
    LONGEST_TABLE_BYTES = 63
};

const struct subscription *domain_subscription(const gesta_domain *domain, const char *name)
{
    for (size_t i = 0; name && i < domain->subscription_count; i++)
        if (strcmp(domain->subscriptions[i]->given.name, name) == 0)
            return domain->subscriptions[i];
    return NULL;
}

bool names_admit(const char *const *names, const char *name)
{
    if (!names)
        return true;

    for (; *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

bool subscription_wants(const struct subscription *subscription, const char *aggregate,
                        const char *event)
{
    return names_admit(subscription->aggregates, aggregate) &&
           names_admit(subscription->events, event);
}

bool subscription_wants_record(const gesta_domain *domain, const struct subscription *subscription,
                               const gesta_record *record)
{
    bool has_only_effects = !subscription->given.tables && !subscription->set;
    if (has_only_effects && imported_is_handled(record))
        return false;

    const char *aggregate = record->aggregate_type;
    bool by_stored_name = subscription_wants(subscription, aggregate, record->type);
    const struct aggregate_type *type =
        subscription->events ? domain_aggregate_named(domain, aggregate) : NULL;
    const char *successor = type ? upcast_successor(type, record->type) : NULL;
    if (!successor || (by_stored_name && subscription->given.raw))
        return by_stored_name;
    return subscription_wants(subscription, aggregate, successor);
}

/* Appends to a list that ends with NULL. `*length` counts that NULL, and is 0 for no list yet. */
static void add_name(gesta_arena *arena, const char ***names, size_t *length, const char *name)
{
    if (!arena_extend(arena, (void *)names, length, *length ? 1 : 2, sizeof **names))
        return;
    (*names)[*length - 2] = arena_text(arena, name, strlen(name));
    (*names)[*length - 1] = NULL;
}

const char *const *subscription_stored_names(gesta_arena *arena, const gesta_domain *domain,
                                             const struct subscription *subscription)
{
    const char **names = NULL;
    size_t length = 0;
    for (const char **name = subscription->events; name && *name; name++)
        add_name(arena, &names, &length, *name);

    for (size_t a = 0; names && a < domain->aggregate_count; a++) {
        const struct aggregate_type *type = domain->aggregates[a];
        for (size_t i = 0; i < type->former_count; i++)
            if (subscription_wants(subscription, type->state->name,
                                   type->formers[i]->current->name))
                add_name(arena, &names, &length, type->formers[i]->name);
    }
    return arena->failed ? NULL : names;
}

static bool has_event(const gesta_domain *domain, const struct subscription *subscription,
                      const gesta_type *event)
{
    for (size_t i = 0; i < domain->aggregate_count; i++)
        if (names_admit(subscription->aggregates, domain->aggregates[i]->state->name) &&
            aggregate_type_event(domain->aggregates[i], event))
            return true;
    return false;
}

/* The subscription that lists this table, or NULL. */
static const struct subscription *find_owner(const gesta_domain *domain, const char *table)
{
    for (size_t i = 0; i < domain->subscription_count; i++) {
        const char *const *tables = domain->subscriptions[i]->given.tables;
        if (tables && names_admit(tables, table))
            return domain->subscriptions[i];
    }
    return NULL;
}

static bool copy_tables(gesta_domain *domain, gesta_subscription *given)
{
    const char **tables = NULL;
    size_t count = 0;
    for (const char *const *table = given->tables; table && *table; table++) {
        if (!wiring_accepts_name(domain, "a projection's table", *table, LONGEST_TABLE_BYTES))
            return false;

        const struct subscription *owner = find_owner(domain, *table);
        if (!REQUIRE(domain, !owner,
                     "projections \"%s\" and \"%s\" both list the table \"%s\", and each would "
                     "empty it; give each its own, or make them one",
                     owner->given.name, given->name, *table) ||
            !REQUIRE(domain, !tables || !names_admit(tables, *table),
                     "projection \"%s\" lists the table \"%s\" twice", given->name, *table))
            return false;

        add_name(&domain->arena, &tables, &count, *table);
        if (domain->arena.failed)
            return false;
    }
    given->tables = tables;
    return true;
}

static bool copy_lists(gesta_domain *domain, struct subscription *kept)
{
    const gesta_subscription *given = &kept->given;
    const char *name = given->name;
    size_t count = 0;
    for (const gesta_type *const *type = given->aggregates; type && *type; type++) {
        if (!REQUIRE(domain,
                     given->raw || *type == &gesta_subject_type ||
                         domain_find(domain, *type, ROLE_AGGREGATE),
                     "subscription \"%s\": \"%s\" is not an aggregate; declare it first", name,
                     (*type)->name))
            return false;
        add_name(&domain->arena, &kept->aggregates, &count, (*type)->name);
    }

    count = 0;
    for (const gesta_type *const *type = given->events; type && *type; type++) {
        if (!REQUIRE(domain,
                     given->raw || *type == &gesta_forgotten_type || has_event(domain, kept, *type),
                     "subscription \"%s\": none of its aggregates has the event \"%s\"", name,
                     (*type)->name))
            return false;
        add_name(&domain->arena, &kept->events, &count, (*type)->name);
    }

    kept->given.aggregates = kept->given.events = NULL;
    return !domain->arena.failed;
}

static struct subscription *add(gesta_domain *domain, gesta_subscription given)
{
    if (!wiring_accepts_name(domain, "a subscription", given.name, LONGEST_NAME_BYTES) ||
        !REQUIRE(domain, !domain_subscription(domain, given.name),
                 "two subscriptions are named \"%s\"", given.name))
        return NULL;

    given.name = arena_text(&domain->arena, given.name, strlen(given.name));
    given.parts = given.parts ? given.parts : 1;
    given.attempts = given.attempts ? given.attempts : DEFAULT_ATTEMPTS;

    struct subscription *kept = ARENA_NEW(&domain->arena, struct subscription);
    if (!kept || !given.name)
        return NULL;
    kept->given = given;
    if (!copy_lists(domain, kept) || !copy_tables(domain, &kept->given) ||
        !ARENA_PUSH(&domain->arena, domain->subscriptions, domain->subscription_count))
        return NULL;
    domain->subscriptions[domain->subscription_count - 1] = kept;
    return kept;
}

/* NULL if there is none. */
static const char *find_fault(const gesta_subscription *given)
{
    if (!given->listener)
        return "needs a listener";
    if (given->parts > GESTA_MAX_PARTS)
        return "has too many parts";
    if (given->raw && (given->at_flush || given->needs_state))
        return "is raw, so it has no state and cannot run at flush";
    return NULL;
}

void gesta_subscribe(gesta_domain *domain, const gesta_subscription *subscription)
{
    if (!wiring_is_open(domain, __func__) || !add(domain, *subscription))
        return;

    const char *fault = find_fault(subscription);
    if (fault)
        error_set(&domain->error, GESTA_MISUSE, "subscription \"%s\" %s", subscription->name,
                  fault);
}

void gesta_eventually(gesta_domain *domain, const gesta_type *key, gesta_compensator *compensate)
{
    if (!wiring_accepts(domain, key, __func__))
        return;

    const struct set *first = domain_set(domain, key);
    if (!REQUIRE(domain, first, "gesta_eventually(): \"%s\" has not been declared as a set",
                 key->name) ||
        !REQUIRE(domain, !first->reason == !compensate,
                 "set \"%s\" needs a compensator if it is a constraint, and none if it is an index",
                 key->name))
        return;

    const char *name = arena_print(&domain->arena, "set:%s", key->name);
    struct subscription *kept = name ? add(domain, (gesta_subscription){.name = name}) : NULL;
    if (!kept)
        return;
    kept->set = key;
    kept->compensate = compensate;
    kept->given.needs_state = true;

    size_t count = 0;
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        struct set *set = (struct set *)aggregate_type_set(domain->aggregates[i], key);
        if (!set)
            continue;
        set->is_eventual = true;
        add_name(&domain->arena, &kept->aggregates, &count, domain->aggregates[i]->state->name);
    }
}
