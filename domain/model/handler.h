/* Taking what a user's handler returns. */
#ifndef DOMAIN_MODEL_HANDLER_H
#define DOMAIN_MODEL_HANDLER_H

#include <gesta/error.h>

/* Describes in `error` a failure that a handler returned without the library having reported one.
 * A status that only the library may give becomes GESTA_MISUSE. `handled` names what it handles. */
gesta_status handler_failed(gesta_status returned, const char *handled, gesta_error *error);

#endif
