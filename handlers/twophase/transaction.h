/* One try at a commit across stores: its parties, and the jobs that go to all of them at once. */
#ifndef HANDLERS_TWOPHASE_TRANSACTION_H
#define HANDLERS_TWOPHASE_TRANSACTION_H

#include "handlers/twophase/coordinator.h"
#include "handlers/twophase/participant.h"

enum {
    TIDY_US = 2000000 /* for ending what was prepared, even past the deadline */
};

struct participant {
    struct repository *repository;
    gesta_store *store;
    struct completion_queue completions;
    struct job *job;    /* of the phase at hand; NULL if it has none, or it is gone */
    struct job *commit; /* between tries */
    bool is_prepared, may_be_prepared;
    gesta_error error; /* why the job is gone */
};

struct round {
    gesta_coordinator *coordinator;
    struct participant participants[GESTA_MAX_STORES];
    size_t count;
    struct global_transaction global;
    int64_t deadline_us;
};

/* Takes a job, which is NULL if memory ran out, and does not wait for it. */
void participant_send(struct participant *participant, struct job *job, int64_t deadline_us);

/* Waits for the party's job. If there is no answer, the job is gone and `error` says why. */
void participant_await(struct participant *participant, int64_t deadline_us);

bool participant_has_passed(const struct participant *participant);

/* Rolls back what is prepared. A party that cannot be reached is left to recovery, and its `error`
 * says why. */
void round_abort(struct round *round);

/* Commits what is prepared, after the decision to. GESTA_OK once every store shows the commit and
 * would after a failover too; else GESTA_UNKNOWN, and recovery will finish it. */
gesta_status round_commit(struct round *round, gesta_error *error);

/* Has recovery take over whatever was begun under this round's fence. */
void round_disown(const struct round *round);

#endif
