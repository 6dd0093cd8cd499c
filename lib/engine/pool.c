#include "lib/engine/pool.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

enum {
    LONG_QUEUE = 64,
    FEWEST_LOCKS = 32,
    MOST_LOCKS = 1024,
    LEAST_SILENCE_US = 1000000,
    NOTIFICATION_EVERY_US = 10000,
    CONNECT_US = 10000000,
    LONGEST_RECONNECT_US = 500000,
    LONGEST_OPTIONAL_RECONNECT_US = 5000000
};

static bool is_wanted(void *context, const struct batch *batch)
{
    struct engine *engine = context;
    bool wanted = false;
    pthread_mutex_lock(&engine->mutex);
    for (size_t i = 0; i < engine->plan.connections; i++)
        if (&engine->lanes[i].batch == batch)
            engine->lanes[i].open = engine->lanes[i].connection.pg;
    for (size_t i = 0; i < batch->count; i++)
        wanted |= batch->jobs[i]->completions != NULL;
    pthread_mutex_unlock(&engine->mutex);
    return wanted;
}

void lanes_init(struct engine *engine, const struct connection *first)
{
    engine->most_locks = MOST_LOCKS;
    engine->channel = engine->plan.channel;
    engine->lanes[0] = (struct lane){.connection = *first, .open = first->pg};
    for (size_t i = 0; i < engine->plan.connections; i++) {
        engine->lanes[i].connection.target = first->target;
        engine->lanes[i].connection.stop_fd = engine->stop_fd;
        engine->lanes[i].connection.monitor = engine->plan.monitor;
    }
}

/* Fewer batches at a time are larger ones, and cheaper for each job. Two keep the server working
 * while one waits for the disk; more are worth it for a long queue. */
bool lanes_have_room(const struct engine *engine, enum job_kind kind)
{
    size_t all = engine->plan.connections;
    size_t most = engine->queues[kind].count >= LONG_QUEUE ? all - 1 : all / 2;
    return engine->running[kind] < (kind == JOB_SNAPSHOT ? 1 : most > 2 ? most : 2);
}

static bool has_work(const struct engine *engine, enum job_kind kind)
{
    return engine->queues[kind].first && lanes_have_room(engine, kind);
}

static bool has_any_work(const struct engine *engine)
{
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++)
        if (has_work(engine, kind))
            return true;
    return false;
}

static bool awaits_a_server(const struct engine *engine)
{
    return engine->plan.is_optional && !lanes_count_open(engine);
}

void lanes_call(struct engine *engine)
{
    if (!engine->called && (has_any_work(engine) || awaits_a_server(engine))) {
        engine->called = true;
        pthread_cond_signal(&engine->work);
    }
}

static struct lane *free_lane(struct engine *engine, bool open)
{
    for (size_t i = 0; i < engine->plan.connections; i++)
        if (!engine->lanes[i].busy && engine->lanes[i].open == open)
            return &engine->lanes[i];
    return NULL;
}

size_t lanes_count_open(const struct engine *engine)
{
    size_t count = 0;
    for (size_t i = 0; i < engine->plan.connections; i++)
        count += engine->lanes[i].open;
    return count;
}

gesta_status lanes_explain(const struct engine *engine, const struct job *job, gesta_error *error)
{
    const char *what = !job || job->kind == JOB_COMMIT || job->kind == JOB_LEASE || job->owner
                           ? "the deadline passed, and nothing was written"
                           : "the deadline passed before an answer came";
    if (engine->connect_error.status && !lanes_count_open(engine))
        return error_set(error, GESTA_UNAVAILABLE, "%s: %s", what, engine->connect_error.message);
    if (!job || job->stage == JOB_RUNNING || !job->error.status)
        return lanes_count_open(engine)
                   ? error_set(error, GESTA_BUSY, "%s", what)
                   : error_set(error, GESTA_UNAVAILABLE, "%s: the server did not answer", what);
    error_copy(error, &job->error);
    return error_wrap(
        error, job->error.status == GESTA_UNAVAILABLE ? GESTA_UNAVAILABLE : GESTA_BUSY, "%s", what);
}

