/* The table by which the engine runs commits. commit.h has a map of the files behind it. */
#include "lib/ops/batcher.h"
#include "lib/ops/commit_send.h"
#include "lib/ops/notification.h"

/* What each costs the server, as if it were this many bytes. */
enum {
    EVENT_WEIGHT = 200,
    STATEMENT_WEIGHT = 2000
};

struct commit_state {
    struct batcher batcher;
    bool sql_goes_alone; /* the database has deferred checks, which would judge commits together */
};

static bool prepare(struct job *job, gesta_id store)
{
    struct commit_job *commit = commit_of(job);
    if (!lock_set_make(&commit->locks, &commit->changes, store, &job->arena))
        return false;

    /* An erasure's holders are checked before anything is written, so nothing may come first. */
    if (commit->changes.erased_count || lock_set_is_by_type(&commit->locks))
        job->max_batch_size = 1;
    return true;
}

static bool admit(struct job *job, void *context)
{
    const struct commit_state *state = context;
    const struct commit_job *commit = commit_of(job);
    if (commit->sequence && commit->sequence->is_broken) {
        job->verdict = VERDICT_REQUEUED;
        return false;
    }
    if (state->sql_goes_alone && commit->changes.statement_count)
        job->max_batch_size = 1;
    return true;
}

static bool wants_spare(const struct job *job)
{
    return job->tries > 1 || commit_of(job)->is_slow;
}

static void fill(struct batch *batch, struct intake *intake, void *context)
{
    struct commit_state *state = context;
    batcher_fill(&state->batcher, batch, intake);
}

static size_t weigh(const struct job *job)
{
    const struct changeset *changes = &commit_of(job)->changes;
    size_t weight = changes->bytes + EVENT_WEIGHT * changes->event_count +
                    STATEMENT_WEIGHT * changes->statement_count;
    for (size_t i = 0; i < changes->lookup_count; i++)
        weight += sizeof(gesta_id) * (size_t)changes->lookups[i].limit;
    return weight;
}

/* A prepared commit is news only once COMMIT PREPARED has run: see `is_news` in call.h. */
static void notify_workers(const struct batch *batch)
{
    bool has_listeners = commit_batch_of(batch)->has_listeners;
    size_t news = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct commit_job *commit = commit_of(batch->jobs[i]);
        commit->is_news = has_listeners && (commit->changes.event_count || commit->changes.sends);
        if (commit->is_news && commit->job.verdict == VERDICT_DONE && !commit->prepare_sql)
            news++;
    }
    if (news)
        notification_request(batch->engine, news);
}

static bool finish(struct batch *batch, void *context)
{
    struct commit_state *state = context;
    if (commit_batch_of(batch)->has_deferred_checks)
        state->sql_goes_alone = true;
    notify_workers(batch);
    return batcher_finish(&state->batcher, batch);
}

const struct operation commit_operation = {.activity = "committing",
                                           .job_size = sizeof(struct commit_job),
                                           .batch_size = sizeof(struct commit_batch),
                                           .state_size = sizeof(struct commit_state),
                                           .limits_itself = true,
                                           .gets_grace = true,
                                           .prepare = prepare,
                                           .admit = admit,
                                           .must_wait = batcher_must_wait,
                                           .wants_spare = wants_spare,
                                           .fill = fill,
                                           .weigh = weigh,
                                           .send = commit_send,
                                           .finish = finish,
                                           .abandon = batcher_abandon,
                                           .writes = commit_writes};
