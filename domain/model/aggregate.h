/* An aggregate at one version, with the keys that it holds. It comes in two forms:
 *
 * - A draft belongs to one unit or replay, points into its arena, and has events applied to it.
 * - aggregate_new() copies a draft into one block. That never changes again, so threads can share
 *   it by counting references. */
#ifndef DOMAIN_MODEL_AGGREGATE_H
#define DOMAIN_MODEL_AGGREGATE_H

#include "domain/model/personal.h"

struct held_key {
    gesta_id hash;
    size_t set; /* a place in the aggregate type's sets */
};

struct aggregate {
    const struct aggregate_type *type;
    gesta_id id;
    int64_t version;
    gesta_id head;   /* the id of its last event */
    bool ended;      /* it has had a final event */
    bool forgotten;  /* it has had the event of its own id's erasure */
    bool has_erased; /* some of its texts may be erased */
    /* Those whose plain text has gone into the state, each once. One that an import brought may
     * lack its key, and is then SUBJECT_UNKNOWN. */
    const struct subject *subjects;
    size_t subject_count;
    const void *state;
    const struct held_key *keys;
    size_t key_count;
    size_t replay_cost; /* of the events since the last snapshot, in bytes */
    bool snapshot_due;  /* then `replay_cost` starts again at 0 */
    size_t size;        /* of the block */
    atomic_size_t references;
};

/* Starts a draft where `base` stands, or before the first event if that is NULL. `state` is the
 * draft's own copy. It borrows the base's subjects, and has no keys: see key_set.h. */
static inline void aggregate_start_draft(struct aggregate *draft, const struct aggregate_type *type,
                                         gesta_id id, const struct aggregate *base, void *state)
{
    *draft = (struct aggregate){.type = type, .id = id, .state = state};
    if (!base)
        return;

    draft->version = base->version;
    draft->head = base->head;
    draft->ended = base->ended;
    draft->forgotten = base->forgotten;
    draft->has_erased = base->has_erased;
    draft->subjects = base->subjects;
    draft->subject_count = base->subject_count;
    draft->replay_cost = base->replay_cost;
}

/* Puts the aggregate's type and id into `error`, and gives its status. */
gesta_status aggregate_blame(const struct aggregate *aggregate, gesta_error *error);

/* As value_measure(). GESTA_MISUSE if an apply function left a state that cannot be copied. */
gesta_status state_measure(const struct aggregate_type *type, const void *state, size_t *size,
                           gesta_error *error);

/* Copies a draft with all that it points to. The copy has one reference. */
gesta_status aggregate_new(const struct aggregate *draft, struct aggregate **aggregate,
                           gesta_error *error);

/* NULL unless the subject is among those of the aggregate, which may be NULL. */
const struct subject *aggregate_subject(const struct aggregate *aggregate, gesta_id subject);

/* Both accept NULL. */
struct aggregate *aggregate_retain(struct aggregate *aggregate);
void aggregate_release(struct aggregate *aggregate);

static inline int64_t aggregate_version(const struct aggregate *aggregate)
{
    return aggregate ? aggregate->version : 0;
}

#endif
