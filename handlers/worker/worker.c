/* A worker runs subscriptions and sent commands in the background. Its threads:
 *
 *     one for each part of a subscription   handlers/subscription/part.c
 *     the scheduler's                       handlers/scheduler/poller.c
 *     the heartbeat                         renews the parts' leases, and assigns the parts
 *     the notifier                          wakes the others when there may be new work */
#include <gesta/worker.h>

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/type.h"
#include "handlers/scheduler/poller.h"
#include "handlers/subscription/part.h"
#include "lib/db/tables.h"
#include "lib/pg/notify.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_LEASE_MS = 10000,
    SHORTEST_LEASE_MS = 100,
    DEFAULT_POLL_MS = 200,
    BRIEF_MS = 3000,
    LONGEST_BEAT_US = 1000000
};

struct gesta_worker {
    struct worker_context context;
    gesta_arena arena;
    gesta_id id;
    int64_t poll_us;

    const gesta_subscription **subscriptions; /* that it runs */
    struct rank *ranks;                       /* in each, as of the last heartbeat */
    size_t subscription_count;
    struct part *parts; /* all parts of those, in the same order */
    size_t part_count;

    struct scheduler scheduler;
    struct worker_thread heartbeat, notifier;
    atomic_bool is_drained; /* all threads but the heartbeat have ended */
};

static gesta_status send_heartbeat(gesta_worker *worker, uint32_t ttl_ms, gesta_error *error)
{
    struct heartbeat heartbeat = {.worker = worker->id,
                                  .subscriptions = worker->subscriptions,
                                  .count = worker->subscription_count,
                                  .ttl_ms = ttl_ms};
    return db_heartbeat(&worker->context.store->db, &heartbeat, worker->ranks,
                        worker_deadline_us(&worker->context), error);
}

/* A subscription's parts go round its workers in turn, the longest running first. Workers may
 * disagree about that for a moment, which is safe since a part also needs its lease. */
static gesta_status assign_parts(gesta_worker *worker, gesta_error *error)
{
    gesta_status status = send_heartbeat(worker, worker->context.lease_ms, error);
    if (status)
        return status;

    struct part *part = worker->parts;
    for (size_t i = 0; i < worker->subscription_count; i++) {
        struct rank rank = worker->ranks[i];
        for (uint32_t number = 0; number < worker->subscriptions[i]->parts; number++, part++) {
            part->is_mine = rank.workers > 0 && number % rank.workers == rank.seniority;
            part->should_reopen = true;
            worker_thread_wake(&part->thread);
        }
    }
    assert(part == worker->parts + worker->part_count);
    return GESTA_OK;
}

/* It outlives the other threads, so that a part keeps its lease until its last batch has ended. */
static void *run_heartbeat(void *argument)
{
    gesta_worker *worker = argument;
    int64_t renew_every_us = 1000 * (int64_t)worker->context.lease_ms / 4;
    int64_t beat_us = renew_every_us < LONGEST_BEAT_US ? renew_every_us : LONGEST_BEAT_US;
    int64_t renewed_us = time_monotonic_us();

    for (;;) {
        worker_thread_wait(&worker->heartbeat, -1, time_monotonic_us() + beat_us);
        if (worker->is_drained)
            break;

        if (time_monotonic_us() - renewed_us >= renew_every_us) {
            renewed_us = time_monotonic_us();
            for (size_t i = 0; i < worker->part_count && !worker->is_drained; i++)
                checkpoint_renew(&worker->parts[i].checkpoint);
        }

        gesta_error error;
        if (assign_parts(worker, &error))
            monitor_log_limited(&worker->context.store->monitor, "cannot assign the parts: %s",
                                error.message);
    }

    if (worker->part_count)
        send_heartbeat(worker, 0, NULL);
    return NULL;
}

/* 0 if it is not known. */
static int64_t last_position(const gesta_worker *worker)
{
    int64_t position = 0;
    if (worker->part_count)
        db_last_position(&worker->context.store->db, &position,
                         worker_deadline_us(&worker->context), NULL);
    return position;
}

/* A notification wakes every part. Since one can be lost, the notifier also polls: with one query
 * for the whole worker, after which it wakes only the parts that are behind. */
static void *run_notifier(void *argument)
{
    gesta_worker *worker = argument;
    gesta_store *store = worker->context.store;
    struct notify_connection notify = {.connection = {.target = &store->target,
                                                      .stop_fd = worker->notifier.wake_fd,
                                                      .monitor = &store->monitor}};

    while (!worker->context.stopping) {
        bool is_notified =
            notify_wait(&notify, store->plan.channel, time_monotonic_us() + worker->poll_us);
        int64_t last = is_notified || worker->context.stopping ? INT64_MAX : last_position(worker);
        for (size_t i = 0; i < worker->part_count; i++)
            if (worker->parts[i].is_mine && worker->parts[i].position < last)
                worker_thread_wake(&worker->parts[i].thread);
        scheduler_wake(&worker->scheduler);
    }

    notify.connection.monitor = NULL; /* This close is no lost connection, and gets no log line. */
    connection_close(&notify.connection);
    return NULL;
}

