#include "lib/engine/engine.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/engine/pool.h"
#include "lib/os/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_BACKGROUND_JOBS = 16,
    CLOSE_US = 2000000
};

/* The futex's 32 wake bits: three groups for senders of one job, and one bit for all others. */
enum {
    WAKE_GROUPS = 3,
    BITS_PER_GROUP = 10,
    SHARED_WAKE_BIT = 31
};

/* Lays out an engine, its connections and what its operations keep, all in one arena. */
static struct engine *allocate(const struct engine_plan *plan)
{
    size_t operation_count = 0;
    size_t batch_size = 0;
    for (; plan->operations[operation_count]; operation_count++)
        if (plan->operations[operation_count]->batch_size > batch_size)
            batch_size = plan->operations[operation_count]->batch_size;

    gesta_arena arena = {0};
    struct engine *engine = ARENA_NEW(&arena, struct engine);
    struct operation_queue *queues = gesta_arena_alloc(&arena, operation_count * sizeof *queues);
    struct pooled_connection *pool = gesta_arena_alloc(&arena, plan->connections * sizeof *pool);
    for (size_t i = 0; queues && i < operation_count; i++) {
        queues[i].operation = plan->operations[i];
        queues[i].state = gesta_arena_alloc(&arena, plan->operations[i]->state_size);
    }
    for (size_t i = 0; pool && i < plan->connections; i++)
        pool[i].batch.data = gesta_arena_alloc(&arena, batch_size);
    if (arena.failed) {
        arena_free(&arena);
        return NULL;
    }

    engine->plan = *plan;
    engine->arena = arena;
    engine->queues = queues;
    engine->queue_count = operation_count;
    engine->pool = pool;
    return engine;
}

static void init_locks(struct engine *engine)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&engine->has_work, &monotonic);
    pthread_cond_init(&engine->is_drained, &monotonic);
    pthread_condattr_destroy(&monotonic);
    engine->mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

/* Gives an errno value. */
static int start_threads(struct engine *engine)
{
    for (; engine->thread_count < engine->plan.connections; engine->thread_count++) {
        int failure = thread_start(&engine->threads[engine->thread_count], pool_serve, engine);
        if (failure)
            return failure;
    }
    return 0;
}

gesta_status engine_open(const struct engine_plan *plan, struct connection *first,
                         struct engine **engine, gesta_error *error)
{
    assert(plan->connections >= 1 && plan->connections <= MOST_CONNECTIONS);
    struct engine *made = allocate(plan);
    if (!made)
        return error_no_memory(error);
    init_locks(made);
    made->stop_fd = eventfd(0, EFD_CLOEXEC);
    int failure = made->stop_fd < 0 ? errno : 0;
    pool_init(made, first);
    *first = (struct connection){0};

    if (!failure)
        failure = start_threads(made);
    if (failure) {
        engine_close(made);
        errno = failure;
        return error_system(error, "cannot start the store's threads");
    }
    *engine = made;
    return GESTA_OK;
}

static void stop_threads(struct engine *engine)
{
    struct timespec deadline = timespec_of(time_monotonic_us() + CLOSE_US);
    engine_lock(engine);
    engine->is_closing = true;
    while (engine->background_jobs &&
           pthread_cond_timedwait(&engine->is_drained, &engine->mutex, &deadline) == 0)
        continue;
    engine->is_stopping = true;
    pthread_cond_broadcast(&engine->has_work);
    engine_unlock(engine);

    eventfd_write(engine->stop_fd, 1);
    for (size_t i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);
}

void engine_close(struct engine *engine)
{
    stop_threads(engine);

    for (size_t i = 0; i < engine->queue_count; i++) {
        struct job *next = NULL;
        for (struct job *job = engine->queues[i].jobs.first; job; job = next) {
            next = job->next;
            job_free(job);
        }
    }
    for (size_t i = 0; i < engine->plan.connections; i++) {
        connection_close(&engine->pool[i].connection);
        arena_free(&engine->pool[i].batch.arena);
    }

    if (engine->stop_fd >= 0)
        close(engine->stop_fd);
    pthread_cond_destroy(&engine->has_work);
    pthread_cond_destroy(&engine->is_drained);
    pthread_mutex_destroy(&engine->mutex);
    gesta_arena arena = engine->arena; /* which holds the engine */
    arena_free(&arena);
}

