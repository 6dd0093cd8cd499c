/* Sending a statement of the library's own that is never merged with another. */
#include "lib/batch.h"

void ask_batch(struct batch *batch, struct connection *connection)
{
    struct job *job = batch->jobs[0];
    struct trip trip = {.frame = job->is_bare ? FRAME_NEITHER : FRAME_WHOLE,
                        .patience = batch->patience,
                        .statements = (const struct change_statement *[]){&job->statement},
                        .count = 1};
    gesta_error error;
    job->verdict = VERDICT_DONE;
    if (pipeline_run(connection, &trip, &error))
        batch_fail(batch, &error);
    job->rows = trip.rows;
}
