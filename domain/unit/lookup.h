/* Look-ups of keys: making the questions and reading the answers, in units and in queries. */
#ifndef DOMAIN_UNIT_LOOKUP_H
#define DOMAIN_UNIT_LOOKUP_H

#include "domain/base/hashmap.h"
#include "domain/model/registry.h"
#include "domain/unit/changeset.h"

#include <gesta/unit.h>

/* Completes a look-up whose kind is set. Its hash is nil if the key has an absent part, which
 * nobody holds. `capacity` counts only for LOOKUP_MEMBERS. */
gesta_status lookup_prepare(const struct binding *binding, gesta_value key, size_t capacity,
                            struct lookup *lookup, gesta_error *error);

/* Gives a complete look-up its answer, and makes that a condition of the unit's commit. */
void lookup_ask(gesta_unit *unit, struct lookup *lookup);

/* Has the host fetch a complete look-up along with the next read that has to wait. */
void lookup_prefetch(gesta_unit *unit, const struct lookup *lookup);

/* As lookup_ask() without a round trip: unless the unit has asked already, it takes the answer that
 * the look-up comes with. If that is wrong, its commit is a conflict. */
void lookup_assume(gesta_unit *unit, struct lookup *lookup);

/* Equal for those that ask the same. */
struct hashmap_key lookup_identity(const struct lookup *lookup);

/* An empty answer reads as nobody. */
gesta_ref lookup_owner(const struct binding *binding, const struct lookup *lookup);
int64_t lookup_count(const struct lookup *lookup);
size_t lookup_members(const struct lookup *lookup, gesta_id *ids);

#endif
