#include "handlers/command/repository.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/unit/failure.h"
#include "domain/unit/statement.h"
#include "lib/ops/statement_sql.h"

#include <stdlib.h>

enum {
    LONGEST_BACKOFF_US = 20000
};

int64_t repository_deadline_us(const struct repository *repository)
{
    int64_t deadline_us = time_monotonic_us() + repository->timeout_us;
    return deadline_us < repository->deadline_us ? deadline_us : repository->deadline_us;
}

static gesta_status read_aggregate(void *context, const struct aggregate_type *type, gesta_id id,
                                   enum wish wish, struct aggregate **aggregate, gesta_error *error)
{
    struct repository *repository = context;
    if (wish == WISH_NEW && repository->is_held)
        return GESTA_OK;
    const struct loaded_aggregate *loaded = loader_want(&repository->loader, type, id, NULL);
    gesta_status status =
        loaded ? loader_fetch(&repository->loader, repository_deadline_us(repository), error)
               : error_no_memory(error);
    if (status)
        return status;
    if (loaded->failure)
        return error_copy(error, loaded->failure);
    *aggregate = aggregate_retain(loaded->aggregate);
    return GESTA_OK;
}

static gesta_status read_lookup(void *context, struct lookup *lookup, gesta_error *error)
{
    struct repository *repository = context;
    if (lookup->kind == LOOKUP_LEASE)
        return GESTA_OK;
    return loader_lookup(&repository->loader, lookup, repository_deadline_us(repository), error);
}

static gesta_id new_id(void *context, uint32_t n)
{
    return id_derive(((const struct repository *)context)->seed, n);
}

static gesta_status read_redactions(void *context, struct subject_ids erased,
                                    struct redaction **wanted, size_t count, gesta_error *error)
{
    struct repository *repository = context;
    gesta_status status = loader_redact(&repository->loader, erased, wanted, count, error);
    if (status != GESTA_PENDING)
        return status;
    status = loader_fetch(&repository->loader, repository_deadline_us(repository), error);
    return status ? status : loader_redact(&repository->loader, erased, wanted, count, error);
}

static const struct unit_host host = {.aggregate = read_aggregate,
                                      .lookup = read_lookup,
                                      .new_id = new_id,
                                      .redact = read_redactions};

void repository_init(struct repository *repository, gesta_store *store, const gesta_call *call,
                     gesta_value command)
{
    gesta_unit *unit = &repository->unit;
    repository->loader = loader_for(store, call);
    repository->failures = call ? call->failures : NULL;
    repository->timeout_us = store_timeout_us(store, call);
    repository->deadline_us = INT64_MAX;
    repository->seed = gesta_id_new();
    repository->is_held = repository->goes_alone = false;
    repository->rejected = NO_ITEM;
    unit_init(unit, &store->binding, &host, repository, time_now(), call ? call->metadata : NULL);
    unit->collect_failures = repository->failures;
    if (!unit->error.status)
        trace_begin(&unit->outgoing, call, &unit->changes.metadata, &unit->error);
    if (!unit->error.status && !preconditions_make(&store->binding, call, command, 0,
                                                   &repository->preconditions, &unit->error))
        unit->preconditions = &repository->preconditions;
}

void repository_free(struct repository *repository)
{
    unit_free(&repository->unit);
    loader_free(&repository->loader);
}

static void note_stale(gesta_unit *unit, const struct changeset *changes,
                       struct objection objection)
{
    gesta_error failure;
    const struct entry *entry =
        objection.finding == FOUND_STALE_AGGREGATE ? unit->entries[objection.item] : NULL;
    if (!entry && changes->lookups[objection.item].kind == LOOKUP_LEASE)
        return;
    if (!entry) {
        error_set(&failure, GESTA_CONFLICT, "a look-up's answer has changed since it was read");
    } else if (entry->assumed) {
        entry_exists(entry, &failure);
    } else {
        error_set(&failure, GESTA_CONFLICT, "%s %s has changed since it was read",
                  entry->type->state->name, gesta_id_format(entry->id).text);
        entry_blame(entry, &failure);
    }
    failure_add(unit, &failure);
}

static bool is_stale(const gesta_unit *unit, const struct job *job, const gesta_error *failure)
{
    for (size_t i = 0; i < commit_of(job)->objection_count; i++) {
        if (commit_of(job)->objections[i].finding != FOUND_STALE_AGGREGATE)
            continue;
        const struct entry *entry = unit->entries[commit_of(job)->objections[i].item];
        if (entry->type->state == failure->aggregate && gesta_id_equal(entry->id, failure->id))
            return true;
    }
    return false;
}

/* What the unit had decided falls with what it read, but for what it found wrong with an aggregate
 * that has not changed. A lost lease outranks the rest. */
