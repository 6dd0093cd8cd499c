/* A coordinator's two threads: the heartbeat renews its lease, and the recoverer finishes what dead
 * coordinators have left prepared. */
#include "handlers/twophase/coordinator.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/twophase/recovery.h"
#include "lib/db/twophase.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_LEASE_MS = 3000,
    SHORTEST_LEASE_MS = 100,
    BEATS_PER_LEASE = 6,
    BRIEF_MS = 2000,
    SWEEP_EVERY_US = 10000000
};

/* Renews the lease, or takes it if it is free. */
static bool hold(const struct worker_context *context, gesta_lease *lease)
{
    if (lease->fence) {
        gesta_status status = gesta_lease_renew(context->store, lease, &context->brief, NULL);
        if (status != GESTA_REFUSED)
            return !status;
        lease->fence = 0;
    }
    return !gesta_lease_acquire(context->store, lease, 0, &context->brief, NULL);
}

static void release(const struct worker_context *context, gesta_lease *lease)
{
    if (lease->fence)
        gesta_lease_release(context->store, lease, &context->brief, NULL);
    lease->fence = 0;
}

/* Sleeps for one beat. False once the coordinator is closing. */
static bool await_beat(const struct worker_thread *thread)
{
    const struct worker_context *context = thread->worker_context;
    int64_t beat_us = 1000 * (int64_t)context->lease_ms / BEATS_PER_LEASE;
    if (!context->stopping)
        worker_thread_wait(thread, -1, time_monotonic_us() + beat_us);
    return !context->stopping;
}

static void *run_heartbeat(void *argument)
{
    gesta_coordinator *coordinator = argument;
    const struct worker_context *context = &coordinator->context;
    gesta_lease lease = {coordinator->lease_name, .ttl_ms = context->lease_ms,
                         .fence = coordinator->fence};

    while (await_beat(&coordinator->heartbeat)) {
        if (coordinator->disowned >= lease.fence)
            release(context, &lease);
        if (hold(context, &lease))
            coordinator->fence = lease.fence;
    }
    release(context, &lease);
    return NULL;
}

void coordinator_disown(gesta_coordinator *coordinator, int64_t fence)
{
    int64_t known = coordinator->disowned;
    while (known < fence && !atomic_compare_exchange_weak(&coordinator->disowned, &known, fence))
        continue;
    worker_thread_wake(&coordinator->heartbeat);
}

static bool recover(const gesta_coordinator *coordinator, bool sweeps)
{
    const struct monitor *monitor = &coordinator->context.store->monitor;
    gesta_recovery done = {0};
    gesta_error error;
    gesta_status status = recovery_pass(coordinator->stores, coordinator->count,
                                        &coordinator->context.brief, sweeps, &done, &error);
    if (status)
        monitor_log_limited(monitor, "cannot recover transactions across stores: %s",
                            error.message);
    if (done.aborted)
        monitor_log(monitor, GESTA_WARNING,
                    "rolled back %zu prepared shares of abandoned transactions", done.aborted);
    return !status;
}

/* The election only saves work: any number may recover at once. One that fails sits out a beat,
 * since another may reach the store that it cannot. */
static void *run_recoverer(void *argument)
{
    gesta_coordinator *coordinator = argument;
    const struct worker_context *context = &coordinator->context;
    gesta_lease election = {coordinator->election_name, .ttl_ms = context->lease_ms};
    int64_t sweep_us = 0;

    do {
        if (!hold(context, &election))
            continue;

        bool sweeps = time_monotonic_us() >= sweep_us;
        if (!recover(coordinator, sweeps)) {
            release(context, &election);
            await_beat(&coordinator->recoverer);
        }
        if (sweeps)
            sweep_us = time_monotonic_us() + SWEEP_EVERY_US;
    } while (await_beat(&coordinator->recoverer));

    release(context, &election);
    return NULL;
}

static void name_leases(gesta_coordinator *coordinator)
{
    gesta_id all = {0};
    for (size_t i = 0; i < coordinator->count; i++)
        all = gesta_id_from_name(all, gesta_id_format(coordinator->stores[i]->plan.store).text);

    (void)snprintf(coordinator->election_name, sizeof coordinator->election_name, "recovery:%s",
                   gesta_id_format(all).text);
    (void)snprintf(coordinator->lease_name, sizeof coordinator->lease_name, "coordinator:%s",
                   gesta_id_format(gesta_id_new()).text);
}

static gesta_status start(gesta_coordinator *coordinator, gesta_error *error)
{
    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < coordinator->count; i++) {
        gesta_store *store = coordinator->stores[i];
        status = db_check_prepare(&store->db, store_deadline_us(store, NULL), error);
    }
    if (status)
        return status;

    name_leases(coordinator);
    gesta_lease lease = {coordinator->lease_name, .ttl_ms = coordinator->context.lease_ms};
    status = gesta_lease_acquire(coordinator->context.store, &lease, 0, NULL, error);
    coordinator->fence = lease.fence;

    coordinator->heartbeat.worker_context = &coordinator->context;
    coordinator->recoverer.worker_context = &coordinator->context;
    if (!status)
        status = worker_thread_start(&coordinator->heartbeat, run_heartbeat, coordinator, error);
    if (!status)
        status = worker_thread_start(&coordinator->recoverer, run_recoverer, coordinator, error);
    return status;
}

static void stop(gesta_coordinator *coordinator)
{
    coordinator->context.stopping = true;
    worker_thread_wake(&coordinator->recoverer);
    worker_thread_join(&coordinator->heartbeat);
    worker_thread_join(&coordinator->recoverer);

    worker_thread_free(&coordinator->heartbeat);
    worker_thread_free(&coordinator->recoverer);
    free(coordinator);
}

gesta_status gesta_coordinator_open(gesta_store *const *stores, size_t count, uint32_t lease_ms,
                                    gesta_coordinator **coordinator, gesta_error *error)
{
    *coordinator = NULL;
    gesta_status status = recovery_check_stores(stores, count, error);
    if (status)
        return status;
    if (lease_ms && lease_ms < SHORTEST_LEASE_MS)
        return error_set(error, GESTA_INVALID, "a coordinator's lease lasts at least %d ms",
                         SHORTEST_LEASE_MS);

    gesta_coordinator *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        made->stores[i] = stores[i];
    made->count = count;
    made->context = (struct worker_context){.store = stores[0],
                                            .lease_ms = lease_ms ? lease_ms : DEFAULT_LEASE_MS,
                                            .brief = {.timeout_ms = BRIEF_MS}};

    status = start(made, error);
    if (status)
        stop(made);
    else
        *coordinator = made;
    return status;
}

void gesta_coordinator_close(gesta_coordinator *coordinator)
{
    if (coordinator && !store_check(coordinator->context.store, NULL))
        stop(coordinator);
}
