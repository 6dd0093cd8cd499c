#include "handlers/twophase/participant.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

void participant_send(struct participant *participant, struct job *job, int64_t deadline_us)
{
    error_clear(&participant->error);
    participant->job = NULL;
    if (!job || !job_prepare(job, participant->store->plan.store)) {
        job_free(job);
        error_no_memory(&participant->error);
        return;
    }

    struct engine *engine = participant->store->db.engine;
    engine_open_completions(engine, &participant->completions, true, -1);
    job->completions = &participant->completions;
    job->timeout_us = deadline_us - time_monotonic_us();
    participant->job = job;
    engine_wake(engine, engine_submit(engine, job));
}

void participant_await(struct participant *participant, int64_t deadline_us)
{
    if (!participant->job)
        return;
    if (engine_await(participant->store->db.engine, participant->job, false, deadline_us,
                     &participant->error))
        participant->job = NULL; /* The engine frees it. */
}

bool participant_has_passed(const struct participant *participant)
{
    return participant->job && participant->job->verdict == VERDICT_DONE;
}

void participant_drop_job(struct participant *participant)
{
    job_free(participant->job);
    participant->job = NULL;
}
