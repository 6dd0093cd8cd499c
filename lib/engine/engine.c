#include "lib/engine/pool.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/os/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_BACKGROUND_JOBS = 16,
    CLOSE_US = 2000000
};

static int start_threads(struct engine *engine)
{
    int failure = 0;
    while (!failure && engine->thread_count < engine->plan.connections) {
        failure = thread_start(&engine->threads[engine->thread_count], lanes_serve, engine);
        engine->thread_count += !failure;
    }
    return failure;
}

gesta_status engine_open(const struct engine_plan *plan, struct connection *first,
                         struct engine **engine, gesta_error *error)
{
    struct engine *made = calloc(1, sizeof *made + plan->connections * sizeof *made->lanes);
    if (!made)
        return error_no_memory(error);
    made->plan = *plan;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&made->work, &monotonic);
    pthread_cond_init(&made->rest, &monotonic);
    pthread_condattr_destroy(&monotonic);
    made->mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    made->stop_fd = eventfd(0, EFD_CLOEXEC);
    int failure = made->stop_fd < 0 ? errno : 0;
    lanes_init(made, first);
    *first = (struct connection){0};
    if (failure || (failure = start_threads(made))) {
        engine_close(made);
        errno = failure;
        return error_system(error, "cannot start the store's threads");
    }
    *engine = made;
    return GESTA_OK;
}

void engine_close(struct engine *engine)
{
    int64_t deadline_us = time_monotonic_us() + CLOSE_US;
    struct timespec deadline = timespec_of(deadline_us);
    pthread_mutex_lock(&engine->mutex);
    engine->closing = true;
    while (engine->background_jobs &&
           pthread_cond_timedwait(&engine->rest, &engine->mutex, &deadline) == 0)
        continue;
    engine->stopping = true;
    pthread_cond_broadcast(&engine->work);
    pthread_mutex_unlock(&engine->mutex);
    eventfd_write(engine->stop_fd, 1);
    for (size_t i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);

    struct job *next = NULL;
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++) {
        for (struct job *job = engine->queues[kind].first; job; job = next) {
            next = job->next;
            job_free(job);
        }
    }
    for (size_t i = 0; i < engine->plan.connections; i++) {
        connection_close(&engine->lanes[i].connection);
        arena_free(&engine->lanes[i].batch.arena);
    }
    if (engine->stop_fd >= 0)
        close(engine->stop_fd);
    pthread_cond_destroy(&engine->work);
    pthread_cond_destroy(&engine->rest);
    pthread_mutex_destroy(&engine->mutex);
    free(engine);
}

/* Those who wait for one job listen for the note of the batch that it is likely to go with. */
enum {
    NOTES_PER_KIND = 10,
    NOTE_OF_DISPATCHERS = 31
};

void engine_open_completions(struct engine *engine, struct completion_queue *completions,
                             bool for_one, int fd)
{
    *completions = (struct completion_queue){
        .bell = &engine->bell, .for_one = for_one, .note = 1U << NOTE_OF_DISPATCHERS, .fd = fd};
}

bool engine_submit(struct engine *engine, struct job *job)
{
    bool wake = false;
    pthread_mutex_lock(&engine->mutex);
    job->background = !job->completions;
    if (job->background && (engine->background_jobs == MOST_BACKGROUND_JOBS ||
                            (job->kind == JOB_SNAPSHOT && engine->saves_refused))) {
        job_free(job);
    } else if (job->line && job->line->broken) {
        job->stage = JOB_ANSWERED;
        job->verdict = VERDICT_REQUEUED;
        completions_deliver(job->completions, job, job);
    } else {
        job->order = ++engine->order;
        if (engine->sql_goes_alone && job->kind == JOB_COMMIT && job->changes.statement_count)
            job->max_batch_size = 1;
        if (job->completions && job->completions->for_one)
            job->completions->note =
                1U << ((job->kind < JOB_LOG ? job->kind : JOB_LOG) * NOTES_PER_KIND +
                       engine->gathered[job->kind] % NOTES_PER_KIND);
        engine->background_jobs += job->background;
        queue_insert(&engine->queues[job->kind], job);
        /* Otherwise the thread of a batch that is under way will find it. */
        wake = !engine->called && lanes_have_room(engine, job->kind) &&
               !clashes_with_running(job, engine->commits, engine->commit_count);
        engine->called |= wake;
    }
    pthread_mutex_unlock(&engine->mutex);
    return wake;
}

