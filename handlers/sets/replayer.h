/* Aggregates as they were at each event that a subscription or a backfill deals with, with the keys
 * that they then wanted in some sets. Those of a batch are fetched together, and kept for the next
 * in a cache. */
#ifndef HANDLERS_SETS_REPLAYER_H
#define HANDLERS_SETS_REPLAYER_H

#include "handlers/store/store.h"

struct past {
    const struct aggregate *type;
    gesta_id id;
    int64_t wanted;       /* the version to fetch up to */
    struct image *image;  /* NULL before its first event */
    gesta_error *failure; /* why it cannot be replayed */
};

struct history {
    gesta_store *store;
    const gesta_type *const *sets; /* their key types, ending with NULL; or NULL */
    struct cache cache;
    gesta_arena arena; /* of the batch, as is the rest */
    struct past **pasts;
    size_t count;
    struct table by_identity;
};

void history_init(struct history *history, gesta_store *store, const gesta_type *const *sets,
                  size_t cache_bytes);
void history_free(struct history *history);

/* Forgets all, since the log may not be the one that it was. */
void history_clear(struct history *history);

/* Begins a batch. Of the versions that an aggregate is wanted at, the first counts. A type that
 * the domain lacks is ignored. */
void history_want(struct history *history, const char *type, gesta_id id, int64_t version);
gesta_status history_fetch(struct history *history, gesta_error *error);

/* Applies the batch's next record in `unit`, which the caller frees whatever happens. Its first
 * entry then has the state, and its changeset the change of keys. */
gesta_status history_advance(struct history *history, const gesta_record *record, gesta_unit *unit,
                             gesta_value *event);

/* Whether an aggregate, as it is by now, wants a key of the set. */
gesta_status history_wants_key(struct history *history, gesta_ref aggregate, gesta_id hash,
                               bool *wants, gesta_error *error);

/* Ends a batch. Unless it was `committed`, its events will come again. */
void history_end(struct history *history, bool committed);

#endif
