#include "domain/model/internal_command.h"

/* Stored tokens depend on both names. */
GESTA_TYPE(internal_command, "Errand", GESTA_FIELD(internal_command, label));
GESTA_TYPE(called_off, "gesta_called_off", GESTA_FIELD(called_off, reason),
           GESTA_FIELD(called_off, message));

gesta_status internal_command_run(gesta_unit *unit, gesta_value command)
{
    const struct internal_command *internal = command.data;
    return internal->function(unit, internal->context);
}
