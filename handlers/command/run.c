#include "handlers/command/run.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/unit/statement.h"
#include "handlers/command/repository.h"
#include "lib/ops/statement_sql.h"

#include <stdlib.h>

enum {
    LONGEST_BACKOFF_US = 20000,
    CONTEST_US = 500
};

static gesta_status recall_aggregate(void *context, const struct aggregate_type *type, gesta_id id,
                                     enum wish wish, struct aggregate **aggregate,
                                     gesta_error *error)
{
    struct run *run = context;
    const struct loaded_aggregate *loaded = loader_find(&run->loader, type, id);
    if (loaded && !loaded->round)
        return GESTA_PENDING;
    if (loaded && loaded->failure)
        return error_copy(error, loaded->failure);
    uint64_t chain = 0;
    *aggregate = cache_get(&run->store->cache, type, id, &chain);
    if (loaded && !chain && aggregate_version(*aggregate) <= aggregate_version(loaded->aggregate)) {
        aggregate_release(*aggregate);
        *aggregate = aggregate_retain(loaded->aggregate);
        run->unverified |= loaded->round != run->trusted_round;
    } else if (*aggregate || wish == WISH_NEW) {
        run->unverified = true;
        if (*aggregate && !loaded)
            counter_add(&run->store->stats.cache_hits, 1);
    } else {
        /* With more open than a flush can hold, the next attempt will be refused anyway. */
        if (run->loader.open <= GESTA_MAX_FLUSH_ITEMS)
            loader_want(&run->loader, type, id, NULL);
        return GESTA_PENDING;
    }
    if (!ARENA_PUSH(&run->unit.arena, run->chains, run->chain_count)) {
        aggregate_release(*aggregate);
        return error_no_memory(error);
    }
    run->chains[run->chain_count - 1] = chain;
    return GESTA_OK;
}

static gesta_status recall_lookup(void *context, struct lookup *lookup, gesta_error *error)
{
    (void)error;
    struct run *run = context;
    if (lookup->answer.data && !loader_find_lookup(&run->loader, lookup)) {
        run->unverified = true;
        return GESTA_OK;
    }
    const struct loaded_lookup *loaded =
        run->loader.open <= GESTA_MAX_FLUSH_ITEMS ? loader_want_lookup(&run->loader, lookup) : NULL;
    if (!loaded || !loaded->round)
        return GESTA_PENDING;
    run->unverified |= loaded->round != run->trusted_round;
    lookup->answer = loaded->lookup.answer;
    return GESTA_OK;
}

static gesta_id new_id(void *context, uint32_t n)
{
    struct run *run = context;
    if (gesta_id_is_nil(run->seed))
        run->seed = gesta_id_new();
    return id_derive(run->seed, n);
}

static gesta_status recall_redactions(void *context, struct subject_ids erased,
                                      struct redaction **wanted, size_t count, gesta_error *error)
{
    return loader_redact(&((struct run *)context)->loader, erased, wanted, count, error);
}

static const struct unit_host host = {.aggregate = recall_aggregate,
                                      .lookup = recall_lookup,
                                      .new_id = new_id,
                                      .redact = recall_redactions};

static void add_trace(struct run *run, const gesta_call *call)
{
    gesta_unit *unit = &run->unit;
    struct json_text *metadata = &unit->changes.metadata;
    if (changeset_set_metadata(&unit->changes, &unit->outgoing, call->metadata, &unit->error) ||
        trace_begin(&unit->outgoing, call, metadata, &unit->error) || !metadata->text)
        return;
    run->metadata = run->traced = strdup(metadata->text);
    if (!run->traced)
        error_no_memory(&unit->error);
}

void run_init(struct run *run, gesta_store *store, gesta_value command, const gesta_call *call,
              size_t place)
{
    memset(run, 0, offsetof(struct run, unit));
    run->store = run->loader.store = store;
    run->command = command;
    run->metadata = call ? call->metadata : NULL;
    run->timeout_us = store_timeout_us(store, call);
    run->now = time_now();
    gesta_unit *unit = &run->unit;
    unit_init(unit, &store->binding, &host, run, run->now, NULL);
    run->failures = call && call->failures ? call->failures + (place ? place - 1 : 0) : NULL;
    unit->collect_failures = run->failures;
    run->handler = unit_admit(unit, command);
    store_check(store, &unit->error);
    if (!unit->error.status && trace_is_given(call))
        add_trace(run, call);
    if (!unit->error.status && !store_refuse_transaction(call, "a batch or a queue", &unit->error))
        preconditions_make(&store->binding, call, command, place, &run->preconditions,
                           &unit->error);
    run->stage = unit->error.status ? RUN_DONE : RUN_READY;
}

/* Most runs end with an answer, whose time the engine has read. */
static int64_t end_time_us(struct run *run)
{
    return run->ended_us = run->ended_us ? run->ended_us : time_monotonic_us();
}

