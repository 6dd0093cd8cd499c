/* Rebuilding an aggregate from stored events, in memory that follows the size of its state and not
 * the length of its history. */
#ifndef DOMAIN_MODEL_REPLAY_H
#define DOMAIN_MODEL_REPLAY_H

#include "domain/model/exposure.h"
#include "domain/model/key_set.h"

#include <gesta/raw.h>

struct replay {
    struct aggregate now; /* a draft */
    gesta_arena arena;
    struct key_set *keys; /* of `now`, for set handlers to keep; or NULL. Set it after the start. */
    struct exposure subjects; /* those of `now` */
    gesta_value last;
    size_t compact_at_bytes;
};

/* Starts, or starts again, from `base`: from a blank state if that is NULL. Zero it first. */
gesta_status replay_start(struct replay *replay, const struct aggregate_type *type, gesta_id id,
                          const struct aggregate *base, gesta_error *error);

/* Reads a stored event, as a current type. GESTA_INCOMPATIBLE if its type is unknown or it does not
 * decode. */
gesta_status replay_decode(const struct binding *binding, gesta_arena *arena,
                           const struct aggregate_type *type, const gesta_record *record,
                           gesta_value *event, gesta_error *error);

/* Decodes and applies the next event. `replay->last` then has it, until the next call. */
gesta_status replay_event(const struct binding *binding, struct replay *replay,
                          const gesta_record *record, gesta_error *error);

void replay_free(struct replay *replay);

#endif
