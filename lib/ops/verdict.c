#include "lib/ops/verdict.h"

#include "domain/base/error.h"

#include <stdlib.h>

static void add_objection(struct job *job, enum finding finding, size_t item)
{
    struct commit_job *commit = commit_of(job);
    struct objection *objection =
        ARENA_PUSH(&job->arena, commit->objections, commit->objection_count);
    if (objection)
        *objection = (struct objection){finding, item};
}

static void note_objection(struct job *job, struct sent *sent, enum finding finding, size_t item,
                           size_t count)
{
    if (item < count)
        add_objection(job, finding, item);
    else
        sent->is_garbled = true;
}

static void note_finding(struct job *job, struct sent *sent, enum finding finding, size_t item)
{
    if (finding < sent->finding)
        sent->finding = finding;
    if ((finding == FOUND_BUSY || finding == FOUND_CROWDED) && item)
        sent->paused = (int32_t)item;
    else if (finding == FOUND_STALE_AGGREGATE)
        note_objection(job, sent, finding, item - 1 - sent->aggregates_before,
                       commit_of(job)->changes.aggregate_count);
    else if (finding == FOUND_STALE_LOOKUP)
        note_objection(job, sent, finding, item - 1 - sent->lookups_before,
                       commit_of(job)->changes.lookup_count);
    else if (finding == FOUND_TAKEN)
        note_objection(job, sent, finding, item - 1 - sent->keys_before,
                       commit_of(job)->changes.key_count);
}

/* The result is a flat array of triples: command, finding and item. */
static void note_findings(const struct batch *batch, gesta_bytes findings, struct sent *sent)
{
    int32_t command = 0;
    int32_t finding = 0;
    int32_t item = 0;
    for (size_t n = 0; array_int4(findings, n + 2, &item); n += 3) {
        array_int4(findings, n, &command);
        array_int4(findings, n + 1, &finding);
        if (finding >= FOUND_DEFERRED)
            return; /* the verdicts come first */

        size_t end = command ? (size_t)command : batch->count; /* 0 stands for all */
        for (size_t i = command ? end - 1 : 0; i < end && i < batch->count; i++)
            note_finding(batch->jobs[i], &sent[i], (enum finding)finding, (size_t)item);
    }
}

bool verdicts_include(gesta_bytes findings, enum finding wanted)
{
    int32_t finding = 0;
    for (size_t n = 1; array_int4(findings, n, &finding); n += 3)
        if (finding == (int32_t)wanted)
            return true;
    return false;
}

static int by_rank(const void *a, const void *b)
{
    const struct objection *first = a;
    const struct objection *second = b;
    if (first->finding != second->finding)
        return first->finding < second->finding ? -1 : 1;
    return (first->item > second->item) - (first->item < second->item);
}

/* A skipped job is stale if it built on events that will never be stored, and else has another try.
 */
static enum verdict judge_skipped(const struct batch *batch, struct job *job,
                                  const struct sent *sent)
{
    enum verdict verdict = VERDICT_AGAIN;
    for (size_t i = 0; i < sent->follow_count; i++) {
        const struct follow *follow = &sent->follows[i];
        enum verdict leader = batch->jobs[follow->leader - 1]->verdict;
        bool builds_on_events = follow->kind == FOLLOW_BUILD && follow->aggregate != NO_ITEM;
        bool has_leader_lost = leader != VERDICT_AGAIN && leader != VERDICT_DONE;
        if (builds_on_events && has_leader_lost) {
            verdict = VERDICT_STALE;
            add_objection(job, FOUND_STALE_AGGREGATE, follow->aggregate);
        }
    }
    return verdict;
}

/* Says what keeps a job waiting, for its sender to read if the deadline passes. */
static void explain_wait(struct job *job, const struct sent *sent)
{
    gesta_error *error = &job->error;
    size_t aggregate = (size_t)sent->paused - 1 - sent->aggregates_before;

    if (sent->finding == FOUND_CROWDED && sent->paused)
        error_set(
            error, GESTA_BUSY,
            "all writers are paused for an upgrade, a change of secret or a very large commit");
    else if (sent->finding == FOUND_CROWDED)
        error_set(error, GESTA_BUSY, "the server has no room for its locks");
    else if (!sent->paused)
        error_set(error, GESTA_BUSY, "another transaction holds one of its aggregates or keys");
    else if (sent->paused > 0 && aggregate < commit_of(job)->changes.aggregate_count)
        error_set(error, GESTA_BUSY,
                  "writers of \"%s\" are paused while a deploy changes its sets or event types",
                  commit_of(job)->changes.aggregates[aggregate].type);
    else
        error_set(error, GESTA_BUSY, "a deploy is changing a set that it looked a key up in");
}

static void judge(struct batch *batch, struct job *job, const struct sent *sent,
                  int64_t *not_before_us)
{
    struct commit_job *commit = commit_of(job);
    switch (sent->finding) {
    case FOUND_NOTHING:
        job->verdict = VERDICT_DONE;
        return;
    case FOUND_STALE_AGGREGATE:
    case FOUND_STALE_LOOKUP:
        job->verdict = VERDICT_STALE;
        break;
    case FOUND_SKIPPED:
        job->verdict = judge_skipped(batch, job, sent);
        break;
    case FOUND_TAKEN:
        job->verdict = VERDICT_TAKEN;
        break;
    default: /* busy or crowded */
        commit->was_only_busy = sent->finding == FOUND_BUSY;
        if (!commit->was_only_busy && !sent->paused)
            commit_batch_of(batch)->is_crowded = true;
        explain_wait(job, sent);
        batch_defer(job, not_before_us);
    }

    if (job->arena.failed) {
        error_no_memory(&job->error);
        job->verdict = VERDICT_FAILED;
    } else if (sent->is_garbled) {
        error_set(&job->error, GESTA_FAILED, "the server objected to what was not sent");
        job->verdict = VERDICT_FAILED;
    } else if (commit->objection_count > 1) {
        qsort(commit->objections, commit->objection_count, sizeof *commit->objections, by_rank);
    }
}

void verdicts_give(struct batch *batch, gesta_bytes findings, struct sent *sent)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct commit_job *commit = commit_of(batch->jobs[i]);
        commit->objections = NULL;
        commit->objection_count = 0;
        commit->rejection = (struct rejection){0};
    }
    note_findings(batch, findings, sent);

    /* In order, since a follower's verdict may depend on its leader's. */
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++)
        judge(batch, batch->jobs[i], &sent[i], &not_before_us);
}

void verdicts_fail(struct batch *batch, const gesta_error *error)
{
    /* This state means a full lock table, unless it is the table of prepared transactions. */
    commit_batch_of(batch)->is_crowded =
        error_has_state(error, "53200") && !commit_of(batch->jobs[0])->prepare_sql;
    batch_fail(batch, error);
}
