/* A worker: its parts and couriers, a keeper that shares the parts out and renews their leases, and
 * a watcher that rings when there may be news. */
#include <gesta/worker.h>

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/type.h"
#include "handlers/scheduler/poller.h"
#include "handlers/subscription/part.h"
#include "handlers/subscription/tables.h"
#include "lib/pg/notify.h"
#include "lib/pg/version.h"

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
    struct worker_context worker_context;
    gesta_arena arena;
    gesta_id id;
    int64_t poll_us;
    const char *names;  /* of its subscriptions, as a JSON array */
    const char *counts; /* of their parts, likewise */
    struct part *parts; /* in that order */
    size_t part_count;
    struct scheduler scheduler;
    struct worker_thread heartbeat, notifier;
    atomic_bool retired; /* all but the keeper have ended */
};

static gesta_status attend(gesta_worker *worker, uint32_t ttl_ms, struct job **ranks,
                           gesta_error *error)
{
    return store_call(worker->worker_context.store,
                      CALL("worker_heartbeat", NUMBER(LIBRARY_VERSION),
                           gesta_id_format(worker->id).text, worker->names, worker->counts,
                           NUMBER(ttl_ms)),
                      worker_deadline_us(&worker->worker_context), ranks, error);
}

/* The parts of a subscription are dealt out to its workers, the senior first. */
static gesta_status share_out(gesta_worker *worker, gesta_error *error)
{
    struct job *ranks = NULL;
    gesta_status status = attend(worker, worker->worker_context.lease_ms, &ranks, error);
    int row = -1;
    for (size_t i = 0; !status && i < worker->part_count; i++) {
        struct part *part = &worker->parts[i];
        int32_t number = (int32_t)part->checkpoint.part;
        row += !number;
        int32_t workers = column_int4(ranks->rows, row, 1);
        part->is_mine = workers && number % workers == column_int4(ranks->rows, row, 0);
        part->should_look = true;
        worker_thread_wake(&part->thread);
    }
    job_free(ranks);
    return status;
}

static void *keep(void *context)
{
    gesta_worker *worker = context;
    int64_t renew_every_us = 1000 * (int64_t)worker->worker_context.lease_ms / 4;
    int64_t beat_us = renew_every_us < LONGEST_BEAT_US ? renew_every_us : LONGEST_BEAT_US;
    int64_t renewed_us = time_monotonic_us();
    while (worker_thread_wait(&worker->heartbeat, -1, time_monotonic_us() + beat_us),
           !worker->retired) {
        if (time_monotonic_us() - renewed_us >= renew_every_us) {
            renewed_us = time_monotonic_us();
            for (size_t i = 0; i < worker->part_count && !worker->retired; i++)
                checkpoint_renew(&worker->parts[i].checkpoint);
        }
        gesta_error error;
        if (share_out(worker, &error))
            monitor_log_limited(&worker->worker_context.store->monitor,
                                "cannot share the parts out: %s", error.message);
    }
    if (worker->part_count)
        attend(worker, 0, NULL, NULL);
    return NULL;
}

static int64_t last_position(const gesta_worker *worker)
{
    struct job *answer = NULL;
    if (!worker->part_count ||
        store_call(worker->worker_context.store, CALL("subscription_progress", NULL, NULL),
                   worker_deadline_us(&worker->worker_context), &answer, NULL))
        return 0;
    int64_t last = column_int8(answer->rows, 0, 0);
    job_free(answer);
    return last;
}

static void *watch(void *context)
{
    gesta_worker *worker = context;
    gesta_store *store = worker->worker_context.store;
    struct notify_connection listener = {.connection = {.target = &store->target,
                                                        .stop_fd = worker->notifier.bell,
                                                        .monitor = &store->monitor}};
    while (!worker->worker_context.stopping) {
        bool heard =
            notify_wait(&listener, store->plan.channel, time_monotonic_us() + worker->poll_us);
        int64_t last = heard || worker->worker_context.stopping ? INT64_MAX : last_position(worker);
        for (size_t i = 0; i < worker->part_count; i++)
            if (worker->parts[i].is_mine && worker->parts[i].position < last)
                worker_thread_wake(&worker->parts[i].thread);
        scheduler_wake(&worker->scheduler);
    }
    listener.connection.monitor = NULL;
    connection_close(&listener.connection);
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
    char host[128] = "";
    gethostname(host, sizeof host - 1);
    return given ? arena_print(arena, "%s", given) : arena_print(arena, "%s:%d", host, getpid());
}