void engine_wake(struct engine *engine, bool needed)
{
    if (needed)
        pthread_cond_signal(&engine->work);
}

static bool is_alone(const struct engine *engine, const struct job *job)
{
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++) {
        const struct job *expected = kind == job->kind ? job : NULL;
        if (kind == JOB_CALL && engine->notification && engine->queues[kind].count == 1 &&
            engine->notification->not_before_us > time_monotonic_us())
            continue;
        if (engine->queues[kind].first != expected || engine->queues[kind].last != expected)
            return false;
    }
    return true;
}

/* Sends a lone job from this thread, which saves two hops. Nobody else's job goes with it, since
 * this thread will not stay past its own deadline. */
static void drive(struct engine *engine, const struct job *job, int64_t deadline_us)
{
    int64_t due_us = INT64_MAX;
    pthread_mutex_lock(&engine->mutex);
    engine->called = false;
    if (is_alone(engine, job))
        lanes_send(engine, deadline_us + (job_writes(job) ? RECALL_GRACE_US : 0), &due_us);
    lanes_call(engine);
    pthread_mutex_unlock(&engine->mutex);
}

gesta_status engine_await(struct engine *engine, struct job *job, bool wake, int64_t deadline_us,
                          gesta_error *error)
{
    struct completion_queue *completions = job->completions;
    if (wake)
        drive(engine, job, deadline_us);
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
    gesta_status status =
        engine_await(engine, sent, engine_submit(engine, sent), deadline_us, error);
    if (status)
        return status;
    sent->completions = NULL;
    *job = sent;
    return GESTA_OK;
}

gesta_status engine_recall(struct engine *engine, struct job *job, gesta_error *error)
{
    gesta_status status = GESTA_PENDING;
    pthread_mutex_lock(&engine->mutex);
    if (job->stage == JOB_QUEUED) {
        queue_remove(&engine->queues[job->kind], job);
        status = lanes_explain(engine, job, error);
        if (job->kind == JOB_LEASE && job->lease.may_have_landed)
            status = error_set(error, GESTA_UNKNOWN, UNKNOWN_MESSAGE);
        job_free(job);
        lanes_call(engine); /* for those that it held back */
    } else if (job->stage == JOB_RUNNING && job_writes(job) && !job->recalled) {
        job->recalled = true;
    } else if (job->stage == JOB_RUNNING) {
        status = job_writes(job) || job->kind == JOB_LEASE
                     ? error_set(error, GESTA_UNKNOWN, UNKNOWN_MESSAGE)
                     : lanes_explain(engine, job, error);
        if (job->line)
            job->line->soft_running -= !job->firm;
        job->line = NULL;
        job->completions = NULL;
        lanes_call(engine);
    }
    pthread_mutex_unlock(&engine->mutex);
    return status;
}

bool engine_has_sent(struct engine *engine, const struct job *job)
{
    pthread_mutex_lock(&engine->mutex);
    bool sent = job->stage == JOB_RUNNING;
    pthread_mutex_unlock(&engine->mutex);
    return sent;
}

bool engine_is_connected(struct engine *engine)
{
    pthread_mutex_lock(&engine->mutex);
    bool connected = lanes_count_open(engine);
    pthread_mutex_unlock(&engine->mutex);
    return connected;
}

gesta_status engine_explain(struct engine *engine, gesta_error *error)
{
    pthread_mutex_lock(&engine->mutex);
    gesta_status status = lanes_explain(engine, NULL, error);
    pthread_mutex_unlock(&engine->mutex);
    return status;
}

void engine_mend(struct engine *engine, struct line *line)
{
    pthread_mutex_lock(&engine->mutex);
    line->broken = false;
    pthread_mutex_unlock(&engine->mutex);
}
