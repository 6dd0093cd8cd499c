/* Sending snapshots to save_snapshots(). */
#include "lib/batch.h"

void save_batch(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, 7, 0);
    for (size_t i = 0; i < batch->count; i++) {
        const struct snapshot *snapshot = &batch->jobs[i]->snapshot;
        wire_text(&p[0], snapshot->type);
        wire_id(&p[1], snapshot->id);
        wire_int8(&p[2], snapshot->version);
        wire_id(&p[3], snapshot->head);
        wire_id(&p[4], snapshot->shape);
        wire_id(&p[5], snapshot->checksum);
        wire_json(&p[6], snapshot->state.text, snapshot->state.size);
        batch->jobs[i]->verdict = VERDICT_DONE;
    }
    PGresult *result = NULL;
    gesta_error error;
    if (pipeline_call(connection, "save_snapshots", batch->patience, &result, &error))
        batch_fail(batch, &error);
    PQclear(result);
}
