#include "handlers/subscription/checkpoint.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/retry.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

void checkpoint_init(struct checkpoint *checkpoint, struct worker_context *context,
                     const struct subscription *subscription, uint32_t part)
{
    checkpoint->context = context;
    checkpoint->part = (struct part_id){&subscription->given, part};
    checkpoint->batch_limit = PAGE_EVENTS;
    (void)snprintf(checkpoint->lease_name, sizeof checkpoint->lease_name,
                   "subscription:%s/%" PRIu32, subscription->given.name, part);
    delivery_init(&checkpoint->delivery, context->store, subscription);
    checkpoint->delivery.part = part;
}

void checkpoint_log(const struct checkpoint *checkpoint, gesta_level level, const char *format, ...)
{
    gesta_error line;
    va_list args;
    va_start(args, format);
    error_vset(&line, GESTA_OK, format, args);
    va_end(args);
    error_wrap(&line, GESTA_OK, "%s", checkpoint->lease_name);

    const struct monitor *monitor = &checkpoint->context->store->monitor;
    if (level == GESTA_WARNING)
        monitor_log_limited(monitor, "%s", line.message);
    else
        monitor_log(monitor, level, "%s", line.message);
}

static gesta_lease lease_of(const struct checkpoint *checkpoint)
{
    const struct worker_context *context = checkpoint->context;
    return (gesta_lease){checkpoint->lease_name, context->owner, context->lease_ms,
                         checkpoint->fence};
}

/* The heartbeat and the part may both find this out, even after the part has a newer lease. */
static void note_lost_lease(struct checkpoint *checkpoint, int64_t fence)
{
    if (fence && atomic_compare_exchange_strong(&checkpoint->fence, &fence, 0))
        checkpoint_log(checkpoint, GESTA_WARNING, "lost, since lease %" PRId64 " ran out", fence);
}

/* Gives the fence, or 0 if another worker has the lease. */
static int64_t hold_lease(struct checkpoint *checkpoint)
{
    const struct worker_context *context = checkpoint->context;
    gesta_lease lease = lease_of(checkpoint);
    if (lease.fence)
        return lease.fence;
    if (gesta_lease_acquire(context->store, &lease, 0, &context->brief, NULL))
        return 0;

    checkpoint->fence = lease.fence;
    checkpoint_log(checkpoint, GESTA_INFO, "taken by %s, under lease %" PRId64, context->owner,
                   lease.fence);
    return lease.fence;
}

static void log_unreachable(const struct checkpoint *checkpoint, const gesta_error *error)
{
    checkpoint_log(checkpoint, GESTA_WARNING, "cannot reach its checkpoint: %s", error->message);
}

/* False if there is no answer, or no checkpoint that this program may use. */
static bool fetch(const struct checkpoint *checkpoint, int64_t fence,
                  struct stored_checkpoint *stored)
{
    const gesta_store *store = checkpoint->context->store;
    const struct set *set =
        domain_set(store->binding.domain, checkpoint->delivery.subscription->set);
    struct checkpoint_request request = {.part = checkpoint->part,
                                         .fence = fence,
                                         .set_code =
                                             set ? &store->binding.codes[set->number] : NULL,
                                         .known_codes = store->known_codes};
    gesta_error error;
    if (db_open_checkpoint(&store->db, &request, stored, worker_deadline_us(checkpoint->context),
                           &error)) {
        log_unreachable(checkpoint, &error);
        return false;
    }

    if (set && !stored->exists)
        checkpoint_log(
            checkpoint, GESTA_WARNING,
            "waits, since the set has changed; upgrade this program, or raise the set's revision");
    return stored->exists;
}

bool checkpoint_open(struct checkpoint *checkpoint, bool *moved)
{
    *moved = false;
    last_failure_clear(&checkpoint->last_failure);

    int64_t fence = hold_lease(checkpoint);
    struct stored_checkpoint found;
    checkpoint->is_open = fence && fetch(checkpoint, fence, &found);
    if (!checkpoint->is_open)
        return false;

    /* The event counts too, since a restore can bring back a revision with another log. */
    const struct stored_checkpoint *known = &checkpoint->stored;
    *moved = found.revision != known->revision ||
             !gesta_id_equal(found.mark.cursor.id, known->mark.cursor.id);
    if (*moved)
        replayer_clear(&checkpoint->delivery.replayer);

    /* The store says so only once, as this worker then becomes the holder. */
    found.orphaned = found.orphaned || known->orphaned;
    checkpoint->stored = found;
    return true;
}

