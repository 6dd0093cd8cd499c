/* The pool runs batches on connections. It has a thread for each connection, but any thread may use
 * any free one. It knows operations only by their tables of functions.
 *
 * Invariants:
 * - A job is in one place: its operation's queue (JOB_QUEUED), one batch (JOB_RUNNING), or on the
 *   way to its sender (JOB_ANSWERED). It is answered once, and never with VERDICT_AGAIN.
 * - A queue is in the order of submission. A job that gets another try goes back to its old place.
 * - A connection runs one batch at a time. Its thread releases the mutex for each wait and for the
 *   delivery, and takes no other lock while it holds the mutex but the log's.
 * - Batches that block never start on the last open connection, so other jobs can always pass them.
 * - No job is left without a thread. Whoever queues a job or takes a batch wakes the next thread,
 *   unless one is coming already or a running batch must end first. A thread that ends a batch
 *   looks at the queues again, and one that sleeps does so only until the first backoff is over.
 *
 * Example, with two connections open. Commit A is alone, so its sender runs it on connection 1.
 * Meanwhile commits B and C and read R are queued, and a thread is woken. B is the oldest, so that
 * thread fills a batch of commits, with B and C, and runs it on connection 2. R finds no free
 * connection: a second thread opens another, or takes connection 1 when A is done. The server
 * finds B's lock busy. So C is delivered, and B goes back to the queue for a short backoff. */
#include "lib/engine/pool.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/backoff.h"

#include <string.h>

enum {
    LONG_QUEUE = 64,
    LEAST_SILENCE_US = 1000000,
    NO_MEMORY_PAUSE_US = 1000,
    CONNECT_US = 10000000,
    FIRST_RECONNECT_DOUBLINGS = 4, /* of the shortest backoff */
    LONGEST_RECONNECT_US = 500000,
    LONGEST_OPTIONAL_RECONNECT_US = 5000000
};

void pool_init(struct engine *engine, const struct connection *first)
{
    engine->pool[0].connection = *first;
    engine->pool[0].is_open = first->pg != NULL;
    for (size_t i = 0; i < engine->plan.connections; i++) {
        struct connection *connection = &engine->pool[i].connection;
        connection->target = first->target;
        connection->stop_fd = engine->stop_fd;
        connection->monitor = engine->plan.monitor;
    }
}

struct operation_queue *pool_queue_of(struct engine *engine, const struct operation *operation)
{
    struct operation_queue *queue = engine->queues;
    while (queue->operation != operation) {
        queue++;
        assert(queue < engine->queues + engine->queue_count);
    }
    return queue;
}

bool pool_admits(const struct operation_queue *queue, struct job *job)
{
    return !queue->operation->admit || queue->operation->admit(job, queue->state);
}

/* Fewer batches at a time are larger ones, and cheaper for each job. Two keep the server working
 * while one waits for the disk; more are worth it for a long queue. */
bool pool_has_room(const struct engine *engine, const struct operation_queue *queue)
{
    if (queue->operation->is_serial)
        return queue->connections_used == 0;

    size_t all = engine->plan.connections;
    size_t most = queue->jobs.count >= LONG_QUEUE ? all - 1 : all / 2;
    return queue->connections_used < most || queue->connections_used < 2;
}

static bool has_work(const struct engine *engine, const struct operation_queue *queue)
{
    return queue->jobs.first && pool_has_room(engine, queue);
}

static bool has_any_work(const struct engine *engine)
{
    for (size_t i = 0; i < engine->queue_count; i++)
        if (has_work(engine, &engine->queues[i]))
            return true;
    return false;
}

size_t pool_count_open(const struct engine *engine)
{
    size_t count = 0;
    for (size_t i = 0; i < engine->plan.connections; i++)
        if (engine->pool[i].is_open)
            count++;
    return count;
}

/* An optional engine gets no work until it has a connection, so it must connect unasked. */
static bool awaits_a_server(const struct engine *engine)
{
    return engine->plan.is_optional && !pool_count_open(engine);
}

void pool_wake(struct engine *engine)
{
    if (!engine->is_thread_coming && (has_any_work(engine) || awaits_a_server(engine))) {
        engine->is_thread_coming = true;
        pthread_cond_signal(&engine->has_work);
    }
}

