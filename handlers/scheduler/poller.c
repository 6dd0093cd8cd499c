#include "handlers/scheduler/poller.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "handlers/scheduler/task.h"
#include "handlers/sets/register.h"
#include "lib/pg/version.h"

enum {
    MOST_CLAIMS = 256,
    FEWEST_PLACES = 128, /* free in the queue, for a claim to be worth its round trip */
    SOONEST_US = 1000,
    SUSPECT_CLAIMS = 10 /* half of those that park a command */
};

/* Claims up to `most`, and gives how many. Sets when to ask again, unless a ring comes first. */
static size_t claim_due(const struct scheduler *scheduler,
                        const struct worker_context *worker_context, const char *lanes,
                        struct task **claims, size_t most, int64_t *due_us)
{
    struct job *job = NULL;
    gesta_error error;
    *due_us = INT64_MAX;
    if (store_call(worker_context->store,
                   CALL("claim_commands", NUMBER(LIBRARY_VERSION), scheduler->types, lanes,
                        NUMBER(most), NUMBER(worker_context->lease_ms),
                        NUMBER(store_timeout_us(worker_context->store, NULL) / 1000)),
                   worker_deadline_us(worker_context), &job, &error)) {
        monitor_log_limited(&worker_context->store->monitor, "cannot claim sent commands: %s",
                            error.message);
        return 0;
    }
    size_t count = 0;
    int last = row_count(job->rows) - 1;
    for (int row = 0; row < last; row++)
        count += (claims[count] = task_new(worker_context->store, job->rows, row)) != NULL;
    const int wait_column = 6;
    int64_t wait_us = -1000 * column_int8(job->rows, last, wait_column);
    if (wait_us <= 0) /* What is due and was not given is locked, perhaps for long. */
        wait_us = count ? 0 : SOONEST_US - wait_us / 2;
    if (column_bytes(job->rows, last, wait_column).data)
        *due_us = time_monotonic_us() + wait_us;
    job_free(job);
    return count;
}

/* A claim that is dropped comes back when it expires. */
static size_t submit(gesta_queue *queue, struct task *task)
{
    if (!gesta_queue_submit(queue, task_command(task), &task->call, task, NULL))
        return 1;
    task_free(task);
    return 0;
}

/* Gives how many claims have ended. */
static size_t take_results(gesta_queue *queue, bool wait)
{
    size_t ended = 0;
    for (gesta_result result; gesta_queue_next(queue, wait, &result);) {
        gesta_value_free(result.reply);
        if (task_advance(result.tag, &result.error)) {
            ended += !submit(queue, result.tag);
        } else {
            task_free(result.tag);
            ended++;
        }
    }
    return ended;
}

static void *run_local(void *context)
{
    struct scheduler *scheduler = context;
    const struct worker_context *worker_context = scheduler->local.worker_context;
    size_t places = MOST_CLAIMS;
    int64_t due_us = 0;
    while (!worker_context->stopping) {
        if (places >= FEWEST_PLACES && time_monotonic_us() >= due_us) {
            struct task *claims[MOST_CLAIMS];
            size_t count =
                claim_due(scheduler, worker_context, scheduler->lanes, claims, places, &due_us);
            bool is_suspect = count && claims[0]->unreported >= SUSPECT_CLAIMS;
            for (size_t i = 0; i < count; i++) {
                task_perform_remotely(claims[i],
                                      worker_context->store); /* if its step has moved since */
                places -= submit(scheduler->queue, claims[i]);
            }
            if (is_suspect) /* so that the next death is laid at the right door */
                places += take_results(scheduler->queue, true);
        }
        bool rung = worker_thread_wait(&scheduler->local, gesta_queue_fd(scheduler->queue),
                                       places >= FEWEST_PLACES ? due_us : INT64_MAX);
        size_t ended = take_results(scheduler->queue, false);
        places += ended;
        if (rung || ended) /* What has ended may have sent more. */
            due_us = 0;
    }
    take_results(scheduler->queue, true);
    return NULL;
}

static struct task *await_remote(struct remote_pool *remote_pool,
                                 const struct worker_context *worker_context)
{
    struct task *task = NULL;
    int64_t due_us = 0;
    pthread_mutex_lock(&remote_pool->turn);
    while (!worker_context->stopping && !claim_due(remote_pool->scheduler, worker_context,
                                                   remote_pool->lanes, &task, 1, &due_us))
        worker_thread_wait(remote_pool->remote_threads, -1, due_us);
    pthread_mutex_unlock(&remote_pool->turn);
    return task;
}

