/* Checking and recording the shapes of a domain's events when a store opens.
 *
 * A shape is the layout of an event type's JSON. A fence is a row of set_registry whose code a
 * commit must know in order to write an aggregate type; replacing it locks out the programs that
 * are running. */
#ifndef HANDLERS_SETS_SHAPES_H
#define HANDLERS_SETS_SHAPES_H

#include "handlers/store/store.h"

/* Changes nothing in the store. GESTA_INCOMPATIBLE if the domain could not read stored events.
 * If `*are_recorded`, then `fences`, which has a zero for each aggregate type, has been given the
 * codes that the store's commits must know. */
gesta_status shapes_check(gesta_store *store, int32_t *fences, bool *are_recorded,
                          gesta_error *error);

/* Checks again, records the shapes, shuts out the programs that cannot run beside this one, and
 * fills in `fences`. */
gesta_status shapes_record(gesta_store *store, int32_t *fences, gesta_error *error);

#endif
