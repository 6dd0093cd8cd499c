#include "handlers/twophase/round.h"

#include "domain/base/error.h"
#include "domain/base/id.h"

enum {
    LONGEST_PAUSE_US = 20000
};

void party_send(struct party *party, struct job *job, int64_t deadline_us)
{
    struct engine *engine = party->store->engine;
    error_clear(&party->error);
    party->job = NULL;
    if (!job || !job_prepare(job, party->store->plan.store)) {
        job_free(job);
        error_no_memory(&party->error);
        return;
    }
    engine_open_inbox(engine, &party->inbox, true, -1);
    job->inbox = &party->inbox;
    job->timeout_us = deadline_us - time_monotonic_us();
    party->job = job;
    engine_wake(engine, engine_submit(engine, job));
}

void party_await(struct party *party, int64_t deadline_us)
{
    if (party->job &&
        engine_await(party->store->engine, party->job, false, deadline_us, &party->error))
        party->job = NULL;
}

bool party_has_passed(const struct party *party)
{
    return party->job && party->job->verdict == VERDICT_DONE;
}

void round_disown(const struct round *round)
{
    _Atomic int64_t *disowned = &round->coordinator->disowned;
    int64_t known = *disowned;
    while (known < round->joint.fence &&
           !atomic_compare_exchange_weak(disowned, &known, round->joint.fence))
        continue;
    hand_ring(&round->coordinator->keeper);
}

/* Frees a job that was to end the party's share, and keeps the cause if it has not. */
static void note_ending(struct party *party, bool has_ended)
{
    party->is_prepared = !has_ended;
    if (!has_ended && party->job)
        error_copy(&party->error, &party->job->error);
    job_free(party->job);
    party->job = NULL;
}

static const struct party *first_prepared(const struct round *round)
{
    for (size_t i = 0; i < round->count; i++)
        if (round->parties[i].is_prepared)
            return &round->parties[i];
    return NULL;
}

/* Whether all that were prepared have been ended. */
static bool end_all(struct round *round, bool commits, int64_t deadline_us)
{
    for (size_t i = 0; i < round->count; i++) {
        struct party *party = &round->parties[i];
        if (!party->is_prepared)
            continue;
        struct job *job = share_ending(party->store, round->joint, commits);
        if (job)
            job->is_news = commits && party->commit->is_news;
        party_send(party, job, deadline_us);
    }

    for (size_t i = 0; i < round->count; i++) {
        struct party *party = &round->parties[i];
        if (!party->is_prepared)
            continue;
        /* One that failed to answer before may well be down, and gets no extra time. */
        party_await(party, party->may_be_prepared && round->deadline_us < deadline_us
                               ? round->deadline_us
                               : deadline_us);
        note_ending(party, share_has_ended(party->job));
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
        struct party *party = &round->parties[i];
        bool is_still_preparing = !party->commit;
        is_clean &= !party->may_be_prepared;
        party->is_prepared |= party->may_be_prepared && !is_still_preparing;
    }
    is_clean &= end_all(round, false, time_monotonic_us() + TIDY_US);
    for (size_t i = 0; i < round->count; i++)
        round->parties[i].is_prepared = round->parties[i].may_be_prepared = false;

    enum decision decision = DECISION_NONE;
    if (!is_clean &&
        joint_decide(round->joint, NULL, false, time_monotonic_us() + TIDY_US, &decision, NULL))
        round_disown(round);
}

/* The end of COMMIT PREPARED does not prove that a synchronous standby has it: the wait may have
 * been cancelled, or turned off, or another process may have ended the share. A standby that lacks
 * it would have the share prepared again once promoted. So each store is asked to vouch. */
static bool confirm_all(struct round *round, int64_t deadline_us)
{
    for (size_t i = 0; i < round->count; i++)
        party_send(&round->parties[i], share_roll_call(round->parties[i].store), deadline_us);

    for (size_t i = 0; i < round->count; i++) {
        struct party *party = &round->parties[i];
        party_await(party, deadline_us);
        note_ending(party, party_has_passed(party) && !share_is_listed(party->job, round->joint));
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
            return share_not_shown(&first_prepared(round)->error, error);

    for (const struct party *party = round->parties; party < round->parties + round->count; party++)
        store_learn_unit(party->store, &party->repository->unit, true);
    return GESTA_OK;
}
