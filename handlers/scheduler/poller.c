#include "handlers/scheduler/poller.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/scheduler/remote_step.h"

#include <assert.h>

enum {
    MOST_RUNNING = 256,
    FEWEST_TO_CLAIM = 128, /* with less room than this, a claim is not worth its round trip */
    SHORTEST_WAIT_US = 1000,
    SUSPECT_CLAIMS = 10 /* half as many lost claims as park a command */
};

/* When to claim again, unless a notification comes first. */
static int64_t next_poll_us(const struct claims *claims)
{
    if (!claims->has_next)
        return INT64_MAX;

    int64_t now_us = time_monotonic_us();
    if (claims->next_in_ms > 0)
        return now_us + 1000 * claims->next_in_ms;
    if (claims->count)
        return now_us;

    /* A command is due but was not given, so it is locked. The longer that has lasted, the longer
     * it may go on. */
    int64_t overdue_us = -1000 * claims->next_in_ms;
    return now_us + SHORTEST_WAIT_US + overdue_us / 2;
}

/* Claims up to `most` commands as tasks, gives their number, and sets when to claim again. A claim
 * that is dropped here, for lack of memory, expires like any other. */
static size_t claim_tasks(const struct worker_context *context, struct command_filter filter,
                          struct task **tasks, size_t most, int64_t *poll_us)
{
    gesta_store *store = context->store;
    struct claim_request request = {.filter = filter,
                                    .most = most,
                                    .ttl_ms = context->lease_ms,
                                    .timeout_ms = store_timeout_us(store, NULL) / 1000};
    gesta_arena arena = {0};
    struct claims claims;
    gesta_error error;
    if (db_claim_commands(&store->db, &request, &arena, &claims, worker_deadline_us(context),
                          &error)) {
        monitor_log_limited(&store->monitor, "cannot claim sent commands: %s", error.message);
        claims = (struct claims){0};
    }
    *poll_us = next_poll_us(&claims);

    size_t count = 0;
    for (size_t i = 0; i < claims.count; i++) {
        struct task *task = task_new(store, &claims.commands[i]);
        if (task)
            tasks[count++] = task;
    }
    arena_free(&arena);
    return count;
}

/* Starts the task's stage. If that fails the task is gone, and its claim expires. */
static bool submit(gesta_queue *running, struct task *task)
{
    if (!gesta_queue_submit(running, task_command(task), &task->call, task, NULL))
        return true;
    task_free(task);
    return false;
}

/* Moves on the tasks whose stage has a result, and gives how many have ended. With `wait`, it goes
 * on until all have. */
static size_t take_results(gesta_queue *running, bool wait)
{
    size_t ended = 0;
    for (gesta_result result; gesta_queue_next(running, wait, &result);) {
        struct task *task = result.tag;
        gesta_value_free(result.reply);
        if (!task_advance(task, &result.error)) {
            task_free(task);
            ended++;
        } else if (!submit(running, task)) {
            ended++;
        }
    }
    return ended;
}

/* Claims and starts tasks for the free `room`, and gives the room that is left. */
static size_t start_tasks(struct scheduler *scheduler, size_t room, int64_t *poll_us)
{
    const struct worker_context *context = scheduler->local.worker_context;
    struct task *tasks[MOST_RUNNING];
    size_t count = claim_tasks(context, scheduler->filter, tasks, room, poll_us);
    bool is_suspect = count && tasks[0]->lost_claims >= SUSPECT_CLAIMS;

    for (size_t i = 0; i < count; i++) {
        /* A deploy may have moved a step to another store since its task was sent. */
        remote_step_perform(tasks[i], context->store);
        if (submit(scheduler->running, tasks[i]))
            room--;
    }

    /* This one may be what kills workers. Claim nothing else until it has ended, so that the next
     * crash counts against no other command. */
    if (is_suspect)
        room += take_results(scheduler->running, true);
    return room;
}

static void *run_local(void *argument)
{
    struct scheduler *scheduler = argument;
    size_t room = MOST_RUNNING;
    int64_t poll_us = 0;
    while (!scheduler->local.worker_context->stopping) {
        if (room >= FEWEST_TO_CLAIM && time_monotonic_us() >= poll_us)
            room = start_tasks(scheduler, room, &poll_us);

        int64_t until_us = room >= FEWEST_TO_CLAIM ? poll_us : INT64_MAX;
        bool was_woken =
            worker_thread_wait(&scheduler->local, gesta_queue_fd(scheduler->running), until_us);

        size_t ended = take_results(scheduler->running, false);
        room += ended;
        assert(room <= MOST_RUNNING);
        if (was_woken || ended) /* A task that has ended may have sent more. */
            poll_us = 0;
    }
    take_results(scheduler->running, true);
    return NULL;
}

