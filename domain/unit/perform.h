/* Running a command that was sent, for a worker and for the test kit alike. */
#ifndef DOMAIN_UNIT_PERFORM_H
#define DOMAIN_UNIT_PERFORM_H

#include <gesta/unit.h>

/* A reply as it is kept with the command's outcome; zeros if there is none to keep. */
struct stored_reply {
    const char *type;
    const char *json; /* in the unit's arena */
};

/* Runs the handler on a decrypted copy of `command`, which is as it was stored. It does not finish
 * the unit. A failure is the unit's. */
gesta_status send_perform(gesta_unit *unit, gesta_value command, struct stored_reply *reply);

#endif
