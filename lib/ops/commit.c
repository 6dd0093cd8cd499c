#include "lib/ops/commit.h"

#include "lib/engine/engine.h"

struct job *job_for_commit(const struct changeset *changes, gesta_arena *arena)
{
    struct job *job = job_new(&commit_operation);
    if (!job) {
        arena_free(arena);
        return NULL;
    }
    commit_of(job)->changes = *changes;
    job->arena = *arena;
    *arena = (gesta_arena){0};
    return job;
}

struct job *job_for_question(const struct changeset *changes)
{
    struct job *job = job_new(&commit_operation);
    if (!job)
        return NULL;
    job->max_batch_size = 1; /* or its keys would be written along with another's */

    gesta_arena *arena = &job->arena;
    struct changeset *asked = &commit_of(job)->changes;
    *asked = (struct changeset){
        .aggregates = arena_copy(arena, changes->aggregates,
                                 changes->aggregate_count * sizeof *asked->aggregates),
        .aggregate_count = changes->aggregate_count,
        .lookups =
            arena_copy(arena, changes->lookups, changes->lookup_count * sizeof *asked->lookups),
        .lookup_count = changes->lookup_count,
        .keys = arena_copy(arena, changes->keys, changes->key_count * sizeof *asked->keys),
        .key_count = changes->key_count};
    for (size_t i = 0; !arena->failed && i < asked->lookup_count; i++) {
        gesta_bytes *answer = &asked->lookups[i].answer;
        answer->data = arena_copy(arena, answer->data, answer->size);
    }
    return job;
}

bool commit_lost_lease(const struct job *job)
{
    const struct commit_job *commit = commit_of(job);
    for (size_t i = 0; i < commit->objection_count; i++) {
        struct objection objection = commit->objections[i];
        if (objection.finding == FOUND_STALE_LOOKUP &&
            commit->changes.lookups[objection.item].kind == LOOKUP_LEASE)
            return true;
    }
    return false;
}

void sequence_resume(struct engine *engine, struct ordered_sequence *sequence)
{
    engine_lock(engine);
    sequence->is_broken = false;
    engine_unlock(engine);
}
