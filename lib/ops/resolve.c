#include "lib/ops/resolve.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/engine/engine.h"
#include "lib/ops/verdict.h"
#include "lib/os/backoff.h"

/* The parameters of sql/functions/commit/resolve_attempt.sql, by name. */
enum {
    ARG_ATTEMPT,
    ARG_COMMANDS,
    ARG_TYPES,
    ARG_IDS,
    ARG_VERSIONS,
    ARG_EVENT_IDS,
    ARGUMENTS
};

enum {
    LONGEST_PAUSE_US = 200000
};

/* A commit is known by its first event, or if it has none by its token. */
static gesta_status find_landed(const struct batch *batch, struct connection *connection,
                                gesta_id attempt, PGresult **result, gesta_error *error)
{
    if (!connection->pg && connection_open(connection, batch->timeouts, error))
        return error->status;

    struct parameter *p = wire_start(&connection->wire, ARGUMENTS, ARG_COMMANDS);
    wire_id(&p[ARG_ATTEMPT], attempt);
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &commit_of(batch->jobs[i])->changes;
        if (!changes->event_count && !changes->token.keep_s)
            continue;
        const struct change_event *event = changes->event_count ? changes->events : NULL;
        const struct change_aggregate *aggregate =
            event ? &changes->aggregates[event->aggregate] : NULL;
        wire_int4(&p[ARG_COMMANDS], (int32_t)i + 1);
        wire_text(&p[ARG_TYPES], event ? aggregate->type : NULL);
        wire_id(&p[ARG_IDS], event ? aggregate->id : changes->token.hash);
        wire_int8(&p[ARG_VERSIONS], event ? event->version : 0);
        wire_id(&p[ARG_EVENT_IDS], event ? event->id : (gesta_id){0});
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

    /* A job that wrote nothing left no trace. But it passed if a job that follows it in order did,
     * and it must not be sent again: it would be checked against that later job's writes. */
    bool passed[MOST_JOBS + 1] = {0};
    for (size_t i = commit_batch_of(batch)->follow_count; i-- > 0;) {
        const struct follow *follow = &commit_batch_of(batch)->follows[i];
        struct job *leader = batch->jobs[follow->leader - 1];
        bool has_passed =
            passed[follow->follower] || batch->jobs[follow->follower - 1]->verdict == VERDICT_DONE;
        if (follow->kind != FOLLOW_ORDER || !has_passed)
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

    /* Give every job the verdict that it should have if it has not landed. If the server named an
     * error, that was then a rollback, and counts as one: a lasting error is not retried for ever.
     */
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
        if (find_landed(batch, connection, attempt, &result, &error) == GESTA_OK) {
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