gesta_status run_end(struct run *run, gesta_value *reply, gesta_error *error)
{
    if (run->since_us)
        stats_command(&run->store->stats, run->command, &run->unit.error, run->conflicts,
                      end_time_us(run) - run->since_us);
    gesta_status status = unit_hand_over(&run->unit, reply, run->failures, error);
    unit_free(&run->unit);
    loader_free(&run->loader);
    free(run->traced);
    return status;
}

/* Drops the pending images that this attempt proposed, and those that `job` found stale. */
static void retract(struct run *run, const struct job *job)
{
    for (size_t i = 0, objection = 0; i < run->unit.entry_count; i++) {
        const struct entry *entry = run->unit.entries[i];
        bool stale = false;
        for (; job && objection < commit_of(job)->objection_count &&
               commit_of(job)->objections[objection].item == i &&
               commit_of(job)->objections[objection].finding == FOUND_STALE_AGGREGATE;
             objection++)
            stale = true;
        if (run->chains[i] && (entry->after || stale))
            cache_retract(&run->store->cache, entry, run->chains[i]);
    }
}

void run_abort(struct run *run, const gesta_error *error)
{
    if (run->stage == RUN_COMMITTING)
        retract(run, NULL);
    error_copy(&run->unit.error, error);
    if (error->status == GESTA_BUSY && run->conflicts)
        error_wrap(&run->unit.error, GESTA_BUSY, "other commands kept changing what this one read");
    run->job = NULL;
    run->stage = RUN_DONE;
}

/* Takes a job that may be NULL, and ends the run unless it can be sent. */
static bool adopt(struct run *run, struct job *job)
{
    gesta_error error;
    run->stage = RUN_READY;
    if (!job || run->loader.arena.failed || !job_prepare(job, run->store->plan.store)) {
        error_no_memory(&error);
    } else if (time_monotonic_us() < run->deadline_us) {
        job->completions = run->completions;
        job->owner = run;
        job->timeout_us = run->timeout_us;
        run->job = job;
        return true;
    } else {
        engine_explain(run->store->engine, &error);
    }
    job_free(job);
    run_abort(run, &error);
    return false;
}

static void submit(void *context)
{
    struct run *run = context;
    run->wake = engine_submit(run->store->engine, run->job);
}

static void fetch(struct run *run, int64_t not_before_us)
{
    if (!adopt(run, loader_request(&run->loader)))
        return;
    run->job->not_before_us = not_before_us;
    run->trusted_round = run->is_first ? run->loader.round + 1 : 0;
    run->stage = RUN_FETCHING;
    submit(run);
}

static bool is_firm(const gesta_unit *unit)
{
    bool firm = unit->changes.event_count && !unit->changes.statement_count;
    for (size_t i = 0; i < unit->changes.lookup_count; i++)
        firm &= unit->changes.lookups[i].kind == LOOKUP_SUBJECT &&
                !unit->changes.lookups[i].answer.size;
    for (size_t i = 0; i < unit->entry_count; i++)
        firm &= unit->entries[i]->assumed;
    return firm;
}

/* Fetches again all that the attempt read, from where it was if the server has confirmed that. */
static void refresh(struct run *run, const struct changeset *changes)
{
    struct loader stale = run->loader;
    run->loader = (struct loader){.store = run->store, .round = stale.round};
    loader_resume_redactions(&run->loader, &stale);
    for (size_t i = 0; i < run->unit.entry_count; i++) {
        const struct entry *entry = run->unit.entries[i];
        const struct loaded_aggregate *before = loader_find(&stale, entry->type, entry->id);
        loader_want(&run->loader, entry->type, entry->id, before ? before->aggregate : NULL);
    }
    for (size_t i = 0; i < changes->lookup_count; i++)
        loader_want_lookup(&run->loader, &changes->lookups[i]);
    loader_free(&stale);
    /* The first conflict may only mean that the cache was behind. */
    unsigned conflicts = run->conflicts++;
    fetch(run, conflicts ? time_monotonic_us() + backoff_us(conflicts - 1, LONGEST_BACKOFF_US) : 0);
}

/* How a run fares against others of this process that write its aggregates. */
struct contest {
    int64_t since_us, last_us;
    bool reserved;
};

/* A run that has been overtaken goes again at once; then with its aggregates reserved for twice as
 * long as it takes; and failing that, after a pause. */
static bool may_go_again(struct run *run, struct contest *contest)
{
    int64_t now_us = time_monotonic_us();
    int64_t took_us = now_us - contest->last_us;
    contest->last_us = now_us;
    contest->since_us = contest->since_us ? contest->since_us : now_us;
    if (now_us - contest->since_us < CONTEST_US)
        return true;
    bool first_time = !contest->reserved;
    contest->reserved = true;
    return first_time &&
           cache_reserve(&run->store->cache, &run->unit, now_us + 2 * took_us + CONTEST_US);
}

