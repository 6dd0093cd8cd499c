#include "lib/batch.h"

#include "domain/error.h"
#include "domain/id.h"

enum {
    LONGEST_BACKOFF_US = 50000,
    VIOLATION_TRIES = 3
};

void batch_defer(struct job *job, int64_t *not_before_us)
{
    if (!*not_before_us)
        *not_before_us = time_monotonic_us() + backoff_us(job->tries, LONGEST_BACKOFF_US);
    job->tries++;
    job->not_before_us = *not_before_us;
    job->verdict = VERDICT_AGAIN;
}

static bool is_one_of(const gesta_error *error, const char *states)
{
    return error->sqlstate[0] && strstr(states, error->sqlstate);
}

void batch_fail(struct batch *batch, const gesta_error *error)
{
    /* Serialization failure, deadlock, lock timeout, cancellation, and a full lock table. */
    bool busy = is_one_of(error, "40001 40P01 55P03 57014 53200");
    /* A read-only node, or prepared statements gone wrong: the connection has been dropped. */
    bool moved = error->status == GESTA_UNAVAILABLE || is_one_of(error, "25006 26000 42P05");
    batch->crowded = is_one_of(error, "53200");
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job_fail(job, error);
        if (batch->kind == JOB_SAVE)
            continue;
        if (moved || (busy && batch->count == 1)) {
            job->error.status = moved ? GESTA_UNAVAILABLE : GESTA_BUSY;
            batch_defer(job, &not_before_us);
        } else if (batch->count > 1) {
            error_clear(&job->error);
            job->company = (batch->count + 1) / 2;
            job->verdict = VERDICT_AGAIN;
        } else if (is_one_of(error, "23505") && ++job->violations < VIOLATION_TRIES) {
            /* Somebody wrote without the locks. The checks will now see it, and say what it is. */
            job->verdict = VERDICT_AGAIN;
        }
    }
}