void engine_lock(struct engine *engine)
{
    pthread_mutex_lock(&engine->mutex);
}

void engine_unlock(struct engine *engine)
{
    pthread_mutex_unlock(&engine->mutex);
}

void engine_open_completions(struct engine *engine, struct completion_queue *completions,
                             bool is_for_one, int fd)
{
    *completions = (struct completion_queue){.futex = &engine->futex,
                                             .is_for_one = is_for_one,
                                             .wake_bit = 1U << SHARED_WAKE_BIT,
                                             .fd = fd};
}

/* The sender of one job waits on the bit of the batch that it expects to join, so that a finished
 * batch wakes only its own senders. The first two operations have a group of bits each, and the
 * rest share the third. A wrong guess costs only a needless wake of others. */
static uint32_t wake_bit_for(const struct engine *engine, const struct operation_queue *queue)
{
    size_t group = (size_t)(queue - engine->queues);
    if (group >= WAKE_GROUPS)
        group = WAKE_GROUPS - 1;
    return 1U << (group * BITS_PER_GROUP + queue->batches_sent % BITS_PER_GROUP);
}

static void enqueue(struct engine *engine, struct operation_queue *queue, struct job *job)
{
    job->order = ++engine->last_order;
    if (job->is_background)
        engine->background_jobs++;
    else if (job->completions->is_for_one)
        job->completions->wake_bit = wake_bit_for(engine, queue);
    queue_insert(&queue->jobs, job);
}

/* If the job must wait for a batch that is under way, the thread of that batch will find it. */
static bool needs_a_thread(const struct engine *engine, const struct operation_queue *queue,
                           const struct job *job)
{
    const struct operation *operation = queue->operation;
    if (engine->is_thread_coming || !pool_has_room(engine, queue))
        return false;
    return !operation->must_wait ||
           !operation->must_wait(job, queue->running, queue->running_count);
}

bool engine_submit(struct engine *engine, struct job *job)
{
    struct operation_queue *queue = pool_queue_of(engine, job->operation);
    bool wake = false;
    job->is_background = !job->completions;

    engine_lock(engine);
    bool is_excess = job->is_background && engine->background_jobs >= MOST_BACKGROUND_JOBS;
    if (!is_excess && pool_admits(queue, job)) {
        enqueue(engine, queue, job);
        wake = needs_a_thread(engine, queue, job);
        if (wake)
            engine->is_thread_coming = true;
    } else if (job->is_background) {
        job_free(job);
    } else {
        job->stage = JOB_ANSWERED;
        completions_deliver(job->completions, job, job); /* its taker is this thread */
    }
    engine_unlock(engine);
    return wake;
}

void engine_wake(struct engine *engine, bool needed)
{
    if (needed)
        pthread_cond_signal(&engine->has_work);
}

/* Whether no other job could be sent now. One background job that is not yet due does not count. */
static bool is_alone(const struct engine *engine, const struct job *job)
{
    for (size_t i = 0; i < engine->queue_count; i++) {
        const struct job_queue *jobs = &engine->queues[i].jobs;
        if (jobs->count > 1)
            return false;
        if (engine->queues[i].operation == job->operation) {
            if (jobs->first != job)
                return false;
        } else if (jobs->first) {
            if (!jobs->first->is_background || jobs->first->not_before_us <= time_monotonic_us())
                return false;
        }
    }
    return true;
}

static bool writes(const struct job *job)
{
    return job->operation->writes && job->operation->writes(job);
}

static bool gets_grace(const struct job *job)
{
    return job->operation->gets_grace && writes(job);
}

/* Sends a lone job from its sender's thread, which saves two switches of thread. No other job may
 * go with it, since this thread will not stay past its own deadline. */
static void send_or_wake(struct engine *engine, const struct job *job, int64_t deadline_us)
{
    int64_t due_us = INT64_MAX;
    engine_lock(engine);
    engine->is_thread_coming = false; /* this was that thread */
    if (is_alone(engine, job))
        pool_send(engine, deadline_us + (gets_grace(job) ? RECALL_GRACE_US : 0), &due_us);
    pool_wake(engine);
    engine_unlock(engine);
}

