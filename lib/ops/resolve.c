#include "lib/ops/resolve.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/engine/engine.h"
#include "lib/ops/verdict.h"
#include "lib/os/backoff.h"

enum {
    LONGEST_PAUSE_US = 200000
};

static gesta_status ask(const struct batch *batch, struct connection *connection, gesta_id attempt,
                        PGresult **result, gesta_error *error)
{
    if (!connection->pg && connection_open(connection, batch->timeouts, error))
        return error->status;
    struct parameter *p = wire_start(&connection->wire, 6, 1);
    wire_id(&p[0], attempt);
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &commit_of(batch->jobs[i])->changes;
        if (!changes->event_count && !changes->token.keep_s)
            continue;
        const struct change_event *event = changes->event_count ? changes->events : NULL;
        const struct change_aggregate *aggregate =
            event ? &changes->aggregates[event->aggregate] : NULL;
        wire_int4(&p[1], (int32_t)i + 1);
        wire_text(&p[2], event ? aggregate->type : NULL);
        wire_id(&p[3], event ? aggregate->id : changes->token.hash);
        wire_int8(&p[4], event ? event->version : 0);
        wire_id(&p[5], event ? event->id : (gesta_id){0});
    }
    return pipeline_call(connection, "resolve_attempt", batch->timeouts, result, error);
}

static void note_landed(struct batch *batch, const PGresult *result)
{
    for (int row = 0; row < PQntuples(result); row++) {
        size_t place = (size_t)column_int4(result, row, 0) - 1;
        if (place < batch->count)
            batch->jobs[place]->verdict = VERDICT_DONE;
    }
    /* A job that wrote nothing left no trace, but it passed if one that kept its order behind it
     * did. To send it again could judge it on the effects of that later job. */
    bool passed[MOST_JOBS + 1] = {0};
    for (size_t i = commit_batch_of(batch)->follow_count; i-- > 0;) {
        const struct follow *follow = &commit_batch_of(batch)->follows[i];
        struct job *leader = batch->jobs[follow->leader - 1];
        if (follow->kind != FOLLOW_ORDER ||
            !(passed[follow->follower] ||
              batch->jobs[follow->follower - 1]->verdict == VERDICT_DONE))
            continue;
        passed[follow->leader] = true;
        if (!commit_writes(leader))
            leader->verdict = VERDICT_DONE;
    }
}

void resolve_batch(struct batch *batch, struct connection *connection, gesta_id attempt,
                   const gesta_error *loss)
{
    bool writes = false;
    for (size_t i = 0; i < batch->count; i++)
        writes |= commit_writes(batch->jobs[i]);

    /* First the verdicts of those that have not landed. If the server named an error, then for them
     * it was a rollback after all, and one that will not pass must not be tried for ever. */
    gesta_error error;
    error_copy(&error, loss);
    if (*error.sqlstate)
        error.status = GESTA_FAILED;
    verdicts_fail(batch, &error);
    if (!writes)
        return;

    struct monitor *monitor = batch->plan->monitor;
    counter_add(&monitor->lost_answers, 1);
    for (unsigned tries = 0;
         time_monotonic_us() < batch->timeouts.deadline_us && engine_is_awaited(batch); tries++) {
        PGresult *result = NULL;
        if (ask(batch, connection, attempt, &result, &error) == GESTA_OK) {
            note_landed(batch, result);
            monitor_log(
                monitor, GESTA_INFO,
                "resolved a commit whose answer was lost: %d of its %zu commands had landed",
                PQntuples(result), batch->count);
            PQclear(result);
            return;
        }
        int64_t pause_us = backoff_us(tries, LONGEST_PAUSE_US);
        int64_t left_us = batch->timeouts.deadline_us - time_monotonic_us();
        if (!connection_pause(connection, pause_us < left_us ? pause_us : left_us))
            break;
    }
    /* The loss may tell why the server went down, such as a full disk. */
    if (strcmp(error.message, loss->message) != 0)
        error_wrap(&error, GESTA_UNKNOWN, "%s; then", loss->message);
    monitor_log(monitor, GESTA_ERROR,
                "a commit's answer was lost, and its %zu commands may have landed: %s",
                batch->count, error.message);
    error_wrap(&error, GESTA_UNKNOWN, "%s", UNKNOWN_MESSAGE);
    for (size_t i = 0; i < batch->count; i++)
        if (commit_writes(batch->jobs[i]))
            job_fail(batch->jobs[i], &error);
}
