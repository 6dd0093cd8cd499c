/* Reading the result of commit_batch() as a verdict for each job. */
#ifndef LIB_OPS_VERDICT_H
#define LIB_OPS_VERDICT_H

#include "lib/ops/batcher.h"

/* What a job sent, and what came back. */
struct sent {
    const struct follow *follows;
    size_t follow_count;
    uint32_t aggregates_before, lookups_before, keys_before; /* its own, in the batch's lists */
    enum finding finding; /* the lowest, which decides the verdict */
    int32_t paused;  /* the item of a busy or crowded verdict: not 0 if a deploy is the cause */
    bool is_garbled; /* the server named an item that the job does not have */
};

/* `findings` is the result, and `sent` has an item for each job. */
void verdicts_give(struct batch *batch, gesta_bytes findings, struct sent *sent);

/* As batch_fail(), for commits. */
void verdicts_fail(struct batch *batch, const gesta_error *error);

/* For FOUND_DEFERRED and FOUND_LISTENED, which are about the batch and are no verdicts. */
bool verdicts_include(gesta_bytes findings, enum finding wanted);

#endif
