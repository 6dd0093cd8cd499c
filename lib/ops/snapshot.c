/* Sending snapshots to save_snapshots(). */
#include "lib/engine/batch.h"

#include "lib/pg/version.h"

void snapshot_batch(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, 8, 1);
    wire_int4(&p[0], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct snapshot *snapshot = &batch->jobs[i]->snapshot;
        wire_text(&p[1], snapshot->type);
        wire_id(&p[2], snapshot->id);
        wire_int8(&p[3], snapshot->version);
        wire_id(&p[4], snapshot->head);
        wire_id(&p[5], snapshot->shape);
        wire_id(&p[6], snapshot->checksum);
        wire_json(&p[7], snapshot->state.text, snapshot->state.size);
        batch->jobs[i]->verdict = VERDICT_DONE;
    }
    PGresult *result = NULL;
    gesta_error error;
    if (pipeline_call(connection, "save_snapshots", batch->timeouts, &result, &error))
        batch_fail(batch, &error);
    PQclear(result);
}
