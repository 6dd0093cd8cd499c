#include "lib/ops/notification.h"

#include "lib/engine/batch.h"
#include "lib/os/backoff.h"

enum {
    LONGEST_GAP_US = 10000
};

struct notifier {
    bool is_queued;      /* a notification, which stands for all commits until it is sent */
    int64_t unannounced; /* commits since the last one was queued */
    int64_t debt_us;     /* for pace() */
};

/* Out of memory it does nothing, which is safe: workers also poll. */
void notification_request(struct engine *engine, size_t commits)
{
    struct notifier *notifier = engine_state_of(engine, &notification_operation);
    notifier->unannounced += (int64_t)commits;
    if (notifier->is_queued)
        return;
    struct job *job = job_new(&notification_operation);
    if (!job)
        return;

    job->not_before_us = pace(&notifier->debt_us, notifier->unannounced, LONGEST_GAP_US);
    notifier->unannounced = 0;
    notifier->is_queued = true;
    engine_follow_up(engine, job);
}

static void fill(struct batch *batch, struct intake *intake, void *state)
{
    struct notifier *notifier = state;
    batch_fill_in_order(batch, intake, NULL);
    notifier->is_queued = intake->queue->count > 0;
}

static void send_notification(struct batch *batch, struct connection *connection)
{
    const char *channel = batch->plan->channel;
    const struct change_statement *statement = &(struct change_statement){
        .sql = "SELECT pg_catalog.pg_notify($1, ''), "
               "pg_catalog.set_config('synchronous_commit', 'off', true)",
        .name = "notification",
        .values = &channel,
        .value_count = 1};
    struct round_trip round_trip = {
        .frame = FRAME_WHOLE, .timeouts = batch->timeouts, .statements = &statement, .count = 1};

    gesta_error error;
    batch->jobs[0]->verdict = VERDICT_DONE;
    if (pipeline_run(connection, &round_trip, &error))
        batch_fail(batch, &error);
    PQclear(round_trip.rows);
}

const struct operation notification_operation = {.activity = "background work",
                                                 .job_size = sizeof(struct job),
                                                 .state_size = sizeof(struct notifier),
                                                 .fill = fill,
                                                 .send = send_notification};
