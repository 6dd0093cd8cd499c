#include "lib/verdict.h"

#include "domain/error.h"

/* Keeps each job's lowest verdict, and of those its first item. */
static void note_findings(const PGresult *result, struct sent *sent, size_t count)
{
    for (int row = 0; row < PQntuples(result); row++) {
        size_t place = (size_t)column_int4(result, row, 0) - 1;
        enum finding finding = (enum finding)column_int4(result, row, 1);
        int32_t item = column_int4(result, row, 2);
        if (place < count && (finding < sent[place].finding ||
                              (finding == sent[place].finding && item < sent[place].item))) {
            sent[place].finding = finding;
            sent[place].item = item;
            sent[place].row = row;
        }
    }
}

static size_t stale_aggregate(const struct job *job, const struct sent *sent)
{
    uint32_t item = sent->reads_before;
    for (size_t i = 0; i < job->changes.aggregate_count; i++)
        if (!built_on(sent, i) && ++item == (uint32_t)sent->item)
            return i;
    return NO_ITEM;
}

static size_t taken_key(const struct job *job, const struct sent *sent)
{
    uint32_t item = sent->claims_before;
    for (size_t i = 0; i < job->changes.key_count; i++)
        if (job->changes.keys[i].change == KEY_CLAIM && ++item == (uint32_t)sent->item)
            return i;
    return NO_ITEM;
}

/* A skipped job is stale if it built on events that will never be, and else has another try. */
static void judge_skipped(const struct batch *batch, struct job *job, const struct sent *sent)
{
    job->verdict = VERDICT_AGAIN;
    for (size_t i = 0; i < sent->follow_count; i++) {
        enum verdict leader = batch->jobs[sent->follows[i].leader - 1]->verdict;
        if (sent->follows[i].aggregate != NO_ITEM && leader != VERDICT_AGAIN &&
            leader != VERDICT_DONE) {
            job->verdict = VERDICT_STALE;
            job->item = sent->follows[i].aggregate;
        }
    }
}

static void refuse_outdated(struct job *job, const char *detail)
{
    job->verdict = VERDICT_FAILED;
    error_set(&job->error, GESTA_INCOMPATIBLE,
              job->raw ? "the store has %s for this aggregate type, which raw events would slip "
                         "past; write through the domain"
                       : "the store has %s, which this program lacks or defines otherwise; "
                         "upgrade the program",
              detail);
}

void verdicts_give(struct batch *batch, const PGresult *result, struct sent *sent)
{
    note_findings(result, sent, batch->count);
    int64_t not_before_us = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job->item = NO_ITEM;
        switch (sent[i].finding) {
        case FOUND_NOTHING:
            job->verdict = VERDICT_DONE;
            break;
        case FOUND_OUTDATED:
            refuse_outdated(job, PQgetvalue(result, sent[i].row, 3));
            break;
        case FOUND_STALE_AGGREGATE:
            job->item = stale_aggregate(job, &sent[i]);
            /* fall through */
        case FOUND_STALE_LOOK:
            job->verdict = VERDICT_STALE;
            break;
        case FOUND_SKIPPED:
            judge_skipped(batch, job, &sent[i]);
            break;
        case FOUND_TAKEN:
            job->item = taken_key(job, &sent[i]);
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
