/* Jobs of one kind that go to the server as one statement, and what to do when that fails. */
#ifndef LIB_ENGINE_BATCH_H
#define LIB_ENGINE_BATCH_H

#include "domain/base/hashmap.h"
#include "lib/engine/engine.h"
#include "lib/pg/pipeline.h"

enum {
    MOST_JOBS = 512 /* in a batch */
};

/* The numbers are those of sql/functions/commit/commit_batch.sql. */
enum follow_kind {
    FOLLOW_ORDER = 1,
    FOLLOW_BUILD,
    FOLLOW_RIVAL
};

/* Places of jobs count from 1, as they do on the server. */
struct follow {
    size_t follower, leader;
    enum follow_kind kind;
    size_t aggregate; /* of the follower, that it builds on; or NO_ITEM */
};

struct batch {
    const struct engine_plan *plan;
    enum job_kind kind;
    gesta_arena arena;
    struct job **jobs;
    size_t count;
    struct job *starved;   /* stands in for a list that there was no memory for */
    size_t max_batch_size; /* the least that its jobs allow, or 0 */
    struct timeouts timeouts;

    /* Of commits. */
    struct hashmap uses; /* by lock */
    struct follow *follows;
    size_t follow_count;
    size_t weight;
    bool waits;              /* one job, which queues for its locks */
    const struct line *line; /* of that job */
    bool shares_sql;         /* it has statements of jobs that may go together */
    bool defers;             /* it found that they may not */
    bool listened;           /* workers want to hear of it */
    bool crowded;            /* the server had no room for so many locks */

    /* Whether anybody still waits for one of its jobs. */
    bool (*is_wanted)(void *context, const struct batch *batch);
    void *context;
};

/* Each sends the batch and gives every job its verdict. */
void commit_batch(struct batch *batch, struct connection *connection);
void read_batch(struct batch *batch, struct connection *connection);
void log_batch(struct batch *batch, struct connection *connection);
void lease_batch(struct batch *batch, struct connection *connection);
void call_batch(struct batch *batch, struct connection *connection);
void snapshot_batch(struct batch *batch, struct connection *connection);

/* Gives verdicts after the connection was lost with a commit on it. It asks until it knows, or
 * until nobody waits any longer. */
void resolve_batch(struct batch *batch, struct connection *connection, gesta_id attempt,
                   const gesta_error *loss);

#define UNKNOWN_MESSAGE "the deadline passed with the commit under way, so it may have landed"

/* Serialization failure, deadlock, lock timeout, cancellation, and a full lock table. */
#define BUSY_STATES "40001 40P01 55P03 57014 53200"

/* Adds a look-up to the five lists that sql/functions/read/lookup.sql takes. */
void put_lookup(struct parameter *list, const struct lookup *lookup);

/* Gives verdicts after a statement failed and did nothing. Jobs are retried in smaller company
 * until the one at fault is alone. */
void batch_fail(struct batch *batch, const gesta_error *error);

/* Keeps a job for another try, after a wait that it shares with the others of `*not_before_us`,
 * which starts at 0. */
void batch_defer(struct job *job, int64_t *not_before_us);

#endif
