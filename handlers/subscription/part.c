#include "handlers/subscription/part.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "handlers/subscription/parking.h"
#include "handlers/subscription/tables.h"

enum {
    BATCH_EVERY_US = 25000, /* beside busy writers, whom each batch costs a commit */
    OPEN_AGAIN_US = 100000,
    EMPTYING_MS = 3600000
};

static bool is_wanted(const struct part *part)
{
    return part->is_mine && !part->thread.worker_context->stopping;
}

static void pause_after(struct part *part, uint32_t failures)
{
    part->not_before_us =
        time_monotonic_us() +
        1000 * retry_pause_ms(checkpoint_given(&part->checkpoint)->retry_ms, failures);
}

static gesta_status note(struct part *part, uint32_t attempts, const char *failure, bool stops)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    checkpoint_begin(checkpoint, part->thread.worker_context->brief.timeout_ms);
    gesta_status status = checkpoint_commit(
        checkpoint, (struct mark){checkpoint->mark.cursor, attempts, stops}, failure, NULL);
    checkpoint->is_open &= !status;
    return status;
}

/* A failure that is no event's fault is shown, and tried again without end. */
static void suffer(struct part *part, uint32_t attempts, const gesta_error *error)
{
    checkpoint_log(&part->checkpoint, GESTA_WARNING, "will try again: %s", error->message);
    if (!part->checkpoint.is_open)
        return;
    note(part, attempts, error->message, false);
    part->checkpoint.is_open = false;
    pause_after(part, ++part->troubles);
}

static void consume(struct log_page *page, size_t count)
{
    page->records += count;
    page->count -= count;
}

/* These give whether the work on the page can go on. */
static bool give_up(struct part *part, struct log_page *page, uint32_t attempts,
                    const char *failure)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    if (!checkpoint_given(checkpoint)->parks) {
        if (!note(part, attempts, failure, true))
            checkpoint_log(checkpoint, GESTA_ERROR, "stopped at event %s: %s",
                           gesta_id_format(page->records->id).text, failure);
        return false;
    }
    checkpoint->is_open &= !parking_add(checkpoint, page->records, failure);
    consume(page, 1);
    checkpoint->is_open = checkpoint->is_open && !parking_hold_back(checkpoint, page, NULL);
    return checkpoint->is_open;
}

static bool fail(struct part *part, struct log_page *page, uint32_t attempts,
                 const gesta_error *error)
{
    if (attempts >= checkpoint_given(&part->checkpoint)->attempts)
        return give_up(part, page, attempts, error->message);
    checkpoint_log(&part->checkpoint, GESTA_WARNING, "attempt %u at event %s failed: %s", attempts,
                   gesta_id_format(page->records->id).text, error->message);
    note(part, attempts, error->message, false);
    pause_after(part, attempts);
    return false;
}

/* A failure counts against an event only once it comes first. Until then the batch is cut short. */
static bool try_batch(struct part *part, struct log_page *page, size_t count, uint32_t attempts)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    struct delivery *delivery = &checkpoint->delivery;
    checkpoint_begin(checkpoint, 0);
    size_t culprit = delivery_run(delivery, page->records, count);
    size_t handled = delivery->handled;
    struct mark mark = {.cursor = handled == page->count ? page->last
                                  : handled              ? cursor_at(&page->records[handled - 1])
                                                         : checkpoint->mark.cursor};
    gesta_error error;
    if (!checkpoint_commit(checkpoint, mark, NULL, &error)) {
        consume(page, handled);
        part->troubles = 0;
        checkpoint->orphaned &= !handled;
        return true;
    }
    if (!checkpoint->is_open)
        return false;
    if (culprit == NO_ITEM && delivery->repository.rejected != NO_ITEM)
        culprit = delivery_blame(delivery, delivery->repository.rejected - 1); /* after our own */
    bool is_known = culprit != NO_ITEM && error.status != GESTA_CONFLICT;
    size_t shorter = is_known ? culprit : (handled ? handled : count) / 2;
    if (shorter && (is_known || !is_transient(error.status))) {
        checkpoint->limit = shorter;
        return true;
    }
    if (error.status == GESTA_CONFLICT)
        return checkpoint->mark.attempts == attempts || !note(part, attempts, NULL, false);
    if (count && !is_transient(error.status))
        return fail(part, page, attempts + 1, &error);
    suffer(part, attempts, &error);
    return false;
}

/* One such event runs at a time in the process, so that a death is laid at the right door. */
static bool try_suspect(struct part *part, struct log_page *page)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    uint32_t attempts = checkpoint->mark.attempts;
    if (attempts >= checkpoint_given(checkpoint)->attempts)
        return give_up(part, page, attempts, DEATH_MESSAGE);
    pthread_mutex_lock(&part->thread.worker_context->suspects);
    bool goes_on =
        !note(part, attempts + 1, DEATH_MESSAGE, false) && try_batch(part, page, 1, attempts);
    pthread_mutex_unlock(&part->thread.worker_context->suspects);
    return goes_on;
}