static struct pooled_connection *find_free(struct engine *engine, bool is_open)
{
    for (size_t i = 0; i < engine->plan.connections; i++)
        if (!engine->pool[i].is_busy && engine->pool[i].is_open == is_open)
            return &engine->pool[i];
    return NULL;
}

gesta_status pool_explain(const struct engine *engine, const struct job *job, gesta_error *error)
{
    bool is_of_a_write = !job || job->operation->writes || job->is_for_write;
    const char *what = is_of_a_write ? "the deadline passed, and nothing was written"
                                     : "the deadline passed before an answer came";
    bool is_connected = pool_count_open(engine);
    if (!is_connected && engine->connect_error.status)
        return error_set(error, GESTA_UNAVAILABLE, "%s: %s", what, engine->connect_error.message);

    /* A running job's error belongs to the thread that runs it. */
    if (job && job->stage != JOB_RUNNING && job->error.status) {
        bool was_lost = job->error.status == GESTA_UNAVAILABLE;
        error_copy(error, &job->error);
        return error_wrap(error, was_lost ? GESTA_UNAVAILABLE : GESTA_BUSY, "%s", what);
    }
    if (is_connected)
        return error_set(error, GESTA_BUSY, "%s", what);
    return error_set(error, GESTA_UNAVAILABLE, "%s: the server did not answer", what);
}

/* Up to a quarter of the pool may block, as long as another connection is open for the rest. */
static bool has_spare(const struct engine *engine)
{
    size_t most = engine->plan.connections >= 4 ? engine->plan.connections / 4 : 1;
    return engine->blocking_batches < most &&
           pool_count_open(engine) > engine->blocking_batches + 1;
}

/* Of the queues with work, the one whose first job is the oldest that is younger than `order`. */
static struct operation_queue *next_queue(struct engine *engine, uint64_t order)
{
    struct operation_queue *oldest = NULL;
    for (size_t i = 0; i < engine->queue_count; i++) {
        struct operation_queue *queue = &engine->queues[i];
        if (!has_work(engine, queue) || queue->jobs.first->order <= order)
            continue;
        if (!oldest || queue->jobs.first->order < oldest->jobs.first->order)
            oldest = queue;
    }
    return oldest;
}

/* Fills the batch from the queue that has waited longest, or if none of its jobs can go yet, from
 * the next. Gives that queue, or NULL. */
static struct operation_queue *fill(struct engine *engine, struct batch *batch, int64_t *due_us)
{
    arena_reset(&batch->arena);
    *batch = (struct batch){
        .plan = &engine->plan, .engine = engine, .arena = batch->arena, .data = batch->data};
    struct intake intake = {
        .now_us = time_monotonic_us(), .may_block = has_spare(engine), .due_us = *due_us};

    struct operation_queue *queue = next_queue(engine, 0);
    for (; queue; queue = next_queue(engine, queue->jobs.first->order)) {
        batch->operation = queue->operation;
        batch->max_batch_size = 0;
        memset(batch->data, 0, queue->operation->batch_size);
        intake.queue = &queue->jobs;
        intake.running = queue->running;
        intake.running_count = queue->running_count;
        queue->operation->fill(batch, &intake, queue->state);
        if (batch->count)
            break;
    }
    assert(!batch->blocks || (intake.may_block && batch->count == 1));

    *due_us = batch->arena.failed ? intake.now_us + NO_MEMORY_PAUSE_US : intake.due_us;
    return queue;
}

/* A server that stays quiet for half of what the jobs' senders will wait is given up on, which
 * leaves the other half for a new connection. A job that is tried again may have met the role's
 * time limit, as a page of a backfill can, and would meet it each time; so that limit is lifted. */
static struct timeouts timeouts_for(const struct batch *batch, int64_t deadline_us)
{
    struct timeouts timeouts = {.deadline_us = deadline_us, .silence_us = LEAST_SILENCE_US};
    timeouts.is_long = batch->jobs[0]->tries > 0 && !batch->operation->limits_itself;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->jobs[i]->timeout_us / 2 > timeouts.silence_us)
            timeouts.silence_us = batch->jobs[i]->timeout_us / 2;
    return timeouts;
}

