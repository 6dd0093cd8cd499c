/* Reading the result of commit_batch() as a verdict for each job. */
#ifndef LIB_VERDICT_H
#define LIB_VERDICT_H

#include "lib/batch.h"

/* The verdicts of sql/functions/commit_batch.sql. */
enum finding {
    FOUND_STALE_AGGREGATE = 1,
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
    uint32_t aggregates_before, keys_before;
    enum finding finding;
    int32_t item;
};

void verdicts_give(struct batch *batch, gesta_bytes findings, struct sent *sent);

#endif