/* An attempt that writes nothing is sent too, to have its reads checked. */
static void commit(struct run *run, struct contest *contest)
{
    gesta_unit *unit = &run->unit;
    statements_write_sql(&unit->changes, &unit->outgoing, unit->binding->schema);
    if (!adopt(run, job_for_commit(&unit->changes, &unit->outgoing)))
        return;
    struct job *job = run->job;
    commit_of(job)->sequence = run->sequence;
    commit_of(job)->creates_only = is_firm(unit);
    if (cache_propose(&run->store->cache, unit, run->chains, submit, run)) {
        run->stage = RUN_COMMITTING;
        return;
    }
    run->job = NULL;
    if (!may_go_again(run, contest))
        refresh(run, &commit_of(job)->changes);
    job_free(job);
}

void run_attempt(struct run *run, bool scout)
{
    gesta_unit *unit = &run->unit;
    struct contest contest = {0};
    do {
        unit_free(unit);
        unit_init(unit, &run->store->binding, &host, run, run->now, run->metadata);
        unit->arena = arena_over(run->memory, sizeof run->memory);
        unit->preconditions = &run->preconditions;
        unit->collect_failures = run->failures;
        run->unverified = false;
        run->chain_count = 0;
        if (unit_run(unit, run->handler, run->command) == GESTA_PENDING)
            fetch(run, 0);
        else if (scout)
            break;
        else if (changeset_writes(&unit->changes) || run->unverified)
            commit(run, &contest);
        else
            run->stage = RUN_DONE;
    } while (run->stage == RUN_READY);
}

size_t run_trim(struct run *run)
{
    gesta_unit *unit = &run->unit;
    if (run->stage != RUN_COMMITTING) {
        gesta_value reply = unit->reply;
        gesta_failures failures = unit->failures;
        unit->reply = (gesta_value){0};
        unit->failures = (gesta_failures){0};
        unit_free(unit);
        unit->reply = reply;
        unit->failures = failures;
    }
    if (run->stage == RUN_DONE) {
        end_time_us(run);
        loader_free(&run->loader);
    }
    size_t bytes = unit->arena.size + (run->stage == RUN_COMMITTING ? unit->changes.bytes : 0);
    for (size_t i = 0; i < unit->entry_count; i++)
        bytes += unit->entries[i]->after ? unit->entries[i]->after->size : 0;
    for (size_t i = 0; i < run->loader.aggregate_count; i++)
        bytes +=
            run->loader.aggregates[i]->aggregate ? run->loader.aggregates[i]->aggregate->size : 0;
    return bytes;
}

static void receive_verdict(struct run *run, const struct job *job)
{
    gesta_unit *unit = &run->unit;
    if (job->verdict == VERDICT_DONE || job->verdict == VERDICT_TAKEN)
        store_learn_unit(run->store, unit, job->verdict == VERDICT_DONE);
    if (job->verdict != VERDICT_DONE)
        retract(run, job->verdict == VERDICT_STALE ? job : NULL);
    run->stage = job->verdict == VERDICT_REQUEUED ? RUN_READY : RUN_DONE;
    for (size_t i = 0; job->verdict == VERDICT_TAKEN && i < commit_of(job)->objection_count; i++)
        unit_taken(unit, &commit_of(job)->changes.keys[commit_of(job)->objections[i].item]);
    if (job->verdict == VERDICT_STALE)
        refresh(run, &commit_of(job)->changes);
}

void run_receive(struct run *run)
{
    struct job *job = run->job;
    run->job = NULL;
    gesta_error error;
    if (job->verdict == VERDICT_FAILED && run->stage == RUN_COMMITTING)
        statement_explain(&run->unit, commit_of(job)->rejection, &job->error);
    if (job->verdict == VERDICT_FAILED)
        run_abort(run, &job->error);
    else if (run->stage == RUN_COMMITTING)
        receive_verdict(run, job);
    else if (loader_absorb(&run->loader, job, &error))
        run_abort(run, &error);
    else if (run->loader.open)
        fetch(run, 0);
    else
        run->stage = RUN_READY;
    if (run->stage == RUN_DONE)
        run->ended_us = job->answered_us;
    job_free(job);
}

gesta_status gesta_execute(gesta_store *store, gesta_value command, const gesta_call *call,
                           gesta_value *reply, gesta_error *error)
{
    if (call && call->transaction)
        return repository_execute(store, command, call, (struct committer){0}, reply, error);
    struct completion_queue completions;
    engine_open_completions(store->engine, &completions, true, -1);
    struct run run;
    run_init(&run, store, command, call, 0);
    run.completions = &completions;
    run.since_us = time_monotonic_us();
    run.deadline_us = run.since_us + run.timeout_us;
    run.is_first = true;
    while (run.stage != RUN_DONE) {
        gesta_error failure;
        if (!run.job)
            run_attempt(&run, false);
        else if (engine_await(store->engine, run.job, run.wake, run.deadline_us, &failure))
            run_abort(&run, &failure);
        else
            run_receive(&run);
    }
    return run_end(&run, reply, error);
}