/* Its tables come first, so that a projection which is refused leaves no checkpoint behind. */
static gesta_status enrol(gesta_store *store, const struct subscription *subscription,
                          gesta_error *error)
{
    const gesta_subscription *given = &subscription->given;
    gesta_status status =
        given->tables ? tables_claim(store, given, AT_START, store_deadline_us(store, NULL), error)
                      : GESTA_OK;
    return status ? error_wrap(error, status, "projection \"%s\"", given->name)
                  : subscription_enrol(store, subscription, NULL, error);
}

static gesta_status add_parts(gesta_worker *worker, const char *const *chosen, gesta_error *error)
{
    gesta_store *store = worker->worker_context.store;
    const gesta_domain *domain = store->binding.domain;
    size_t most = 0;
    for (size_t i = 0; i < domain->subscription_count; i++)
        most += domain->subscriptions[i]->given.parts;
    worker->parts = gesta_arena_alloc(&worker->arena, most * sizeof *worker->parts);
    const char **names = gesta_arena_alloc(&worker->arena, (most + 1) * sizeof *names);
    const char **counts = gesta_arena_alloc(&worker->arena, (most + 1) * sizeof *counts);
    for (size_t i = 0, count = 0; !worker->arena.failed && i < domain->subscription_count; i++) {
        const struct subscription *subscription = domain->subscriptions[i];
        const gesta_subscription *given = &subscription->given;
        if (given->at_flush || !names_admit(chosen, given->name))
            continue;
        gesta_status status = enrol(store, subscription, error);
        if (status)
            return status;
        counts[count] = arena_print(&worker->arena, "%s", NUMBER(given->parts));
        names[count++] = given->name;
        for (uint32_t number = 0; number < given->parts; number++) {
            struct part *part = &worker->parts[worker->part_count++];
            part->thread.worker_context = &worker->worker_context;
            checkpoint_init(&part->checkpoint, &worker->worker_context, subscription, number);
            part->checkpoint.delivery.part = number;
        }
    }
    worker->names = json_of_names(&worker->arena, names);
    worker->counts = json_of_names(&worker->arena, counts);
    return worker->arena.failed ? error_no_memory(error) : GESTA_OK;
}

static gesta_status start(gesta_worker *worker, const gesta_worker_options *options,
                          gesta_error *error)
{
    gesta_status status = add_parts(worker, options->subscriptions, error);
    if (!status)
        status = share_out(worker, error);
    for (size_t i = 0; !status && i < worker->part_count; i++)
        status = worker_thread_start(&worker->parts[i].thread, part_live, &worker->parts[i], error);
    if (!status && !options->no_commands)
        status =
            scheduler_start(&worker->scheduler, &worker->worker_context, &worker->arena, error);
    if (!status)
        status = worker_thread_start(&worker->heartbeat, keep, worker, error);
    return status ? status : worker_thread_start(&worker->notifier, watch, worker, error);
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
    gesta_worker *made = status ? NULL : calloc(1, sizeof *made);
    if (!made)
        return status ? status : error_no_memory(error);
    made->worker_context =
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
    if (!worker || store_check(worker->worker_context.store, NULL))
        return;
    worker->worker_context.stopping = true;
    for (size_t i = 0; i < worker->part_count; i++)
        worker_thread_wake(&worker->parts[i].thread);
    worker_thread_join(&worker->notifier);
    scheduler_join(&worker->scheduler);
    for (size_t i = 0; i < worker->part_count; i++)
        worker_thread_join(&worker->parts[i].thread);
    worker->retired = true;
    worker_thread_join(&worker->heartbeat);

    for (size_t i = 0; i < worker->part_count; i++) {
        worker_thread_free(&worker->parts[i].thread);
        delivery_free(&worker->parts[i].checkpoint.delivery);
    }
    scheduler_free(&worker->scheduler);
    worker_thread_free(&worker->notifier);
    worker_thread_free(&worker->heartbeat);
    arena_free(&worker->arena);
    free(worker);
}
