#include "lib/engine/caller_transaction.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/engine/batch.h"

static gesta_status check(PGconn *pg, gesta_error *error)
{
    if (PQstatus(pg) != CONNECTION_OK)
        return error_set(error, GESTA_UNAVAILABLE, "the transaction's connection is closed");
    if (PQtransactionStatus(pg) != PQTRANS_INTRANS || PQpipelineStatus(pg) != PQ_PIPELINE_OFF)
        return error_set(error, GESTA_MISUSE,
                         "the connection must be idle, out of pipeline mode, and in a transaction "
                         "that has not failed; send BEGIN first");
    const char *encoding = PQparameterStatus(pg, "client_encoding");
    if (!encoding || (strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0))
        return error_set(error, GESTA_MISUSE, "the connection's client_encoding must be UTF8");
    return GESTA_OK;
}

/* False when out of memory. */
static bool send_alone(const struct engine_plan *plan, struct connection *connection,
                       struct job *job, int64_t deadline_us)
{
    struct batch batch = {.operation = job->operation,
                          .plan = plan,
                          .jobs = &job,
                          .count = 1,
                          .timeouts = timeouts_until(deadline_us + RECALL_GRACE_US)};
    batch.data = gesta_arena_alloc(&batch.arena, job->operation->batch_size);
    if (!batch.data)
        return false;
    job->operation->send(&batch, connection);
    arena_free(&batch.arena);
    return true;
}

static gesta_status send_until_answered(const struct engine_plan *plan,
                                        struct connection *connection, struct job *job,
                                        int64_t deadline_us, gesta_error *error)
{
    for (;;) {
        if (!send_alone(plan, connection, job, deadline_us))
            return error_no_memory(error);
        if (!connection->pg)
            return error_set(error, GESTA_UNAVAILABLE, "the transaction is lost: %s",
                             job->error.status ? job->error.message : "its connection failed");
        if (job->verdict != VERDICT_AGAIN)
            return GESTA_OK;

        /* The pool would look for another server, but this transaction stays read-only. */
        bool is_read_only = error_has_state(&job->error, "25006");
        if (job->not_before_us >= deadline_us || is_read_only) {
            error_copy(error, &job->error);
            return error_wrap(error, job->error.status == GESTA_BUSY ? GESTA_BUSY : GESTA_FAILED,
                              job->operation->writes ? "nothing was written" : "cannot read");
        }
        connection_pause(connection, job->not_before_us - time_monotonic_us());
    }
}

gesta_status caller_transaction_run(const struct engine_plan *plan, PGconn *pg, struct job **job,
                                    int64_t deadline_us, gesta_error *error)
{
    gesta_status status =
        *job && job_prepare(*job, plan->store) ? check(pg, error) : error_no_memory(error);
    if (!status) {
        struct connection connection = {.target = plan->target,
                                        .stop_fd = -1,
                                        .pg = pg,
                                        .is_callers = true,
                                        .needs_begin = true};
        int was_nonblocking = PQisnonblocking(pg);
        PQsetnonblocking(pg, 1);
        status = send_until_answered(plan, &connection, *job, deadline_us, error);
        PQexitPipelineMode(pg);
        PQsetnonblocking(pg, was_nonblocking);
        wire_free(&connection.wire);
    }
    if (status) {
        job_free(*job);
        *job = NULL;
    }
    return status;
}
