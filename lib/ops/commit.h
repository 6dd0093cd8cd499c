/* The operation that commits changesets: many in one transaction, each with a verdict of its own.
 *
 *     commit_operation.c  the table of functions by which the engine calls the rest
 *     locks.c             the locks that a changeset needs
 *     batcher.c           which waiting commits share a batch
 *     commit_send.c       the call of commit_batch() on the server
 *     commit_arguments.c  the batch, as that call's arguments
 *     verdict.c           that call's result, as a verdict for each commit
 *     commit_sql.c        users' statements, which run before the transaction ends
 *     resolve.c           what became of a batch whose answer was lost */
#ifndef LIB_OPS_COMMIT_H
#define LIB_OPS_COMMIT_H

#include "lib/engine/job.h"
#include "lib/ops/locks.h"

/* What sql/functions/commit/commit_batch.sql can find. It explains each. */
enum finding {
    FOUND_STALE_AGGREGATE = 1,
    FOUND_STALE_LOOKUP,
    FOUND_SKIPPED,
    FOUND_BUSY,
    FOUND_CROWDED,
    FOUND_TAKEN,
    FOUND_DEFERRED,
    FOUND_LISTENED,
    FOUND_NOTHING /* never sent: the commit has passed */
};

/* Why a commit is stale or taken. */
struct objection {
    enum finding finding; /* stale or taken */
    size_t item;          /* a place among the changeset's aggregates, look-ups or keys */
};

/* Commits that must come out as they would one at a time, in the order of submission. When one
 * turns out stale the sequence breaks: all later ones come back as VERDICT_REQUEUED, until
 * sequence_resume(). A zeroed sequence is ready. The engine's mutex guards its members. */
struct ordered_sequence {
    bool is_broken;
    size_t barriers_running; /* see is_barrier() in batcher.c */

    /* The batcher's notes, good for one scan of the queue. */
    uint64_t scan;
    bool is_stopped;     /* no more of its commits may join this batch */
    size_t last_barrier; /* the place of its last barrier in this batch, or 0 */
};

struct commit_job {
    struct job job;

    /* Set by the sender. */
    struct changeset changes;
    struct ordered_sequence *sequence; /* or NULL */
    bool creates_only; /* it only creates aggregates: were it stale, a rerun would write nothing */
    bool raw;          /* its writer knows no sets */
    bool needs_locks;  /* although it only reads, so that it waits for unfinished writers */
    const char *prepare_sql; /* PREPARE TRANSACTION, to end with in place of COMMIT; or NULL */

    /* The answer. */
    struct objection *objections; /* if stale or taken: one or more, by finding and then by item */
    size_t objection_count;
    struct rejection rejection; /* if it failed in one of its statements */
    bool is_news;               /* workers want to be notified of it */
    bool may_be_prepared;       /* although it has failed */

    /* The operation's. */
    struct lock_set locks;
    bool was_only_busy; /* its last try found its reads current, and only its locks busy */
    bool is_verified;   /* some try did, so it is no barrier: see is_barrier() in batcher.c */
    bool is_slow;       /* its statements are slow or blocked: it goes only on a spare connection */
    int64_t block_after_us; /* when it may next wait for its locks on the server */
};

extern const struct operation commit_operation;

static inline struct commit_job *commit_of(const struct job *job)
{
    assert(job->operation == &commit_operation);
    return (struct commit_job *)job;
}

static inline bool commit_writes(const struct job *job)
{
    return changeset_writes(&commit_of(job)->changes);
}

/* Takes over the arena that holds the changeset, even when it gives NULL. */
struct job *job_for_commit(const struct changeset *changes, gesta_arena *arena);

/* A commit that takes no locks and writes nothing: it tells whether this one would pass. */
struct job *job_for_question(const struct changeset *changes);

/* Whether one of its objections is its lease. */
bool commit_lost_lease(const struct job *job);

struct engine;

/* Lets a broken sequence go on, once all its jobs have come back. */
void sequence_resume(struct engine *engine, struct ordered_sequence *sequence);

#endif