static void note_start(struct engine *engine, struct operation_queue *queue,
                       struct pooled_connection *pooled)
{
    assert(!pooled->is_busy && queue->running_count < engine->plan.connections);
    pooled->is_busy = true;
    queue->running[queue->running_count++] = &pooled->batch;
    queue->batches_sent++;
    if (pooled->batch.blocks)
        engine->blocking_batches++;
    else
        queue->connections_used++;
}

static void note_end(struct engine *engine, struct operation_queue *queue,
                     struct pooled_connection *pooled)
{
    size_t place = 0;
    while (queue->running[place] != &pooled->batch)
        place++;
    assert(pooled->is_busy && place < queue->running_count);
    queue->running[place] = queue->running[--queue->running_count];

    pooled->is_busy = false;
    if (pooled->batch.blocks)
        engine->blocking_batches--;
    else
        queue->connections_used--;
}

/* Without the mutex. If the connection turns out to be dead, the jobs go again on another. */
static void run_on_server(struct pooled_connection *pooled)
{
    struct batch *batch = &pooled->batch;
    for (size_t i = 0; i < batch->count; i++)
        batch->jobs[i]->verdict = VERDICT_AGAIN;
    if (connection_probe(&pooled->connection))
        batch->operation->send(batch, &pooled->connection);
}

/* Adds a job to a list for deliver(), which is linked by `next` with the latest first. */
static void answer(struct engine *engine, struct job **answered, struct job *job)
{
    assert(job->verdict != VERDICT_AGAIN || !job->completions);
    if (job->is_background) {
        engine->background_jobs--;
        if (job->verdict == VERDICT_FAILED)
            monitor_log_limited(engine->plan.monitor, "%s failed: %s", job->operation->activity,
                                job->error.message);
    }
    job->stage = JOB_ANSWERED;
    job->next = *answered;
    *answered = job;
}

/* Whether a job goes back to its queue. One that needs another try and cannot have it fails. */
static bool gets_another_try(const struct engine *engine, struct job *job)
{
    if (job->verdict != VERDICT_AGAIN)
        return false;

    if (job->is_impatient && job->tries) {
        job->verdict = VERDICT_FAILED;
        return false;
    }
    if (job->is_recalled || awaits_a_server(engine)) {
        job->stage = JOB_ANSWERED; /* so that its last cause is told */
        pool_explain(engine, job, &job->error);
        job->verdict = VERDICT_FAILED;
        return false;
    }
    return job->completions != NULL;
}

static void review_queue(struct engine *engine, struct operation_queue *queue,
                         struct job **answered)
{
    struct job *next = NULL;
    for (struct job *job = queue->jobs.first; job; job = next) {
        next = job->next;
        if (!pool_admits(queue, job)) {
            queue_remove(&queue->jobs, job);
            answer(engine, answered, job);
        }
    }
}

/* Puts the jobs that have another try back in the queue, and gives the list of the rest. */
static struct job *settle(struct engine *engine, struct operation_queue *queue, struct batch *batch)
{
    const struct operation *operation = queue->operation;
    bool needs_review = operation->finish && operation->finish(batch, queue->state);

    struct job *answered = NULL;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        assert(job->stage == JOB_RUNNING);
        if (gets_another_try(engine, job))
            queue_insert(&queue->jobs, job);
        else
            answer(engine, &answered, job);
    }

    if (needs_review)
        review_queue(engine, queue, &answered);
    return answered;
}

/* Without the mutex. Neighbours with the same completion queue go in together, so that its taker
 * wakes once. */
static void deliver(struct futex *futex, struct job *answered)
{
    int64_t now_us = time_monotonic_us();
    for (struct job *job = answered; job; job = job->next)
        job->answered_us = now_us;

    uint32_t wake_bits = 0;
    while (answered) {
        struct job *newest = answered;
        struct completion_queue *completions = newest->completions;
        struct job *oldest = newest;
        while (completions && oldest->next && oldest->next->completions == completions)
            oldest = oldest->next;
        answered = oldest->next;

        if (completions)
            wake_bits |= completions_deliver(completions, newest, oldest);
        else
            job_free(newest);
    }
    futex_wake(futex, wake_bits);
}

