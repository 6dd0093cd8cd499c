/* An operation is a kind of job, such as a commit or a read. The engine queues, schedules and
 * retries jobs; all that it knows of their kinds is this table. The operations are in lib/ops/.
 *
 * A job meets the functions in the order in which they are listed. All but `prepare` and `send` are
 * called with the engine's mutex held, so they must not wait. Only `fill` and `send` are required.
 * `state` is what the operation keeps from batch to batch, one for each engine. */
#ifndef LIB_ENGINE_OPERATION_H
#define LIB_ENGINE_OPERATION_H

#include <gesta/gesta.h>

struct batch;
struct connection;
struct intake;
struct job;

struct operation {
    const char *activity; /* for the log, should a background job fail: "saving a snapshot" */
    size_t job_size;      /* of the struct that begins with `struct job` */
    size_t batch_size;    /* of `batch->data`, which starts zeroed */
    size_t state_size;    /* of `state`, which starts zeroed */
    bool is_serial;       /* only one of its batches runs at a time */
    bool limits_itself;   /* its SQL bounds its own waits, so a retry needs no longer time limits */
    bool gets_grace;      /* a job that writes is awaited a little past its deadline */

    /* Works out what the others need to know of a job. False when out of memory. */
    bool (*prepare)(struct job *job, gesta_id store);

    /* Whether a job may wait in the queue. One that may not is given its verdict here. */
    bool (*admit)(struct job *job, void *state);

    /* Whether a job cannot be sent before one of these batches has ended. */
    bool (*must_wait)(const struct job *job, struct batch *const *running, size_t count);

    /* Whether a job is likely to need a spare connection: see `may_block` in struct intake. */
    bool (*wants_spare)(const struct job *job);

    /* Moves jobs from the queue to an empty batch. Most operations use batch_fill_in_order(). */
    void (*fill)(struct batch *batch, struct intake *intake, void *state);

    /* About how many bytes a job adds to a statement or its result; without this, none. */
    size_t (*weigh)(const struct job *job);

    /* Runs a batch on the server, and gives each job its verdict. */
    void (*send)(struct batch *batch, struct connection *connection);

    /* Learns from a batch that has ended, before its jobs are answered or queued again. If it gives
     * true, `admit` is asked again about every job in the queue. */
    bool (*finish)(struct batch *batch, void *state);

    /* Drops what a running job holds of its sender's, who has stopped waiting. */
    void (*abandon)(struct job *job);

    /* Whether a job changes the store, so that a sender who stops waiting for it cannot know the
     * outcome. Without this, a missed deadline is reported as a missing answer. */
    bool (*writes)(const struct job *job);
};

#endif
