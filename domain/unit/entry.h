/* The aggregates in a unit: reading each once, and checking that it exists or does not. */
#ifndef DOMAIN_UNIT_ENTRY_H
#define DOMAIN_UNIT_ENTRY_H

#include "domain/unit/state.h"

/* The entry of a state that the unit gave. For any other pointer it fails the unit, as a misuse of
 * `call`, and gives NULL. */
struct entry *entry_of_state(gesta_unit *unit, const void *state, const char *call);

/* Fails the unit unless the aggregate is as the handler wishes. */
void entry_require(gesta_unit *unit, struct entry *entry, enum wish wish);

/* Settles the keys of the entry's draft, and adds their net change to the changeset. */
gesta_status entry_stage_keys(gesta_unit *unit, struct entry *entry);

/* Puts the aggregate's type and id into `error`, and gives its status. */
static inline gesta_status entry_blame(const struct entry *entry, gesta_error *error)
{
    return aggregate_blame(&entry->draft, error);
}

/* Describes in `error` the refusal to create it. */
gesta_status entry_exists(const struct entry *entry, gesta_error *error);

#endif
