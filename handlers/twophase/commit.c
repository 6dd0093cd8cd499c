/* The three phases of a commit across stores: ask, prepare, decide. */
#include "handlers/twophase/transaction.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "lib/ops/statement_sql.h"

enum {
    TRUSTED_US = 45000000 /* an abort any later may follow a commit that has been swept away */
};

/* Gives the party's unit the outcome of a job that did not pass. */
static gesta_status take_failure(struct participant *participant)
{
    gesta_unit *unit = &participant->repository->unit;
    if (participant->job)
        repository_absorb(participant->repository, participant->job);
    else
        error_copy(&unit->error, &participant->error);
    if (unit->error.status == GESTA_UNKNOWN)
        error_set(&unit->error, GESTA_BUSY,
                  "the deadline passed while a store was preparing, and nothing was written");
    return unit->error.status;
}

/* One party's refusal may rest on what another read, so a conflict outranks it. */
static const gesta_error *first_failure(const struct round *round)
{
    const gesta_error *first = NULL;
    for (size_t i = 0; i < round->count; i++) {
        const gesta_error *error = &round->participants[i].repository->unit.error;
        if (error->status && (!first || (is_refusal(first->status) && !is_refusal(error->status))))
            first = error;
    }
    return first;
}

static void ask_all(struct round *round)
{
    for (size_t i = 0; i < round->count; i++)
        participant_send(&round->participants[i],
                         job_for_question(&round->participants[i].repository->unit.changes),
                         round->deadline_us);
    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        participant_await(participant, round->deadline_us);
        if (!participant_has_passed(participant))
            take_failure(participant);
        job_free(participant->job);
    }
}

/* Another commit across stores shows in one store a moment before the next, and a refusal could
 * rest on that half: a repeat, say, finds its original's debit in one store, and no token yet in
 * the other. The share that does not show still holds its locks. So all reads are checked once
 * more, under their locks, which waits for that share and then finds them stale. */
static void confirm_refusal(struct round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        struct job *question = job_for_question(&round->participants[i].repository->unit.changes);
        if (question)
            commit_of(question)->needs_locks = true;
        participant_send(&round->participants[i], question, round->deadline_us);
    }

    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        participant_await(participant, round->deadline_us);
        bool reads_hold = participant_has_passed(participant) ||
                          (participant->job && participant->job->verdict == VERDICT_TAKEN);
        if (!reads_hold)
            take_failure(participant);
        job_free(participant->job);
    }
}

static void send_prepare(const struct round *round, struct participant *participant,
                         bool is_impatient)
{
    struct job *job = participant->commit;
    participant->commit = NULL;
    if (job) {
        commit_of(job)->prepare_sql =
            branch_sql(&job->arena, "PREPARE TRANSACTION", participant->store, round->global);
        job->max_batch_size = 1;
        job->is_impatient = is_impatient;
        job->tries = 0;
        commit_of(job)->may_be_prepared = false;
        error_clear(&job->error);
    }
    participant_send(participant, job, round->deadline_us);
}

static bool await_prepare(const struct round *round, struct participant *participant)
{
    participant_await(participant, round->deadline_us);
    participant->commit = participant->job;
    participant->is_prepared = participant_has_passed(participant);
    participant->may_be_prepared = participant->job ? commit_of(participant->job)->may_be_prepared
                                                    : participant->error.status == GESTA_UNKNOWN;
    return participant->is_prepared;
}

static void begin_global(struct round *round)
{
    round->global = (struct global_transaction){gesta_id_new(), round->coordinator->stores[0],
                                                round->coordinator->fence};
}

/* None waits for a lock here, or two transactions could wait for each other on two servers. */
static bool prepare_at_once(struct round *round)
{
    bool prepared = true;
    begin_global(round);
    for (size_t i = 0; i < round->count; i++)
        send_prepare(round, &round->participants[i], true);
    for (size_t i = 0; i < round->count; i++)
        prepared &= await_prepare(round, &round->participants[i]);
    for (size_t i = 0; i < round->count; i++) {
        struct participant *participant = &round->participants[i];
        if (!participant->is_prepared &&
            !(participant->job && participant->job->verdict == VERDICT_FAILED &&
              is_transient(participant->job->error.status)))
            take_failure(participant);
    }
    return prepared;
}

