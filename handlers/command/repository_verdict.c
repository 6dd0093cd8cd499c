/* What each verdict on a commit means for its unit and for the cache.
 *
 *     verdict    the unit's outcome                         its pending states
 *     done       as it was: success, or its refusal         are confirmed
 *     taken      refused, with the constraint's reason      are dropped
 *     stale      a conflict, a lost lease or AlreadyExists  are dropped, with stale ones it read
 *     requeued   none yet                                   are dropped
 *     failed     the job's error                            are dropped
 */
#include "handlers/command/repository.h"

#include "domain/base/error.h"
#include "domain/unit/failure.h"
#include "domain/unit/statement.h"
#include "lib/ops/commit.h"

#include <assert.h>
#include <stdlib.h>

static void retract_entry(struct repository *repository, size_t place)
{
    const struct provenance *provenance = &repository->provenance;
    if (place < provenance->chain_count && provenance->chains[place])
        cache_retract(&repository->loader.store->cache, repository->unit.entries[place],
                      provenance->chains[place]);
}

void repository_retract(struct repository *repository)
{
    for (size_t i = 0; i < repository->unit.entry_count; i++)
        if (repository->unit.entries[i]->after)
            retract_entry(repository, i);
}

static void add_conflict(gesta_unit *unit, const struct entry *entry)
{
    gesta_error failure;
    if (entry->assumed) {
        entry_exists(entry, &failure);
    } else {
        error_set(&failure, GESTA_CONFLICT, "%s %s has changed since it was read",
                  entry->type->state->name, gesta_id_format(entry->id).text);
        entry_blame(entry, &failure);
    }
    failure_add(unit, &failure);
}

static void add_objection(struct repository *repository, const struct changeset *changes,
                          struct objection objection)
{
    gesta_unit *unit = &repository->unit;
    if (objection.finding == FOUND_TAKEN) {
        unit_taken(unit, &changes->keys[objection.item]);
    } else if (objection.finding == FOUND_STALE_AGGREGATE) {
        retract_entry(repository, objection.item);
        add_conflict(unit, unit->entries[objection.item]);
    } else if (changes->lookups[objection.item].kind != LOOKUP_LEASE) {
        gesta_error failure;
        error_set(&failure, GESTA_CONFLICT, "a look-up's answer has changed since it was read");
        failure_add(unit, &failure);
    }
}

/* Whether a failure that the unit had found is about an aggregate that has not changed. */
static bool still_holds(const gesta_unit *unit, const struct commit_job *commit,
                        const gesta_error *failure)
{
    if (!failure->aggregate || failure->key)
        return false;
    for (size_t i = 0; i < commit->objection_count; i++) {
        if (commit->objections[i].finding != FOUND_STALE_AGGREGATE)
            continue;
        const struct entry *entry = unit->entries[commit->objections[i].item];
        if (entry->type->state == failure->aggregate && gesta_id_equal(entry->id, failure->id))
            return false;
    }
    return true;
}

/* The objections replace what the unit had decided. A lost lease outranks the rest. */
static void take_objections(struct repository *repository, const struct commit_job *commit)
{
    gesta_unit *unit = &repository->unit;
    gesta_failures earlier = unit->failures;
    unit->failures = (gesta_failures){0};
    error_clear(&unit->error);

    if (commit_lost_lease(&commit->job)) {
        gesta_error failure;
        precondition_lease_lost(&failure);
        failure_add(unit, &failure);
    }
    for (size_t i = 0; i < commit->objection_count; i++)
        add_objection(repository, &commit->changes, commit->objections[i]);

    for (size_t i = 0; i < earlier.count; i++)
        if (still_holds(unit, commit, &earlier.errors[i]))
            failure_list(unit, &earlier.errors[i]);
    free(earlier.errors);
}

static void take_failure(struct repository *repository, const struct commit_job *commit)
{
    gesta_unit *unit = &repository->unit;
    error_copy(&unit->error, &commit->job.error);
    statement_explain(unit, commit->rejection, &unit->error);
    if (commit->rejection.statement && repository->goes_alone)
        repository->rejected = (size_t)(commit->rejection.statement - commit->changes.statements);
}

/* The caller's transaction may yet be rolled back, so the cache must not learn of it. */
static void take_success(struct repository *repository)
{
    const struct loader *loader = &repository->loader;
    if (!loader->transaction)
        store_learn_unit(loader->store, &repository->unit, true);
    else if (repository->unit.changes.token.keep_s)
        store_note_token(loader->store);
}

void repository_absorb(struct repository *repository, const struct job *job)
{
    assert(job->verdict != VERDICT_AGAIN);
    if (job->verdict == VERDICT_DONE) {
        take_success(repository);
        return;
    }

    /* Keys are checked last, so what it read from the cache has held. */
    if (job->verdict == VERDICT_TAKEN && repository->is_optimistic)
        store_learn_unit(repository->loader.store, &repository->unit, false);
    repository_retract(repository);

    if (job->verdict == VERDICT_FAILED)
        take_failure(repository, commit_of(job));
    else if (job->verdict != VERDICT_REQUEUED)
        take_objections(repository, commit_of(job));
}