static void *run_remote(void *context)
{
    struct remote_pool *remote_pool = context;
    const struct worker_context *worker_context = remote_pool->remote_threads->worker_context;
    for (struct task *task; (task = await_remote(remote_pool, worker_context)); task_free(task)) {
        task_perform_remotely(task, worker_context->store);
        gesta_error result;
        do {
            result.status = gesta_execute(worker_context->store, task_command(task), &task->call,
                                          NULL, &result);
        } while (task_advance(task, &result));
    }
    return NULL;
}

static uint32_t last_lane(const gesta_domain *domain)
{
    uint32_t last = 0;
    for (size_t i = 0; i < domain->saga_count; i++) {
        for (size_t k = 0; k < domain->sagas[i]->given->step_count; k++) {
            uint32_t lane = saga_lane(domain, &domain->sagas[i]->given->steps[k]);
            last = lane > last ? lane : last;
        }
    }
    return last;
}

/* The last takes the lanes after it too, which another version of the program may have used. */
static const char *list_lanes(gesta_arena *arena, uint32_t lane, uint32_t last)
{
    int32_t lanes[MOST_LANES + 1];
    size_t count = lane == last ? MOST_LANES + 1 - lane : 1;
    for (size_t i = 0; i < count; i++)
        lanes[i] = (int32_t)(lane + i);
    return sets_list_codes(arena, lanes, count, NULL);
}

static gesta_status start_remote_pool(struct remote_pool *remote_pool,
                                      struct worker_context *worker_context, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    remote_pool->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; !status && i < REMOTE_THREADS; i++) {
        remote_pool->remote_threads[i].worker_context = worker_context;
        status =
            worker_thread_start(&remote_pool->remote_threads[i], run_remote, remote_pool, error);
    }
    return status;
}

gesta_status scheduler_start(struct scheduler *scheduler, struct worker_context *worker_context,
                             gesta_arena *arena, gesta_error *error)
{
    const gesta_domain *domain = worker_context->store->binding.domain;
    size_t count = domain->command_count + domain->saga_count;
    const char **types = gesta_arena_alloc(arena, (count + 1) * sizeof *types);
    for (size_t i = 0; types && i < count; i++)
        types[i] = i < domain->saga_count ? domain->sagas[i]->task.name
                                          : domain->commands[i - domain->saga_count]->type->name;
    scheduler->types = json_of_names(arena, types);
    uint32_t last = last_lane(domain);
    scheduler->lanes = list_lanes(arena, 0, last);
    for (uint32_t i = 0; i < last; i++)
        scheduler->remote_pools[i] =
            (struct remote_pool){scheduler, .lanes = list_lanes(arena, i + 1, last)};
    if (arena->failed)
        return error_no_memory(error);
    if (!count)
        return GESTA_OK;
    scheduler->local.worker_context = worker_context;
    gesta_status status = gesta_queue_open(worker_context->store, NULL, &scheduler->queue, error);
    if (!status)
        status = worker_thread_start(&scheduler->local, run_local, scheduler, error);
    for (uint32_t i = 0; !status && i < last; i++)
        status = start_remote_pool(&scheduler->remote_pools[i], worker_context, error);
    return status;
}

void scheduler_wake(const struct scheduler *scheduler)
{
    worker_thread_wake(&scheduler->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        worker_thread_wake(scheduler->remote_pools[i].remote_threads);
}

void scheduler_join(struct scheduler *scheduler)
{
    scheduler_wake(scheduler);
    worker_thread_join(&scheduler->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        for (size_t k = 0; k < REMOTE_THREADS; k++)
            worker_thread_join(&scheduler->remote_pools[i].remote_threads[k]);
}

void scheduler_free(struct scheduler *scheduler)
{
    worker_thread_free(&scheduler->local);
    for (size_t i = 0; i < MOST_LANES; i++)
        for (size_t k = 0; k < REMOTE_THREADS; k++)
            worker_thread_free(&scheduler->remote_pools[i].remote_threads[k]);
    gesta_queue_close(scheduler->queue);
}
