/* The operation that runs one of the library's own statements, never merged with another. Its rows
 * are left in `job->rows`. After a lost answer it is sent again, so it must either be harmless to
 * repeat, or have an id in `once`. */
#ifndef LIB_OPS_CALL_H
#define LIB_OPS_CALL_H

#include "domain/unit/changeset.h"
#include "lib/engine/job.h"

struct call_job {
    struct job job;
    struct change_statement statement;
    gesta_id once; /* unless nil, the id that keeps the statement from taking effect twice */
    bool is_bare;  /* the statement cannot run within a transaction */
    bool is_news;  /* it commits a prepared transaction that workers want to be notified of */
};

extern const struct operation call_operation;

static inline struct call_job *call_of(const struct job *job)
{
    assert(job->operation == &call_operation);
    return (struct call_job *)job;
}

#endif
