#include "lib/verdict.h"

#include "domain/error.h"

/* Keeps each job's lowest verdict, and of those its first item. */
static void note_findings(gesta_bytes findings, struct sent *sent, size_t count)
{
    int32_t command = 0;
    int32_t verdict = 0;
    int32_t item = 0;
    for (size_t n = 0; array_int4(findings, n, &command) && array_int4(findings, n + 1, &verdict) &&
                       array_int4(findings, n + 2, &item);
         n += 3) {
        enum finding finding = (enum finding)verdict;
        size_t end = command ? (size_t)command : count; /* 0 stands for all */
        for (size_t i = command ? end - 1 : 0; i < end && i < count; i++) {
            if (finding < sent[i].finding || (finding == sent[i].finding && item < sent[i].item)) {
                sent[i].finding = finding;
                sent[i].item = item;
            }
        }
    }
}

/* A skipped job is stale if it built on events that will never be, and else has another try. */
static void judge_skipped(const struct batch *batch, struct job *job, const struct sent *sent)
{
    job->verdict = VERDICT_AGAIN;
    for (size_t i = 0; i < sent->follow_count; i++) {
        enum verdict leader = batch->jobs[sent->follows[i].leader - 1]->verdict;
        if (sent->follows[i].kind == FOLLOW_BUILD && sent->follows[i].aggregate != NO_ITEM &&
            leader != VERDICT_AGAIN && leader != VERDICT_DONE) {
            job->verdict = VERDICT_STALE;
            job->item = sent->follows[i].aggregate;
        }
    }
}

void verdicts_give(struct batch *batch, gesta_bytes findings, struct sent *sent)
{
    note_findings(findings, sent, batch->count);
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job->item = NO_ITEM;
        switch (sent[i].finding) {
        case FOUND_NOTHING:
            job->verdict = VERDICT_DONE;
            break;
        case FOUND_STALE_AGGREGATE:
            job->item = (size_t)sent[i].item - 1 - sent[i].aggregates_before;
            /* fall through */
        case FOUND_STALE_LOOK:
            job->verdict = VERDICT_STALE;
            break;
        case FOUND_SKIPPED:
            judge_skipped(batch, job, &sent[i]);
            break;
        case FOUND_TAKEN:
            job->item = (size_t)sent[i].item - 1 - sent[i].keys_before;
            job->verdict = VERDICT_TAKEN;
            break;
        default:
            job->verified = sent[i].finding == FOUND_BUSY;
            batch->crowded |= !job->verified;
            error_set(&job->error, GESTA_BUSY, "%s",
                      job->verified ? "another transaction holds one of its aggregates or keys"
                                    : "the server has no room for its locks");
            batch_defer(job, &not_before_us);
        }
    }
}
