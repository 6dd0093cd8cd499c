/* A coordinator's life, and the flush of units through it. */
#include "handlers/twophase/coordinator.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/failure.h"
#include "handlers/twophase/recovery.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_LEASE_MS = 3000,
    SHORTEST_LEASE_MS = 100,
    BRIEF_MS = 2000,
    SWEEP_EVERY_US = 10000000
};

/* Renews the lease, or takes it if it is free. */
static bool hold(const gesta_coordinator *coordinator, gesta_lease *lease)
{
    const struct worker_context *worker_context = &coordinator->worker_context;
    gesta_status status =
        lease->fence ? gesta_lease_renew(worker_context->store, lease, &worker_context->brief, NULL)
                     : GESTA_REFUSED;
    if (status != GESTA_REFUSED)
        return !status;
    lease->fence = 0;
    return !gesta_lease_acquire(worker_context->store, lease, 0, &worker_context->brief, NULL);
}

static void let_go(const gesta_coordinator *coordinator, gesta_lease *lease)
{
    const struct worker_context *worker_context = &coordinator->worker_context;
    if (lease->fence)
        gesta_lease_release(worker_context->store, lease, &worker_context->brief, NULL);
    lease->fence = 0;
}

static bool rest(const struct worker_thread *thread)
{
    if (!thread->worker_context->stopping)
        worker_thread_wait(
            thread, -1, time_monotonic_us() + 1000 * (int64_t)thread->worker_context->lease_ms / 6);
    return !thread->worker_context->stopping;
}

static void *keep(void *context)
{
    gesta_coordinator *coordinator = context;
    gesta_lease lease = {coordinator->lease_name, NULL, coordinator->worker_context.lease_ms,
                         coordinator->fence};
    while (rest(&coordinator->heartbeat)) {
        if (coordinator->disowned >= lease.fence)
            let_go(coordinator, &lease);
        if (hold(coordinator, &lease))
            coordinator->fence = lease.fence;
    }
    let_go(coordinator, &lease);
    return NULL;
}

/* The election only saves work: any number may recover at once. One that fails makes way, since
 * another may reach the store that it cannot. */
static void *recover(void *context)
{
    gesta_coordinator *coordinator = context;
    const struct monitor *monitor = &coordinator->worker_context.store->monitor;
    gesta_lease lease = {coordinator->election_name, NULL, coordinator->worker_context.lease_ms, 0};
    int64_t sweep_us = 0;
    do {
        bool sweeps = time_monotonic_us() >= sweep_us;
        gesta_recovery done = {0};
        gesta_error error;
        if (!hold(coordinator, &lease))
            continue;
        if (recovery_pass(coordinator->stores, coordinator->count,
                          &coordinator->worker_context.brief, sweeps, &done, &error)) {
            monitor_log_limited(monitor, "cannot recover transactions across stores: %s",
                                error.message);
            let_go(coordinator, &lease);
            rest(&coordinator->recoverer);
        }
        if (done.aborted)
            monitor_log(monitor, GESTA_WARNING,
                        "rolled back %zu prepared shares of abandoned transactions", done.aborted);
        sweep_us = sweeps ? time_monotonic_us() + SWEEP_EVERY_US : sweep_us;
    } while (rest(&coordinator->recoverer));
    let_go(coordinator, &lease);
    return NULL;
}

static gesta_status start(gesta_coordinator *coordinator, gesta_error *error)
{
    gesta_id all = {0};
    for (size_t i = 0; i < coordinator->count; i++) {
        gesta_store *store = coordinator->stores[i];
        gesta_status status = store_call(store, (struct call){.function = "check_prepare"},
                                         store_deadline_us(store, NULL), NULL, error);
        if (status)
            return status;
        all = gesta_id_from_name(all, gesta_id_format(store->plan.store).text);
    }
    (void)snprintf(coordinator->lease_name, sizeof coordinator->lease_name, "coordinator:%s",
                   gesta_id_format(gesta_id_new()).text);
    (void)snprintf(coordinator->election_name, sizeof coordinator->election_name, "recovery:%s",
                   gesta_id_format(all).text);
    gesta_lease lease = {coordinator->lease_name, .ttl_ms = coordinator->worker_context.lease_ms};
    gesta_status status =
        gesta_lease_acquire(coordinator->worker_context.store, &lease, 0, NULL, error);
    coordinator->fence = lease.fence;
    coordinator->heartbeat.worker_context = coordinator->recoverer.worker_context =
        &coordinator->worker_context;
    if (!status)
        status = worker_thread_start(&coordinator->heartbeat, keep, coordinator, error);
    return status ? status
                  : worker_thread_start(&coordinator->recoverer, recover, coordinator, error);
}

static void stop(gesta_coordinator *coordinator)
{
    coordinator->worker_context.stopping = true;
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
    for (; made->count < count; made->count++)
        made->stores[made->count] = stores[made->count];
    made->worker_context =
        (struct worker_context){.store = stores[0],
                                .lease_ms = lease_ms ? lease_ms : DEFAULT_LEASE_MS,
                                .brief = {.timeout_ms = BRIEF_MS}};
    if ((status = start(made, error)))
        stop(made);
    else
        *coordinator = made;
    return status;
}

void gesta_coordinator_close(gesta_coordinator *coordinator)
{
    if (coordinator && !store_check(coordinator->worker_context.store, NULL))
        stop(coordinator);
}

static gesta_status admit(const gesta_coordinator *coordinator,
                          const struct repository *participant, bool *taken, gesta_error *error)
{
    size_t place = 0;
    while (participant && place < coordinator->count &&
           coordinator->stores[place] != participant->loader.store)
        place++;
    if (!participant || participant->unit.finished || participant->loader.transaction ||
        place == coordinator->count || taken[place])
        return error_set(
            error, GESTA_MISUSE,
            "each unit must come from gesta_unit_open() on another of the coordinator's "
            "stores, outside any transaction, and not have been flushed");
    taken[place] = true;
    return GESTA_OK;
}

gesta_status gesta_flush_together(gesta_coordinator *coordinator, gesta_unit *const *units,
                                  size_t count, gesta_error *error)
{
    struct repository *participants[GESTA_MAX_STORES];
    bool taken[GESTA_MAX_STORES] = {0};
    for (size_t i = 0; i < count; i++) {
        struct repository *participant = repository_of(units[i]);
        if (admit(coordinator, participant, taken, error))
            return GESTA_MISUSE;
        participants[i] = participant;
    }
    int64_t since_us = time_monotonic_us();
    for (size_t i = 0; i < count; i++)
        unit_finish(units[i]);
    gesta_status status =
        count ? coordinator_commit(coordinator, participants, count, error) : error_clear(error);
    for (size_t i = 0; i < count; i++) {
        stats_write(&participants[i]->loader.store->stats, &units[i]->error, since_us);
        failure_hand_over(units[i], participants[i]->failures);
    }
    return status;
}
