/* The calls that build a domain, and their checks. */
#include "domain/model/wiring.h"

#include "domain/json/json.h"
#include "domain/model/personal.h"
#include "domain/model/state_check.h"
#include "domain/type/type.h"
#include "domain/type/value.h"

#include <gesta/sql.h>

#include <sodium.h>
#include <stdlib.h>

gesta_domain *gesta_domain_new(void *context)
{
    gesta_domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return NULL;
    domain->context = context;
    if (sodium_init() < 0)
        error_set(&domain->error, GESTA_FAILED, "libsodium cannot start");
    return domain;
}

void gesta_domain_free(gesta_domain *domain)
{
    if (domain)
        arena_free(&domain->arena);
    free(domain);
}

bool wiring_is_open(gesta_domain *domain, const char *call)
{
    if (!domain || domain->error.status || domain->arena.failed)
        return false;
    return REQUIRE(domain, !domain->is_frozen, "%s() was called after the domain was put to use",
                   call);
}

bool wiring_accepts(gesta_domain *domain, const gesta_type *type, const char *call)
{
    if (!wiring_is_open(domain, call) ||
        !REQUIRE(domain, type, "%s() was given a NULL type", call) ||
        type_check(type, &domain->error))
        return false;
    domain->has_personal |= type_is_personal(type);
    return true;
}

bool wiring_accepts_name(gesta_domain *domain, const char *what, const char *name, size_t most)
{
    if (type_check_name(what, name, &domain->error))
        domain->error.status = GESTA_MISUSE;
    if (domain->error.status)
        return false;
    return REQUIRE(domain, strlen(name) <= most, "the name of %s, \"%s\", is over %zu bytes", what,
                   name, most);
}

static void remember(gesta_domain *domain, const gesta_type *type, enum role role,
                     union hashmap_value value)
{
    union hashmap_value *slot =
        hashmap_put(&domain->by_type, &domain->arena, hashmap_key_of(type, role));
    if (slot)
        *slot = value;
}

struct aggregate_type *wiring_aggregate(gesta_domain *domain, const gesta_type *state,
                                        const char *call)
{
    if (!wiring_accepts(domain, state, call))
        return NULL;
    struct aggregate_type *type = domain_find(domain, state, ROLE_AGGREGATE);
    if (!type)
        error_set(&domain->error, GESTA_MISUSE,
                  "%s(): \"%s\" is not an aggregate; call gesta_aggregate() for it first", call,
                  state->name);
    return type;
}

/* The order of the wiring calls must not count, so the parts are combined by exclusive or. */
static void mix(gesta_id *shape, const char *name, const gesta_type *type, const char *fate)
{
    gesta_id part = gesta_id_from_name(gesta_id_from_name(type_fingerprint(type, 0), name), fate);
    for (size_t i = 0; i < sizeof part.bytes; i++)
        shape->bytes[i] ^= part.bytes[i];
}

void wiring_reshape(const gesta_domain *domain, struct aggregate_type *type)
{
    type->shape = type_fingerprint(type->state, domain_revision(domain, type->state));
    for (size_t i = 0; i < type->event_count; i++) {
        const struct event_rule *rule = &type->events[i];
        mix(&type->shape, rule->type->name, rule->type, rule->final ? "final" : "");
    }
    for (size_t i = 0; i < type->former_count; i++) {
        const struct former *former = type->formers[i];
        mix(&type->shape, former->name, former->type,
            former->next ? former->next->name : former->current->name);
    }
}

static struct event_rule *declared_event(gesta_domain *domain, struct aggregate_type *type,
                                         const gesta_type *event, const char *call)
{
    if (!type || !wiring_accepts(domain, event, call))
        return NULL;
    struct event_rule *rule = (struct event_rule *)aggregate_type_event(type, event);
    if (!rule)
        error_set(&domain->error, GESTA_MISUSE,
                  "\"%s\" is not among the events of aggregate \"%s\"", event->name,
                  type->state->name);
    return rule;
}

