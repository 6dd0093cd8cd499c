#include "handlers/subscription/checkpoint.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/pg/version.h"

#include <inttypes.h>
#include <stdio.h>

/* The columns of sql/functions/subscription/open_checkpoint.sql. */
enum {
    REVISION,
    POSITION,
    EVENT_ID,
    ATTEMPTS,
    FAILING,
    STOPPED,
    FRESH,
    ORPHANED,
    HAS_PARKED,
    HAS_RETRIES
};

void checkpoint_init(struct checkpoint *checkpoint, struct worker_context *worker_context,
                     const struct subscription *subscription, uint32_t part)
{
    checkpoint->worker_context = worker_context;
    checkpoint->part = part;
    checkpoint->limit = PAGE_EVENTS;
    (void)snprintf(checkpoint->lease_name, sizeof checkpoint->lease_name,
                   "subscription:%s/%" PRIu32, subscription->given.name, part);
    delivery_init(&checkpoint->delivery, worker_context->store, subscription);
}

void checkpoint_log(const struct checkpoint *checkpoint, gesta_level level, const char *format, ...)
{
    const struct monitor *monitor = &checkpoint->worker_context->store->monitor;
    gesta_error line;
    va_list args;
    va_start(args, format);
    error_vset(&line, GESTA_OK, format, args);
    va_end(args);
    error_wrap(&line, GESTA_OK, "%s", checkpoint->lease_name);
    if (level == GESTA_WARNING)
        monitor_log_limited(monitor, "%s", line.message);
    else
        monitor_log(monitor, level, "%s", line.message);
}

static gesta_lease lease_of(const struct checkpoint *checkpoint)
{
    const struct worker_context *worker_context = checkpoint->worker_context;
    return (gesta_lease){checkpoint->lease_name, worker_context->owner, worker_context->lease_ms,
                         checkpoint->fence};
}

static void lose(struct checkpoint *checkpoint, int64_t fence)
{
    if (fence && atomic_compare_exchange_strong(&checkpoint->fence, &fence, 0))
        checkpoint_log(checkpoint, GESTA_WARNING, "lost, since lease %" PRId64 " ran out", fence);
}

static gesta_status ask(const struct checkpoint *checkpoint, int64_t fence, bool leaving,
                        struct job **answer)
{
    const gesta_subscription *given = checkpoint_given(checkpoint);
    const gesta_store *store = checkpoint->worker_context->store;
    const struct binding *binding = &store->binding;
    const struct set *set = domain_set(binding->domain, checkpoint->delivery.subscription->set);
    gesta_error error;
    gesta_status status = store_call(
        checkpoint->worker_context->store,
        CALL("open_checkpoint", NUMBER(LIBRARY_VERSION), given->name, NUMBER(checkpoint->part),
             NUMBER(given->parts), NUMBER(fence), NUMBER(leaving),
             set ? NUMBER(binding->codes[set->number]) : NULL, store->known_codes),
        worker_deadline_us(checkpoint->worker_context), answer, &error);
    if (status)
        checkpoint_log(checkpoint, GESTA_WARNING, "cannot reach its checkpoint: %s", error.message);
    else if (set && answer && !row_count((*answer)->rows))
        checkpoint_log(
            checkpoint, GESTA_WARNING,
            "waits, since the set has changed; upgrade this program, or raise the set's revision");
    return status;
}

static bool take(struct checkpoint *checkpoint, const PGresult *row)
{
    int64_t revision = column_int8(row, 0, REVISION);
    struct mark mark = {{column_int8(row, 0, POSITION), column_id(row, 0, EVENT_ID)},
                        (uint32_t)column_int4(row, 0, ATTEMPTS),
                        column_bool(row, 0, STOPPED)};
    bool moved = revision != checkpoint->revision ||
                 !gesta_id_equal(mark.cursor.id, checkpoint->mark.cursor.id);
    if (moved)
        replayer_clear(&checkpoint->delivery.replayer);
    checkpoint->revision = revision;
    checkpoint->mark = mark;
    checkpoint->failing = column_bool(row, 0, FAILING);
    checkpoint->fresh = column_bool(row, 0, FRESH);
    checkpoint->orphaned |= column_bool(row, 0, ORPHANED);
    checkpoint->has_parked = column_bool(row, 0, HAS_PARKED);
    checkpoint->has_retries = column_bool(row, 0, HAS_RETRIES);
    return moved;
}

