#include "domain/unit/emit.h"

#include "domain/base/error.h"
#include "domain/model/apply.h"
#include "domain/model/origin.h"
#include "domain/model/state_check.h"
#include "domain/model/subscription.h"
#include "domain/model/upcast.h"
#include "domain/unit/entry.h"
#include "domain/unit/failure.h"
#include "domain/unit/subject.h"

/* Gives the event's rule, or fails the unit and gives NULL. */
static const struct event_rule *admit(gesta_unit *unit, struct entry *entry,
                                      const gesta_type *event)
{
    if (unit->listening)
        unit_fail(unit, GESTA_MISUSE, "a listener at flush may not emit");
    else if (entry->just_forgotten)
        unit_fail(unit, GESTA_MISUSE, "emit an aggregate's events before gesta_forget()");
    else if (entry->draft.ended)
        entry_require(unit, entry, WISH_EXISTING);
    if (unit->error.status || entry->draft.ended)
        return NULL;

    const struct event_rule *rule = aggregate_type_event(entry->type, event);
    if (rule)
        return rule;

    const char *successor = event ? upcast_successor(entry->type, event->name) : NULL;
    if (successor)
        unit_fail(unit, GESTA_MISUSE, "\"%s\" is an old event type; emit \"%s\"", event->name,
                  successor);
    else
        unit_fail(unit, GESTA_MISUSE,
                  "\"%s\" is not an event of aggregate \"%s\"; list it in gesta_aggregate()",
                  event ? event->name : "NULL", entry->type->state->name);
    return NULL;
}

/* Makes the event's stored form. It also points `event` at the unit's own copy of it, as a replay
 * would decode it, so that nothing sees the caller's struct. */
static gesta_status encode(gesta_unit *unit, const struct entry *entry, bool is_personal,
                           gesta_value *event, const gesta_record *imported,
                           struct change_event *staged)
{
    *staged = (struct change_event){.type = event->type->name};
    gesta_arena *arena = is_personal ? &unit->arena : &unit->outgoing;
    if (json_encode_event(arena, *event, &staged->json, &unit->arena, &event->data, &unit->error))
        return error_wrap(&unit->error, unit->error.status, "event \"%s\"", staged->type);

    if (imported) {
        *staged = changeset_imported_event(&unit->outgoing, imported);
    } else if (is_personal) {
        staged->plain_json = staged->json.text;
        staged->json = subject_encode(unit, &unit->outgoing, *event, JSON_EVENT, entry->id);
    }

    if (!unit->error.status && !unit->outgoing.failed && unit->binding->domain->has_personal)
        staged->subjects = personal_subjects(&unit->outgoing, staged->json.text);
    if (unit->outgoing.failed)
        unit_fail(unit, GESTA_FAILED, "out of memory");
    return unit->error.status;
}

static gesta_status tell_listeners(gesta_unit *unit, gesta_event *event)
{
    const gesta_domain *domain = unit->binding->domain;
    const void *state = event->state;
    unit->listening = true;
    for (size_t i = 0; i < domain->subscription_count && !unit->error.status; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        const gesta_subscription *given = &subscription->given;

        /* Imported history fills projections, but its other effects have happened already. */
        bool would_repeat = unit->changes.follows_history && !given->tables;
        if (!given->at_flush || would_repeat ||
            !subscription_wants(subscription, event->aggregate->name, event->body.type->name))
            continue;

        event->state = given->needs_state ? state : NULL;
        unit_accept(unit, given->listener(unit, event), given->name);
    }
    unit->listening = false;
    return unit->error.status;
}

static gesta_status emit(gesta_unit *unit, struct entry *entry, gesta_value body,
                         const gesta_record *imported)
{
    const struct event_rule *rule = admit(unit, entry, body.type);
    if (!rule)
        return unit->error.status;

    struct change_event staged;
    if (encode(unit, entry, rule->is_personal, &body, imported, &staged))
        return entry_blame(entry, &unit->error);
    staged.aggregate = entry->place;
    staged.version = entry->draft.version + 1;
    if (changeset_add_event(&unit->changes, &unit->outgoing, staged, &unit->error))
        return unit->error.status;
    if (staged.subjects.count)
        subject_add_to_entry(unit, entry, staged.subjects);

    /* Only the library has a saga's state, and that of an import. */
    if (entry->type->needs_shadow && !entry->type->is_saga && !imported)
        state_apply_to_shadow(entry->type, entry->base, body, &unit->arena, &entry->shadow);

    gesta_id id = unit->changes.aggregates[entry->place].new_head;
    gesta_event event = aggregate_next_event(&entry->draft, body, id);
    event.record = imported;
    if (aggregate_apply(&entry->draft, &event, staged.json.size, &unit->arena, &entry->keys,
                        &unit->error))
        return unit->error.status;
    return entry->type->is_saga ? GESTA_OK : tell_listeners(unit, &event);
}

gesta_status gesta_emit(gesta_unit *unit, const void *state, gesta_value event)
{
    struct entry *entry = unit_is_open(unit) ? entry_of_state(unit, state, __func__) : NULL;
    if (!entry)
        return unit->error.status;
    if (event.type == &gesta_forgotten_type)
        return unit_fail(unit, GESTA_MISUSE, "only gesta_forget() emits that event");
    if (unit->changes.follows_history) /* what followed from it has been imported too */
        return GESTA_OK;
    return emit(unit, entry, event, NULL);
}

gesta_status emit_imported(gesta_unit *unit, struct entry *entry, gesta_value event,
                           const gesta_record *record)
{
    unit->changes.follows_history = imported_is_handled(record);
    unit->changes.cause.metadata = record->metadata;
    gesta_status status = emit(unit, entry, event, record);
    unit->changes.cause.metadata = NULL;
    unit->changes.follows_history = false;
    return status;
}
