/* The list of all that failed in a unit, kept for a caller who asks for it. */
#ifndef DOMAIN_UNIT_FAILURE_H
#define DOMAIN_UNIT_FAILURE_H

#include "domain/unit/unit.h"

/* Lists a failure, if the unit is thorough. */
void failure_list(gesta_unit *unit, const gesta_error *failure);

/* Lists it, and fails the unit with it unless that has failed already. */
void failure_add(gesta_unit *unit, const gesta_error *failure);

/* Hands the list over, once `unit->error` is final. `to` may be NULL. */
void failure_hand_over(gesta_unit *unit, gesta_failures *to);

#endif
