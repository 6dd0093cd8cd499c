/* Filling sets from stored events and putting them in force, as typed calls of
 * sql/functions/sets/. */
#ifndef LIB_DB_BACKFILL_H
#define LIB_DB_BACKFILL_H

#include "lib/db/sets.h"
#include "lib/pg/session.h"

struct touched_query {
    const char *const *types; /* of aggregates; ends with NULL */
    int64_t after;
    int64_t since; /* up to this position only an aggregate's first event counts */
    int64_t final; /* from db_lock_build(), or 0: it may read this far, even past the horizon */
    int32_t most;
};

struct touched_aggregate {
    const char *type;
    gesta_id id;
};

struct touched_page {
    struct touched_aggregate *list;
    size_t count;
    int64_t reached; /* the position that the page reaches to */
    int64_t last;    /* the log's last position */
};

/* The aggregates that have events in the next stretch of the log. */
gesta_status db_find_touched(const struct db *db, const struct touched_query *query,
                             gesta_arena *arena, struct touched_page *page, int64_t deadline_us,
                             gesta_error *error);

struct build_step {
    struct set_codes building;
    int64_t from, to;     /* positions */
    struct set_keys keys; /* one with a nil hash first drops what its aggregate had in that set */
};

/* Stores the keys and moves the build on. `*is_stored` is false if it was no longer at `from`. */
gesta_status db_put_keys(const struct db *db, const struct build_step *step, bool *is_stored,
                         int64_t deadline_us, gesta_error *error);

/* The rest is the switch-over: one transaction, from db_lock_build() to db_commit_build(). */

struct build_lock {
    struct set_codes building;
    gesta_id secret_check; /* of the secret that is to be in force; nil if nothing will be */
    int32_t hold_ms;       /* how long the server keeps the lock for a silent client */
};

/* Begins the transaction and blocks the writers of the sets' aggregate types, whose events are then
 * final up to position `*final`. Unless `*is_locked`, a commit was in the way and the transaction
 * has been rolled back. */
gesta_status db_lock_build(struct session *session, const struct build_lock *lock, bool *is_locked,
                           int64_t *final, gesta_error *error);

/* Gives waiting aggregates the keys that have come free, and counts the faults that remain. */
gesta_status db_settle_clashes(struct session *session, struct set_codes building, int64_t *faults,
                               gesta_error *error);

/* Has the subscription that keeps an eventual set go on from this position. */
gesta_status db_move_set_subscription(struct session *session, const char *set, int64_t position,
                                      gesta_error *error);

struct enforce_request {
    struct set_codes codes; /* all that the program declares */
    struct secret_checks secrets;
    bool has_faults;
};

/* `*is_enforced` is false if another program has begun to build something else in their place. */
gesta_status db_enforce_sets(struct session *session, const struct enforce_request *request,
                             bool *is_enforced, gesta_error *error);

gesta_status db_commit_build(struct session *session, gesta_error *error);

/* Whether a failure of the calls above means that the server has ended the transaction, as it does
 * after `hold_ms`. */
bool db_lost_build_lock(gesta_status status, const gesta_error *error);

#endif