void gesta_aggregate(gesta_domain *domain, const gesta_type *state, gesta_apply *apply,
                     const gesta_type *const *events)
{
    if (!wiring_accepts(domain, state, __func__) ||
        !REQUIRE(domain, apply && events && *events,
                 "aggregate \"%s\" needs an apply function and at least one event type",
                 state->name))
        return;
    if (!REQUIRE(domain, !domain_aggregate_named(domain, state->name),
                 "two aggregate types are named \"%s\"", state->name))
        return;

    struct aggregate_type *type = ARENA_NEW(&domain->arena, struct aggregate_type);
    void *blank = gesta_arena_alloc(&domain->arena, state->size);
    if (!type || !blank)
        return;
    value_blank(state, blank);
    *type = (struct aggregate_type){
        .state = state, .apply = apply, .blank = blank, .needs_shadow = state_needs_shadow(state)};

    for (; *events; events++) {
        if (!wiring_accepts(domain, *events, __func__) ||
            !REQUIRE(domain, !aggregate_type_event_named(type, (*events)->name),
                     "aggregate \"%s\" has two event types named \"%s\"", state->name,
                     (*events)->name))
            return;
        struct event_rule *rule = ARENA_PUSH(&domain->arena, type->events, type->event_count);
        if (rule)
            *rule = (struct event_rule){.type = *events, .is_personal = type_is_personal(*events)};
        personal_note_event(domain, type, *events);
    }

    wiring_reshape(domain, type);
    struct aggregate_type **slot =
        ARENA_PUSH(&domain->arena, domain->aggregates, domain->aggregate_count);
    if (slot)
        *slot = type;
    remember(domain, state, ROLE_AGGREGATE, (union hashmap_value){type});
}

void gesta_on_command(gesta_domain *domain, const gesta_type *command,
                      gesta_command_handler *handler)
{
    if (!wiring_accepts(domain, command, __func__) ||
        !REQUIRE(domain, handler, "command \"%s\" has a NULL handler", command->name) ||
        !REQUIRE(domain, !domain_command_named(domain, command->name),
                 "a command named \"%s\" has a handler already", command->name))
        return;

    struct command *wired = ARENA_NEW(&domain->arena, struct command);
    struct command **slot =
        wired ? ARENA_PUSH(&domain->arena, domain->commands, domain->command_count) : NULL;
    if (!slot)
        return;
    *wired = (struct command){command, handler};
    *slot = wired;
    remember(domain, command, ROLE_COMMAND, (union hashmap_value){wired});
}

/* Whether `type` may declare the set `added`, given the sets that `other` has declared. */
static bool fits_beside(gesta_domain *domain, const struct aggregate_type *type, struct set added,
                        const struct aggregate_type *other)
{
    const char *name = added.key->name;
    for (size_t i = 0; i < other->set_count; i++) {
        const struct set *set = &other->sets[i];
        if (strcmp(set->key->name, name) != 0)
            continue;

        if (!REQUIRE(domain, set->key == added.key, "two key types are named \"%s\"", name) ||
            !REQUIRE(domain, other != type, "set \"%s\" is declared twice", name) ||
            !REQUIRE(domain, set->reason && added.reason,
                     "set \"%s\" is declared for two aggregate types, which only a constraint "
                     "can be; give each an index of its own",
                     name))
            return false;
    }
    return true;
}

static void add_set(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *key,
                    const gesta_reason *reason, const char *call)
{
    struct aggregate_type *type = wiring_aggregate(domain, aggregate, call);
    if (!type || !wiring_accepts(domain, key, call) ||
        key_check_type(key, &domain->error) != GESTA_OK)
        return;

    const struct set *first = domain_set(domain, key);
    if (!REQUIRE(domain, !first || !first->is_eventual,
                 "declare set \"%s\" for all its aggregates before gesta_eventually()", key->name))
        return;

    struct set added = {.key = key, .reason = reason, .number = domain->set_count};
    for (size_t i = 0; i < domain->aggregate_count; i++)
        if (!fits_beside(domain, type, added, domain->aggregates[i]))
            return;

    struct set *slot = ARENA_PUSH(&domain->arena, type->sets, type->set_count);
    if (!slot)
        return;
    *slot = added;
    domain->set_count++;
    if (!domain_find(domain, key, ROLE_KEY))
        remember(domain, key, ROLE_KEY, (union hashmap_value){type});
}

void gesta_constraint(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *key,
                      const gesta_reason *reason)
{
    if (wiring_accepts(domain, key, __func__) &&
        REQUIRE(domain, reason && reason->name, "constraint \"%s\" needs a reason with a name",
                key->name))
        add_set(domain, aggregate, key, reason, __func__);
}

void gesta_index(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *key)
{
    add_set(domain, aggregate, key, NULL, __func__);
}