/* NULL once the worker is stopping. */
static struct task *await_remote_task(struct remote_pool *pool)
{
    const struct worker_context *context = pool->threads[0].worker_context;
    struct task *task = NULL;
    int64_t poll_us = 0;

    pthread_mutex_lock(&pool->polling);
    while (!context->stopping && !claim_tasks(context, pool->filter, &task, 1, &poll_us))
        worker_thread_wait(&pool->threads[0], -1, poll_us);
    pthread_mutex_unlock(&pool->polling);
    return task;
}

static void *run_remote(void *argument)
{
    struct remote_pool *pool = argument;
    gesta_store *store = pool->threads[0].worker_context->store;
    for (;;) {
        struct task *task = await_remote_task(pool);
        if (!task)
            return NULL;

        remote_step_perform(task, store);
        gesta_error result;
        do {
            result.status = gesta_execute(store, task_command(task), &task->call, NULL, &result);
        } while (task_advance(task, &result));
        task_free(task);
    }
}

/* The names of the sagas' tasks and of the commands, ending with NULL. */
static const char *const *list_types(gesta_arena *arena, const gesta_domain *domain)
{
    const char **types =
        gesta_arena_alloc(arena, (domain->saga_count + domain->command_count + 1) * sizeof *types);
    if (!types)
        return NULL;

    size_t count = 0;
    for (size_t i = 0; i < domain->saga_count; i++)
        types[count++] = domain->sagas[i]->task.name;
    for (size_t i = 0; i < domain->command_count; i++)
        types[count++] = domain->commands[i]->type->name;
    return types;
}

static uint32_t last_queue_of(const gesta_domain *domain)
{
    uint32_t last = 0;
    for (size_t i = 0; i < domain->saga_count; i++) {
        const gesta_saga *saga = domain->sagas[i]->given;
        for (size_t k = 0; k < saga->step_count; k++) {
            uint32_t queue = saga_queue(domain, &saga->steps[k]);
            if (queue > last)
                last = queue;
        }
    }
    return last;
}

/* Whoever serves this program's last queue also serves those after it, which another version of the
 * program may have used. */
static struct command_filter filter_for(gesta_arena *arena, const char *const *types,
                                        uint32_t queue, uint32_t last)
{
    return db_command_filter(arena, types, queue, queue == last ? LAST_QUEUE : queue);
}

static gesta_status start_remote_pool(struct remote_pool *pool, struct worker_context *context,
                                      gesta_error *error)
{
    pool->polling = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < REMOTE_THREADS; i++) {
        pool->threads[i].worker_context = context;
        status = worker_thread_start(&pool->threads[i], run_remote, pool, error);
    }
    return status;
}

gesta_status scheduler_start(struct scheduler *scheduler, struct worker_context *context,
                             gesta_arena *arena, gesta_error *error)
{
    const gesta_domain *domain = context->store->binding.domain;
    const char *const *types = list_types(arena, domain);
    if (!types)
        return error_no_memory(error);
    if (!types[0])
        return GESTA_OK;

    uint32_t last = last_queue_of(domain);
    scheduler->filter = filter_for(arena, types, 0, last);
    for (uint32_t queue = 1; queue <= last; queue++)
        scheduler->remote_pools[queue - 1].filter = filter_for(arena, types, queue, last);
    if (arena->failed)
        return error_no_memory(error);

    scheduler->local.worker_context = context;
    gesta_status status = gesta_queue_open(context->store, NULL, &scheduler->running, error);
    if (!status)
        status = worker_thread_start(&scheduler->local, run_local, scheduler, error);

    for (uint32_t queue = 1; !status && queue <= last; queue++)
        status = start_remote_pool(&scheduler->remote_pools[queue - 1], context, error);
    return status;
}

void scheduler_wake(const struct scheduler *scheduler)
{
    worker_thread_wake(&scheduler->local);
    for (size_t i = 0; i < REMOTE_POOLS; i++)
        worker_thread_wake(&scheduler->remote_pools[i].threads[0]);
}

void scheduler_join(struct scheduler *scheduler)
{
    scheduler_wake(scheduler);
    worker_thread_join(&scheduler->local);
    for (size_t i = 0; i < REMOTE_POOLS; i++)
        for (size_t k = 0; k < REMOTE_THREADS; k++)
            worker_thread_join(&scheduler->remote_pools[i].threads[k]);
}

void scheduler_free(struct scheduler *scheduler)
{
    worker_thread_free(&scheduler->local);
    for (size_t i = 0; i < REMOTE_POOLS; i++)
        for (size_t k = 0; k < REMOTE_THREADS; k++)
            worker_thread_free(&scheduler->remote_pools[i].threads[k]);
    gesta_queue_close(scheduler->running);
}
