/* A job is one request to the engine, and later its answer. The engine sends the waiting jobs of
 * one operation to the server together, as a batch.
 *
 * `struct job` holds only what the engine needs. Each operation in lib/ops/ has a larger struct
 * that begins with it, and a function that gets there from the job, such as commit_of().
 *
 * A job owns all that it points to, except names from the domain. So its sender can abandon it at
 * a deadline, and leave the engine to free it. */
#ifndef LIB_ENGINE_JOB_H
#define LIB_ENGINE_JOB_H

#include "domain/base/arena.h"
#include "lib/engine/operation.h"

#include <assert.h>

enum verdict {
    VERDICT_AGAIN, /* the engine keeps the job for another try; senders never see this */
    VERDICT_DONE,
    VERDICT_STALE,    /* of a commit: something that it read has changed */
    VERDICT_TAKEN,    /* of a commit: another aggregate holds a key that it claims */
    VERDICT_REQUEUED, /* of a commit: not written, as an earlier one of its sequence was stale */
    VERDICT_FAILED    /* see `error` */
};

enum job_stage {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_ANSWERED
};

struct job {
    const struct operation *operation;
    gesta_arena arena;

    /* Set by the sender. */
    struct completion_queue *completions; /* NULL for a background job, which the engine frees */
    void *owner;                          /* whose it is, where many share a completion queue */
    int64_t timeout_us;                   /* roughly how long the sender will wait */
    int64_t not_before_us;
    size_t max_batch_size; /* the most jobs in a batch with it, itself included; 0 for any number */
    bool is_for_write; /* a write waits for it, so a missed deadline means nothing was written */
    bool is_impatient; /* it fails where it would wait and be tried again */

    /* The answer. */
    enum verdict verdict;
    struct pg_result *rows; /* which the operation's own results may point into */
    int64_t answered_us;
    bool may_have_landed; /* an earlier try lost its answer, and may have taken effect */

    /* The engine's. */
    struct job *next, *previous;
    enum job_stage stage;
    uint64_t order;      /* of submission, over all operations */
    unsigned tries;      /* that ended in a backoff */
    unsigned violations; /* tries that failed in a way which one more may cure */
    bool is_background;  /* nobody ever waited for it */
    bool is_recalled;    /* its deadline passed while it ran, so it gets no further try */

    gesta_error error; /* while the job is retried, the last cause; comes last, as it is large */
};

/* The operation's own data starts zeroed. NULL when out of memory. */
struct job *job_new(const struct operation *operation);
void job_free(struct job *job);

/* Readies a filled-in job for engine_submit(). False if memory has run out for it, now or while it
 * was filled in. */
bool job_prepare(struct job *job, gesta_id store);

void job_fail(struct job *job, const gesta_error *error);

/* Jobs that wait to be sent, sorted by `order`. */
struct job_queue {
    struct job *first, *last;
    size_t count;
};

void queue_insert(struct job_queue *queue, struct job *job);
void queue_remove(struct job_queue *queue, struct job *job);

#endif
