/* Adding an event to a unit: checking it, staging it, applying it, and telling the listeners at
 * flush. gesta_emit() does that for a handler. */
#ifndef DOMAIN_UNIT_EMIT_H
#define DOMAIN_UNIT_EMIT_H

#include "domain/unit/state.h"

/* Adds an event from another store. `record` is stored as it is, already encrypted, and `event` is
 * what it decodes to. */
gesta_status emit_imported(gesta_unit *unit, struct entry *entry, gesta_value event,
                           const gesta_record *record);

#endif
