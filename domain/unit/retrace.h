/* Replaying stored events through the set handlers, for the keys that an aggregate wants as well as
 * its state. The events are emitted anew in a unit that is never committed, so that the handlers
 * see just what they would see in a flush. */
#ifndef DOMAIN_UNIT_RETRACE_H
#define DOMAIN_UNIT_RETRACE_H

#include "domain/unit/unit.h"

struct retrace {
    const struct binding *binding;
    const struct aggregate_type *type;
    gesta_id id;
    const gesta_type *const *sets; /* the key types to work out, ending with NULL; or NULL */
    struct subject_ids erased;     /* read as forgotten, although the records have their keys */
};

/* Moves `*image`, which is NULL before the first event, on over one or more records. It works in
 * `unit`, which the caller frees whatever happens. The unit's first entry then has the state, its
 * changeset the change of keys, and `*event` is the last event. */
gesta_status retrace_in(gesta_unit *unit, const struct retrace *retrace,
                        struct aggregate **aggregate, const gesta_record *records, size_t count,
                        gesta_value *event);

/* The same for the image alone, with the keys of all the sets that commits keep. `sets` is ignored,
 * and there may be no records. */
gesta_status retrace_inline(struct retrace retrace, struct aggregate **aggregate,
                            const gesta_record *records, size_t count, gesta_error *error);

#endif
