#include "lib/engine/batch.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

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

void batch_fail(struct batch *batch, const gesta_error *error)
{
    bool busy = error_has_state(error, BUSY_STATES);
    /* A read-only node, or prepared statements gone wrong: the connection has been dropped. */
    bool moved = error->status == GESTA_UNAVAILABLE || error_has_state(error, "25006 26000 42P05");
    batch->crowded = error_has_state(error, "53200") && !batch->jobs[0]->prepare;
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job_fail(job, error);
        if (job->background)
            continue;
        if (moved || (busy && batch->count == 1)) {
            job->error.status = moved ? GESTA_UNAVAILABLE : GESTA_BUSY;
            batch_defer(job, &not_before_us);
        } else if (batch->count > 1) {
            error_clear(&job->error);
            job->max_batch_size = (batch->count + 1) / 2;
            job->verdict = VERDICT_AGAIN;
        } else if (error_has_state(error, "23505") && ++job->violations < VIOLATION_TRIES) {
            /* Somebody wrote without the locks. The checks will now see it, and say what it is. */
            job->verdict = VERDICT_AGAIN;
        }
    }
}