/* In the order of their ids, which all coordinators share, they may wait. */
static bool prepare_in_turn(struct round *round)
{
    begin_global(round);
    for (;;) {
        struct participant *next = NULL;
        for (struct participant *participant = round->participants;
             participant < round->participants + round->count; participant++)
            if (!participant->is_prepared &&
                (!next || memcmp(&participant->store->plan.store, &next->store->plan.store,
                                 sizeof(gesta_id)) < 0))
                next = participant;
        if (!next)
            return true;
        send_prepare(round, next, false);
        if (!await_prepare(round, next)) {
            take_failure(next);
            return false;
        }
    }
}

/* Sets `error` unless the decision is to commit. One that could not be written gives way to an
 * abort, which also tells whether it has landed after all. */
static enum decision propose_commit(const struct round *round, gesta_error *error)
{
    gesta_store *stores[GESTA_MAX_STORES];
    for (size_t i = 0; i < round->count; i++)
        stores[i] = round->participants[i].store;
    const char *participants =
        json_of_stores(&round->participants[0].repository->unit.arena, stores, round->count);
    int64_t since_us = time_monotonic_us();
    enum decision decision = DECISION_NONE;
    gesta_error cause;
    error_set(&cause, GESTA_BUSY, "the coordinator was taken for dead, and nothing was written");
    if (participants ? global_decide(round->global, participants, false,
                                     round->deadline_us + RECALL_GRACE_US, &decision, &cause)
                     : error_no_memory(&cause))
        global_decide(round->global, NULL, false, time_monotonic_us() + TIDY_US, &decision, NULL);
    if (decision == DECISION_ABORT && time_monotonic_us() - since_us > TRUSTED_US)
        decision = DECISION_NONE;
    if (decision == DECISION_NONE)
        error_wrap(&cause, GESTA_UNKNOWN,
                   "the decision was not confirmed in time, so all stores may commit, or none");
    if (decision != DECISION_COMMIT)
        error_copy(error, &cause);
    return decision;
}

static void decide(struct round *round)
{
    gesta_error *error = &round->participants[0].repository->unit.error;
    enum decision decision = propose_commit(round, error);
    if (decision == DECISION_COMMIT)
        round_commit(round, error);
    else if (decision == DECISION_ABORT)
        round_abort(round);
    else
        round_disown(round);
}

/* With no time left for another try, a store that could not be reached is the cause to give. */
static void blame_the_absent(struct round *round)
{
    for (size_t i = 0; i < round->count && time_monotonic_us() >= round->deadline_us; i++)
        if (round->participants[i].error.status)
            error_copy(&round->participants[i].repository->unit.error,
                       &round->participants[i].error);
}

static void prepare_and_decide(struct round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        gesta_unit *unit = &round->participants[i].repository->unit;
        if (!changeset_writes(&unit->changes)) /* Its reads need their locks too. */
            precondition_add_receipt(&unit->changes);
        statements_write_sql(&unit->changes, &unit->outgoing, unit->binding->schema);
        round->participants[i].commit = job_for_commit(&unit->changes, &unit->outgoing);
    }
    bool prepared = prepare_at_once(round);
    if (!prepared)
        round_abort(round);
    if (!prepared && !first_failure(round))
        blame_the_absent(round);
    if (!prepared && !first_failure(round) && !(prepared = prepare_in_turn(round)))
        round_abort(round);
    if (prepared)
        decide(round);
}

gesta_status coordinator_commit(gesta_coordinator *coordinator,
                                struct repository *const *participants, size_t count,
                                gesta_error *error)
{
    if (count == 1) {
        repository_commit(participants[0]);
        return error_copy(error, &participants[0]->unit.error);
    }
    store_check(coordinator->worker_context.store, &participants[0]->unit.error);
    struct round round = {coordinator, .count = count,
                          .deadline_us = repository_deadline_us(participants[0])};
    for (size_t i = 0; i < count; i++)
        round.participants[i] =
            (struct participant){participants[i], .store = participants[i]->loader.store};

    const gesta_error *failure = first_failure(&round);
    if (!failure || is_refusal(failure->status))
        ask_all(&round);
    if (!first_failure(&round))
        prepare_and_decide(&round);
    failure = first_failure(&round);
    if (failure && is_refusal(failure->status))
        confirm_refusal(&round);
    for (size_t i = 0; i < count; i++)
        job_free(round.participants[i].commit); /* only now: it owns its unit's changeset */

    failure = first_failure(&round);
    for (size_t i = 0; failure && i < count; i++)
        if (failure != &participants[i]->unit.error)
            error_copy(&participants[i]->unit.error, failure);
    return error_copy(error, &participants[0]->unit.error);
}
