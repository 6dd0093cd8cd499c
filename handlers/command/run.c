/* Invariants:
 *
 * 1. A result is final only once the server has vouched for all that the attempt read: by checking
 *    it in a commit, or by having given it in one snapshot while the run was first.
 * 2. A handler that has started returns. A run is never DONE with its handler suspended.
 * 3. A run has a job exactly while it is FETCHING or COMMITTING.
 * 4. The pending states that a run proposes are confirmed or retracted as it leaves COMMITTING.
 * 5. Every attempt has the same time and the same new ids.
 *
 * Example: a transfer from A, which is cached at version 7, to B, which is not cached.
 *
 *     run_step     The handler loads A from the cache. Loading B suspends it.       FETCHING
 *     run_receive  B is replayed.                                                   READY
 *     run_step     The handler goes on and returns. A and B become pending.         COMMITTING
 *     run_receive  Stale: another process has taken A to 8. Both are asked for.     FETCHING
 *     run_receive  A gets its one new event.                                        READY
 *     run_step     A second attempt, with nothing to wait for.                      COMMITTING
 *     run_receive  Done. A and B are confirmed.                                     DONE
 *
 * A blocking call goes the same way, but fetches on its thread, so it is never FETCHING. */
#include "handlers/command/run.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/backoff.h"

#include <assert.h>
#include <stdlib.h>

enum {
    LONGEST_BACKOFF_US = 20000,
    CONTEST_US = 500
};

static gesta_store *store_of(const struct run *run)
{
    return run->repository.loader.store;
}

static void finish(struct run *run)
{
    assert(run->attempt != ATTEMPT_SUSPENDED);
    if (run->is_aborted)
        error_copy(&run->repository.unit.error, &run->failure);
    run->attempt = ATTEMPT_NONE;
    run->stage = RUN_DONE;
}

/* Attempts. */

static void call_handler(void *argument)
{
    struct run *run = argument;
    run->attempt = ATTEMPT_RUNNING;
    unit_run(&run->repository.unit, run->handler, run->command);
    run->attempt = ATTEMPT_FINISHED;
}

static void start_attempt(struct run *run)
{
    if (run->is_unit_used)
        repository_restart(&run->repository, run->metadata);
    run->is_unit_used = true;
    run->was_interrupted = false;
    run->repository.unit.arena = arena_over(run->memory, sizeof run->memory);

    if (run->fiber)
        fiber_start(run->fiber, call_handler, run);
    else
        call_handler(run);
}

static void suspend_attempt(struct run *run)
{
    run->attempt = ATTEMPT_SUSPENDED;
    fiber_suspend(run->fiber);
    run->attempt = ATTEMPT_RUNNING;
}

void run_abort(struct run *run, const gesta_error *error)
{
    if (run->stage == RUN_COMMITTING)
        repository_retract(&run->repository);
    run->job = NULL;
    run->stage = RUN_READY;

    run->is_aborted = true;
    error_copy(&run->failure, error);
    if (error->status == GESTA_BUSY && run->conflicts)
        error_wrap(&run->failure, GESTA_BUSY, "other commands kept changing what this one read");

    /* From within a read, the handler has yet to return; run_step() then finishes the run. */
    if (run->attempt == ATTEMPT_SUSPENDED)
        fiber_resume(run->fiber);
    if (run->attempt != ATTEMPT_RUNNING)
        finish(run);
}

/* Jobs. */

static bool abort_if_late(struct run *run)
{
    int64_t deadline_us = run->repository.deadline_us; /* none before its turn */
    if (deadline_us == INT64_MAX || time_monotonic_us() < deadline_us)
        return false;

    gesta_error error;
    if (run->repository.loader.transaction)
        error_set(&error, GESTA_BUSY, "the deadline passed, and nothing was written");
    else
        engine_explain(store_of(run)->db.engine, &error);
    run_abort(run, &error);
    return true;
}

