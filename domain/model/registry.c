/* Finding things in a domain. It is built in wiring.c. */
#include "domain/model/registry.h"

#include "domain/base/error.h"
#include "domain/model/internal_command.h"

void *domain_find(const gesta_domain *domain, const gesta_type *type, enum role role)
{
    return hashmap_get(&domain->by_type, hashmap_key_of(type, role));
}

gesta_status domain_identify(const gesta_domain *domain, const gesta_type *state, gesta_id id,
                             const struct aggregate_type **type, gesta_error *error)
{
    *type = domain_find(domain, state, ROLE_AGGREGATE);
    if (!*type)
        return error_set(error, GESTA_MISUSE,
                         "\"%s\" is not an aggregate type; declare it with gesta_aggregate()",
                         state ? state->name : "NULL");
    if (gesta_id_is_nil(id))
        return error_set(error, GESTA_INVALID, "the nil id names no %s", state->name);
    return GESTA_OK;
}

const struct aggregate_type *domain_aggregate_named(const gesta_domain *domain, const char *name)
{
    for (size_t i = 0; i < domain->aggregate_count; i++)
        if (strcmp(domain->aggregates[i]->state->name, name) == 0)
            return domain->aggregates[i];
    return NULL;
}

const struct command *domain_command(const gesta_domain *domain, const gesta_type *type)
{
    static const struct command internal = {&internal_command_type, internal_command_run};
    return type == &internal_command_type ? &internal : domain_find(domain, type, ROLE_COMMAND);
}

const struct set *domain_set(const gesta_domain *domain, const gesta_type *key)
{
    const struct aggregate_type *type = domain_find(domain, key, ROLE_KEY);
    return type ? aggregate_type_set(type, key) : NULL;
}

uint32_t domain_revision(const gesta_domain *domain, const gesta_type *type)
{
    const union hashmap_value *found =
        hashmap_find(&domain->by_type, hashmap_key_of(type, ROLE_REVISION));
    return found ? (uint32_t)found->number : 0;
}

const gesta_type *domain_command_named(const void *domain, const char *name)
{
    const gesta_domain *wired = domain;
    for (size_t i = 0; i < wired->command_count; i++)
        if (strcmp(wired->commands[i]->type->name, name) == 0)
            return wired->commands[i]->type;
    return NULL;
}

const struct event_rule *aggregate_type_event(const struct aggregate_type *type,
                                              const gesta_type *event)
{
    for (size_t i = 0; i < type->event_count; i++)
        if (type->events[i].type == event)
            return &type->events[i];
    return NULL;
}

const struct event_rule *aggregate_type_event_named(const struct aggregate_type *type,
                                                    const char *name)
{
    for (size_t i = 0; i < type->event_count; i++)
        if (strcmp(type->events[i].type->name, name) == 0)
            return &type->events[i];
    return NULL;
}

const struct set *aggregate_type_set(const struct aggregate_type *type, const gesta_type *key)
{
    for (size_t i = 0; i < type->set_count; i++)
        if (type->sets[i].key == key)
            return &type->sets[i];
    return NULL;
}

const gesta_type *domain_reply_named(const gesta_domain *domain, const char *name)
{
    for (size_t i = 0; i < domain->reply_count; i++)
        if (strcmp(domain->replies[i]->name, name) == 0)
            return domain->replies[i];
    return strcmp(called_off_type.name, name) == 0 ? &called_off_type : NULL;
}

const struct saga *domain_saga(const gesta_domain *domain, const gesta_saga *given)
{
    for (size_t i = 0; i < domain->saga_count; i++)
        if (domain->sagas[i]->given == given)
            return domain->sagas[i];
    return NULL;
}

const struct saga *domain_saga_of_task(const gesta_domain *domain, const char *task_type)
{
    for (size_t i = 0; i < domain->saga_count; i++)
        if (strcmp(domain->sagas[i]->task.name, task_type) == 0)
            return domain->sagas[i];
    return NULL;
}

const gesta_reason *domain_sql_reason(const gesta_domain *domain, const char *constraint)
{
    for (size_t i = 0; i < domain->sql_constraint_count; i++)
        if (strcmp(domain->sql_constraints[i].name, constraint) == 0)
            return domain->sql_constraints[i].reason;
    return NULL;
}

const struct set *binding_set(const struct binding *binding, int32_t code,
                              const struct aggregate_type **type)
{
    for (size_t a = 0; a < binding->domain->aggregate_count; a++) {
        *type = binding->domain->aggregates[a];
        for (size_t i = 0; i < (*type)->set_count; i++)
            if (binding->codes[(*type)->sets[i].number] == code)
                return &(*type)->sets[i];
    }
    *type = NULL;
    return NULL;
}
