/* Changing the keys of a set that a subscription keeps, within that subscription's commit. */
#ifndef LIB_DB_EVENTUAL_SETS_H
#define LIB_DB_EVENTUAL_SETS_H

#include "domain/unit/changeset.h"

/* Makes one change to an aggregate's keys. The unit fails if another aggregate holds a key that it
 * claims, unless that is `loser`, which may be nil. */
gesta_status db_stage_key_change(gesta_unit *unit, const struct change_key *key, gesta_id aggregate,
                                 gesta_id loser);

/* Takes from an aggregate all its keys in one set but the `kept` hashes. */
gesta_status db_stage_keep_keys(gesta_unit *unit, int32_t set_code, gesta_id aggregate,
                                const gesta_id *kept, size_t count);

#endif
