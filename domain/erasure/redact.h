/* What an erasure does to the aggregates that have keys, or that a listener at flush wants to see.
 *
 * Nothing stored says which key was made of which text. So each such aggregate is replayed from its
 * first event with the texts erased, as any later backfill or check will replay it, and ends up
 * with the keys that this gives. But it claims no key of a constraint, so that none can refuse an
 * erasure. */
#ifndef DOMAIN_ERASURE_REDACT_H
#define DOMAIN_ERASURE_REDACT_H

#include "domain/unit/state.h"

/* Brings those aggregates into the unit, and gives each its events, its new state and its keys. */
gesta_status redact_holders(gesta_unit *unit);

#endif
