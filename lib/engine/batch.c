#include "lib/engine/batch.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/backoff.h"

enum {
    LONGEST_BACKOFF_US = 50000,
    VIOLATION_TRIES = 3
};

/* The node is read-only, or prepared statements are amiss. The connection has been dropped. */
#define RECONNECT_STATES "25006 26000 42P05"
#define UNIQUE_VIOLATION "23505"

bool intake_is_early(struct intake *intake, const struct job *job)
{
    if (job->not_before_us <= intake->now_us)
        return false;
    if (job->not_before_us < intake->due_us)
        intake->due_us = job->not_before_us;
    return true;
}

static size_t weight_of(const struct job *job)
{
    return job->operation->weigh ? job->operation->weigh(job) : 0;
}

static bool is_within(size_t count, size_t max_batch_size)
{
    return !max_batch_size || count <= max_batch_size;
}

bool batch_has_room(const struct batch *batch, const struct job *job)
{
    if (!batch->count)
        return true;
    if (batch->blocks || batch->count == MOST_JOBS)
        return false;
    return is_within(batch->count + 1, batch->max_batch_size) &&
           is_within(batch->count + 1, job->max_batch_size) &&
           batch->weight + weight_of(job) <= MOST_WEIGHT;
}

bool batch_take(struct batch *batch, struct intake *intake, struct job *job)
{
    assert(job->operation == batch->operation);
    if (batch->arena.failed || !ARENA_PUSH(&batch->arena, batch->jobs, batch->count)) {
        if (batch->count)
            return false;
        batch->jobs = &batch->only_job;
        batch->count = 1;
    }
    batch->jobs[batch->count - 1] = job;
    queue_remove(intake->queue, job);
    job->stage = JOB_RUNNING;

    batch->weight += weight_of(job);
    if (job->max_batch_size && is_within(job->max_batch_size, batch->max_batch_size))
        batch->max_batch_size = job->max_batch_size;
    return true;
}

void batch_fill_in_order(struct batch *batch, struct intake *intake, void *state)
{
    (void)state;
    struct job *next = NULL;
    for (struct job *job = intake->queue->first; job; job = next) {
        next = job->next;
        if (intake_is_early(intake, job))
            continue;
        if (!batch_has_room(batch, job) || !batch_take(batch, intake, job))
            return;
    }
}

void batch_fill_one(struct batch *batch, struct intake *intake, void *state)
{
    batch->max_batch_size = 1;
    batch_fill_in_order(batch, intake, state);
}

void batch_defer(struct job *job, int64_t *not_before_us)
{
    if (!*not_before_us)
        *not_before_us = time_monotonic_us() + backoff_us(job->tries, LONGEST_BACKOFF_US);
    job->tries++;
    job->not_before_us = *not_before_us;
    job->verdict = VERDICT_AGAIN;
}

void batch_fail(struct batch *batch, const gesta_error *error)
{
    bool is_busy = error_has_state(error, BUSY_STATES);
    bool reconnects =
        error->status == GESTA_UNAVAILABLE || error_has_state(error, RECONNECT_STATES);
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job_fail(job, error);
        if (job->is_background)
            continue;

        if (reconnects || (is_busy && batch->count == 1)) {
            job->error.status = reconnects ? GESTA_UNAVAILABLE : GESTA_BUSY;
            batch_defer(job, &not_before_us);
        } else if (batch->count > 1) {
            error_clear(&job->error); /* it may be another job's */
            job->max_batch_size = (batch->count + 1) / 2;
            job->verdict = VERDICT_AGAIN;
        } else if (error_has_state(error, UNIQUE_VIOLATION)) {
            /* Somebody wrote without the locks. The checks will now see it, and say what it is. */
            job->violations++;
            if (job->violations < VIOLATION_TRIES)
                job->verdict = VERDICT_AGAIN;
        }
    }
}
