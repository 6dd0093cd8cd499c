/* A batch is the jobs of one operation that go to the server together. This is what operations
 * share: taking jobs from a queue, and what becomes of them when the statement fails. */
#ifndef LIB_ENGINE_BATCH_H
#define LIB_ENGINE_BATCH_H

#include "lib/engine/job.h"
#include "lib/engine/plan.h"
#include "lib/pg/pipeline.h"

enum {
    MOST_JOBS = 512,      /* in a batch */
    MOST_WEIGHT = 4 << 20 /* of a batch of several jobs: see `weigh` in struct operation */
};

struct batch {
    const struct operation *operation;
    const struct engine_plan *plan;
    struct engine *engine; /* NULL on a connection that is not the pool's */
    struct timeouts timeouts;
    gesta_arena arena;
    void *data; /* the operation's own */

    struct job **jobs;
    size_t count;
    struct job *only_job;  /* stands in for `jobs` when there was no memory for a list */
    size_t max_batch_size; /* the least that its jobs allow, or 0 for any */
    size_t weight;
    bool blocks; /* it is one job, which may wait on the server: see `may_block` */
};

/* What an operation fills a batch from. */
struct intake {
    struct job_queue *queue;
    struct batch *const *running; /* the operation's batches that are under way */
    size_t running_count;
    int64_t now_us;
    bool may_block; /* a connection is spare, on which one job may wait without holding up others */
    int64_t due_us; /* `fill` lowers it to when a job that is backing off will be ready */
};

/* Takes jobs from the front of the queue until the batch is full, and passes over those that are
 * backing off. It is a `fill` for jobs that cannot conflict. */
void batch_fill_in_order(struct batch *batch, struct intake *intake, void *state);

/* The same for jobs that are statements of their own. */
void batch_fill_one(struct batch *batch, struct intake *intake, void *state);

/* The steps of a `fill`, for each job. Whether it is backing off, which lowers `intake->due_us`. */
bool intake_is_early(struct intake *intake, const struct job *job);

/* An empty batch has room for any job. */
bool batch_has_room(const struct batch *batch, const struct job *job);

/* Moves a job from the queue to the batch. Once the batch's arena has failed it gives false, unless
 * the batch is empty: one job always goes, so that its sender hears that memory has run out. */
bool batch_take(struct batch *batch, struct intake *intake, struct job *job);

/* Gives verdicts after a statement failed and did nothing. The jobs are retried in ever smaller
 * batches, until the one at fault is alone. */
void batch_fail(struct batch *batch, const gesta_error *error);

/* Keeps a job for another try, after a backoff. Jobs that are given the same `*not_before_us`,
 * which starts at 0, come due together and so can share a batch again. */
void batch_defer(struct job *job, int64_t *not_before_us);

#endif