bool checkpoint_open(struct checkpoint *checkpoint, bool *moved)
{
    const struct worker_context *worker_context = checkpoint->worker_context;
    gesta_lease lease = lease_of(checkpoint);
    struct job *answer = NULL;
    last_failure_clear(&checkpoint->last_failure);
    if (!lease.fence &&
        !gesta_lease_acquire(worker_context->store, &lease, 0, &worker_context->brief, NULL)) {
        checkpoint->fence = lease.fence;
        checkpoint_log(checkpoint, GESTA_INFO, "taken by %s, under lease %" PRId64,
                       worker_context->owner, lease.fence);
    }
    checkpoint->is_open =
        lease.fence && !ask(checkpoint, lease.fence, false, &answer) && row_count(answer->rows);
    *moved = checkpoint->is_open && take(checkpoint, answer->rows);
    job_free(answer);
    return checkpoint->is_open;
}

void checkpoint_renew(struct checkpoint *checkpoint)
{
    const struct worker_context *worker_context = checkpoint->worker_context;
    gesta_lease lease = lease_of(checkpoint);
    if (lease.fence && gesta_lease_renew(worker_context->store, &lease, &worker_context->brief,
                                         NULL) == GESTA_REFUSED)
        lose(checkpoint, lease.fence);
}

void checkpoint_leave(struct checkpoint *checkpoint)
{
    const struct worker_context *worker_context = checkpoint->worker_context;
    gesta_lease lease = lease_of(checkpoint);
    checkpoint->is_open = checkpoint->orphaned = false;
    checkpoint->fence = 0;
    last_failure_clear(&checkpoint->last_failure);
    if (lease.fence)
        checkpoint_log(checkpoint, GESTA_INFO, "handed over by %s", worker_context->owner);
    if (lease.fence && !ask(checkpoint, lease.fence, true, NULL))
        gesta_lease_release(worker_context->store, &lease, &worker_context->brief, NULL);
}

gesta_unit *checkpoint_begin(struct checkpoint *checkpoint, uint32_t timeout_ms)
{
    gesta_lease lease = lease_of(checkpoint);
    gesta_unit *unit = delivery_begin(&checkpoint->delivery,
                                      &(gesta_call){.timeout_ms = timeout_ms, .lease = &lease});
    if (!lease.fence)
        precondition_lease_lost(&unit->error);
    return unit;
}

/* A batch may have failed only because its statements took too long together. */
static void adapt_limit(struct checkpoint *checkpoint, gesta_status status, int64_t took_us)
{
    const struct delivery *delivery = &checkpoint->delivery;
    if (delivery->handled && is_transient(status))
        checkpoint->limit = (delivery->handled + 1) / 2;
    else if (!status && delivery->handled == checkpoint->limit &&
             took_us < delivery->repository.timeout_us / 8)
        checkpoint->limit *= 2;
}

gesta_status checkpoint_commit(struct checkpoint *checkpoint, struct mark mark, const char *failure,
                               gesta_error *error)
{
    struct repository *repository = &checkpoint->delivery.repository;
    gesta_unit *unit = &repository->unit;
    statement_stage_once(unit, CALL("save_checkpoint", checkpoint_given(checkpoint)->name,
                                    NUMBER(checkpoint->part), NUMBER(checkpoint->revision),
                                    NUMBER(mark.cursor.position), ID_OR_NULL(mark.cursor.id),
                                    NUMBER(mark.attempts),
                                    last_failure_to_store(&checkpoint->last_failure, failure),
                                    NUMBER(mark.stopped)));
    unit_finish(unit);
    int64_t since_us = time_monotonic_us();
    gesta_status status = repository_commit(repository);
    adapt_limit(checkpoint, status, time_monotonic_us() - since_us);
    const gesta_reason *reason = unit->error.reason;
    if (reason == &gesta_lease_lost)
        lose(checkpoint, repository->preconditions.fence);
    if (reason == &gesta_lease_lost || reason == &statement_overtaken || status == GESTA_UNKNOWN)
        checkpoint->is_open = false;
    if (!status) {
        checkpoint->revision++;
        checkpoint->mark = mark;
        checkpoint->failing = failure;
        last_failure_clear(&checkpoint->last_failure);
    } else {
        last_failure_note(&checkpoint->last_failure, &checkpoint->delivery);
    }
    error_copy(error, &unit->error);
    delivery_end(&checkpoint->delivery, !status);
    return status;
}
