/* A part reads a page of the log, gives its events to the listener in batches, and commits each
 * batch together with its checkpoint.
 *
 * Invariants:
 * 1. A batch's writes and its checkpoint are one commit. So an event's writes land once, although
 *    the listener may be called for it again whenever a batch does not commit.
 * 2. That commit needs the part's lease, and the revision of the checkpoint that this worker last
 *    saw. A worker that has been replaced, or overtaken by a reset, can commit nothing.
 * 3. A part only moves its checkpoint forward, and only past events that are handled, unwanted or
 *    parked. An aggregate's later events wait behind a parked one, so they keep their order.
 * 4. A failure counts against an event only when that event is the first of its batch. Until then
 *    the batch is cut shorter. Conflicts and transient failures never count.
 * 5. When workers keep dying, an attempt is counted before it is made, since a crash cannot be.
 *
 * Example: the checkpoint is at 10, and the listener fails on 13 of the page 11 to 15. Nothing is
 * committed. The next batch is 11 and 12, which commits with the checkpoint at 12. Now 13 is first,
 * so its failure is stored as attempt 1, and the part pauses. After the last attempt the part stops
 * at 13; or, if the subscription parks, it sets 13's aggregate aside and goes on with 14. */
#include "handlers/subscription/part.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/model/retry.h"
#include "handlers/subscription/parking.h"
#include "lib/db/tables.h"
#include "lib/os/backoff.h"

#include <assert.h>

enum {
    BATCH_EVERY_US = 25000, /* beside busy writers, whom each batch costs a commit */
    OPEN_AGAIN_US = 100000,
    EMPTYING_MS = 3600000
};

static const gesta_subscription *subscription_of(const struct part *part)
{
    return part->checkpoint.part.subscription;
}

static struct mark mark_of(const struct part *part)
{
    return part->checkpoint.stored.mark;
}

static void pause_after(struct part *part, uint32_t failures)
{
    int64_t pause_ms = retry_pause_ms(subscription_of(part)->retry_ms, failures);
    part->not_before_us = time_monotonic_us() + 1000 * pause_ms;
}

/* Stores how the next event is faring, without moving the checkpoint. `failure` may be NULL. */
static gesta_status save_attempts(struct part *part, uint32_t attempts, const char *failure,
                                  bool stops)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    struct mark mark = {mark_of(part).cursor, attempts, stops};
    checkpoint_begin(checkpoint, checkpoint->context->brief.timeout_ms);
    gesta_status status = checkpoint_commit(checkpoint, mark, failure, NULL);
    if (status)
        checkpoint->is_open = false;
    return status;
}

/* A failure that is no event's fault is stored for `gesta status`, and retried without end. */
static void back_off(struct part *part, uint32_t attempts, const gesta_error *error)
{
    checkpoint_log(&part->checkpoint, GESTA_WARNING, "will try again: %s", error->message);
    if (!part->checkpoint.is_open)
        return;

    save_attempts(part, attempts, error->message, false);
    part->checkpoint.is_open = false;
    part->setbacks++;
    pause_after(part, part->setbacks);
}

static void consume(struct log_page *page, size_t count)
{
    assert(count <= page->count);
    page->records += count;
    page->count -= count;
}

/* Stops at the page's first event, or parks it. This and the functions that follow, down to
 * work_through(), tell whether the work on the page can go on. */
static bool give_up(struct part *part, struct log_page *page, uint32_t attempts,
                    const char *failure)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    if (!subscription_of(part)->parks) {
        if (!save_attempts(part, attempts, failure, true))
            checkpoint_log(checkpoint, GESTA_ERROR, "stopped at event %s: %s",
                           gesta_id_format(page->records->id).text, failure);
        return false;
    }

    gesta_status status = parking_add(checkpoint, page->records, failure);
    consume(page, 1);
    if (!status)
        status = parking_hold_back(checkpoint, page, NULL);
    if (status)
        checkpoint->is_open = false;
    return !status;
}

/* The page's first event has failed for the `attempts`th time. */
static bool count_failure(struct part *part, struct log_page *page, uint32_t attempts,
                          const gesta_error *error)
{
    if (attempts >= subscription_of(part)->attempts)
        return give_up(part, page, attempts, error->message);

    checkpoint_log(&part->checkpoint, GESTA_WARNING, "attempt %u at event %s failed: %s", attempts,
                   gesta_id_format(page->records->id).text, error->message);
    save_attempts(part, attempts, error->message, false);
    pause_after(part, attempts);
    return false;
}

