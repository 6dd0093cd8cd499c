#include "handlers/twophase/transaction.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/twophase/recovery.h"
#include "lib/ops/commit.h"
#include "lib/os/backoff.h"

#include <assert.h>

enum {
    LONGEST_PAUSE_US = 20000
};

/* Takes the answer to a job that was to show the end of the branch, and keeps the cause if not. */
static void note_ending(struct participant *participant, bool has_ended)
{
    participant->is_prepared = !has_ended;
    if (!has_ended && participant->job)
        error_copy(&participant->error, &participant->job->error);
    participant_drop_job(participant);
}

static const struct participant *first_prepared(const struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++)
        if (transaction->participants[i].is_prepared)
            return &transaction->participants[i];
    return NULL;
}

static bool has_ended_branch(const struct job *job)
{
    enum branch_end end = job ? db_branch_end_of(job) : BRANCH_NOT_ENDED;
    return end == BRANCH_ENDED || end == BRANCH_ENDED_BEFORE;
}

/* Commits or rolls back the branches that are prepared, and tells whether all have ended. */
static bool end_all(struct transaction *transaction, bool commits, int64_t deadline_us)
{
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        if (!participant->is_prepared)
            continue;

        struct branch branch = transaction_branch(transaction, participant);
        bool is_news = commits && commit_of(participant->commit)->is_news;
        participant_send(participant, db_end_branch_job(branch, commits, is_news), deadline_us);
    }

    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        if (!participant->is_prepared)
            continue;

        /* One that failed to answer before may well be down, and gets no extra time. */
        int64_t until_us = deadline_us;
        if (participant->may_be_prepared && transaction->deadline_us < until_us)
            until_us = transaction->deadline_us;
        participant_await(participant, until_us);
        note_ending(participant, has_ended_branch(participant->job));
    }
    return !first_prepared(transaction);
}

/* A PREPARE that was cancelled, or whose answer was lost, has often landed, and rolling it back
 * frees its locks at once. But it may also land later, so it needs a stored decision for whoever
 * finds it, as does a branch that could not be reached. */
void transaction_abort(struct transaction *transaction)
{
    bool needs_decision = false;
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        if (!participant->may_be_prepared)
            continue;

        needs_decision = true;
        bool is_still_preparing = !participant->commit;
        if (!is_still_preparing)
            participant->is_prepared = true;
    }

    if (!end_all(transaction, false, time_monotonic_us() + CLEANUP_US))
        needs_decision = true;
    for (size_t i = 0; i < transaction->count; i++) {
        transaction->participants[i].is_prepared = false;
        transaction->participants[i].may_be_prepared = false;
    }
    if (!needs_decision)
        return;

    enum decision decision;
    if (db_propose_abort(transaction_decider(transaction), transaction->global.id, &decision,
                         time_monotonic_us() + CLEANUP_US, NULL))
        coordinator_disown(transaction->coordinator, transaction->global.fence);
}

/* The end of COMMIT PREPARED does not prove that a synchronous standby has it: the wait may have
 * been cancelled, or turned off, or another process may have ended the branch. A standby that lacks
 * it would have the branch prepared again once promoted. So each store is asked to confirm. */
static bool confirm_all(struct transaction *transaction, int64_t deadline_us)
{
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        participant_send(participant, db_list_prepared_durably_job(&participant->store->db),
                         deadline_us);
    }

    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        participant_await(participant, deadline_us);
        note_ending(participant, participant_has_passed(participant) &&
                                     !db_job_lists(participant->job, transaction->global.id));
    }
    return !first_prepared(transaction);
}

gesta_status transaction_commit(struct transaction *transaction, gesta_error *error)
{
    int64_t until_us = time_monotonic_us() + CLEANUP_US;
    if (transaction->deadline_us > until_us)
        until_us = transaction->deadline_us;

    for (unsigned tries = 0;; tries++) {
        if (end_all(transaction, true, until_us) && confirm_all(transaction, until_us))
            break;
        if (!poll_pause(tries, LONGEST_PAUSE_US, until_us))
            return recovery_left_to_finish(&first_prepared(transaction)->error, error);
    }

    for (size_t i = 0; i < transaction->count; i++) {
        const struct participant *participant = &transaction->participants[i];
        assert(!participant->is_prepared);
        store_learn_unit(participant->store, participant_unit(participant), true);
    }
    return GESTA_OK;
}