/* Fills the batch from the queue whose first job has waited longest, or failing that another. */
static void fill(struct engine *engine, struct batch *batch, int64_t *due_us)
{
    size_t quarter = engine->plan.connections / 4;
    struct gathering gathering = {.running = engine->commits,
                                  .running_count = engine->commit_count,
                                  .now_us = time_monotonic_us(),
                                  .scan = ++engine->scan,
                                  .most_locks = engine->most_locks,
                                  .may_wait = engine->waiting < (quarter ? quarter : 1) &&
                                              lanes_count_open(engine) > engine->waiting + 1,
                                  .due_us = *due_us};
    for (unsigned tried = 0; !batch->count;) {
        gathering.queue = NULL;
        for (enum job_kind kind = 0; kind < JOB_KINDS; kind++) {
            struct job_queue *queue = &engine->queues[kind];
            if (!(tried & 1U << kind) && has_work(engine, kind) &&
                (!gathering.queue || queue->first->order < gathering.queue->first->order)) {
                gathering.queue = queue;
                batch->kind = kind;
            }
        }
        if (!gathering.queue)
            break;
        tried |= 1U << batch->kind;
        gather(batch, &gathering);
    }
    *due_us = batch->arena.failed ? gathering.now_us + 1000 : gathering.due_us;
}

/* A server that stays quiet for half of what the jobs' senders will wait is given up on, which
 * leaves the other half for a new connection. A read or a call that is tried again may have met the
 * role's time limit, as a page of a backfill can, and would meet it each time. */
static struct timeouts timeouts_for(const struct batch *batch, int64_t deadline_us)
{
    struct timeouts timeouts = {.deadline_us = deadline_us,
                                .silence_us = LEAST_SILENCE_US,
                                .is_long = batch->kind != JOB_COMMIT && batch->jobs[0]->tries};
    for (size_t i = 0; i < batch->count; i++)
        if (batch->jobs[i]->timeout_us / 2 > timeouts.silence_us)
            timeouts.silence_us = batch->jobs[i]->timeout_us / 2;
    return timeouts;
}

static void exchange(struct lane *lane)
{
    static void (*const senders[])(struct batch *, struct connection *) = {
        [JOB_COMMIT] = commit_batch, [JOB_READ] = read_batch, [JOB_LOG] = log_batch,
        [JOB_LEASE] = lease_batch,   [JOB_CALL] = call_batch, [JOB_SNAPSHOT] = snapshot_batch};
    struct batch *batch = &lane->batch;
    for (size_t i = 0; i < batch->count; i++)
        batch->jobs[i]->verdict = VERDICT_AGAIN;
    if (!connection_probe(&lane->connection))
        return;
    struct monitor *monitor = batch->plan->monitor;
    if (batch->kind == JOB_COMMIT || batch->kind == JOB_READ)
        histogram_add(batch->kind == JOB_COMMIT ? &monitor->commit_sizes : &monitor->read_sizes, 1,
                      batch->count);
    senders[batch->kind](batch, &lane->connection);
}

/* Jobs that are to be handed over, linked by `next`, the latest first. */
static void answer(struct job **answered, struct job *job)
{
    job->stage = JOB_ANSWERED;
    job->next = *answered;
    *answered = job;
}

static void bounce_broken(struct engine *engine, struct job **answered)
{
    struct job_queue *queue = &engine->queues[JOB_COMMIT];
    struct job *next = NULL;
    for (struct job *job = queue->first; job; job = next) {
        next = job->next;
        if (job->line && job->line->broken) {
            queue_remove(queue, job);
            job->verdict = VERDICT_REQUEUED;
            answer(answered, job);
        }
    }
}

