/* Prepared transactions and their decisions, as typed calls of sql/functions/twophase/.
 * handlers/twophase/commit.c explains the protocol. */
#ifndef LIB_DB_TWOPHASE_H
#define LIB_DB_TWOPHASE_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

#include <gesta/time.h>

struct job;

/* A transaction across stores. */
struct global_transaction {
    gesta_id id;
    gesta_id decider; /* the store that holds its decision */
    int64_t fence;    /* of its coordinator's lease there */
};

/* One store's prepared transaction within a global one. The user docs call it a share. */
struct branch {
    gesta_id store;
    struct global_transaction global;
};

/* Fails unless the store can take part in a global transaction. */
gesta_status db_check_prepare(const struct db *db, int64_t deadline_us, gesta_error *error);

/* Makes a commit's job prepare its transaction as this branch, instead of committing it. */
void db_prepare_as(struct job *commit, struct branch branch);

enum branch_end {
    BRANCH_ENDED,
    BRANCH_ENDED_BEFORE, /* by an earlier try or another process, which had the same decision */
    BRANCH_BEING_ENDED,  /* by another process, right now */
    BRANCH_NOT_ENDED
};

/* The job that commits or rolls back a branch, or NULL when out of memory; and what its answer
 * means. With `is_news`, workers are notified of the commit. */
struct job *db_end_branch_job(struct branch branch, bool commits, bool is_news);
enum branch_end db_branch_end_of(const struct job *job);

/* Runs that job. It gives GESTA_OK whenever the store has answered; `error` is also set if the
 * answer is BRANCH_NOT_ENDED. */
gesta_status db_end_branch(const struct db *db, struct branch branch, bool commits,
                           enum branch_end *end, int64_t deadline_us, gesta_error *error);

struct prepared_branch {
    struct global_transaction global;
    gesta_time since;
};

struct prepared_branches {
    struct prepared_branch *list; /* the oldest first */
    size_t count;
};

/* The store's prepared branches. */
gesta_status db_list_prepared(const struct db *db, gesta_arena *arena,
                              struct prepared_branches *prepared, int64_t deadline_us,
                              gesta_error *error);

/* The same, but it waits for any synchronous standby. So a branch that it does not list has ended
 * there too, and no failover brings it back. */
gesta_status db_list_prepared_durably(const struct db *db, gesta_arena *arena,
                                      struct prepared_branches *prepared, int64_t deadline_us,
                                      gesta_error *error);

/* That as a job, or NULL when out of memory; and whether its answer lists a transaction's branch.
 */
struct job *db_list_prepared_durably_job(const struct db *db);
bool db_job_lists(const struct job *job, gesta_id transaction);

enum decision {
    DECISION_NONE,
    DECISION_COMMIT,
    DECISION_ABORT
};

/* Each of these proposes a decision to the decider, and gives the one that stands: the first that
 * was proposed. It is durable. On failure it is DECISION_NONE. */
gesta_status db_propose_commit(const struct db *decider, gesta_id transaction,
                               const gesta_id *stores, size_t count, enum decision *decision,
                               int64_t deadline_us, gesta_error *error);
gesta_status db_propose_abort(const struct db *decider, gesta_id transaction,
                              enum decision *decision, int64_t deadline_us, gesta_error *error);

/* This one proposes nothing while the coordinator holds its lease, so there may be no decision. */
gesta_status db_propose_abort_if_dead(const struct db *decider, struct global_transaction global,
                                      enum decision *decision, int64_t deadline_us,
                                      gesta_error *error);

/* Decisions that db_sweep_decisions() may delete. */
struct old_decisions {
    const char *ids; /* opaque, and NULL if there are none */
};

/* Some decisions to commit that are a minute old, and concern no other stores than these. */
gesta_status db_find_old_decisions(const struct db *decider, const gesta_id *stores, size_t count,
                                   gesta_arena *arena, struct old_decisions *old,
                                   int64_t deadline_us, gesta_error *error);

/* Deletes them, except those of the `unfinished` transactions, and dead coordinators' leases. */
gesta_status db_sweep_decisions(const struct db *decider, struct old_decisions old,
                                const gesta_id *unfinished, size_t count, int64_t deadline_us,
                                gesta_error *error);

/* Waits until any synchronous standby has all that the store has committed. */
gesta_status db_await_standbys(const struct db *db, int64_t deadline_us, gesta_error *error);

/* Whether a token was stored before the upgrade to format 2. */
gesta_status db_is_format_1_token(const struct db *db, gesta_id token, bool *is_format_1,
                                  int64_t deadline_us, gesta_error *error);

#endif
