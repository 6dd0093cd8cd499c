/* Finding what is wrong with the keys in sets, as typed calls of sql/functions/sets/.
 * handlers/sets/faults.h explains clashes and placeholders. */
#ifndef LIB_DB_SET_FAULTS_H
#define LIB_DB_SET_FAULTS_H

#include "lib/db/sets.h"

/* Counts clashes and placeholders. */
gesta_status db_count_set_faults(const struct db *db, struct set_codes codes, int64_t *count,
                                 int64_t deadline_us, gesta_error *error);

/* The page of placeholders after this hash, which is nil at first. An empty page is the end. */
gesta_status db_find_placeholders(const struct db *db, struct set_codes codes, gesta_id after,
                                  gesta_arena *arena, struct set_keys *page, int64_t deadline_us,
                                  gesta_error *error);

struct clash {
    struct set_key waiter, holder;
    const char *holder_type;
};

struct clashes {
    struct clash *list;
    size_t count;
};

/* The page of clashes after this waiter, which is zeroed at first. An empty page is the end. */
gesta_status db_list_clashes(const struct db *db, struct set_codes codes, struct set_key after,
                             gesta_arena *arena, struct clashes *page, int64_t deadline_us,
                             gesta_error *error);

/* The aggregates that wait for any of these keys. */
gesta_status db_find_waiting(const struct db *db, const gesta_id *hashes, size_t count,
                             gesta_arena *arena, struct set_keys *waiters, int64_t deadline_us,
                             gesta_error *error);

/* The aggregates that wait for one key, in the order in which they would get it. */
gesta_status db_find_heirs(const struct db *db, gesta_id hash, gesta_arena *arena,
                           struct set_keys *heirs, int64_t deadline_us, gesta_error *error);

/* What one aggregate holds in one set. */
struct held_keys {
    int32_t code;
    gesta_id aggregate;
    int64_t version;        /* 0 if it has no events */
    bool is_behind;         /* the set is eventual, and has yet to handle some of those events */
    const gesta_id *hashes; /* in order */
    size_t hash_count;
};

struct audit_page {
    struct held_keys *list;
    size_t count;
    gesta_id last; /* the id that the page reaches to */
};

/* Reads a page of the aggregates whose ids are `start` or greater, in one snapshot. */
gesta_status db_audit_sets(const struct db *db, struct set_codes codes, gesta_id start,
                           gesta_arena *arena, struct audit_page *page, int64_t deadline_us,
                           gesta_error *error);

/* A key on which a set differs from an aggregate's replay to `version`. */
struct key_difference {
    const char *aggregate_type;
    gesta_id aggregate;
    int64_t version;
    gesta_id hash;
};

/* What has happened that may account for it. */
struct key_explanation {
    const char *holder_type; /* of the key's present holder; NULL if it has none */
    gesta_id holder;
    bool is_erased;  /* an erasure has reached the aggregate since */
    bool may_change; /* the aggregate has changed since, or a sent command may change it */
};

gesta_status db_explain_key(const struct db *db, const struct key_difference *difference,
                            gesta_arena *arena, struct key_explanation *explanation,
                            int64_t deadline_us, gesta_error *error);

#endif
