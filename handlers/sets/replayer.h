/* Aggregates as they were at each event that a subscription or a backfill deals with, with the keys
 * that they then wanted in some sets. Those of a batch are fetched together, and kept for the next
 * in a cache. */
#ifndef HANDLERS_SETS_REPLAYER_H
#define HANDLERS_SETS_REPLAYER_H

#include "domain/model/replay_keys.h"
#include "handlers/store/store.h"

struct replayed_aggregate {
    const struct aggregate_type *type;
    gesta_id id;
    int64_t wanted;              /* the version to fetch up to */
    struct aggregate *aggregate; /* NULL before its first event */
    gesta_error *failure;        /* why it cannot be replayed */
};

struct replayer {
    gesta_store *store;
    const gesta_type *const *sets; /* their key types, ending with NULL; or NULL */
    struct cache cache;
    gesta_arena arena; /* of the batch, as is the rest */
    struct replayed_aggregate **replayed;
    size_t count;
    struct hashmap by_identity;
};

void replayer_init(struct replayer *replayer, gesta_store *store, const gesta_type *const *sets,
                   size_t cache_bytes);
void replayer_free(struct replayer *replayer);

/* Forgets all, since the log may not be the one that it was. */
void replayer_clear(struct replayer *replayer);

/* Begins a batch. Of the versions that an aggregate is wanted at, the first counts. A type that
 * the domain lacks is ignored. */
void replayer_want(struct replayer *replayer, const char *type, gesta_id id, int64_t version);
gesta_status replayer_fetch(struct replayer *replayer, gesta_error *error);

/* Applies the batch's next record. The caller frees the result whatever happens. */
gesta_status replayer_advance(struct replayer *replayer, const gesta_record *record,
                              struct replay_result *result);

/* Whether an aggregate, as it is by now, wants a key of the set. */
gesta_status replayer_wants_key(struct replayer *replayer, gesta_ref aggregate, gesta_id hash,
                                bool *wants, gesta_error *error);

/* Ends a batch. Unless it was `committed`, its events will come again. */
void replayer_end(struct replayer *replayer, bool committed);

#endif
