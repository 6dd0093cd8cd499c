#include "lib/ops/lease.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/ops/locks.h"
#include "lib/pg/version.h"

enum {
    MOST_LEASES = 32 /* in a batch */
};

static void send_leases(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, 9, 1);
    wire_int4(&p[0], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct lease_request *request = lease_request_of(batch->jobs[i]);
        wire_int4(&p[1], (int32_t)request->action);
        wire_id(&p[2], request->hash);
        wire_int8(&p[3], lock_key(request->hash.bytes));
        wire_text(&p[4], request->name);
        wire_text(&p[5], request->owner);
        wire_int8(&p[6], request->fence);
        wire_int8(&p[7], request->ttl_ms);
        wire_id(&p[8], request->id);
    }
    PGresult *result = NULL;
    gesta_error error;
    if (pipeline_call(connection, "lease_batch", batch->timeouts, &result, &error)) {
        for (size_t i = 0; i < batch->count; i++)
            batch->jobs[i]->may_have_landed |= error.status == GESTA_UNAVAILABLE;
        batch_fail(batch, &error);
        return;
    }
    int64_t not_before_us = 0;
    for (int row = 0; row < (int)batch->count; row++) {
        struct job *job = batch->jobs[row];
        gesta_bytes holder = column_bytes(result, row, 1);
        int64_t fence = column_int8(result, row, 0);
        lease_request_of(job)->answer = fence > 0 ? fence : 0;
        lease_request_of(job)->holder =
            holder.data ? arena_text(&job->arena, holder.data, holder.size) : NULL;
        job->verdict = VERDICT_DONE;
        /* The uncommitted grant may be this request's own, from an earlier try. */
        if (PQgetisnull(result, row, 0) || (fence < 0 && job->may_have_landed))
            batch_defer(job, &not_before_us);
    }
    PQclear(result);
}

/* Each takes a lock on the server, and they hold no permits: see admit_batch(). */
static size_t weigh(const struct job *job)
{
    (void)job;
    return MOST_WEIGHT / MOST_LEASES;
}

static bool writes(const struct job *job)
{
    (void)job;
    return true;
}

const struct operation lease_operation = {.activity = "changing a lease",
                                          .job_size = sizeof(struct lease_job),
                                          .fill = batch_fill_in_order,
                                          .weigh = weigh,
                                          .send = send_leases,
                                          .writes = writes};