void checkpoint_renew(struct checkpoint *checkpoint)
{
    const struct worker_context *context = checkpoint->context;
    gesta_lease lease = lease_of(checkpoint);
    if (!lease.fence)
        return;
    if (gesta_lease_renew(context->store, &lease, &context->brief, NULL) == GESTA_REFUSED)
        note_lost_lease(checkpoint, lease.fence);
}

void checkpoint_leave(struct checkpoint *checkpoint)
{
    const struct worker_context *context = checkpoint->context;
    gesta_lease lease = lease_of(checkpoint);
    checkpoint->fence = 0;
    checkpoint->is_open = false;
    checkpoint->stored.orphaned = false;
    last_failure_clear(&checkpoint->last_failure);
    if (!lease.fence)
        return;

    checkpoint_log(checkpoint, GESTA_INFO, "handed over by %s", context->owner);
    gesta_error error;
    if (db_leave_checkpoint(&context->store->db, checkpoint->part, lease.fence,
                            worker_deadline_us(context), &error))
        log_unreachable(checkpoint, &error);
    else
        gesta_lease_release(context->store, &lease, &context->brief, NULL);
}

gesta_unit *checkpoint_begin(struct checkpoint *checkpoint, uint32_t timeout_ms)
{
    assert(checkpoint->is_open);
    gesta_lease lease = lease_of(checkpoint);
    gesta_unit *unit = delivery_begin(&checkpoint->delivery,
                                      &(gesta_call){.timeout_ms = timeout_ms, .lease = &lease});
    if (!lease.fence)
        precondition_lease_lost(&unit->error);
    return unit;
}

/* A batch may have failed only because its statements took too long together. So a transient
 * failure halves the limit, and a full batch that commits quickly doubles it. */
static void adapt_batch_limit(struct checkpoint *checkpoint, gesta_status status, int64_t took_us)
{
    const struct delivery *delivery = &checkpoint->delivery;
    bool was_full = delivery->handled == checkpoint->batch_limit;
    bool was_quick = took_us < delivery->repository.timeout_us / 8;
    if (delivery->handled && is_transient(status))
        checkpoint->batch_limit = (delivery->handled + 1) / 2;
    else if (!status && was_full && was_quick)
        checkpoint->batch_limit *= 2;
}

static void note_failed_commit(struct checkpoint *checkpoint, const gesta_error *error)
{
    bool is_lease_lost = error->reason == &gesta_lease_lost;
    if (is_lease_lost)
        note_lost_lease(checkpoint, checkpoint->delivery.repository.preconditions.fence);
    if (is_lease_lost || error->reason == &statement_overtaken || error->status == GESTA_UNKNOWN)
        checkpoint->is_open = false;
    last_failure_note(&checkpoint->last_failure, &checkpoint->delivery);
}

gesta_status checkpoint_commit(struct checkpoint *checkpoint, struct mark mark, const char *failure,
                               gesta_error *error)
{
    struct stored_checkpoint *stored = &checkpoint->stored;
    assert(mark.cursor.position >= stored->mark.cursor.position);

    gesta_unit *unit = delivery_unit(&checkpoint->delivery);
    db_stage_checkpoint(unit, checkpoint->part, stored->revision, mark,
                        last_failure_to_store(&checkpoint->last_failure, failure));
    unit_finish(unit);
    assert(unit->error.status || unit->changes.statements[0].reason == &statement_overtaken);

    int64_t since_us = time_monotonic_us();
    gesta_status status = repository_commit(&checkpoint->delivery.repository);
    adapt_batch_limit(checkpoint, status, time_monotonic_us() - since_us);

    if (status) {
        note_failed_commit(checkpoint, &unit->error);
    } else {
        stored->revision++;
        stored->mark = mark;
        stored->failing = failure != NULL;
        last_failure_clear(&checkpoint->last_failure);
    }

    error_copy(error, &unit->error);
    delivery_end(&checkpoint->delivery, !status);
    return status;
}