/* One death may be chance, and is only noted. After a second with nothing committed in between, the
 * page is taken one event at a time. */
static bool work_through(struct part *part, struct log_page *page)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    if (checkpoint->orphaned && page->count) {
        if (checkpoint->failing)
            part->careful_until = page->last.position;
        else if (note(part, checkpoint->mark.attempts, DEATH_MESSAGE, false))
            return false;
    }
    bool goes_on = true;
    while (goes_on && is_wanted(part) && checkpoint->mark.cursor.position < page->last.position) {
        if (page->count && page->records->position <= part->careful_until)
            goes_on = try_suspect(part, page);
        else
            goes_on = try_batch(part, page, checkpoint_share(checkpoint, page->count),
                                checkpoint->mark.attempts);
        part->position = checkpoint->mark.cursor.position;
    }
    return goes_on;
}

static bool follow(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    gesta_cursor cursor = checkpoint->mark.cursor;
    struct job *job = NULL;
    gesta_error error;
    bool more = true;
    if (delivery_read(&checkpoint->delivery, cursor, checkpoint->part,
                      checkpoint_given(checkpoint)->parts,
                      store_deadline_us(part->thread.worker_context->store, NULL), &job, &error) ||
        parking_hold_back(checkpoint, page_of(job), &error)) {
        suffer(part, checkpoint->mark.attempts, &error);
    } else if (page_of(job)->last.position == cursor.position) {
        more = checkpoint->failing && !note(part, 0, NULL, false);
    } else if (work_through(part, page_of(job)) && !page_of(job)->more) {
        part->not_before_us =
            pace(&part->debt_us, page_of(job)->last.position - cursor.position, BATCH_EVERY_US);
        more = false;
    }
    job_free(job);
    return more;
}

static gesta_status begin_afresh(struct checkpoint *checkpoint, gesta_error *error)
{
    const struct subscription *subscription = checkpoint->delivery.subscription;
    gesta_unit *unit = checkpoint_begin(checkpoint, EMPTYING_MS);
    statement_stage_call(unit,
                         CALL("empty_tables", subscription->given.name,
                              json_of_names(&unit->arena, subscription->given.tables)),
                         GESTA_ANY_ROWS);
    statement_stage_call(unit,
                         CALL("restart_subscription", subscription->given.name,
                              subscription->set ? subscription->set->name : NULL),
                         GESTA_ANY_ROWS);
    checkpoint->fresh = checkpoint_commit(checkpoint, checkpoint->mark, NULL, error);
    return error->status;
}

static bool lookup(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    bool moved = false;
    if (!checkpoint_open(checkpoint, &moved) || (checkpoint->fresh && checkpoint->part))
        return checkpoint->is_open = false;
    part->position = checkpoint->mark.cursor.position;
    if (moved) {
        part->not_before_us = 0;
        part->owns_tables = false; /* one may have been assigned to another */
    }
    if (moved && checkpoint->mark.attempts)
        pause_after(part, checkpoint->mark.attempts);
    return true;
}

static bool claim_tables(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    const struct worker_context *worker_context = part->thread.worker_context;
    gesta_error error;
    part->owns_tables = !tables_claim(worker_context->store, checkpoint_given(checkpoint), AT_RUN,
                                      worker_deadline_us(worker_context), &error);
    if (!part->owns_tables)
        suffer(part, checkpoint->mark.attempts, &error);
    return part->owns_tables;
}

/* Does one thing, and gives when to come back unless a ring comes first. */
static int64_t step(struct part *part)
{
    struct checkpoint *checkpoint = &part->checkpoint;
    if (!part->is_mine) {
        checkpoint_leave(checkpoint);
        return INT64_MAX;
    }
    bool was_asked = atomic_exchange(&part->should_look, false);
    bool is_early = time_monotonic_us() < part->not_before_us;
    if ((was_asked || (!is_early && !(checkpoint->is_open && checkpoint->fence))) && !lookup(part))
        return time_monotonic_us() + OPEN_AGAIN_US;
    if (time_monotonic_us() < part->not_before_us)
        return part->not_before_us;
    if (!checkpoint->is_open)
        return 0;
    if (checkpoint->mark.stopped)
        return INT64_MAX;
    if (!part->owns_tables && !claim_tables(part))
        return 0;
    if (!checkpoint->fresh && !checkpoint->has_retries)
        return follow(part) ? 0 : INT64_MAX;
    gesta_error error;
    if ((checkpoint->fresh ? begin_afresh : parking_replay)(checkpoint, &error))
        suffer(part, checkpoint->mark.attempts, &error);
    return 0;
}

void *part_live(void *context)
{
    struct part *part = context;
    while (!part->thread.worker_context->stopping)
        worker_thread_wait(&part->thread, -1, step(part));
    checkpoint_leave(&part->checkpoint);
    return NULL;
}
