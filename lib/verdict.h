/* Reading the result of commit_batch() as a verdict for each job. */
#ifndef LIB_VERDICT_H
#define LIB_VERDICT_H

#include "lib/batch.h"

/* The verdicts of sql/functions/commit_batch.sql. */
enum finding {
    FOUND_OUTDATED = 1,
    FOUND_STALE_AGGREGATE,
    FOUND_STALE_LOOK,
    FOUND_SKIPPED,
    FOUND_BUSY,
    FOUND_CROWDED,
    FOUND_TAKEN,
    FOUND_NOTHING
};

/* What a job sent, and what came back. */
struct sent {
    const struct follow *follows;
    size_t follow_count;
    uint32_t reads_before, claims_before;
    enum finding finding;
    int32_t item;
    int row;
};

/* The follow by which a job builds on a leader for this aggregate, or for any. */
static inline const struct follow *built_on(const struct sent *sent, size_t aggregate)
{
    for (size_t i = 0; i < sent->follow_count; i++)
        if (sent->follows[i].aggregate != NO_ITEM &&
            (aggregate == NO_ITEM || sent->follows[i].aggregate == aggregate))
            return &sent->follows[i];
    return NULL;
}

void verdicts_give(struct batch *batch, const PGresult *result, struct sent *sent);

#endif