/* Takes a job that may be NULL, and aborts the run unless that can be sent. */
static bool adopt(struct run *run, struct job *job)
{
    if (!job || run->repository.loader.arena.failed ||
        !job_prepare(job, store_of(run)->plan.store)) {
        gesta_error error;
        error_no_memory(&error);
        run_abort(run, &error);
    } else if (!abort_if_late(run)) {
        job->completions = run->completions;
        job->owner = run;
        job->timeout_us = run->repository.timeout_us;
        run->job = job;
        return true;
    }
    job_free(job);
    return false;
}

static void submit(void *context)
{
    struct run *run = context;
    run->wake = engine_submit(store_of(run)->db.engine, run->job);
}

/* Asks for all that the loader has open. The first conflict may only mean that the cache was
 * behind, so only later ones are followed by a pause. */
static void fetch(struct run *run, bool follows_conflict)
{
    struct repository *repository = &run->repository;
    bool backs_off = follows_conflict && run->conflicts > 1;
    repository->loader.is_for_write = true;
    run->is_round_trusted = run->is_first;
    run->stage = RUN_READY;

    if (run->is_blocking) {
        gesta_error error;
        if (backs_off)
            poll_pause(run->conflicts - 2, LONGEST_BACKOFF_US, repository->deadline_us);
        if (!abort_if_late(run) &&
            loader_fetch(&repository->loader, repository->deadline_us, &error))
            run_abort(run, &error);
    } else if (adopt(run, loader_request(&repository->loader))) {
        if (backs_off)
            run->job->not_before_us =
                time_monotonic_us() + backoff_us(run->conflicts - 2, LONGEST_BACKOFF_US);
        run->stage = RUN_FETCHING;
        submit(run);
    }
}

static gesta_status wait_for_reads(struct repository *repository, gesta_error *error)
{
    struct run *run = (struct run *)repository;
    if (!run->is_aborted)
        fetch(run, false);
    if (run->stage == RUN_FETCHING)
        suspend_attempt(run);
    return run->is_aborted ? error_copy(error, &run->failure) : GESTA_OK;
}

static gesta_status wait_for_turn(struct repository *repository, gesta_error *error)
{
    struct run *run = (struct run *)repository;
    while (repository->is_ahead && !run->is_aborted)
        suspend_attempt(run);
    return run->is_aborted ? error_copy(error, &run->failure) : GESTA_OK;
}

/* Fetches again, in one round trip, all that the attempt read. Aggregates go on from what the
 * server had given. The look-ups are in `changes`, which is NULL if that is gone. */
static void retry(struct run *run, const struct changeset *changes)
{
    const gesta_unit *unit = &run->repository.unit;
    struct loader *loader = &run->repository.loader;
    struct loader stale = *loader;
    *loader = loader_after(&stale);

    loader_resume_redactions(loader, &stale);
    for (size_t i = 0; i < unit->entry_count; i++) {
        const struct entry *entry = unit->entries[i];
        const struct loaded_aggregate *before = loader_find(&stale, entry->type, entry->id);
        loader_want(loader, entry->type, entry->id, before ? before->aggregate : NULL);
    }
    for (size_t i = 0; changes && i < changes->lookup_count; i++)
        loader_want_lookup(loader, &changes->lookups[i]);
    loader_free(&stale);

    run->conflicts++;
    fetch(run, true);
}

/* Commits. */

/* How a run fares against others of this process that write its aggregates. */
struct contest {
    int64_t since_us, last_us;
    bool has_reserved;
};

/* A run that has been overtaken goes again at once; then with its aggregates reserved for twice as
 * long as it takes; and failing that, after a pause. */
static bool may_go_again_at_once(struct run *run, struct contest *contest)
{
    int64_t now_us = time_monotonic_us();
    int64_t took_us = now_us - contest->last_us;
    contest->last_us = now_us;
    if (!contest->since_us)
        contest->since_us = now_us;

    if (now_us - contest->since_us < CONTEST_US)
        return true;
    if (contest->has_reserved)
        return false;
    contest->has_reserved = true;
    return cache_reserve(&store_of(run)->cache, &run->repository.unit,
                         now_us + 2 * took_us + CONTEST_US);
}

