/* Catching code that changes a state other than by an event. A handler's state is const, but C lets
 * it write through the state's pointers, as by sorting a list in place. Such a state must never
 * reach the cache or a snapshot, where it would differ from a replay for good.
 *
 * So a unit keeps a shadow of each state that it changes: a second copy, to which it applies second
 * copies of the events, and which no handler sees. The two must be equal in the end. */
#ifndef DOMAIN_MODEL_STATE_CHECK_H
#define DOMAIN_MODEL_STATE_CHECK_H

#include "domain/model/aggregate.h"

/* Whether a state of this type has a list, an optional or a `char *`. Lists count even if they are
 * const, since their apply functions get into the habit of casting that away. */
bool state_needs_shadow(const gesta_type *state);

/* Applies a copy of the event to `*shadow`, which it first copies from `base`, or from the blank
 * state, if it is NULL. `arena` records a lack of memory. */
void state_apply_to_shadow(const struct aggregate_type *type, const struct aggregate *base,
                           gesta_value event, gesta_arena *arena, void **shadow);

/* GESTA_MISUSE, with the field and the cure, unless `state` equals `replayed`, which only the apply
 * function has had. One of the two has been measured. */
gesta_status state_check_replay(const struct aggregate_type *type, gesta_id id, const void *state,
                                const void *replayed, gesta_error *error);

#endif
