/* Forgetting subjects in a unit. The events that this leaves are described in
 * domain/model/erasure.h.
 *
 * The aggregates that have a subject's data, its holders, are a look-up. The commit checks that
 * again under the subject's lock, which every writer of their data holds shared, so none is missed.
 *
 * A holder with keys is replayed in the unit, as it will read afterwards: see redact.h. The others
 * are only locked, and get their events from sql/functions/erasure/forget_subject.sql. */
#ifndef DOMAIN_ERASURE_FORGET_H
#define DOMAIN_ERASURE_FORGET_H

#include "domain/erasure/holder.h"

/* Takes in an erasure's event from another store, as it is. `entry` is its aggregate, which may get
 * no other kind of event in this unit afterwards, or NULL for the subject's own stream. */
gesta_status erasure_import(gesta_unit *unit, struct entry *entry, const gesta_record *record);

/* For an import whose events will follow. */
gesta_status erasure_destroy_key(gesta_unit *unit, gesta_id subject);

#endif
