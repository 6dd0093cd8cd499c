/* Two-phase commit. Each store prepares its unit as a branch: a prepared transaction, which keeps
 * its locks even through a crash. The user docs call that a share. The coordinator's first store,
 * the decider, then stores the decision, and the branches are ended accordingly.
 *
 * Invariants:
 * 1. A global transaction has one decision: the first that reaches the decider's table. Anyone may
 *    propose to abort, but only its coordinator to commit, and only once every branch is prepared.
 * 2. No branch commits before that decision is durable. A coordinator rolls branches back without a
 *    decision only if it never proposes to commit them: each try has a new transaction id.
 * 3. Nothing prepared is forgotten. A branch's name leads to its decider and its coordinator's
 *    lease. A coordinator that cannot end a branch stores a decision or gives up that lease, and
 *    either lets recovery.c end it.
 * 4. A transaction that has a branch prepared waits for locks only in stores with a greater id. So
 *    no two can deadlock across servers, where PostgreSQL would not see it.
 * 5. GESTA_OK means that every store shows the commit, and would after a failover too.
 *
 * Example: a payment debits store A and credits store B. Both are asked whether their unit would
 * pass, which spares a PREPARE for most refusals and conflicts. Both prepare. The coordinator
 * stores "commit" in A, commits A's branch, and dies. B's branch keeps its locks, so commands on
 * that wallet wait. Another coordinator's recovery finds the branch, reads the decision, and
 * commits it. Had the first died before deciding, recovery would have stored "abort" once its lease
 * ran out; and had it only stalled, its "commit" would then have lost to that. */
#include "handlers/twophase/commit.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/retry.h"
#include "handlers/twophase/transaction.h"
#include "lib/ops/commit.h"
#include "lib/ops/statement_sql.h"

#include <assert.h>

enum {
    /* A decision to commit is deleted once it is a minute old and carried out. So an abort that is
     * stored this long after a commit was proposed may have taken the place of that commit. */
    ABORT_TRUSTED_US = 45000000
};

/* Gives the participant's unit the outcome of a job that did not pass. */
static void take_failure(struct participant *participant)
{
    gesta_unit *unit = participant_unit(participant);
    if (participant->job)
        repository_absorb(participant->repository, participant->job);
    else
        error_copy(&unit->error, &participant->error);

    /* Whatever became of a PREPARE, it does not commit without a decision. */
    if (unit->error.status == GESTA_UNKNOWN)
        error_set(&unit->error, GESTA_BUSY,
                  "the deadline passed while a store was preparing, and nothing was written");
}

/* The failure to report, or NULL. One unit's refusal may rest on what another read, so any other
 * failure outranks it. */
static const gesta_error *first_failure(const struct transaction *transaction)
{
    const gesta_error *refusal = NULL;
    for (size_t i = 0; i < transaction->count; i++) {
        const gesta_error *error = &participant_unit(&transaction->participants[i])->error;
        if (error->status && !is_refusal(error->status))
            return error;
        if (error->status && !refusal)
            refusal = error;
    }
    return refusal;
}

static bool is_refused(const struct transaction *transaction)
{
    const gesta_error *failure = first_failure(transaction);
    return failure && is_refusal(failure->status);
}

/* Asks each store whether its unit would commit, without writing anything. */
static void send_questions(struct transaction *transaction, bool under_locks)
{
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        struct job *question = job_for_question(&participant_unit(participant)->changes);
        if (question)
            commit_of(question)->needs_locks = under_locks;
        participant_send(participant, question, transaction->deadline_us);
    }
}

static void check_all(struct transaction *transaction)
{
    send_questions(transaction, false);
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        participant_await(participant, transaction->deadline_us);
        if (!participant_has_passed(participant))
            take_failure(participant);
        participant_drop_job(participant);
    }
}

/* Another commit across stores shows in one store a moment before the next, and a refusal could
 * rest on that half: a repeat, say, finds its original's debit in one store, and no token yet in
 * the other. The branch that does not show still holds its locks. So all reads are checked once
 * more, under their locks, which waits for that branch and then finds them stale. */