/* The size to try after a batch of `count` events has failed, or 0 if a shorter one is no use.
 * `culprit` is the place of the event at fault, or NO_ITEM. */
static size_t shorter_batch(const struct delivery *delivery, size_t count, size_t culprit,
                            gesta_status status)
{
    if (culprit == NO_ITEM)
        culprit = delivery_rejected_event(delivery);
    if (culprit != NO_ITEM && status != GESTA_CONFLICT)
        return culprit;
    if (is_transient(status))
        return 0;
    return (delivery->handled ? delivery->handled : count) / 2;
}

/* Where the checkpoint goes once the page's first `handled` events are committed. After the last it
 * also passes those that the page was filtered of. */
static gesta_cursor cursor_after(const struct part *part, const struct log_page *page,
                                 size_t handled)
{
    if (handled == page->count)
        return page->last;
    return handled ? cursor_at(&page->records[handled - 1]) : mark_of(part).cursor;
}

/* Runs and commits up to `count` events, the first of which has failed `attempts` times. */
static bool try_batch(struct part *part, struct log_page *page, size_t count, uint32_t attempts)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    struct delivery *delivery = &checkpoint->delivery;
    checkpoint_begin(checkpoint, 0);
    size_t culprit = delivery_run(delivery, page->records, count);

    struct mark mark = {.cursor = cursor_after(part, page, delivery->handled)};
    gesta_error error;
    if (!checkpoint_commit(checkpoint, mark, NULL, &error)) {
        consume(page, delivery->handled);
        part->setbacks = 0;
        if (delivery->handled)
            checkpoint->stored.orphaned = false;
        return true;
    }
    if (!checkpoint->is_open)
        return false;

    size_t shorter = shorter_batch(delivery, count, culprit, error.status);
    if (shorter) {
        assert(shorter < count);
        checkpoint->batch_limit = shorter;
        return true;
    }

    if (error.status == GESTA_CONFLICT) {
        bool was_counted_ahead = mark_of(part).attempts != attempts;
        return !was_counted_ahead || !save_attempts(part, attempts, NULL, false);
    }
    if (count && !is_transient(error.status))
        return count_failure(part, page, attempts + 1, &error);
    back_off(part, attempts, &error);
    return false;
}

/* The process runs one suspect event at a time, so that a crash counts against the right one. */
static bool try_suspect(struct part *part, struct log_page *page)
{
    uint32_t attempts = mark_of(part).attempts;
    if (attempts >= subscription_of(part)->attempts)
        return give_up(part, page, attempts, DEATH_MESSAGE);

    pthread_mutex_t *suspects = &part->checkpoint.context->suspects;
    pthread_mutex_lock(suspects);
    bool is_counted = !save_attempts(part, attempts + 1, DEATH_MESSAGE, false);
    bool goes_on = is_counted && try_batch(part, page, 1, attempts);
    pthread_mutex_unlock(suspects);
    return goes_on;
}

static bool work_through(struct part *part, struct log_page *page)
{
    struct checkpoint *checkpoint = &part->checkpoint;

    /* One death may be chance, and is only stored. A second, with nothing committed in between,
     * makes the whole page suspect. */
    if (checkpoint->stored.orphaned && page->count) {
        if (checkpoint->stored.failing)
            part->suspects_until = page->last.position;
        else if (save_attempts(part, mark_of(part).attempts, DEATH_MESSAGE, false))
            return false;
    }

    bool goes_on = true;
    while (goes_on && mark_of(part).cursor.position < page->last.position) {
        if (!part->is_mine || checkpoint->context->stopping)
            break;

        if (page->count && page->records->position <= part->suspects_until)
            goes_on = try_suspect(part, page);
        else
            goes_on = try_batch(part, page, checkpoint_batch_size(checkpoint, page->count),
                                mark_of(part).attempts);
        part->position = mark_of(part).cursor.position;
    }
    return goes_on;
}

