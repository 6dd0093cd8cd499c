#include "lib/ops/commit_send.h"

#include "domain/base/error.h"
#include "lib/ops/commit_arguments.h"
#include "lib/ops/commit_sql.h"
#include "lib/ops/resolve.h"

enum {
    BRIEF_STATEMENT_MS = 250, /* a statement that takes longer goes again on a spare connection */
    TYPES_PAUSE_US = 300000
};

static bool locks_types(const struct batch *batch)
{
    return lock_set_is_by_type(&commit_of(batch->jobs[0])->locks);
}

/* Whether statements must follow the verdicts, within the transaction. */
static bool has_sql(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (commit_of(batch->jobs[i])->changes.statement_count)
            return true;
    return commit_of(batch->jobs[0])->prepare_sql != NULL;
}

/* A slow statement gets a tenth less than the engine will wait, so the server gives up first. */
static int32_t statement_ms_of(const struct batch *batch)
{
    bool is_slow = commit_of(batch->jobs[0])->is_slow || locks_types(batch);
    int64_t ms = is_slow ? batch->timeouts.silence_us / 1100 : BRIEF_STATEMENT_MS;
    return ms < INT32_MAX ? (int32_t)ms : INT32_MAX;
}

void commit_send(struct batch *batch, struct connection *connection)
{
    if (batch->engine)
        histogram_add(&batch->plan->monitor->commit_sizes, 1, batch->count);

    gesta_error error;
    struct sent *sent = arena_take(&batch->arena, batch->count * sizeof *sent);
    gesta_id attempt = connection->is_callers ? (gesta_id){0} : gesta_id_new();
    if (!batch->arena.failed)
        commit_arguments_put(&connection->wire, batch, attempt, sent);
    if (batch->arena.failed) {
        error_no_memory(&error);
        verdicts_fail(batch, &error);
        return;
    }

    /* Unless it stays open, the whole transaction is this one round trip. */
    bool stays_open = connection->is_callers || has_sql(batch);
    if (stays_open && !connection->is_callers)
        wire_int4(&connection->wire.parameters[ARG_STATEMENT_MS], statement_ms_of(batch));
    struct round_trip round_trip = {.frame = stays_open ? FRAME_BEGIN : FRAME_WHOLE,
                                    .timeouts = batch->timeouts,
                                    .function = "commit_batch",
                                    .is_scalar = true};
    gesta_status status = pipeline_run(connection, &round_trip, &error);
    if (status == GESTA_UNAVAILABLE && !stays_open) {
        resolve_batch(batch, connection, attempt, &error);
        return;
    }
    if (status) {
        verdicts_fail(batch, &error);
        /* While it waited for whole types it kept their other writers out, so they get a turn. */
        if (locks_types(batch))
            batch->jobs[0]->not_before_us += TYPES_PAUSE_US;
        return;
    }

    gesta_bytes findings = column_bytes(round_trip.rows, 0, 0);
    verdicts_give(batch, findings, sent);
    commit_batch_of(batch)->has_listeners = verdicts_include(findings, FOUND_LISTENED);
    if (stays_open)
        commit_sql_finish(batch, connection, attempt, verdicts_include(findings, FOUND_DEFERRED));
    PQclear(round_trip.rows);
}
