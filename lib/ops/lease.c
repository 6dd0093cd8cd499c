/* Sending requests for leases to lease_batch(). */
#include "lib/engine/batch.h"

#include "domain/base/error.h"
#include "lib/pg/version.h"

void lease_batch(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, 9, 1);
    wire_int4(&p[0], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct lease_request *request = &batch->jobs[i]->lease;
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
            batch->jobs[i]->lease.may_have_landed |= error.status == GESTA_UNAVAILABLE;
        batch_fail(batch, &error);
        return;
    }
    int64_t not_before_us = 0;
    for (int row = 0; row < (int)batch->count; row++) {
        struct job *job = batch->jobs[row];
        gesta_bytes holder = column_bytes(result, row, 1);
        int64_t fence = column_int8(result, row, 0);
        job->lease.answer = fence > 0 ? fence : 0;
        job->lease.holder = holder.data ? arena_text(&job->arena, holder.data, holder.size) : NULL;
        job->verdict = VERDICT_DONE;
        /* The uncommitted grant may be this request's own, from an earlier try. */
        if (PQgetisnull(result, row, 0) || (fence < 0 && job->lease.may_have_landed))
            batch_defer(job, &not_before_us);
    }
    PQclear(result);
}
