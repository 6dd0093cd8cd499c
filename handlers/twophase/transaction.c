#include "handlers/twophase/transaction.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

enum {
    LONGEST_PAUSE_US = 20000
};

void participant_send(struct participant *participant, struct job *job, int64_t deadline_us)
{
    struct engine *engine = participant->store->engine;
    error_clear(&participant->error);
    participant->job = NULL;
    if (!job || !job_prepare(job, participant->store->plan.store)) {
        job_free(job);
        error_no_memory(&participant->error);
        return;
    }
    engine_open_completions(engine, &participant->completions, true, -1);
    job->completions = &participant->completions;
    job->timeout_us = deadline_us - time_monotonic_us();
    participant->job = job;
    engine_wake(engine, engine_submit(engine, job));
}

void participant_await(struct participant *participant, int64_t deadline_us)
{
    if (participant->job && engine_await(participant->store->engine, participant->job, false,
                                         deadline_us, &participant->error))
        participant->job = NULL;
}

bool participant_has_passed(const struct participant *participant)
{
    return participant->job && participant->job->verdict == VERDICT_DONE;
}

void round_disown(const struct round *round)
{
    _Atomic int64_t *disowned = &round->coordinator->disowned;
    int64_t known = *disowned;
    while (known < round->global.fence &&
           !atomic_compare_exchange_weak(disowned, &known, round->global.fence))
        continue;
    worker_thread_wake(&round->coordinator->heartbeat);
}

/* Frees a job that was to end the party's share, and keeps the cause if it has not. */
static void note_ending(struct participant *participant, bool has_ended)
{
    participant->is_prepared = !has_ended;
    if (!has_ended && participant->job)
        error_copy(&participant->error, &participant->job->error);
    job_free(participant->job);
    participant->job = NULL;
}

static const struct participant *first_prepared(const struct round *round)
{
    for (size_t i = 0; i < round->count; i++)
        if (round->participants[i].is_prepared)
            return &round->participants[i];
    return NULL;
}

/* Whether all that were prepared have been ended. */
static bool end_all(struct round *round, bool commits, int64_t deadline_us)
{
    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        if (!participant->is_prepared)
            continue;
        struct job *job = branch_ending(participant->store, round->global, commits);
        if (job)
            call_of(job)->is_news = commits && commit_of(participant->commit)->is_news;
        participant_send(participant, job, deadline_us);
    }

    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        if (!participant->is_prepared)
            continue;
        /* One that failed to answer before may well be down, and gets no extra time. */
        participant_await(participant,
                          participant->may_be_prepared && round->deadline_us < deadline_us
                              ? round->deadline_us
                              : deadline_us);
        note_ending(participant, branch_has_ended(participant->job));
    }
    return !first_prepared(round);
}

/* A PREPARE that was cancelled, or whose answer was lost, has often landed, and rolling it back
 * frees its locks at once. But it may also land later, so it needs a decision for whoever finds it,
 * as does a share that could not be reached. */
void round_abort(struct round *round)
{
    bool is_clean = true;
    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        bool is_still_preparing = !participant->commit;
        is_clean &= !participant->may_be_prepared;
        participant->is_prepared |= participant->may_be_prepared && !is_still_preparing;
    }
    is_clean &= end_all(round, false, time_monotonic_us() + TIDY_US);
    for (size_t i = 0; i < round->count; i++)
        round->participants[i].is_prepared = round->participants[i].may_be_prepared = false;

    enum decision decision = DECISION_NONE;
    if (!is_clean &&
        global_decide(round->global, NULL, false, time_monotonic_us() + TIDY_US, &decision, NULL))
        round_disown(round);
}

/* The end of COMMIT PREPARED does not prove that a synchronous standby has it: the wait may have
 * been cancelled, or turned off, or another process may have ended the share. A standby that lacks
 * it would have the share prepared again once promoted. So each store is asked to vouch. */
static bool confirm_all(struct round *round, int64_t deadline_us)
{
    for (size_t i = 0; i < round->count; i++)
        participant_send(&round->participants[i],
                         branch_list_prepared(round->participants[i].store), deadline_us);

    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        participant_await(participant, deadline_us);
        note_ending(participant, participant_has_passed(participant) &&
                                     !branch_is_listed(participant->job, round->global));
    }
    return !first_prepared(round);
}

gesta_status round_commit(struct round *round, gesta_error *error)
{
    int64_t least_us = time_monotonic_us() + TIDY_US;
    int64_t until_us = round->deadline_us > least_us ? round->deadline_us : least_us;
    for (unsigned tries = 0; !end_all(round, true, until_us) || !confirm_all(round, until_us);
         tries++)
        if (!poll_pause(tries, LONGEST_PAUSE_US, until_us))
            return branch_not_shown(&first_prepared(round)->error, error);

    for (const struct participant *participant = round->participants;
         participant < round->participants + round->count; participant++)
        store_learn_unit(participant->store, &participant->repository->unit, true);
    return GESTA_OK;
}
