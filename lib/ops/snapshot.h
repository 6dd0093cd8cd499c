/* The operation that saves snapshots, as background jobs. Reads fetch them: see read.h. */
#ifndef LIB_OPS_SNAPSHOT_H
#define LIB_OPS_SNAPSHOT_H

#include "domain/json/json.h"
#include "lib/engine/job.h"

struct snapshot {
    const char *type;
    gesta_id id;
    int64_t version; /* 0 for none */
    gesta_id head, shape, checksum;
    struct json_text state;
};

struct snapshot_job {
    struct job job;
    struct snapshot snapshot;
};

extern const struct operation snapshot_operation;

static inline struct snapshot *snapshot_of(const struct job *job)
{
    assert(job->operation == &snapshot_operation);
    return &((struct snapshot_job *)job)->snapshot;
}

#endif
