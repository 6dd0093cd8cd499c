#include "lib/ops/verdict.h"

#include "domain/base/error.h"

#include <stdlib.h>

static void add_objection(struct job *job, enum finding finding, size_t item)
{
    if (ARENA_PUSH(&job->arena, commit_of(job)->objections, commit_of(job)->objection_count))
        commit_of(job)->objections[commit_of(job)->objection_count - 1] =
            (struct objection){finding, item};
}

static void note_objection(struct job *job, struct sent *sent, enum finding finding, size_t item,
                           size_t count)
{
    sent->is_garbled |= item >= count;
    if (item < count)
        add_objection(job, finding, item);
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

static void note_findings(const struct batch *batch, gesta_bytes findings, struct sent *sent)
{
    int32_t command = 0;
    int32_t finding = 0;
    int32_t item = 0;
    for (size_t n = 0; array_int4(findings, n, &command) && array_int4(findings, n + 1, &finding) &&
                       array_int4(findings, n + 2, &item) && finding < FOUND_DEFERRED;
         n += 3) {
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

/* A skipped job is stale if it built on events that will never be, and else has another try. */
static enum verdict judge_skipped(const struct batch *batch, struct job *job,
                                  const struct sent *sent)
{
    enum verdict verdict = VERDICT_AGAIN;
    for (size_t i = 0; i < sent->follow_count; i++) {
        enum verdict leader = batch->jobs[sent->follows[i].leader - 1]->verdict;
        if (sent->follows[i].kind == FOLLOW_BUILD && sent->follows[i].aggregate != NO_ITEM &&
            leader != VERDICT_AGAIN && leader != VERDICT_DONE) {
            verdict = VERDICT_STALE;
            add_objection(job, FOUND_STALE_AGGREGATE, sent->follows[i].aggregate);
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

void verdicts_give(struct batch *batch, gesta_bytes findings, struct sent *sent)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        commit_of(job)->objections = NULL;
        commit_of(job)->objection_count = 0;
        commit_of(job)->rejection = (struct rejection){0};
    }
    note_findings(batch, findings, sent);
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        switch (sent[i].finding) {
        case FOUND_NOTHING:
            job->verdict = VERDICT_DONE;
            continue;
        case FOUND_STALE_AGGREGATE:
        case FOUND_STALE_LOOKUP:
            job->verdict = VERDICT_STALE;
            break;
        case FOUND_SKIPPED:
            job->verdict = judge_skipped(batch, job, &sent[i]);
            break;
        case FOUND_TAKEN:
            job->verdict = VERDICT_TAKEN;
            break;
        default:
            commit_of(job)->was_only_busy = sent[i].finding == FOUND_BUSY;
            commit_batch_of(batch)->is_crowded |= !commit_of(job)->was_only_busy && !sent[i].paused;
            explain_wait(job, &sent[i]);
            batch_defer(job, &not_before_us);
        }
        if (job->arena.failed) {
            error_no_memory(&job->error);
            job->verdict = VERDICT_FAILED;
        } else if (sent[i].is_garbled) {
            error_set(&job->error, GESTA_FAILED, "the server objected to what was not sent");
            job->verdict = VERDICT_FAILED;
        } else if (commit_of(job)->objection_count > 1) {
            qsort(commit_of(job)->objections, commit_of(job)->objection_count,
                  sizeof *commit_of(job)->objections, by_rank);
        }
    }
}

void verdicts_fail(struct batch *batch, const gesta_error *error)
{
    /* This state means a full lock table, unless it is the table of prepared transactions. */
    commit_batch_of(batch)->is_crowded =
        error_has_state(error, "53200") && !commit_of(batch->jobs[0])->prepare_sql;
    batch_fail(batch, error);
}
