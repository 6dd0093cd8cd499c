/* Checking and completing an imported event, with or without a domain. */
#ifndef DOMAIN_IMPORT_IMPORTED_H
#define DOMAIN_IMPORT_IMPORTED_H

#include "domain/base/arena.h"
#include "domain/model/origin.h"

#include <gesta/raw.h>

/* Whether the name of an aggregate type or an event type is one that only the library may give. */
bool imported_is_reserved(const char *type);

/* GESTA_INVALID unless the record is within every limit, and its JSON is JSON. */
gesta_status imported_check(const gesta_record *record, gesta_error *error);

/* Gives an erasure's event what it implies, and may have come without: its subject's destroyed key,
 * and in the subject's own stream the only version that there is. */
gesta_status imported_complete_erasure(gesta_arena *arena, gesta_record *record,
                                       gesta_error *error);

/* Marks the event as history: see domain/model/origin.h. */
gesta_status imported_mark_handled(gesta_arena *arena, gesta_record *record, gesta_error *error);

/* GESTA_REFUSED, with the cure, for an import that has not been told whether listeners may act. */
gesta_status imported_refuse_effects(const char *listener, gesta_error *error);

#endif
