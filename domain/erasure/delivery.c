#include "domain/erasure/delivery.h"

#include "domain/base/error.h"
#include "domain/unit/failure.h"

#include <gesta/sql.h>

static bool lists_stream(const struct subscription *subscription)
{
    return subscription->aggregates && names_admit(subscription->aggregates, ERASURE_STREAM);
}

static bool has_personal_aggregate(const gesta_domain *domain,
                                   const struct subscription *subscription)
{
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        if (type->is_personal && names_admit(subscription->aggregates, type->state->name))
            return true;
    }
    return false;
}

static bool expects_erasures(const gesta_domain *domain, const struct subscription *subscription)
{
    if (subscription->events)
        return names_admit(subscription->events, ERASURE_FORGOTTEN);
    return lists_stream(subscription) || has_personal_aggregate(domain, subscription);
}

static bool hears_stream(const gesta_domain *domain, const struct subscription *subscription)
{
    if (subscription->set || !expects_erasures(domain, subscription))
        return false;
    return !subscription->given.needs_state || lists_stream(subscription) ||
           !has_personal_aggregate(domain, subscription);
}

const char *const *erasure_add_stream(gesta_arena *arena, const gesta_domain *domain,
                                      const struct subscription *subscription,
                                      const char *const *aggregates)
{
    if (!aggregates || !hears_stream(domain, subscription))
        return aggregates;

    size_t count = 0;
    while (aggregates[count])
        count++;
    const char **names = gesta_arena_alloc(arena, (count + 2) * sizeof *names);
    if (names) {
        memcpy(names, aggregates, count * sizeof *names);
        names[count] = ERASURE_STREAM;
    }
    return names;
}

bool erasure_is_wanted(const gesta_domain *domain, const struct subscription *subscription,
                       const gesta_record *record)
{
    if (subscription->given.raw &&
        subscription_wants(subscription, record->aggregate_type, record->type))
        return true;
    if (strcmp(record->aggregate_type, ERASURE_STREAM) == 0)
        return hears_stream(domain, subscription);

    bool is_subject = strcmp(record->type, ERASURE_FORGOTTEN) == 0;
    return (is_subject || subscription->given.needs_state) &&
           names_admit(subscription->aggregates, record->aggregate_type) &&
           expects_erasures(domain, subscription);
}

/* The listener cannot know whether it has rows of this subject, so no count of them stops it. */
static void call_listener(gesta_unit *unit, const struct subscription *subscription,
                          const gesta_event *event)
{
    struct changeset *changes = &unit->changes;
    size_t first = changes->statement_count;
    unit_accept(unit, subscription->given.listener(unit, event), subscription->given.name);
    for (size_t i = first; i < changes->statement_count; i++)
        changes->statements[i].rows = GESTA_ANY_ROWS;
}

void erasure_deliver(gesta_unit *unit, const struct subscription *subscription, gesta_event event)
{
    bool is_raw = subscription->given.raw;
    if (!is_raw && !event.aggregate)
        event.aggregate = &gesta_subject_type;
    if (is_raw || !erasure_decode(&unit->arena, event.record, &event.body, &unit->error))
        call_listener(unit, subscription, &event);
}

bool erasure_needs_state_at_flush(const gesta_domain *domain, const struct aggregate_type *type)
{
    const gesta_record redacted = {.aggregate_type = type->state->name, .type = ERASURE_REDACTED};
    for (size_t i = 0; i < domain->subscription_count; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        if (subscription->given.at_flush && erasure_is_wanted(domain, subscription, &redacted))
            return true;
    }
    return false;
}

/* As sql/functions/log/read_page.sql judges it for the other subscriptions. */
static bool has_heard(const gesta_unit *unit, const struct subscription *subscription,
                      gesta_id subject)
{
    const gesta_domain *domain = unit->binding->domain;
    for (size_t i = 0; i < domain->aggregate_count; i++) {
        const struct aggregate_type *type = domain->aggregates[i];
        const struct entry *entry = unit_entry(unit, type, subject);
        if (entry && entry->draft.forgotten &&
            names_admit(subscription->aggregates, type->state->name))
            return true;
    }
    return false;
}

static void tell_listeners(gesta_unit *unit, const gesta_record *record, const struct entry *entry)
{
    const gesta_domain *domain = unit->binding->domain;
    gesta_event event = {.aggregate_id = record->aggregate_id,
                         .version = record->version,
                         .aggregate = entry ? entry->type->state : &gesta_subject_type,
                         .id = record->id};
    if (unit->error.status || erasure_decode(&unit->arena, record, &event.body, &unit->error))
        return;

    unit->listening = true;
    for (size_t i = 0; i < domain->subscription_count && !unit->error.status; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        if (!subscription->given.at_flush || !erasure_is_wanted(domain, subscription, record) ||
            (!entry && has_heard(unit, subscription, record->aggregate_id)))
            continue;
        event.state = entry && subscription->given.needs_state ? entry->draft.state : NULL;
        call_listener(unit, subscription, &event);
    }
    unit->listening = false;
}

void erasure_deliver_event(gesta_unit *unit, const struct entry *entry, const gesta_record *record)
{
    tell_listeners(unit, record, entry);
}

void erasure_deliver_subject(gesta_unit *unit, gesta_id subject, gesta_id event_id)
{
    tell_listeners(unit,
                   &(gesta_record){event_id, ERASURE_STREAM, subject, 1, .type = ERASURE_FORGOTTEN},
                   NULL);
}
