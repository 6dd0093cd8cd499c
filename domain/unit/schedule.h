/* The commands that a unit sends and cancels. Each is a statement of its changeset. */
#ifndef DOMAIN_UNIT_SCHEDULE_H
#define DOMAIN_UNIT_SCHEDULE_H

#include "domain/model/internal_command.h"
#include "domain/unit/state.h"

#include <gesta/send.h>

#define LONGEST_DELAY_MS (1000LL * 365 * 24 * 60 * 60 * 1000)

/* Gives the command's handler, and fails the unit unless it has one and is a valid value. */
const struct command *unit_admit_sent(gesta_unit *unit, gesta_value command);

/* gesta_send() for a command that need have no handler. */
gesta_status send_stage(gesta_unit *unit, gesta_value command, const gesta_schedule *schedule,
                        uint32_t queue, gesta_id *id);

/* gesta_cancel() for a name that may be a saga's. */
gesta_status send_cancel(gesta_unit *unit, const char *name);

/* Once the handler has run: a name that may have been made of personal data is stored only as its
 * hash. */
void send_withhold_names(gesta_unit *unit);

#endif
