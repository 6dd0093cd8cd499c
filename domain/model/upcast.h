/* Reading events that are stored under names which a domain no longer writes. */
#ifndef DOMAIN_MODEL_UPCAST_H
#define DOMAIN_MODEL_UPCAST_H

#include "domain/model/registry.h"

/* The type to decode a stored name as, or NULL. `*former` is NULL unless the name is an old one. */
const gesta_type *upcast_stored_type(const struct aggregate_type *type, const char *name,
                                     const struct former **former);

/* Turns an event that has just been decoded into a current one. `former` may be NULL. */
gesta_status upcast_run(gesta_arena *arena, const struct former *former, gesta_value *event,
                        gesta_error *error);

/* The current name for an old one; NULL for any other. */
const char *upcast_successor(const struct aggregate_type *type, const char *name);

/* The stored names that read as a current event type: its own first, and NULL last. NULL when out
 * of memory. */
const char *const *upcast_stored_names(gesta_arena *arena, const struct aggregate_type *type,
                                       const gesta_type *event);

#endif
