/* Replaying stored events through the set handlers, for the keys that an aggregate wants as well as
 * its state. A load has no need of this: it reads the keys from the store. */
#ifndef DOMAIN_MODEL_REPLAY_KEYS_H
#define DOMAIN_MODEL_REPLAY_KEYS_H

#include "domain/model/erasure.h"
#include "domain/model/replay.h"

/* Which aggregate to replay, and what to work out. */
struct replay_plan {
    const struct binding *binding;
    const struct aggregate_type *type;
    gesta_id id;
    const gesta_type *const *sets; /* key types, ending with NULL; NULL for all but eventual sets */
    bool is_keyless;               /* no set handler runs */
    struct subject_ids erased;     /* read as forgotten, although the records have their keys */
};

/* What some events did to an aggregate. */
struct replay_result {
    struct replay replay;       /* with the state and the last event */
    struct change_key *changes; /* the net change of its keys */
    size_t change_count;
    gesta_arena arena;
    gesta_error error;
};

/* Replaces `*aggregate`, which is NULL before the first event, by what it is after one or more
 * records. After a failure, which is in `result->error`, it stays as it was. Free the result
 * whatever happens. */
gesta_status replay_records(struct replay_result *result, const struct replay_plan *plan,
                            struct aggregate **aggregate, const gesta_record *records,
                            size_t count);
void replay_result_free(struct replay_result *result);

/* The same for the aggregate alone. There may be no records. */
gesta_status replay_with_keys(struct replay_plan plan, struct aggregate **aggregate,
                              const gesta_record *records, size_t count, gesta_error *error);

#endif
