/* A unit's claims of unique keys, and what a handler's caller is told when one is taken. */
#ifndef DOMAIN_UNIT_CLAIMS_H
#define DOMAIN_UNIT_CLAIMS_H

#include "domain/unit/state.h"

/* Adds the refusal of a claim in the unit's changeset to its failures. */
void unit_taken(gesta_unit *unit, const struct change_key *claim);

/* Refuses a unit in which two aggregates claim one key. */
void claims_check_within_unit(gesta_unit *unit);

/* Looks up the claims of a unit that has failed, and so will not be committed, to list those that
 * are taken. */
void claims_list_taken(gesta_unit *unit);

#endif
