/* The operation that acquires, renews and releases leases. */
#ifndef LIB_OPS_LEASE_H
#define LIB_OPS_LEASE_H

#include "lib/engine/job.h"

enum lease_action {
    LEASE_ACQUIRE = 1,
    LEASE_RENEW,
    LEASE_RELEASE
};

struct lease_request {
    enum lease_action action;
    gesta_id id;   /* of the request, so that a repeat finds its own grant */
    gesta_id hash; /* of the name */
    const char *name, *owner;
    int64_t fence, ttl_ms;

    int64_t answer; /* the fence, or 0 if it is refused */
    const char *holder;
};

struct lease_job {
    struct job job;
    struct lease_request lease;
};

extern const struct operation lease_operation;

static inline struct lease_request *lease_request_of(const struct job *job)
{
    assert(job->operation == &lease_operation);
    return &((struct lease_job *)job)->lease;
}

#endif