static void confirm_refusal(struct transaction *transaction)
{
    send_questions(transaction, true);
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        participant_await(participant, transaction->deadline_us);
        bool reads_hold = participant_has_passed(participant) ||
                          (participant->job && participant->job->verdict == VERDICT_TAKEN);
        if (!reads_hold)
            take_failure(participant);
        participant_drop_job(participant);
    }
}

static void begin_try(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++)
        assert(!transaction->participants[i].is_prepared);

    const gesta_coordinator *coordinator = transaction->coordinator;
    transaction->global = (struct global_transaction){.id = gesta_id_new(),
                                                      .decider = coordinator->stores[0]->plan.store,
                                                      .fence = coordinator->fence};
}

/* The participant's commit job is sent again for each try. */
static void send_prepare(const struct transaction *transaction, struct participant *participant,
                         bool may_wait)
{
    struct job *job = participant->commit;
    participant->commit = NULL;
    if (job) {
        db_prepare_as(job, transaction_branch(transaction, participant));
        job->max_batch_size = 1;
        job->is_impatient = !may_wait;
        job->tries = 0;
        commit_of(job)->may_be_prepared = false;
        error_clear(&job->error);
    }
    participant_send(participant, job, transaction->deadline_us);
}

static bool await_prepare(const struct transaction *transaction, struct participant *participant)
{
    participant_await(participant, transaction->deadline_us);
    participant->commit = participant->job;
    participant->is_prepared = participant_has_passed(participant);
    if (participant->job)
        participant->may_be_prepared = commit_of(participant->job)->may_be_prepared;
    else
        participant->may_be_prepared = participant->error.status == GESTA_UNKNOWN;
    return participant->is_prepared;
}

static bool would_have_waited(const struct participant *participant)
{
    const struct job *job = participant->job;
    return job && job->verdict == VERDICT_FAILED && is_transient(job->error.status);
}

/* The quick way: all prepare at the same time, so none may wait for a lock (invariant 4). */
static bool prepare_at_once(struct transaction *transaction)
{
    begin_try(transaction);
    for (size_t i = 0; i < transaction->count; i++)
        send_prepare(transaction, &transaction->participants[i], false);

    bool are_all_prepared = true;
    for (size_t i = 0; i < transaction->count; i++)
        if (!await_prepare(transaction, &transaction->participants[i]))
            are_all_prepared = false;

    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        if (!participant->is_prepared && !would_have_waited(participant))
            take_failure(participant);
    }
    return are_all_prepared;
}

/* Of those that are not prepared, the one whose store has the least id; or NULL. */
static struct participant *next_to_prepare(struct transaction *transaction)
{
    struct participant *next = NULL;
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        if (participant->is_prepared)
            continue;

        const gesta_id *id = &participant->store->plan.store;
        if (!next || memcmp(id, &next->store->plan.store, sizeof *id) < 0)
            next = participant;
    }
    return next;
}

/* The patient way: one at a time, in an order that all coordinators share, so each may wait. */
static bool prepare_in_turn(struct transaction *transaction)
{
    begin_try(transaction);
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *next = next_to_prepare(transaction);
        send_prepare(transaction, next, true);
        if (!await_prepare(transaction, next)) {
            take_failure(next);
            return false;
        }
    }
    return true;
}

/* With no time left for another try, a store that could not be reached is the cause to give. */
static void blame_unreachable_stores(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++) {
        const struct participant *participant = &transaction->participants[i];
        if (participant->error.status)
            error_copy(&participant_unit(participant)->error, &participant->error);
    }
}

static void make_commit_jobs(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++) {
        struct participant *participant = &transaction->participants[i];
        gesta_unit *unit = participant_unit(participant);
        if (!changeset_writes(&unit->changes)) /* Its reads need their locks too. */
            precondition_add_receipt(&unit->changes);
        statements_write_sql(&unit->changes, &unit->outgoing, unit->binding->schema);
        participant->commit = job_for_commit(&unit->changes, &unit->outgoing);
    }
}

