/* Changing events. Stored events are never rewritten: they are read as the current types.
 *
 *     change                  how
 *     a field is renamed      .was = "old_name"
 *     a field is new          .fallback = "JSON", or make it an optional or a list
 *     a type is renamed       gesta_event_was()
 *     anything else           a new type with a name of its own, and gesta_upcast()
 *
 * Apply functions, set handlers, listeners and readers of the log then see only current types. A
 * gesta_record stays as it is stored. These are wiring calls: see domain.h. */
#ifndef GESTA_UPCAST_H
#define GESTA_UPCAST_H

#include <gesta/domain.h>

/* Fills in `to`, which starts as zeros with "" in each text that is not optional. Like an apply
 * function it must depend on nothing else and cannot fail, and it may keep pointers into `from`,
 * into `arena` and to constants. If you change what it gives, see gesta_revision(). */
typedef void gesta_upcaster(void *to, const void *from, gesta_arena *arena);

/* Turns stored events of `old_type` into `new_type` as they are read. `new_type` is a current event
 * of the aggregate, or the `old_type` of an earlier call, so wire a chain from its newest end. An
 * old type is not listed in gesta_aggregate(), and cannot be emitted. */
GESTA_API void gesta_upcast(gesta_domain *domain, const gesta_type *aggregate,
                            const gesta_type *old_type, const gesta_type *new_type,
                            gesta_upcaster *upcaster);

/* Reads stored events that are named `old_name` as `event`, which is a current or an old type. The
 * name is copied. */
GESTA_API void gesta_event_was(gesta_domain *domain, const gesta_type *aggregate,
                               const gesta_type *event, const char *old_name);

#endif
