#include "domain/model/upcast.h"

#include "domain/model/personal.h"
#include "domain/model/wiring.h"
#include "domain/type/type.h"
#include "domain/type/value.h"

static const struct former *former_named(const struct aggregate_type *type, const char *name)
{
    for (size_t i = 0; name && i < type->former_count; i++)
        if (strcmp(type->formers[i]->name, name) == 0)
            return type->formers[i];
    return NULL;
}

const gesta_type *upcast_stored_type(const struct aggregate_type *type, const char *name,
                                     const struct former **former)
{
    const struct event_rule *rule = aggregate_type_event_named(type, name);
    *former = NULL;
    if (rule)
        return rule->type;

    *former = former_named(type, name);
    return *former ? (*former)->type : NULL;
}

gesta_status upcast_run(gesta_arena *arena, const struct former *former, gesta_value *event,
                        gesta_error *error)
{
    for (; former; former = former->next) {
        if (!former->upcaster)
            continue;

        const gesta_type *type = former->next ? former->next->type : former->current;
        void *data = gesta_arena_alloc(arena, type->size);
        if (data) {
            value_blank(type, data);
            former->upcaster(data, event->data, arena);
        }
        if (arena->failed)
            return error_no_memory(error);
        *event = (gesta_value){type, data};
    }
    return GESTA_OK;
}

const char *upcast_successor(const struct aggregate_type *type, const char *name)
{
    const struct former *former = former_named(type, name);
    return former ? former->current->name : NULL;
}

const char *const *upcast_stored_names(gesta_arena *arena, const struct aggregate_type *type,
                                       const gesta_type *event)
{
    const char **names = gesta_arena_alloc(arena, (type->former_count + 2) * sizeof *names);
    if (!names)
        return NULL;

    *names = event->name;
    for (size_t i = 0, count = 1; i < type->former_count; i++)
        if (type->formers[i]->current == event)
            names[count++] = type->formers[i]->name;
    return names;
}

/* Since `target` must be known already, no chain can loop. */
static void add_former(gesta_domain *domain, struct aggregate_type *type, struct former added,
                       const gesta_type *target, const char *call)
{
    const struct former *taken = NULL;
    if (!REQUIRE(domain, upcast_stored_type(type, target->name, &added.next) == target,
                 "%s(): \"%s\" is not an event of aggregate \"%s\"; list it in gesta_aggregate(), "
                 "or wire its own upcaster first",
                 call, target->name, type->state->name) ||
        !REQUIRE(domain, !upcast_stored_type(type, added.name, &taken),
                 "%s(): aggregate \"%s\" reads events named \"%s\" already; give each version a "
                 "name of its own, and list only the newest in gesta_aggregate()",
                 call, type->state->name, added.name))
        return;

    added.current = added.next ? added.next->current : target;
    added.name = arena_text(&domain->arena, added.name, strlen(added.name));
    struct former *kept = added.name ? arena_copy(&domain->arena, &added, sizeof added) : NULL;
    if (!kept || !ARENA_PUSH(&domain->arena, type->formers, type->former_count))
        return;

    type->formers[type->former_count - 1] = kept;
    personal_note_event(domain, type, kept->type);
    wiring_reshape(domain, type);
}

void gesta_upcast(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *old_type,
                  const gesta_type *new_type, gesta_upcaster *upcaster)
{
    struct aggregate_type *type = wiring_aggregate(domain, aggregate, __func__);
    if (type && wiring_accepts(domain, old_type, __func__) &&
        wiring_accepts(domain, new_type, __func__) &&
        REQUIRE(domain, upcaster, "event \"%s\" has a NULL upcaster", old_type->name))
        add_former(domain, type,
                   (struct former){.name = old_type->name, .type = old_type, .upcaster = upcaster},
                   new_type, __func__);
}

void gesta_event_was(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *event,
                     const char *old_name)
{
    struct aggregate_type *type = wiring_aggregate(domain, aggregate, __func__);
    if (type && wiring_accepts(domain, event, __func__) &&
        wiring_accepts_name(domain, "an old event type", old_name, GESTA_MAX_NAME_BYTES))
        add_former(domain, type, (struct former){.name = old_name, .type = event}, event, __func__);
}