static void learn(struct engine *engine, const struct batch *batch)
{
    if (batch->kind == JOB_COMMIT) {
        size_t most = batch->crowded ? batch->uses.count / 2 : engine->most_locks + FEWEST_LOCKS;
        engine->most_locks = most < FEWEST_LOCKS ? FEWEST_LOCKS
                             : most > MOST_LOCKS ? MOST_LOCKS
                                                 : most;
    }
    engine->sql_goes_alone |= batch->defers;
    /* A role that may only read is not asked again. */
    if (batch->kind == JOB_SNAPSHOT && strcmp(batch->jobs[0]->error.sqlstate, "42501") == 0)
        engine->saves_refused = true;
}

/* A notice goes after the commit, since in it NOTIFY would take a lock of the whole server. One
 * that has yet to go stands for all commits until it does. */
static void give_notification(struct engine *engine, const struct batch *batch)
{
    int64_t before = engine->untold;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (batch->kind == JOB_COMMIT)
            job->is_news = batch->listened && (job->changes.event_count || job->changes.sends);
        engine->untold += job->verdict == VERDICT_DONE && job->is_news && !job->prepare;
    }
    struct job *job = engine->untold > before && !engine->notification ? job_new(JOB_CALL) : NULL;
    if (!job)
        return;
    job->statement =
        (struct change_statement){.sql = "SELECT pg_catalog.pg_notify($1, ''), "
                                         "pg_catalog.set_config('synchronous_commit', 'off', true)",
                                  .name = "notice",
                                  .values = &engine->channel,
                                  .value_count = 1};
    job->not_before_us = pace(&engine->notification_debt_us, engine->untold, NOTIFICATION_EVERY_US);
    engine->untold = 0;
    job->order = ++engine->order;
    job->background = true;
    engine->background_jobs++;
    engine->notification = job;
    queue_insert(&engine->queues[JOB_CALL], job);
}

/* Puts back the jobs that have another try, and gives the rest. */
static struct job *settle(struct engine *engine, const struct batch *batch)
{
    struct job *answered = NULL;
    bool broken = false;
    learn(engine, batch);
    give_notification(engine, batch);
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (job->line) {
            job->line->soft_running -= !job->firm;
            job->line->broken |= job->verdict == VERDICT_STALE;
            broken |= job->line->broken;
            job->firm |= job->verified && job_writes(job) && !job->changes.statement_count;
        }
        if (job->verdict == VERDICT_AGAIN && job->is_impatient && job->tries)
            job->verdict = VERDICT_FAILED;
        if (job->verdict == VERDICT_AGAIN && (job->recalled || awaits_a_server(engine))) {
            job->stage = JOB_ANSWERED;
            lanes_explain(engine, job, &job->error);
            job->verdict = VERDICT_FAILED;
        }
        if (job->verdict == VERDICT_AGAIN && job->completions) {
            queue_insert(&engine->queues[job->kind], job);
            continue;
        }
        if (job->background && job->verdict == VERDICT_FAILED)
            monitor_log_limited(engine->plan.monitor, "%s failed: %s",
                                job->kind == JOB_SNAPSHOT ? "saving a snapshot" : "background work",
                                job->error.message);
        engine->background_jobs -= job->background;
        answer(&answered, job);
    }
    if (broken)
        bounce_broken(engine, &answered);
    return answered;
}

/* Neighbours with one inbox go together, so that its owner wakes once. */
static void deliver(struct bell *bell, struct job *answered)
{
    uint32_t notes = 0;
    int64_t now_us = time_monotonic_us();
    for (struct job *job = answered; job; job = job->next)
        job->answered_us = now_us;
    while (answered) {
        struct job *newest = answered;
        struct job *oldest = newest;
        while (newest->completions && oldest->next &&
               oldest->next->completions == newest->completions)
            oldest = oldest->next;
        answered = oldest->next;
        if (newest->completions)
            notes |= completions_deliver(newest->completions, newest, oldest);
        else
            job_free(newest);
    }
    bell_ring(bell, notes);
}