static bool creates_only(const gesta_unit *unit)
{
    const struct changeset *changes = &unit->changes;
    if (!changes->event_count || changes->statement_count)
        return false;
    for (size_t i = 0; i < changes->lookup_count; i++)
        if (changes->lookups[i].kind != LOOKUP_SUBJECT || changes->lookups[i].answer.size)
            return false;
    for (size_t i = 0; i < unit->entry_count; i++)
        if (!unit->entries[i]->assumed)
            return false;
    return true;
}

/* Leaves the run READY if another command of this process has overtaken it. */
static void propose(struct run *run, struct contest *contest)
{
    struct repository *repository = &run->repository;
    if (!adopt(run, repository_job(repository)))
        return;
    struct commit_job *commit = commit_of(run->job);
    commit->sequence = run->sequence;
    commit->creates_only = creates_only(&repository->unit);

    if (cache_propose(&store_of(run)->cache, &repository->unit, repository->provenance.chains,
                      submit, run)) {
        run->stage = RUN_COMMITTING;
        return;
    }

    run->job = NULL;
    if (!may_go_again_at_once(run, contest))
        retry(run, &commit->changes);
    job_free(&commit->job);
}

/* Invariant 1: an attempt that writes nothing is sent too, unless its reads need no check. */
static bool needs_commit(const struct run *run)
{
    const struct repository *repository = &run->repository;
    if (changeset_writes(&repository->unit.changes) || repository->provenance.has_guess)
        return true;
    unsigned round = repository->provenance.oldest_round;
    return round && !(round == repository->loader.round && run->is_round_trusted);
}

/* Acts on a finished attempt. The run stays READY if it needs another. */
static void conclude(struct run *run, struct contest *contest)
{
    struct repository *repository = &run->repository;
    run->attempt = ATTEMPT_NONE;
    if (run->committer.commit) {
        if (run->committer.commit(repository, run->committer.context) == GESTA_CONFLICT)
            retry(run, NULL);
        else
            finish(run);
        return;
    }
    if (!needs_commit(run)) {
        finish(run);
        return;
    }

    /* It must build on the commands before it, some of which may have run since it read. The server
     * would tell, but a stale commit sends all those behind it back. */
    bool is_outdated = run->sequence && run->was_interrupted && !repository_is_current(repository);
    if (!is_outdated)
        propose(run, contest);
}

void run_step(struct run *run, bool is_ahead)
{
    struct repository *repository = &run->repository;
    assert(run->stage == RUN_READY && !run->job && !run->is_aborted);
    repository->is_ahead = is_ahead;
    if (is_ahead && !repository->was_ahead) {
        repository->was_ahead = true;
        repository->cache_losses = cache_losses(&store_of(run)->cache);
    }

    struct contest contest = {0};
    do {
        if (run->attempt == ATTEMPT_NONE)
            start_attempt(run);
        else if (run->attempt == ATTEMPT_SUSPENDED)
            fiber_resume(run->fiber);

        if (run->is_aborted) {
            finish(run);
        } else if (run->attempt == ATTEMPT_SUSPENDED || is_ahead) {
            run->was_interrupted = true;
            return;
        } else {
            conclude(run, &contest);
        }
    } while (run->stage == RUN_READY);
}

static void receive_verdict(struct run *run, const struct job *job)
{
    repository_absorb(&run->repository, job);
    run->stage = RUN_READY;
    if (job->verdict == VERDICT_STALE)
        retry(run, &commit_of(job)->changes);
    else if (job->verdict == VERDICT_FAILED)
        run_abort(run, run_outcome(run));
    else if (job->verdict != VERDICT_REQUEUED)
        finish(run);
}

