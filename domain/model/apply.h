/* The one place where an event changes an aggregate. Emitting, importing, loading, backfilling and
 * redacting all come here, so a handler sees the same whichever of them runs it. Only
 * state_check.h calls an apply function too, on a copy of the state that it then compares. */
#ifndef DOMAIN_MODEL_APPLY_H
#define DOMAIN_MODEL_APPLY_H

#include "domain/model/key_set.h"

/* The event that follows on a draft's last, as its handlers will see it. */
static inline gesta_event aggregate_next_event(const struct aggregate *draft, gesta_value body,
                                               gesta_id id)
{
    return (gesta_event){.body = body,
                         .aggregate_id = draft->id,
                         .version = draft->version + 1,
                         .state = draft->state,
                         .aggregate = draft->type->state,
                         .id = id};
}

/* Applies an event of one of the aggregate's current types, or of an erasure, and runs its set
 * handlers unless `keys` is NULL. The state may point into the event and into `arena` afterwards.
 * `stored_bytes` is the size of the event's JSON. */
gesta_status aggregate_apply(struct aggregate *draft, const gesta_event *event, size_t stored_bytes,
                             gesta_arena *arena, struct key_set *keys, gesta_error *error);

#endif