/* Deals with the next page of the log. False if the part has caught up, and can sleep. */
static bool follow_log(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    gesta_cursor start = mark_of(part).cursor;
    struct job *job = NULL;
    gesta_error error;
    if (delivery_read(&checkpoint->delivery, start,
                      store_deadline_us(checkpoint->context->store, NULL), &job, &error) ||
        parking_hold_back(checkpoint, page_of(job), &error)) {
        back_off(part, mark_of(part).attempts, &error);
        job_free(job);
        return true;
    }

    struct log_page *page = page_of(job);
    int64_t distance = page->last.position - start.position;
    bool has_more = true;
    if (!distance) {
        /* With no event left to fail on, a stored failure is out of date. */
        has_more = checkpoint->stored.failing && !save_attempts(part, 0, NULL, false);
    } else if (work_through(part, page) && !page->more) {
        part->not_before_us = pace(&part->debt_us, distance, BATCH_EVERY_US);
        has_more = false;
    }
    job_free(job);
    return has_more;
}

/* Empties what a new or reset subscription keeps. Part 0 does this, and the others wait for it. */
static gesta_status start_afresh(struct part *part, gesta_error *error)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    const struct subscription *subscription = checkpoint->delivery.subscription;
    assert(checkpoint->part.number == 0);

    gesta_unit *unit = checkpoint_begin(checkpoint, EMPTYING_MS);
    db_stage_empty_tables(unit, &subscription->given);
    db_stage_restart(unit, &subscription->given,
                     subscription->set ? subscription->set->name : NULL);
    gesta_status status = checkpoint_commit(checkpoint, mark_of(part), NULL, error);
    if (!status)
        checkpoint->stored.fresh = false;
    return status;
}

static bool open_checkpoint(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    bool moved = false;
    if (!checkpoint_open(checkpoint, &moved))
        return false;
    if (checkpoint->stored.fresh && checkpoint->part.number != 0) {
        checkpoint->is_open = false;
        return false;
    }

    part->position = mark_of(part).cursor.position;
    if (moved) {
        part->owns_tables = false; /* one may have been assigned to another projection */
        part->not_before_us = 0;
        if (mark_of(part).attempts)
            pause_after(part, mark_of(part).attempts);
    }
    return true;
}

static gesta_status claim_tables(struct part *part, gesta_error *error)
{
    const struct worker_context *context = part->checkpoint.context;
    gesta_status status = db_claim_tables(&context->store->db, subscription_of(part), AT_RUN,
                                          worker_deadline_us(context), error);
    part->owns_tables = !status;
    return status;
}

/* Does one thing, and gives when to come back unless the thread is woken first. */
static int64_t step(struct part *part)
{
    const int64_t at_once = 0;
    const int64_t when_woken = INT64_MAX;
    struct checkpoint *checkpoint = &part->checkpoint;
    if (!part->is_mine) {
        checkpoint_leave(checkpoint);
        return when_woken;
    }

    /* The heartbeat's request holds even in a pause, so that a retry or a reset can end that. */
    bool was_asked = atomic_exchange(&part->should_reopen, false);
    bool is_paused = time_monotonic_us() < part->not_before_us;
    bool is_held = checkpoint->is_open && checkpoint->fence;
    bool reopens = was_asked || (!is_paused && !is_held);
    if (reopens && !open_checkpoint(part))
        return time_monotonic_us() + OPEN_AGAIN_US;

    if (time_monotonic_us() < part->not_before_us)
        return part->not_before_us;
    if (!checkpoint->is_open)
        return at_once;
    if (mark_of(part).stopped)
        return when_woken;

    gesta_error error;
    gesta_status status = GESTA_OK;
    if (!part->owns_tables)
        status = claim_tables(part, &error);
    else if (checkpoint->stored.fresh)
        status = start_afresh(part, &error);
    else if (checkpoint->stored.has_retries)
        status = parking_retry(checkpoint, &error);
    else
        return follow_log(part) ? at_once : when_woken;

    if (status)
        back_off(part, mark_of(part).attempts, &error);
    return at_once;
}

void part_init(struct part *part, struct worker_context *context,
               const struct subscription *subscription, uint32_t number)
{
    part->thread.worker_context = context;
    checkpoint_init(&part->checkpoint, context, subscription, number);
}

void *part_run(void *argument)
{
    struct part *part = argument;
    while (!part->checkpoint.context->stopping)
        worker_thread_wait(&part->thread, -1, step(part));
    checkpoint_leave(&part->checkpoint);
    return NULL;
}

void part_free(struct part *part)
{
    worker_thread_free(&part->thread);
    delivery_free(&part->checkpoint.delivery);
}
