/* A commit across stores that is under way, and its last phase: ending the prepared branches. */
#ifndef HANDLERS_TWOPHASE_TRANSACTION_H
#define HANDLERS_TWOPHASE_TRANSACTION_H

#include "handlers/twophase/coordinator.h"
#include "handlers/twophase/participant.h"
#include "lib/db/twophase.h"

enum {
    CLEANUP_US = 2000000 /* for ending what was prepared, even past the deadline */
};

struct transaction {
    gesta_coordinator *coordinator;
    struct participant participants[GESTA_MAX_STORES];
    size_t count;
    struct global_transaction global; /* new for each try at preparing */
    int64_t deadline_us;
};

static inline struct branch transaction_branch(const struct transaction *transaction,
                                               const struct participant *participant)
{
    return (struct branch){participant->store->plan.store, transaction->global};
}

static inline const struct db *transaction_decider(const struct transaction *transaction)
{
    return &transaction->coordinator->stores[0]->db;
}

/* Rolls back what is prepared. A participant that cannot be reached is left to recovery, and its
 * `error` says why. */
void transaction_abort(struct transaction *transaction);

/* Commits what is prepared, once the decision to do so is stored. GESTA_OK once every store shows
 * the commit and would after a failover too; else GESTA_UNKNOWN, and recovery will finish it. */
gesta_status transaction_commit(struct transaction *transaction, gesta_error *error);

#endif
