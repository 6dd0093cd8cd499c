#include "handlers/command/repository.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/failure.h"
#include "lib/ops/commit.h"
#include "lib/ops/statement_sql.h"

#include <stdlib.h>

static void begin_unit(struct repository *repository, gesta_time now, const char *metadata)
{
    gesta_unit *unit = &repository->unit;
    unit_init(unit, &repository->loader.store->binding, &repository_host, repository, now,
              metadata);
    unit->collect_failures = repository->failures;
    repository->provenance = (struct provenance){0};
}

void repository_init_at(struct repository *repository, gesta_store *store, const gesta_call *call,
                        gesta_value command, size_t place)
{
    repository->loader = loader_for(store, call);
    repository->failures = call ? call->failures : NULL;
    if (repository->failures && place)
        repository->failures += place - 1;
    repository->timeout_us = store_timeout_us(store, call);
    repository->deadline_us = INT64_MAX;
    repository->seed = (gesta_id){0};
    repository->rejected = NO_ITEM;
    repository->waiter = NULL;
    repository->is_held = repository->goes_alone = false;
    repository->is_optimistic = repository->is_ahead = repository->was_ahead = false;

    gesta_unit *unit = &repository->unit;
    begin_unit(repository, time_now(), call ? call->metadata : NULL);
    if (!unit->error.status && trace_is_given(call))
        trace_begin(&unit->outgoing, call, &unit->changes.metadata, &unit->error);
    if (!unit->error.status)
        preconditions_make(&store->binding, call, command, place, &repository->preconditions,
                           &unit->error);
    if (!unit->error.status)
        unit->preconditions = &repository->preconditions;
}

void repository_init(struct repository *repository, gesta_store *store, const gesta_call *call,
                     gesta_value command)
{
    repository_init_at(repository, store, call, command, 0);
}

void repository_restart(struct repository *repository, const char *metadata)
{
    gesta_unit *unit = &repository->unit;
    unit_free(unit);
    begin_unit(repository, unit->now, metadata);
    unit->preconditions = &repository->preconditions;
}

void repository_free(struct repository *repository)
{
    unit_free(&repository->unit);
    loader_free(&repository->loader);
}

int64_t repository_deadline_us(const struct repository *repository)
{
    int64_t deadline_us = time_monotonic_us() + repository->timeout_us;
    return deadline_us < repository->deadline_us ? deadline_us : repository->deadline_us;
}

struct job *repository_job(struct repository *repository)
{
    gesta_unit *unit = &repository->unit;
    statements_write_sql(&unit->changes, &unit->outgoing, unit->binding->schema);
    struct job *job = job_for_commit(&unit->changes, &unit->outgoing);
    if (job && repository->goes_alone)
        job->max_batch_size = 1;
    return job;
}

gesta_status repository_commit(struct repository *repository)
{
    gesta_unit *unit = &repository->unit;
    gesta_status status = unit->error.status;
    bool is_decided = !status || status == GESTA_REFUSED || status == GESTA_NOT_FOUND;
    bool has_reads = unit->entry_count || unit->changes.lookup_count;
    if (!is_decided || !(has_reads || changeset_writes(&unit->changes)))
        return status;

    const struct loader *loader = &repository->loader;
    struct job *job = repository_job(repository);
    if (store_try(loader->store, loader->transaction, &job, repository_deadline_us(repository),
                  &unit->error))
        return unit->error.status;

    repository_absorb(repository, job);
    job_free(job);
    return unit->error.status;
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
    if (!unit || unit->host != &repository_host || unit->listening)
        return NULL;
    struct repository *repository = unit->context;
    return repository->is_held ? repository : NULL;
}

gesta_status gesta_unit_flush(gesta_unit *unit, gesta_error *error)
{
    struct repository *repository = repository_of(unit);
    if (!repository) {
        unit_fail(unit, GESTA_MISUSE, "a handler's unit is flushed by the library when it returns");
    } else if (unit->finished) {
        unit_is_open(unit); /* which fails it */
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
