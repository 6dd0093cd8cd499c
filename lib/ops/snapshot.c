#include "lib/ops/snapshot.h"

#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

/* The parameters of sql/functions/read/save_snapshots.sql, by name. */
enum {
    ARG_LIBRARY,
    ARG_TYPES,
    ARG_IDS,
    ARG_VERSIONS,
    ARG_HEADS,
    ARG_SHAPES,
    ARG_CHECKSUMS,
    ARG_STATES,
    ARGUMENTS
};

#define INSUFFICIENT_PRIVILEGE "42501"

struct snapshot_state {
    bool is_refused; /* the role may only read, so the server is not asked again */
};

static void send_snapshots(struct batch *batch, struct connection *connection)
{
    struct parameter *p = wire_start(&connection->wire, ARGUMENTS, ARG_TYPES);
    wire_int4(&p[ARG_LIBRARY], LIBRARY_VERSION);
    for (size_t i = 0; i < batch->count; i++) {
        const struct snapshot *snapshot = snapshot_of(batch->jobs[i]);
        wire_text(&p[ARG_TYPES], snapshot->type);
        wire_id(&p[ARG_IDS], snapshot->id);
        wire_int8(&p[ARG_VERSIONS], snapshot->version);
        wire_id(&p[ARG_HEADS], snapshot->head);
        wire_id(&p[ARG_SHAPES], snapshot->shape);
        wire_id(&p[ARG_CHECKSUMS], snapshot->checksum);
        wire_json(&p[ARG_STATES], snapshot->state.text, snapshot->state.size);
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
