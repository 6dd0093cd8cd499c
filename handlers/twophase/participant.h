/* One store's share of a transaction across stores, once it may be prepared. */
#ifndef HANDLERS_TWOPHASE_PARTICIPANT_H
#define HANDLERS_TWOPHASE_PARTICIPANT_H

#include "handlers/store/store.h"

/* See sql/functions/twophase/in_doubt.sql. */
struct global_transaction {
    gesta_id id;
    gesta_store *decider;
    int64_t fence;
};

/* The statement `verb` for a store's share: "PREPARE TRANSACTION", say. NULL when out of memory. */
const char *branch_sql(gesta_arena *arena, const char *verb, const gesta_store *store,
                       struct global_transaction global);

/* The job that commits or rolls back a share, and whether that has come to pass, now or before. */
struct job *branch_ending(const gesta_store *store, struct global_transaction global, bool commits);
bool branch_has_ended(const struct job *job);

/* The columns of sql/functions/twophase/in_doubt.sql. */
enum {
    BRANCH_ID,
    BRANCH_DECIDER,
    BRANCH_FENCE,
    BRANCH_SINCE
};

/* The job that calls sql/functions/twophase/durably_in_doubt.sql, and whether its answer has this
 * share. */
struct job *branch_list_prepared(const gesta_store *store);
bool branch_is_listed(const struct job *roll_call, struct global_transaction global);

/* GESTA_UNKNOWN for a commit that is decided, but that a store may not show yet. `cause` may be
 * clear. */
gesta_status branch_not_shown(const gesta_error *cause, gesta_error *error);

enum decision {
    DECISION_NONE,
    DECISION_COMMIT,
    DECISION_ABORT
};

/* As sql/functions/twophase/decide_transaction.sql. */
gesta_status global_decide(struct global_transaction global, const char *participants,
                           bool unless_alive, int64_t deadline_us, enum decision *decision,
                           gesta_error *error);

/* A JSON array. NULL when out of memory. */
const char *json_of_stores(gesta_arena *arena, gesta_store *const *stores, size_t count);

#endif