bool pool_send(struct engine *engine, int64_t deadline_us, int64_t *due_us)
{
    struct pooled_connection *pooled = find_free(engine, true);
    if (!pooled || !has_any_work(engine))
        return false;
    struct batch *batch = &pooled->batch;
    struct operation_queue *queue = fill(engine, batch, due_us);
    if (!queue)
        return false;
    batch->timeouts = timeouts_for(batch, deadline_us);
    note_start(engine, queue, pooled);
    pool_wake(engine);

    pthread_mutex_unlock(&engine->mutex);
    run_on_server(pooled);
    pthread_mutex_lock(&engine->mutex);
    pooled->is_open = pooled->connection.pg != NULL;
    struct job *answered = settle(engine, queue, batch);

    /* The batch still counts as running while its senders wake, so that their next jobs queue up
     * and go out together. Its jobs are theirs from here on, and may be freed. */
    pthread_mutex_unlock(&engine->mutex);
    deliver(&engine->futex, answered);
    pthread_mutex_lock(&engine->mutex);
    note_end(engine, queue, pooled);

    if (engine->is_closing && !engine->background_jobs)
        pthread_cond_signal(&engine->is_drained);
    return true;
}

static bool wants_spare(const struct engine *engine)
{
    for (size_t i = 0; i < engine->queue_count; i++) {
        const struct job *oldest = engine->queues[i].jobs.first;
        if (oldest && oldest->operation->wants_spare && oldest->operation->wants_spare(oldest))
            return true;
    }
    return false;
}

static bool needs_connection(struct engine *engine)
{
    if (awaits_a_server(engine))
        return true;
    if (!has_any_work(engine))
        return false;
    return !find_free(engine, true) || (wants_spare(engine) && pool_count_open(engine) < 2);
}

static void note_connect_failure(struct engine *engine)
{
    uint32_t longest_us =
        engine->plan.is_optional ? LONGEST_OPTIONAL_RECONNECT_US : LONGEST_RECONNECT_US;
    engine->connect_failures++;
    engine->connect_after_us =
        time_monotonic_us() +
        backoff_us(engine->connect_failures + FIRST_RECONNECT_DOUBLINGS, longest_us);
}

/* Tries to open one more connection, if it is needed and no other thread is doing so; the mutex is
 * released meanwhile. Else gives false, and lowers `*due_us` to the end of a backoff. */
static bool connect_if_needed(struct engine *engine, int64_t *due_us)
{
    struct pooled_connection *pooled = find_free(engine, false);
    if (!pooled || engine->is_connecting || !needs_connection(engine))
        return false;
    int64_t now_us = time_monotonic_us();
    if (now_us < engine->connect_after_us) {
        if (engine->connect_after_us < *due_us)
            *due_us = engine->connect_after_us;
        return false;
    }

    gesta_error error;
    error_clear(&error);
    pooled->is_busy = engine->is_connecting = true;
    pthread_mutex_unlock(&engine->mutex);
    connection_open(&pooled->connection, timeouts_until(now_us + CONNECT_US), &error);
    pthread_mutex_lock(&engine->mutex);
    pooled->is_busy = engine->is_connecting = false;

    pooled->is_open = !error.status;
    error_copy(&engine->connect_error, &error);
    if (pooled->is_open)
        engine->connect_failures = 0;
    else
        note_connect_failure(engine);
    return true;
}

void *pool_serve(void *context)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->mutex);
    while (!engine->is_stopping) {
        int64_t due_us = INT64_MAX;
        engine->is_thread_coming = false;
        if (pool_send(engine, INT64_MAX, &due_us) || connect_if_needed(engine, &due_us))
            continue;

        struct timespec due = timespec_of(due_us);
        if (due_us == INT64_MAX)
            pthread_cond_wait(&engine->has_work, &engine->mutex);
        else
            pthread_cond_timedwait(&engine->has_work, &engine->mutex, &due);
    }
    pthread_mutex_unlock(&engine->mutex);
    return NULL;
}