static gesta_status check_options(const gesta_domain *domain, const gesta_worker_options *options,
                                  gesta_error *error)
{
    for (const char *const *name = options->subscriptions; name && *name; name++) {
        const struct subscription *subscription = domain_subscription(domain, *name);
        if (!subscription || subscription->given.at_flush)
            return error_set(error, GESTA_MISUSE,
                             "the domain has no subscription \"%s\" for a worker to run", *name);
    }
    if (options->lease_ms && options->lease_ms < SHORTEST_LEASE_MS)
        return error_set(error, GESTA_INVALID, "a worker's lease lasts at least %d ms",
                         SHORTEST_LEASE_MS);
    return options->owner ? type_check_name("a worker's owner", options->owner, error) : GESTA_OK;
}

static const char *owner_of(gesta_arena *arena, const char *given)
{
    if (given)
        return arena_print(arena, "%s", given);

    char host[128] = "";
    gethostname(host, sizeof host - 1);
    return arena_print(arena, "%s:%d", host, getpid());
}

static gesta_status add_subscription(gesta_worker *worker, const struct subscription *subscription,
                                     gesta_error *error)
{
    gesta_store *store = worker->context.store;
    const gesta_subscription *given = &subscription->given;

    /* Its tables come first, so that a projection which is refused leaves no checkpoint behind. */
    gesta_status status = GESTA_OK;
    if (given->tables)
        status =
            db_claim_tables(&store->db, given, AT_START, store_deadline_us(store, NULL), error);
    if (status)
        return error_wrap(error, status, "projection \"%s\"", given->name);
    status = subscription_enrol(store, subscription, NULL, error);
    if (status)
        return status;

    worker->subscriptions[worker->subscription_count++] = given;
    for (uint32_t number = 0; number < given->parts; number++)
        part_init(&worker->parts[worker->part_count++], &worker->context, subscription, number);
    return GESTA_OK;
}

/* `chosen` is NULL for all. */
static gesta_status add_subscriptions(gesta_worker *worker, const char *const *chosen,
                                      gesta_error *error)
{
    const gesta_domain *domain = worker->context.store->binding.domain;
    size_t count = domain->subscription_count;
    size_t parts = 0;
    for (size_t i = 0; i < count; i++)
        parts += domain->subscriptions[i]->given.parts;

    worker->subscriptions = gesta_arena_alloc(&worker->arena, count * sizeof(void *));
    worker->ranks = gesta_arena_alloc(&worker->arena, count * sizeof *worker->ranks);
    worker->parts = gesta_arena_alloc(&worker->arena, parts * sizeof *worker->parts);
    if (worker->arena.failed)
        return error_no_memory(error);

    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < count; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        if (!subscription->given.at_flush && names_admit(chosen, subscription->given.name))
            status = add_subscription(worker, subscription, error);
    }
    return status;
}

static gesta_status start(gesta_worker *worker, const gesta_worker_options *options,
                          gesta_error *error)
{
    gesta_status status = add_subscriptions(worker, options->subscriptions, error);
    if (!status)
        status = assign_parts(worker, error);

    for (size_t i = 0; !status && i < worker->part_count; i++)
        status = worker_thread_start(&worker->parts[i].thread, part_run, &worker->parts[i], error);
    if (!status && !options->no_commands)
        status = scheduler_start(&worker->scheduler, &worker->context, &worker->arena, error);
    if (!status)
        status = worker_thread_start(&worker->heartbeat, run_heartbeat, worker, error);
    if (!status)
        status = worker_thread_start(&worker->notifier, run_notifier, worker, error);
    return status;
}

gesta_status gesta_worker_start(gesta_store *store, const gesta_worker_options *options,
                                gesta_worker **worker, gesta_error *error)
{
    const gesta_worker_options *given = options ? options : &(gesta_worker_options){0};
    *worker = NULL;
    error_clear(error);
    if (store_check(store, error))
        return GESTA_MISUSE;
    gesta_status status = check_options(store->binding.domain, given, error);
    if (status)
        return status;

    gesta_worker *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->context =
        (struct worker_context){.store = store,
                                .owner = owner_of(&made->arena, given->owner),
                                .lease_ms = given->lease_ms ? given->lease_ms : DEFAULT_LEASE_MS,
                                .brief = {.timeout_ms = BRIEF_MS},
                                .suspects = PTHREAD_MUTEX_INITIALIZER};
    made->id = gesta_id_new();
    made->poll_us = 1000 * (int64_t)(given->poll_ms ? given->poll_ms : DEFAULT_POLL_MS);

    status = start(made, given, error);
    if (status)
        gesta_worker_stop(made);
    else
        *worker = made;
    return status;
}

void gesta_worker_stop(gesta_worker *worker)
{
    if (!worker || store_check(worker->context.store, NULL))
        return;

    worker->context.stopping = true;
    for (size_t i = 0; i < worker->part_count; i++)
        worker_thread_wake(&worker->parts[i].thread);
    worker_thread_join(&worker->notifier);
    scheduler_join(&worker->scheduler);
    for (size_t i = 0; i < worker->part_count; i++)
        worker_thread_join(&worker->parts[i].thread);
    worker->is_drained = true;
    worker_thread_join(&worker->heartbeat);

    /* Only now, since any thread could still wake any other. */
    for (size_t i = 0; i < worker->part_count; i++)
        part_free(&worker->parts[i]);
    scheduler_free(&worker->scheduler);
    worker_thread_free(&worker->notifier);
    worker_thread_free(&worker->heartbeat);
    arena_free(&worker->arena);
    free(worker);
}
