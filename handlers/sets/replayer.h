/* Gives a subscription or a backfill each aggregate as it was at one of its events, with the keys
 * that it then wanted in some sets. A batch goes like this:
 *
 *     replayer_want() for each event, replayer_fetch(), replayer_advance() for each, replayer_end()
 *
 * Its aggregates are fetched together, and kept in a cache of the replayer's own for the next. */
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
    const gesta_type *const *sets; /* their key types, ending with NULL; NULL for states alone */
    struct cache cache;
    gesta_arena arena; /* of the batch, as is the rest */
    struct replayed_aggregate **replayed;
    size_t count;
    struct hashmap by_identity;
};

void replayer_init(struct replayer *replayer, gesta_store *store, const gesta_type *const *sets,
                   size_t cache_bytes);
void replayer_free(struct replayer *replayer);

/* Empties the cache. The log may have changed under it, after a restore for example. */
void replayer_clear(struct replayer *replayer);

/* Adds an aggregate to the batch, to be fetched up to this version. Later calls for the same one
 * are ignored, and so is a type that the domain lacks. */
void replayer_want(struct replayer *replayer, const char *type, gesta_id id, int64_t version);
gesta_status replayer_fetch(struct replayer *replayer, gesta_error *error);

/* Applies the batch's next record. The caller frees the result whatever happens. */
gesta_status replayer_advance(struct replayer *replayer, const gesta_record *record,
                              struct replay_result *result);

/* Whether an aggregate, at its latest version, wants a key of the set. */
gesta_status replayer_wants_key(struct replayer *replayer, gesta_ref aggregate, gesta_id hash,
                                bool *wants, gesta_error *error);

/* Ends a batch. Unless it was `committed`, its events will come again. */
void replayer_end(struct replayer *replayer, bool committed);

#endif