static void note_objections(gesta_unit *unit, const struct job *job)
{
    error_clear(&unit->error);
    gesta_failures found = unit->failures;
    unit->failures = (gesta_failures){0};
    gesta_error failure;
    if (commit_lost_lease(job) && precondition_lease_lost(&failure))
        failure_add(unit, &failure);
    for (size_t i = 0; i < commit_of(job)->objection_count; i++) {
        if (commit_of(job)->objections[i].finding == FOUND_TAKEN)
            unit_taken(unit, &commit_of(job)->changes.keys[commit_of(job)->objections[i].item]);
        else
            note_stale(unit, &commit_of(job)->changes, commit_of(job)->objections[i]);
    }
    for (size_t i = 0; i < found.count; i++)
        if (found.errors[i].aggregate && !found.errors[i].key &&
            !is_stale(unit, job, &found.errors[i]))
            failure_list(unit, &found.errors[i]);
    free(found.errors);
}

void repository_absorb(struct repository *repository, const struct job *job)
{
    gesta_unit *unit = &repository->unit;
    if (job->verdict != VERDICT_FAILED) {
        note_objections(unit, job);
        return;
    }
    error_copy(&unit->error, &job->error);
    statement_explain(unit, commit_of(job)->rejection, &unit->error);
    if (commit_of(job)->rejection.statement && repository->goes_alone)
        repository->rejected =
            (size_t)(commit_of(job)->rejection.statement - commit_of(job)->changes.statements);
}

gesta_status repository_commit(struct repository *repository)
{
    gesta_unit *unit = &repository->unit;
    const struct loader *loader = &repository->loader;
    gesta_status status = unit->error.status;
    if ((status && status != GESTA_REFUSED && status != GESTA_NOT_FOUND) ||
        !(unit->entry_count || unit->changes.lookup_count || changeset_writes(&unit->changes)))
        return status;
    statements_write_sql(&unit->changes, &unit->outgoing, unit->binding->schema);
    struct job *job = job_for_commit(&unit->changes, &unit->outgoing);
    if (job)
        job->max_batch_size = repository->goes_alone;
    if (store_try(loader->store, loader->transaction, &job, repository_deadline_us(repository),
                  &unit->error))
        return unit->error.status;
    if (job->verdict != VERDICT_DONE) {
        repository_absorb(repository, job);
    } else if (!loader->transaction) {
        store_learn_unit(loader->store, unit, true);
    } else if (unit->changes.token.keep_s) {
        store_note_token(loader->store);
    }
    job_free(job);
    return unit->error.status;
}

gesta_status repository_execute(gesta_store *store, gesta_value command, const gesta_call *call,
                                struct committer committer, gesta_value *reply, gesta_error *error)
{
    struct repository repository;
    gesta_unit *unit = &repository.unit;
    int64_t since_us = time_monotonic_us();
    int64_t deadline_us = since_us + store_timeout_us(store, call);
    unsigned conflicts = 0;
    gesta_id seed = gesta_id_new();
    gesta_time now = time_now();
    for (;; repository_free(&repository)) {
        repository_init(&repository, store, call, command);
        repository.deadline_us = deadline_us;
        repository.seed = seed;
        unit->now = now;
        if (committer.preconditions)
            repository.preconditions = *committer.preconditions;
        unit_run(unit, unit_admit(unit, command), command);
        if ((committer.commit ? committer.commit(&repository, committer.context)
                              : repository_commit(&repository)) != GESTA_CONFLICT)
            break;
        if (conflicts++ && !poll_pause(conflicts, LONGEST_BACKOFF_US, deadline_us)) {
            error_set(&unit->error, GESTA_BUSY, "other commands kept changing what this one read");
            break;
        }
    }
    stats_command(&store->stats, command, &unit->error, conflicts, time_monotonic_us() - since_us);
    gesta_status status = unit_hand_over(unit, reply, repository.failures, error);
    repository_free(&repository);
    return status;
}

gesta_status gesta_unit_open(gesta_store *store, const gesta_call *call, gesta_unit **unit,
                             gesta_error *error)
{
    *unit = NULL;
    struct repository *repository = malloc(sizeof *repository);
    if (!repository)
        return error_no_memory(error);
    repository_init(repository, store, call, (gesta_value){0});
    repository->is_held = true;
    if (!repository->unit.error.status)
        preconditions_check(&repository->unit);
    gesta_status status = error_copy(error, &repository->unit.error);
    if (status)
        gesta_unit_close(&repository->unit);
    else
        *unit = &repository->unit;
    return status;
}

struct repository *repository_of(const gesta_unit *unit)
{
    struct repository *repository = unit && unit->host == &host ? unit->context : NULL;
    return repository && repository->is_held && !unit->listening ? repository : NULL;
}

gesta_status gesta_unit_flush(gesta_unit *unit, gesta_error *error)
{
    struct repository *repository = repository_of(unit);
    if (!repository) {
        unit_fail(unit, GESTA_MISUSE, "a handler's unit is flushed by the library when it returns");
    } else if (unit->finished) {
        unit_is_open(unit);
    } else {
        int64_t since_us = time_monotonic_us();
        unit_finish(unit);
        repository_commit(repository);
        stats_write(&repository->loader.store->stats, &unit->error, since_us);
        failure_hand_over(unit, repository->failures);
    }
    return error_copy(error, &unit->error);
}

void gesta_unit_close(gesta_unit *unit)
{
    struct repository *repository = repository_of(unit);
    if (repository)
        repository_free(repository);
    free(repository);
}
