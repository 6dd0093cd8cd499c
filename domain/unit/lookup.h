/* Look-ups of keys: making the questions and reading the answers, in units and in queries. */
#ifndef DOMAIN_UNIT_LOOKUP_H
#define DOMAIN_UNIT_LOOKUP_H

#include "domain/base/hashmap.h"
#include "domain/model/registry.h"
#include "domain/unit/changeset.h"

#include <gesta/unit.h>

/* Completes a look-up whose kind is set. Its hash is nil if the key has an absent part, which
 * nobody holds. `capacity` counts only for LOOK_MEMBERS. */
gesta_status look_prepare(const struct binding *binding, gesta_value key, size_t capacity,
                          struct look *look, gesta_error *error);

/* Gives a complete look-up its answer, and makes that a condition of the unit's commit. */
void look_ask(gesta_unit *unit, struct look *look);

/* The same without a round trip: unless the unit has asked already, it takes the answer that the
 * look-up comes with. If that is wrong, its commit is a conflict. */
void look_assume(gesta_unit *unit, struct look *look);

/* Equal for those that ask the same. */
struct table_key look_identity(const struct look *look);

/* An empty answer reads as nobody. */
gesta_ref look_owner(const struct binding *binding, const struct look *look);
int64_t look_count(const struct look *look);
size_t look_members(const struct look *look, gesta_id *ids);

#endif
