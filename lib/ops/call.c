/* Sending a statement of the library's own that is never merged with another. After a lost answer
 * it is sent again, so it must either be harmless to repeat, or have an id in `job->once`. */
#include "lib/engine/batch.h"

#include "domain/base/error.h"
#include "domain/unit/statement.h"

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
                            CALL("claim_attempt", gesta_id_format(job->once).text), &claim))
        return error_no_memory(error);

    PGresult *claimed = NULL;
    gesta_status status = run(batch, connection, FRAME_BEGIN, &claim, &claimed, error);
    bool is_first = !status && column_bool(claimed, 0, 0);
    PQclear(claimed);

    if (is_first)
        status = run(batch, connection, FRAME_NEITHER, &job->statement, &job->rows, error);
    return status ? status : end(batch, connection, NULL, error);
}

void call_batch(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    gesta_error error;
    gesta_status status = GESTA_OK;
    if (job->is_bare) /* such as COMMIT PREPARED, which is itself a transaction's end */
        status = end(batch, connection, job->statement.sql, &error);
    else if (!gesta_id_is_nil(job->once))
        status = run_once(batch, connection, &error);
    else
        status = run(batch, connection, FRAME_WHOLE, &job->statement, &job->rows, &error);

    job->verdict = VERDICT_DONE;
    if (status)
        batch_fail(batch, &error);
}
