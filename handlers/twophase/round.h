/* One try at a commit across stores: its parties, and the jobs that go to all of them at once. */
#ifndef HANDLERS_TWOPHASE_ROUND_H
#define HANDLERS_TWOPHASE_ROUND_H

#include "handlers/twophase/coordinator.h"
#include "handlers/twophase/participant.h"

enum {
    TIDY_US = 2000000 /* for ending what was prepared, even past the deadline */
};

struct party {
    struct repository *repository;
    gesta_store *store;
    struct inbox inbox;
    struct job *job;    /* of the phase at hand; NULL if it has none, or it is gone */
    struct job *commit; /* between tries */
    bool is_prepared, may_be_prepared;
    gesta_error error; /* why the job is gone */
};

struct round {
    gesta_coordinator *coordinator;
    struct party parties[GESTA_MAX_STORES];
    size_t count;
    struct joint joint;
    int64_t deadline_us;
};

/* Takes a job, which is NULL if memory ran out, and does not wait for it. */
void party_send(struct party *party, struct job *job, int64_t deadline_us);

/* Waits for the party's job. If there is no answer, the job is gone and `error` says why. */
void party_await(struct party *party, int64_t deadline_us);

bool party_has_passed(const struct party *party);

/* Rolls back what is prepared. A party that cannot be reached is left to recovery, and its `error`
 * says why. */
void round_abort(struct round *round);

/* Commits what is prepared, after the decision to. GESTA_OK once every store shows the commit and
 * would after a failover too; else GESTA_UNKNOWN, and recovery will finish it. */
gesta_status round_commit(struct round *round, gesta_error *error);

/* Has recovery take over whatever was begun under this round's fence. */
void round_disown(const struct round *round);

#endif
