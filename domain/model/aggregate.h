/* An aggregate at one version, with the keys that it holds: one block, shared between threads by
 * counting references. Nothing changes an image once it is shared. */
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
    bool ended;      /* that event is final */
    bool forgotten;  /* it has had the event of its own id's erasure */
    bool has_erased; /* some of its texts may be erased */
    /* Those whose plain text has gone into the state, each once. One that an import brought may
     * lack its key, and is then SUBJECT_UNKNOWN. */
    const struct subject *subjects;
    size_t subject_count;
    const void *state;
    const struct held_key *keys;
    size_t key_count;
    size_t replay_cost; /* of the events since the last snapshot, from event_replay_cost() */
    bool snapshot_due;  /* then `replay_cost` starts again at 0 */
    size_t size;        /* of the block */
    atomic_size_t references;
};

static inline size_t event_replay_cost(size_t event_bytes)
{
    return event_bytes + 100;
}

/* As value_measure(). GESTA_MISUSE if an apply function left a state that cannot be copied. */
gesta_status state_measure(const struct aggregate_type *type, const void *state, size_t *size,
                           gesta_error *error);

/* Measures and copies `model`, its state and its keys. The image has one reference. */
gesta_status aggregate_new(const struct aggregate *model, struct aggregate **aggregate,
                           gesta_error *error);

/* NULL unless the subject is among those of the image, which may be NULL. */
const struct subject *aggregate_subject(const struct aggregate *aggregate, gesta_id subject);

/* Both accept NULL. */
struct aggregate *aggregate_retain(struct aggregate *aggregate);
void aggregate_release(struct aggregate *aggregate);

static inline int64_t aggregate_version(const struct aggregate *aggregate)
{
    return aggregate ? aggregate->version : 0;
}

#endif
