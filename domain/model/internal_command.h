/* A command and a reply of the library's own, which every domain knows. */
#ifndef DOMAIN_MODEL_INTERNAL_COMMAND_H
#define DOMAIN_MODEL_INTERNAL_COMMAND_H

#include <gesta/domain.h>

/* A call of `function` in a unit. To a token, those with one label are the same command. */
struct internal_command {
    const char *label;
    gesta_status (*function)(gesta_unit *unit, void *context);
    void *context;
    const gesta_type *counts_as; /* in the metrics, or NULL for not at all */
};

/* The reply which records that an internal command will never be run. */
struct called_off {
    const char *reason, *message;
};

extern const gesta_type internal_command_type, called_off_type;

gesta_status internal_command_run(gesta_unit *unit, gesta_value command);

#endif
