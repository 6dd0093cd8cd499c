#include "lib/ops/snapshot.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

#define INSUFFICIENT_PRIVILEGE "42501"

struct snapshot_state {
    bool is_refused; /* the role may only read, so the server is not asked again */
};

static void send_snapshots(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, 8, 1);
    wire_int4(&p[0], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct snapshot *snapshot = snapshot_of(batch->jobs[i]);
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

static size_t weigh(const struct job *job)
{
    return snapshot_of(job)->state.size;
}

static bool admit(struct job *job, void *context)
{
    const struct snapshot_state *state = context;
    if (state->is_refused)
        job->verdict = VERDICT_FAILED;
    return !state->is_refused;
}

static bool finish(struct batch *batch, void *context)
{
    struct snapshot_state *state = context;
    if (error_has_state(&batch->jobs[0]->error, INSUFFICIENT_PRIVILEGE))
        state->is_refused = true;
    return false;
}

const struct operation snapshot_operation = {.activity = "saving a snapshot",
                                             .job_size = sizeof(struct snapshot_job),
                                             .state_size = sizeof(struct snapshot_state),
                                             .is_serial = true,
                                             .admit = admit,
                                             .fill = batch_fill_in_order,
                                             .weigh = weigh,
                                             .send = send_snapshots,
                                             .finish = finish};
