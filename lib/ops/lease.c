#include "lib/ops/lease.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/ops/locks.h"
#include "lib/pg/version.h"

/* The parameters of sql/functions/lease/lease_batch.sql, by name. */
enum {
    ARG_LIBRARY,
    ARG_ACTIONS,
    ARG_HASHES,
    ARG_LOCKS,
    ARG_NAMES,
    ARG_OWNERS,
    ARG_FENCES,
    ARG_TTLS_MS,
    ARG_REQUESTS,
    ARGUMENTS
};

/* The columns of sql/functions/lease/lease_batch.sql, by name. */
enum {
    GRANTED,
    HOLDER
};

enum {
    MOST_LEASES = 32 /* in a batch */
};

static void send_leases(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, ARGUMENTS, ARG_ACTIONS);
    wire_int4(&p[ARG_LIBRARY], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct lease_request *request = lease_request_of(batch->jobs[i]);
        wire_int4(&p[ARG_ACTIONS], (int32_t)request->action);
        wire_id(&p[ARG_HASHES], request->hash);
        wire_int8(&p[ARG_LOCKS], lock_key(request->hash.bytes));
        wire_text(&p[ARG_NAMES], request->name);
        wire_text(&p[ARG_OWNERS], request->owner);
        wire_int8(&p[ARG_FENCES], request->fence);
        wire_int8(&p[ARG_TTLS_MS], request->ttl_ms);
        wire_id(&p[ARG_REQUESTS], request->id);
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
        gesta_bytes holder = column_bytes(result, row, HOLDER);
        int64_t fence = column_int8(result, row, GRANTED);
        lease_request_of(job)->answer = fence > 0 ? fence : 0;
        lease_request_of(job)->holder =
            holder.data ? arena_text(&job->arena, holder.data, holder.size) : NULL;
        job->verdict = VERDICT_DONE;

        /* NULL asks for another try. Below 0 there is an uncommitted grant, which may be this
         * request's own from an earlier try. */
        if (PQgetisnull(result, row, GRANTED) || (fence < 0 && job->may_have_landed))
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