gesta_status engine_await(struct engine *engine, struct job *job, bool wake, int64_t deadline_us,
                          gesta_error *error)
{
    struct completion_queue *completions = job->completions;
    if (wake)
        send_or_wake(engine, job, deadline_us);

    while (!completions_take(completions, deadline_us)) {
        gesta_status status = engine_recall(engine, job, error);
        if (status != GESTA_PENDING)
            return status;
        deadline_us = time_monotonic_us() + RECALL_GRACE_US;
    }
    return GESTA_OK;
}

gesta_status engine_run(struct engine *engine, struct job **job, int64_t deadline_us,
                        gesta_error *error)
{
    struct job *sent = *job;
    *job = NULL;
    if (!sent || !job_prepare(sent, engine->plan.store)) {
        job_free(sent);
        return error_no_memory(error);
    }

    struct completion_queue completions;
    engine_open_completions(engine, &completions, true, -1);
    sent->completions = &completions;
    sent->timeout_us = deadline_us - time_monotonic_us();
    bool wake = engine_submit(engine, sent);
    gesta_status status = engine_await(engine, sent, wake, deadline_us, error);
    if (status)
        return status;

    sent->completions = NULL;
    *job = sent;
    return GESTA_OK;
}

static gesta_status recall_queued(struct engine *engine, struct job *job, gesta_error *error)
{
    queue_remove(&pool_queue_of(engine, job->operation)->jobs, job);
    gesta_status status = job->may_have_landed ? error_set(error, GESTA_UNKNOWN, UNKNOWN_MESSAGE)
                                               : pool_explain(engine, job, error);
    job_free(job);
    return status;
}

/* The job stays in its batch, and without a completion queue it is freed when that ends. */
static gesta_status abandon_running(struct engine *engine, struct job *job, gesta_error *error)
{
    gesta_status status = writes(job) ? error_set(error, GESTA_UNKNOWN, UNKNOWN_MESSAGE)
                                      : pool_explain(engine, job, error);
    if (job->operation->abandon)
        job->operation->abandon(job);
    job->completions = NULL;
    return status;
}

gesta_status engine_recall(struct engine *engine, struct job *job, gesta_error *error)
{
    gesta_status status = GESTA_PENDING; /* an answered job is on its way to the sender */
    engine_lock(engine);
    if (job->stage == JOB_QUEUED)
        status = recall_queued(engine, job, error);
    else if (job->stage == JOB_RUNNING && gets_grace(job) && !job->is_recalled)
        job->is_recalled = true;
    else if (job->stage == JOB_RUNNING)
        status = abandon_running(engine, job, error);

    if (status != GESTA_PENDING)
        pool_wake(engine); /* for the jobs that it held back */
    engine_unlock(engine);
    return status;
}

bool engine_has_sent(struct engine *engine, const struct job *job)
{
    engine_lock(engine);
    bool sent = job->stage == JOB_RUNNING;
    engine_unlock(engine);
    return sent;
}

bool engine_is_connected(struct engine *engine)
{
    engine_lock(engine);
    bool connected = pool_count_open(engine);
    engine_unlock(engine);
    return connected;
}

gesta_status engine_explain(struct engine *engine, gesta_error *error)
{
    engine_lock(engine);
    gesta_status status = pool_explain(engine, NULL, error);
    engine_unlock(engine);
    return status;
}

void *engine_state_of(struct engine *engine, const struct operation *operation)
{
    return pool_queue_of(engine, operation)->state;
}

void engine_follow_up(struct engine *engine, struct job *job)
{
    job->is_background = true;
    enqueue(engine, pool_queue_of(engine, job->operation), job);
}

/* The batch's connection may have been lost or reopened meanwhile, so the pool is told that too. */
bool engine_is_awaited(const struct batch *batch)
{
    struct engine *engine = batch->engine;
    bool is_awaited = false;
    engine_lock(engine);
    for (size_t i = 0; i < engine->plan.connections; i++)
        if (&engine->pool[i].batch == batch)
            engine->pool[i].is_open = engine->pool[i].connection.pg != NULL;
    for (size_t i = 0; i < batch->count && !is_awaited; i++)
        is_awaited = batch->jobs[i]->completions != NULL;
    engine_unlock(engine);
    return is_awaited;
}
