/* How a unit fails: with its first error, and with a list of all for a caller who asks for it. */
#ifndef DOMAIN_UNIT_FAILURE_H
#define DOMAIN_UNIT_FAILURE_H

#include "domain/unit/state.h"

/* Fail the unit, unless it has failed already, and give its status. The first takes what a user's
 * handler returned, and does nothing for GESTA_OK. */
gesta_status unit_accept(gesta_unit *unit, gesta_status returned, const char *handled);
gesta_status unit_fail(gesta_unit *unit, gesta_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a failure that `failure` describes. */
void unit_take_failure(gesta_unit *unit, const gesta_error *failure);

/* Whether the unit can go on. Using it after its flush fails it. */
bool unit_is_open(gesta_unit *unit);

/* Whether it should still ask its host for what the handler reads. */
bool unit_may_read(gesta_unit *unit);

/* Fails the unit unless it has room for `more` aggregates, look-ups or added keys. */
bool unit_has_room(gesta_unit *unit, size_t more);

/* Lists a failure, if the unit collects them. */
void failure_list(gesta_unit *unit, const gesta_error *failure);

/* Lists it, and fails the unit with it unless that has failed already. */
void failure_add(gesta_unit *unit, const gesta_error *failure);

/* Hands the list over, once `unit->error` is final. `to` may be NULL. */
void failure_hand_over(gesta_unit *unit, gesta_failures *to);

#endif
