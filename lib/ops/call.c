#include "lib/ops/call.h"

#include "domain/base/error.h"
#include "domain/unit/statement.h"
#include "lib/engine/batch.h"
#include "lib/ops/notification.h"
#include "lib/pg/function_call.h"

/* Runs one statement, whose rows replace `*rows`. */
static gesta_status run(const struct batch *batch, struct connection *connection, enum frame frame,
                        const struct change_statement *statement, PGresult **rows,
                        gesta_error *error)
{
    struct round_trip round_trip = {
        .frame = frame, .timeouts = batch->timeouts, .statements = &statement, .count = 1};
    gesta_status status = pipeline_run(connection, &round_trip, error);
    PQclear(*rows);
    *rows = round_trip.rows;
    return status;
}

/* `sql` may be NULL, for COMMIT. */
static gesta_status end(const struct batch *batch, struct connection *connection, const char *sql,
                        gesta_error *error)
{
    struct round_trip round_trip = {.frame = FRAME_END, .timeouts = batch->timeouts, .end = sql};
    return pipeline_run(connection, &round_trip, error);
}

/* The job has the statement's rows before the COMMIT is sent. So a later try which finds that an
 * earlier one has committed needs only to leave them there. */
static gesta_status run_once(struct batch *batch, struct connection *connection, gesta_error *error)
{
    struct job *job = batch->jobs[0];
    struct change_statement claim;
    if (!statement_for_call(&batch->arena, connection->target->identifier,
                            CALL("claim_attempt", gesta_id_format(call_of(job)->once).text),
                            &claim))
        return error_no_memory(error);

    PGresult *claimed = NULL;
    gesta_status status = run(batch, connection, FRAME_BEGIN, &claim, &claimed, error);
    bool is_first = !status && column_bool(claimed, 0, 0);
    PQclear(claimed);

    if (is_first)
        status = run(batch, connection, FRAME_NEITHER, &call_of(job)->statement, &job->rows, error);
    return status ? status : end(batch, connection, NULL, error);
}

static void send_call(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    gesta_error error;
    gesta_status status = GESTA_OK;
    if (call_of(job)->is_bare) /* such as COMMIT PREPARED, which is itself a transaction's end */
        status = end(batch, connection, call_of(job)->statement.sql, &error);
    else if (!gesta_id_is_nil(call_of(job)->once))
        status = run_once(batch, connection, &error);
    else
        status = run(batch, connection, FRAME_WHOLE, &call_of(job)->statement, &job->rows, &error);

    job->verdict = VERDICT_DONE;
    if (status)
        batch_fail(batch, &error);
}

static bool finish(struct batch *batch, void *state)
{
    (void)state;
    const struct job *job = batch->jobs[0];
    if (job->verdict == VERDICT_DONE && call_of(job)->is_news)
        notification_request(batch->engine, 1);
    return false;
}

const struct operation call_operation = {.activity = "background work",
                                         .job_size = sizeof(struct call_job),
                                         .fill = batch_fill_one,
                                         .send = send_call,
                                         .finish = finish};
