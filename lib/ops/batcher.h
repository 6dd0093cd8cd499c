/* The batcher chooses which waiting commits share a batch, and lists how they depend on each other.
 * It does no I/O, and the engine's mutex is held throughout. batcher.c has the rules. */
#ifndef LIB_OPS_BATCHER_H
#define LIB_OPS_BATCHER_H

#include "domain/base/hashmap.h"
#include "lib/engine/batch.h"
#include "lib/ops/commit.h"

/* How a commit depends on an earlier one of its batch, its leader. */
enum follow_kind {
    FOLLOW_ORDER = 1, /* it is skipped unless the leader commits, or is refused for good */
    FOLLOW_BUILD,     /* it is skipped unless the leader commits */
    FOLLOW_RIVAL      /* the two cannot both commit; it is sent only to learn if it has lost */
};

/* Places of jobs count from 1, as they do on the server. */
struct follow {
    size_t follower, leader;
    enum follow_kind kind;
    size_t aggregate; /* the follower's that the two have in common; or NO_ITEM */
};

/* The `data` of a batch of commits. */
struct commit_batch {
    struct hashmap uses;    /* how its jobs use each lock, by the lock's key */
    struct follow *follows; /* in the order of the followers */
    size_t follow_count;
    bool shares_sql; /* it has statements, users' or our own, of a job that need not go alone */
    const struct ordered_sequence *sequence; /* of its one job, if it blocks */

    /* What the server said. */
    bool has_listeners;       /* workers want to be notified of it */
    bool has_deferred_checks; /* so users' statements cannot share a transaction */
    bool is_crowded;          /* there was no room for so many locks */
};

static inline struct commit_batch *commit_batch_of(const struct batch *batch)
{
    assert(batch->operation == &commit_operation);
    return batch->data;
}

/* A zeroed batcher is ready. */
struct batcher {
    uint64_t scans;
    size_t locks_withheld; /* from the most that a batch may take, since the server was crowded */
};

/* Moves commits from the queue to an empty batch. Out of memory it takes fewer, and leaves the
 * batch's arena failed. */
void batcher_fill(struct batcher *batcher, struct batch *batch, struct intake *intake);

/* Notes the verdicts of a batch that has ended. True if one of its jobs' sequences is broken. */
bool batcher_finish(struct batcher *batcher, const struct batch *batch);

/* Takes a running commit out of its sequence, which then need not wait for it. */
void batcher_abandon(struct job *job);

/* Whether a commit must wait for one that is under way. */
bool batcher_must_wait(const struct job *job, struct batch *const *running, size_t count);

#endif