/* Either all are prepared; or the transaction is aborted, and some unit has failed. */
static bool prepare_all(struct transaction *transaction)
{
    make_commit_jobs(transaction);
    if (prepare_at_once(transaction))
        return true;

    transaction_abort(transaction);
    if (!first_failure(transaction) && time_monotonic_us() >= transaction->deadline_us)
        blame_unreachable_stores(transaction);
    if (first_failure(transaction))
        return false;

    if (prepare_in_turn(transaction))
        return true;
    transaction_abort(transaction);
    return false;
}

/* Sets `error` unless the decision is to commit. If the proposal gets no answer, an abort is
 * proposed next, whose answer also tells whether the commit has landed after all. */
static enum decision propose_commit(const struct transaction *transaction, gesta_error *error)
{
    gesta_id stores[GESTA_MAX_STORES];
    for (size_t i = 0; i < transaction->count; i++) {
        assert(transaction->participants[i].is_prepared); /* invariant 1 */
        stores[i] = transaction->participants[i].store->plan.store;
    }

    const struct db *decider = transaction_decider(transaction);
    gesta_id id = transaction->global.id;
    int64_t since_us = time_monotonic_us();
    enum decision decision;
    gesta_error cause;
    error_set(&cause, GESTA_BUSY, "the coordinator was taken for dead, and nothing was written");
    if (db_propose_commit(decider, id, stores, transaction->count, &decision,
                          transaction->deadline_us + RECALL_GRACE_US, &cause))
        db_propose_abort(decider, id, &decision, time_monotonic_us() + CLEANUP_US, NULL);

    if (decision == DECISION_ABORT && time_monotonic_us() - since_us > ABORT_TRUSTED_US)
        decision = DECISION_NONE;
    if (decision == DECISION_NONE)
        error_wrap(&cause, GESTA_UNKNOWN,
                   "the decision was not confirmed in time, so all stores may commit, or none");
    if (decision != DECISION_COMMIT)
        error_copy(error, &cause);
    return decision;
}

static void decide(struct transaction *transaction)
{
    gesta_error *error = &participant_unit(&transaction->participants[0])->error;
    switch (propose_commit(transaction, error)) {
    case DECISION_COMMIT:
        transaction_commit(transaction, error);
        break;
    case DECISION_ABORT:
        transaction_abort(transaction);
        break;
    case DECISION_NONE:
        coordinator_disown(transaction->coordinator, transaction->global.fence);
        break;
    }
}

static void run(struct transaction *transaction)
{
    /* A refusal is checked too, as it may rest on a stale read. */
    if (!first_failure(transaction) || is_refused(transaction))
        check_all(transaction);
    if (!first_failure(transaction) && prepare_all(transaction))
        decide(transaction);
    if (is_refused(transaction))
        confirm_refusal(transaction);

    /* Only now, since each owns its unit's changeset. */
    for (size_t i = 0; i < transaction->count; i++)
        job_free(transaction->participants[i].commit);
}

gesta_status coordinator_commit(gesta_coordinator *coordinator,
                                struct repository *const *repositories, size_t count,
                                gesta_error *error)
{
    assert(count >= 1 && count <= coordinator->count);
    gesta_error *outcome = &repositories[0]->unit.error;
    if (count == 1) {
        repository_commit(repositories[0]);
        return error_copy(error, outcome);
    }

    store_check(coordinator->context.store, outcome);
    struct transaction transaction = {coordinator, .count = count,
                                      .deadline_us = repository_deadline_us(repositories[0])};
    for (size_t i = 0; i < count; i++)
        transaction.participants[i] =
            (struct participant){repositories[i], .store = repositories[i]->loader.store};
    run(&transaction);

    const gesta_error *failure = first_failure(&transaction);
    for (size_t i = 0; failure && i < count; i++)
        if (failure != &repositories[i]->unit.error)
            error_copy(&repositories[i]->unit.error, failure);
    return error_copy(error, outcome);
}