static void forget_commit(struct engine *engine, const struct batch *batch)
{
    for (size_t i = 0; i < engine->commit_count; i++)
        if (engine->commits[i] == batch)
            engine->commits[i] = engine->commits[--engine->commit_count];
}

bool lanes_send(struct engine *engine, int64_t deadline_us, int64_t *due_us)
{
    struct lane *lane = free_lane(engine, true);
    if (!lane || !has_any_work(engine))
        return false;
    struct batch *batch = &lane->batch;
    arena_reset(&batch->arena);
    *batch = (struct batch){
        .arena = batch->arena, .plan = &engine->plan, .is_wanted = is_wanted, .context = engine};
    fill(engine, batch, due_us);
    if (!batch->count)
        return false;
    if (batch->jobs[0] == engine->notification)
        engine->notification = NULL;
    batch->timeouts = timeouts_for(batch, deadline_us);
    size_t *running = batch->waits ? &engine->waiting : &engine->running[batch->kind];
    ++*running;
    engine->gathered[batch->kind]++;
    lane->busy = true;
    if (batch->kind == JOB_COMMIT)
        engine->commits[engine->commit_count++] = batch;
    lanes_call(engine);

    pthread_mutex_unlock(&engine->mutex);
    exchange(lane);
    pthread_mutex_lock(&engine->mutex);
    lane->open = lane->connection.pg;
    struct job *answered = settle(engine, batch);

    /* The lane stays busy while the senders wake, so that their next jobs go out together. */
    pthread_mutex_unlock(&engine->mutex);
    deliver(&engine->bell, answered);
    pthread_mutex_lock(&engine->mutex);
    --*running;
    lane->busy = false;
    forget_commit(engine, batch);
    if (engine->closing && !engine->background_jobs)
        pthread_cond_signal(&engine->rest);
    return true;
}

/* Opens a connection when work is waiting for one, or when a job that is often busy needs a spare
 * one in order to queue for its locks. An optional engine gets no work until it has one. */
static bool connect_lane(struct engine *engine, int64_t *due_us)
{
    const struct job *oldest = engine->queues[JOB_COMMIT].first;
    bool spare = oldest && (oldest->tries > 1 || oldest->slow) && lanes_count_open(engine) < 2;
    struct lane *lane = free_lane(engine, false);
    bool needed =
        (has_any_work(engine) && (spare || !free_lane(engine, true))) || awaits_a_server(engine);
    if (!lane || engine->connecting || !needed)
        return false;
    int64_t now_us = time_monotonic_us();
    if (now_us < engine->connect_after_us) {
        *due_us = engine->connect_after_us < *due_us ? engine->connect_after_us : *due_us;
        return false;
    }
    lane->busy = engine->connecting = true;
    pthread_mutex_unlock(&engine->mutex);
    gesta_error error;
    error_clear(&error);
    connection_open(&lane->connection, timeouts_until(now_us + CONNECT_US), &error);
    pthread_mutex_lock(&engine->mutex);
    lane->busy = engine->connecting = false;
    lane->open = !error.status;
    error_copy(&engine->connect_error, &error);
    engine->connect_failures = lane->open ? 0 : engine->connect_failures + 1;
    if (!lane->open)
        engine->connect_after_us =
            time_monotonic_us() +
            backoff_us(engine->connect_failures + 4, engine->plan.is_optional
                                                         ? LONGEST_OPTIONAL_RECONNECT_US
                                                         : LONGEST_RECONNECT_US);
    return true;
}

void *lanes_serve(void *context)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->mutex);
    while (!engine->stopping) {
        int64_t due_us = INT64_MAX;
        engine->called = false;
        if (lanes_send(engine, INT64_MAX, &due_us) || connect_lane(engine, &due_us))
            continue;
        struct timespec due = timespec_of(due_us);
        if (due_us == INT64_MAX)
            pthread_cond_wait(&engine->work, &engine->mutex);
        else
            pthread_cond_timedwait(&engine->work, &engine->mutex, &due);
    }
    pthread_mutex_unlock(&engine->mutex);
    return NULL;
}
