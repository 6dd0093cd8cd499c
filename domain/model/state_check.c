#include "domain/model/state_check.h"

#include "domain/base/error.h"
#include "domain/type/field.h"
#include "domain/type/value.h"
#include "domain/type/value_compare.h"

bool state_needs_shadow(const gesta_type *state)
{
    for (size_t i = 0; i < state->field_count; i++) {
        const gesta_field *field = &state->fields[i];
        if (field_is_indirect(field) || field->is_writable_)
            return true;
        if (field->of && state_needs_shadow(field->of))
            return true;
    }
    return false;
}

void state_apply_to_shadow(const struct aggregate_type *type, const struct aggregate *base,
                           gesta_value event, gesta_arena *arena, void **shadow)
{
    if (!*shadow)
        *shadow = value_copy(arena, (gesta_value){type->state, base ? base->state : type->blank});

    /* The handler's state may come to point into the event. */
    gesta_value copy = {event.type, value_copy(arena, event)};
    if (*shadow && copy.data)
        type->apply(*shadow, copy, arena);
}

gesta_status state_check_replay(const struct aggregate_type *type, gesta_id id, const void *state,
                                const void *replayed, gesta_error *error)
{
    if (!value_compare((gesta_value){type->state, replayed}, state, error))
        return GESTA_OK;

    error_set(error, GESTA_MISUSE,
              "%s %s: %s from a replay of the events; change a state only with gesta_emit(), and "
              "let the apply function depend on its arguments alone",
              type->state->name, gesta_id_format(id).text, error->message);
    error->aggregate = type->state;
    error->id = id;
    return GESTA_MISUSE;
}