void gesta_on_event(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *event,
                    gesta_event_handler *handler)
{
    struct event_rule *rule =
        declared_event(domain, wiring_aggregate(domain, aggregate, __func__), event, __func__);
    if (!rule || !REQUIRE(domain, handler, "event \"%s\" has a NULL handler", event->name))
        return;

    gesta_event_handler **slot = ARENA_PUSH(&domain->arena, rule->handlers, rule->handler_count);
    if (slot)
        *slot = handler;
}

void gesta_on_state(gesta_domain *domain, const gesta_type *aggregate, gesta_state_handler *handler,
                    const gesta_type *const *keys)
{
    struct aggregate_type *type = wiring_aggregate(domain, aggregate, __func__);
    if (!type || !REQUIRE(domain, handler && keys && *keys,
                          "gesta_on_state() for \"%s\" needs a handler and at least one key type",
                          aggregate->name))
        return;

    for (; *keys; keys++) {
        struct set *set = (struct set *)aggregate_type_set(type, *keys);
        if (!REQUIRE(domain, set,
                     "\"%s\" is not a set of aggregate \"%s\"; call gesta_constraint() or "
                     "gesta_index() for it first",
                     (*keys)->name, aggregate->name) ||
            !REQUIRE(domain, !set->of_state, "set \"%s\" has two state handlers", (*keys)->name))
            return;
        set->of_state = handler;
    }
}

void gesta_final_event(gesta_domain *domain, const gesta_type *aggregate, const gesta_type *event)
{
    struct aggregate_type *type = wiring_aggregate(domain, aggregate, __func__);
    struct event_rule *rule = declared_event(domain, type, event, __func__);
    if (!rule)
        return;
    rule->final = type->can_end = true;
    wiring_reshape(domain, type);
}

void gesta_reply_type(gesta_domain *domain, const gesta_type *reply)
{
    if (!wiring_accepts(domain, reply, __func__))
        return;

    const gesta_type *known = domain_reply_named(domain, reply->name);
    if (known == reply ||
        !REQUIRE(domain, !known, "two types of reply are named \"%s\"", reply->name))
        return;

    if (ARENA_PUSH(&domain->arena, domain->replies, domain->reply_count))
        domain->replies[domain->reply_count - 1] = reply;
}

void gesta_sql_constraint(gesta_domain *domain, const char *name, const gesta_reason *reason)
{
    if (!wiring_is_open(domain, __func__) ||
        !REQUIRE(domain, name && reason && reason->name,
                 "gesta_sql_constraint() needs a name, and a reason with a name") ||
        !REQUIRE(domain, !domain_sql_reason(domain, name), "SQL constraint \"%s\" has two reasons",
                 name))
        return;

    const char *kept = arena_text(&domain->arena, name, strlen(name));
    if (kept && ARENA_PUSH(&domain->arena, domain->sql_constraints, domain->sql_constraint_count))
        domain->sql_constraints[domain->sql_constraint_count - 1] =
            (struct sql_constraint){kept, reason};
}

void gesta_revision(gesta_domain *domain, const gesta_type *type, uint32_t revision)
{
    if (!wiring_accepts(domain, type, __func__))
        return;
    struct aggregate_type *aggregate = domain_find(domain, type, ROLE_AGGREGATE);
    if (!REQUIRE(domain, aggregate || domain_set(domain, type),
                 "gesta_revision(): \"%s\" has not been declared as an aggregate or a set",
                 type->name))
        return;

    remember(domain, type, ROLE_REVISION, (union hashmap_value){.number = revision});
    if (aggregate)
        wiring_reshape(domain, aggregate);
}

static gesta_status check_sets_are_kept(const struct aggregate_type *type, gesta_error *error)
{
    for (size_t i = 0; i < type->event_count; i++)
        if (type->events[i].handler_count)
            return GESTA_OK;
    for (size_t i = 0; i < type->set_count; i++)
        if (!type->sets[i].of_state)
            return error_set(error, GESTA_MISUSE,
                             "nothing gives set \"%s\" its keys; call gesta_on_event() or "
                             "gesta_on_state() for aggregate \"%s\"",
                             type->sets[i].key->name, type->state->name);
    return GESTA_OK;
}

gesta_status domain_freeze(gesta_domain *domain, gesta_error *error)
{
    if (!domain || domain->arena.failed)
        return error_no_memory(error);
    domain->is_frozen = true;
    if (domain->error.status)
        return error_copy(error, &domain->error);

    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < domain->aggregate_count && !status; i++)
        status = check_sets_are_kept(domain->aggregates[i], error);
    return status;
}
