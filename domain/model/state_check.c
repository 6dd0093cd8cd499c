#include "domain/model/state_check.h"

#include "domain/base/error.h"
#include "domain/type/value_compare.h"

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