static void receive_reads(struct run *run, const struct job *job)
{
    struct loader *loader = &run->repository.loader;
    gesta_error error;
    run->stage = RUN_READY;
    if (job->verdict == VERDICT_FAILED)
        run_abort(run, &job->error);
    else if (loader_absorb(loader, job, &error))
        run_abort(run, &error);
    else if (loader->open)
        fetch(run, false);
}

void run_receive(struct run *run)
{
    assert(run->job && (run->stage == RUN_FETCHING || run->stage == RUN_COMMITTING));
    struct job *job = run->job;
    run->job = NULL;

    if (run->stage == RUN_COMMITTING)
        receive_verdict(run, job);
    else
        receive_reads(run, job);

    if (run->stage == RUN_DONE)
        run->ended_us = job->answered_us;
    job_free(job);
}

/* A run's life. */

void run_init(struct run *run, gesta_store *store, gesta_value command, const gesta_call *call,
              size_t place)
{
    static const struct waiter waiter = {wait_for_reads, wait_for_turn};
    memset(&run->completions, 0, offsetof(struct run, failure) - offsetof(struct run, completions));
    repository_init_at(&run->repository, store, call, command, place);
    run->repository.waiter = &waiter;
    run->repository.is_optimistic = true;

    gesta_unit *unit = &run->repository.unit;
    run->command = command;
    run->handler = unit_admit(unit, command);
    store_check(store, &unit->error);

    /* Later attempts get the metadata as the first has it, with the trace and the caller. */
    run->metadata = call ? call->metadata : NULL;
    if (!unit->error.status && trace_is_given(call) && unit->changes.metadata.text) {
        run->metadata = run->own_metadata = strdup(unit->changes.metadata.text);
        if (!run->own_metadata)
            error_no_memory(&unit->error);
    }
    run->stage = unit->error.status ? RUN_DONE : RUN_READY;
}

/* Most runs end with an answer, whose time the engine has read. */
static int64_t end_time_us(struct run *run)
{
    if (!run->ended_us)
        run->ended_us = time_monotonic_us();
    return run->ended_us;
}

static void free_all_but_result(gesta_unit *unit)
{
    gesta_value reply = unit->reply;
    gesta_failures failures = unit->failures;
    unit->reply = (gesta_value){0};
    unit->failures = (gesta_failures){0};
    unit_free(unit);
    unit->reply = reply;
    unit->failures = failures;
}

size_t run_trim(struct run *run)
{
    gesta_unit *unit = &run->repository.unit;
    struct loader *loader = &run->repository.loader;
    bool needs_unit = run->stage == RUN_COMMITTING || run->attempt != ATTEMPT_NONE;
    if (!needs_unit) {
        free_all_but_result(unit);
        run->is_unit_used = true;
    }
    if (run->stage == RUN_DONE) {
        end_time_us(run);
        loader_free(loader);
    }

    size_t bytes = unit->arena.size + (needs_unit ? unit->changes.bytes : 0);
    if (run->attempt == ATTEMPT_SUSPENDED)
        bytes += fiber_trim(run->fiber);
    for (size_t i = 0; i < unit->entry_count; i++)
        if (unit->entries[i]->after)
            bytes += unit->entries[i]->after->size;
    for (size_t i = 0; i < loader->aggregate_count; i++)
        if (loader->aggregates[i]->aggregate)
            bytes += loader->aggregates[i]->aggregate->size;
    return bytes;
}

gesta_status run_end(struct run *run, gesta_value *reply, gesta_error *error)
{
    struct repository *repository = &run->repository;
    assert(run->attempt == ATTEMPT_NONE && !run->job);
    if (run->since_us)
        stats_command(&store_of(run)->stats, run->command, run_outcome(run), run->conflicts,
                      end_time_us(run) - run->since_us);

    gesta_status status = unit_hand_over(&repository->unit, reply, repository->failures, error);
    repository_free(repository);
    free(run->own_metadata);
    return status;
}
