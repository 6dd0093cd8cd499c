/* Sending a statement of the library's own that is never merged with another. */
#include "lib/batch.h"

void ask_batch(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    const struct change_statement *statement = &job->statement;
    struct trip trip = {
        .frame = FRAME_WHOLE, .patience = batch->patience, .statements = &statement, .count = 1};
    if (job->is_bare) /* such as COMMIT PREPARED, which is itself a transaction's end */
        trip = (struct trip){.frame = FRAME_END, .patience = trip.patience, .end = statement->sql};

    gesta_error error;
    job->verdict = VERDICT_DONE;
    if (pipeline_run(connection, &trip, &error))
        batch_fail(batch, &error);
    job->rows = trip.rows;
}
