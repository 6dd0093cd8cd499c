/* Unordered, commands run as if each had a thread. Ordered, they get the results that they would
 * get one at a time, and still share round trips and transactions.
 *
 * Invariants:
 *
 * 1. Ordered: only the `front` goes to commit, on the pending states of those before it. The
 *    engine's ordered sequence keeps the commits in that order.
 * 2. Ordered: while the front waits for a read, those behind it run ahead, so that their reads are
 *    merged. At its turn such an attempt is kept if what it read is still current.
 * 3. Ordered: a stale commit breaks the sequence. Nothing goes to commit until all commits have
 *    come back; then the front returns to the first, and the unfinished go again.
 * 4. Between calls, a run has a fiber exactly while its handler is suspended. The front, or if
 *    unordered the first, always gets a fiber; the others may have to wait for one.
 * 5. A deadline counts the command's own time and its waits for the server, but not the time that
 *    the thread spends on other commands. Ordered, only the first command has one.
 *
 * Example: the ordered batch a, b, c on a cold cache, where a and c write X and b writes Y.
 *
 *     a, the front, is suspended for X. b and c run ahead, and are suspended for Y and X.
 *     One round trip answers all three. b and c run to their ends, and keep their attempts.
 *     a runs to its end and goes to commit, which makes its X pending.
 *     b is the front. Its Y is current, so it goes to commit without running again.
 *     c is the front. Its X is not, so it runs again, on a's. All three may share a transaction. */
#include "handlers/command/dispatcher.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/value.h"

#include <assert.h>
#include <stdlib.h>

enum {
    SMALLEST_WINDOW = 8,
    FIRST_WINDOW = 1024,
    MAX_SUSPENDED = 1024, /* beyond this, or these bytes, no further command is started */
    MAX_BYTES = 12 << 20,
    MOMENT_US = 1000
};

struct slot {
    struct run run; /* first, so that a job's owner is its slot */
    struct slot *next, *previous;
    uint64_t number;
    size_t bytes;
    bool is_idle;
    int64_t idle_since_us; /* on the dispatcher's clock, `busy_us` */
    int64_t grace_us;      /* until when its recalled job may yet arrive */
    bool held_next;        /* the next had not been sent when this one was given up */
    void *tag;
    gesta_value copy;
    char *metadata;
};

void dispatcher_init(struct dispatcher *dispatcher, gesta_store *store, bool ordered, int fd)
{
    *dispatcher = (struct dispatcher){
        .store = store, .ordered = ordered, .due_us = INT64_MAX, .window = FIRST_WINDOW};
    engine_open_completions(store->db.engine, &dispatcher->completions, false, fd);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    assert(!dispatcher->count && !dispatcher->suspended && !dispatcher->idle);
    assert(!dispatcher->committing && !dispatcher->bytes);
    if (dispatcher->spare_fiber)
        fiber_pool_put(&dispatcher->store->fibers, dispatcher->spare_fiber);
    while (dispatcher->spare_slots) {
        struct slot *slot = dispatcher->spare_slots;
        dispatcher->spare_slots = slot->next;
        free(slot);
    }
}

/* Deadlines (invariant 5). A command waits for the thread in two ways: its job has been answered,
 * which receive() allows for, or it is READY, and then it is idle. */

static void begin_idling(struct dispatcher *dispatcher, struct slot *slot)
{
    if (slot->is_idle || slot->run.stage != RUN_READY || !slot->run.is_first)
        return;
    slot->is_idle = true;
    slot->idle_since_us = dispatcher->busy_us;
    dispatcher->idle++;
}

static void end_idling(struct dispatcher *dispatcher, struct slot *slot)
{
    if (!slot->is_idle)
        return;
    slot->is_idle = false;
    slot->run.repository.deadline_us += dispatcher->busy_us - slot->idle_since_us;
    dispatcher->idle--;
}

/* These go round the work for one command. The clock is read only if another is idle. */
static int64_t begin_work(struct dispatcher *dispatcher, struct slot *slot)
{
    end_idling(dispatcher, slot);
    return dispatcher->idle ? time_monotonic_us() : 0;
}

static void end_work(struct dispatcher *dispatcher, int64_t began_us)
{
    if (began_us)
        dispatcher->busy_us += time_monotonic_us() - began_us;
}

static void give_turn(struct dispatcher *dispatcher, struct slot *slot)
{
    struct run *run = &slot->run;
    int64_t from_us = run->since_us > dispatcher->turn_us ? run->since_us : dispatcher->turn_us;
    run->is_first = true;
    run->repository.deadline_us = from_us + run->repository.timeout_us;
    if (run->repository.deadline_us < dispatcher->due_us)
        dispatcher->due_us = run->repository.deadline_us;
    begin_idling(dispatcher, slot);
}

static bool is_sent(const struct dispatcher *dispatcher, const struct slot *slot)
{
    return slot && slot->run.job && engine_has_sent(dispatcher->store->db.engine, slot->run.job);
}

/* Whether the next command's timeout starts afresh. It does not if the server was away, or had that
 * command all the while: a long batch would then wait one timeout for each of its commands. */
static bool passes_turn_on(const struct dispatcher *dispatcher, const struct slot *slot)
{
    gesta_status status = run_outcome(&slot->run)->status;
    if (status != GESTA_UNKNOWN || !slot->next)
        return status != GESTA_UNAVAILABLE;
    return slot->held_next || !is_sent(dispatcher, slot->next);
}

/* Finishing. */

static void retire(struct dispatcher *dispatcher, struct slot *slot)
{
    assert(slot->run.stage == RUN_DONE && !slot->run.fiber && !slot->is_idle);
    *(slot->previous ? &slot->previous->next : &dispatcher->first) = slot->next;
    *(slot->next ? &slot->next->previous : &dispatcher->last) = slot->previous;
    if (dispatcher->front == slot)
        dispatcher->front = slot->next;
    if (dispatcher->next_to_start == slot)
        dispatcher->next_to_start = slot->next;

    slot->next = NULL;
    *(dispatcher->done ? &dispatcher->last_done->next : &dispatcher->done) = slot;
    dispatcher->last_done = slot;
}

static void retire_in_order(struct dispatcher *dispatcher)
{
    int64_t now_us = 0;
    while (dispatcher->first && dispatcher->first->run.stage == RUN_DONE) {
        if (!now_us)
            now_us = time_monotonic_us();
        if (passes_turn_on(dispatcher, dispatcher->first))
            dispatcher->turn_us = now_us;
        retire(dispatcher, dispatcher->first);
        dispatcher->window++;
    }
    if (dispatcher->first && !dispatcher->first->run.is_first)
        give_turn(dispatcher, dispatcher->first);
}

/* Running. */

static bool is_essential(const struct dispatcher *dispatcher, const struct slot *slot)
{
    return slot == (dispatcher->ordered ? dispatcher->front : dispatcher->first);
}

static bool lend_fiber(struct dispatcher *dispatcher, struct slot *slot)
{
    bool essential = is_essential(dispatcher, slot);
    if (!essential && dispatcher->suspended >= MAX_SUSPENDED)
        return false;

    slot->run.fiber = dispatcher->spare_fiber;
    dispatcher->spare_fiber = NULL;
    if (!slot->run.fiber)
        slot->run.fiber = fiber_pool_take(&dispatcher->store->fibers, essential);
    if (slot->run.fiber)
        dispatcher->suspended++;
    return slot->run.fiber;
}

static void reclaim_fiber(struct dispatcher *dispatcher, struct run *run)
{
    if (dispatcher->spare_fiber)
        fiber_pool_put(&dispatcher->store->fibers, run->fiber);
    else
        dispatcher->spare_fiber = run->fiber;
    run->fiber = NULL;
    dispatcher->suspended--;
}

static void end_commit(struct dispatcher *dispatcher, const struct slot *slot)
{
    dispatcher->committing--;
    dispatcher->committing_bytes -= slot->bytes;
}

/* Does the books after a call on a run. */
static void follow_up(struct dispatcher *dispatcher, struct slot *slot)
{
    struct run *run = &slot->run;
    engine_wake(dispatcher->store->db.engine, run->wake);
    run->wake = false;
    if (run->fiber && run->attempt != ATTEMPT_SUSPENDED)
        reclaim_fiber(dispatcher, run);

    dispatcher->bytes -= slot->bytes;
    slot->bytes = run_trim(run);
    dispatcher->bytes += slot->bytes;
    if (run->stage == RUN_COMMITTING) {
        dispatcher->committing++;
        dispatcher->committing_bytes += slot->bytes;
    }

    begin_idling(dispatcher, slot);
    if (run->stage == RUN_DONE && !dispatcher->ordered)
        retire(dispatcher, slot);
}

/* Gives a READY command the thread. False if it must wait for a fiber. */
static bool step(struct dispatcher *dispatcher, struct slot *slot)
{
    struct run *run = &slot->run;
    bool has_fiber = run->fiber || lend_fiber(dispatcher, slot);
    if (!has_fiber && !is_essential(dispatcher, slot))
        return false;

    bool is_ahead = dispatcher->ordered && slot != dispatcher->front;
    assert(!dispatcher->is_broken);
    int64_t began_us = begin_work(dispatcher, slot);
    if (has_fiber) {
        run_step(run, is_ahead);
    } else {
        gesta_error error;
        error_no_memory(&error);
        run_abort(run, &error);
    }
    end_work(dispatcher, began_us);
    follow_up(dispatcher, slot);
    return true;
}

/* Attempts that are under way may hold all the memory themselves, so only commits hold them up. */
static bool may_step(const struct dispatcher *dispatcher, const struct slot *slot)
{
    if (!slot || dispatcher->is_broken)
        return false;
    if (slot == dispatcher->first)
        return true;
    if (dispatcher->ordered && slot->number - dispatcher->first->number >= dispatcher->window)
        return false;
    bool is_under_way = slot->run.attempt != ATTEMPT_NONE;
    return (is_under_way ? dispatcher->committing_bytes : dispatcher->bytes) < MAX_BYTES;
}

/* Work done behind a break is wasted, so the window follows how far it got between breaks. */
static void resume_sequence(struct dispatcher *dispatcher)
{
    sequence_resume(dispatcher->store->db.engine, &dispatcher->sequence);
    dispatcher->is_broken = false;
    dispatcher->front = dispatcher->first;

    uint64_t number = dispatcher->first ? dispatcher->first->number : dispatcher->submitted;
    dispatcher->window = SMALLEST_WINDOW + 2 * (number - dispatcher->resumed_at);
    dispatcher->resumed_at = number;
}

static void advance_front(struct dispatcher *dispatcher)
{
    retire_in_order(dispatcher);
    if (dispatcher->is_broken && !dispatcher->committing)
        resume_sequence(dispatcher);

    while (may_step(dispatcher, dispatcher->front)) {
        struct slot *slot = dispatcher->front;
        if (dispatcher->next_to_start == slot)
            dispatcher->next_to_start = slot->next;
        if (slot->run.stage == RUN_READY)
            step(dispatcher, slot);
        if (slot->run.stage == RUN_FETCHING)
            break;

        assert(slot->run.stage != RUN_READY);
        dispatcher->front = slot->next;
        retire_in_order(dispatcher);
    }
}

/* Gives the thread to all that may have it. */
static void advance(struct dispatcher *dispatcher)
{
    if (dispatcher->ordered)
        advance_front(dispatcher);

    while (may_step(dispatcher, dispatcher->next_to_start)) {
        struct slot *slot = dispatcher->next_to_start;
        struct slot *next = slot->next;
        if (slot->run.stage == RUN_DONE && !dispatcher->ordered)
            retire(dispatcher, slot); /* it was not fit to run */
        else if (slot->run.stage == RUN_READY && !step(dispatcher, slot))
            break;
        dispatcher->next_to_start = next;
    }
}

/* Steps a command that its answer has made READY, unless that is for advance() to do. */
static void go_on(struct dispatcher *dispatcher, struct slot *slot)
{
    if (dispatcher->ordered) {
        if (slot != dispatcher->front && !dispatcher->is_broken && dispatcher->bytes < MAX_BYTES)
            step(dispatcher, slot);
    } else if (!may_step(dispatcher, slot) || !step(dispatcher, slot)) {
        if (!dispatcher->next_to_start || slot->number < dispatcher->next_to_start->number)
            dispatcher->next_to_start = slot;
    }
}

static void receive(struct dispatcher *dispatcher, struct job *job)
{
    struct slot *slot = job->owner;
    struct run *run = &slot->run;
    bool is_commit = run->stage == RUN_COMMITTING;
    bool must_go_again = job->verdict == VERDICT_STALE || job->verdict == VERDICT_REQUEUED;
    if (is_commit)
        end_commit(dispatcher, slot);
    if (must_go_again && dispatcher->ordered)
        dispatcher->is_broken = true;
    if (run->is_first && job->answered_us && (!is_commit || must_go_again))
        run->repository.deadline_us += time_monotonic_us() - job->answered_us;

    int64_t began_us = begin_work(dispatcher, slot);
    run_receive(run);
    end_work(dispatcher, began_us);
    follow_up(dispatcher, slot);
    if (run->stage == RUN_READY)
        go_on(dispatcher, slot);
}

/* Expiring. */

/* Gives a command up, unless its job may yet arrive. */
static void expire(struct dispatcher *dispatcher, struct slot *slot, int64_t now_us)
{
    struct run *run = &slot->run;
    struct engine *engine = dispatcher->store->db.engine;
    int64_t grace_us = run->repository.deadline_us + RECALL_GRACE_US;
    slot->held_next = !is_sent(dispatcher, slot->next); /* the recall lets it go */

    gesta_error error;
    gesta_status status =
        run->job ? engine_recall(engine, run->job, &error) : engine_explain(engine, &error);
    if (status == GESTA_PENDING && now_us >= grace_us)
        status = engine_recall(engine, run->job, &error);
    if (status == GESTA_PENDING) {
        slot->grace_us = now_us < grace_us ? grace_us : now_us + MOMENT_US;
        return;
    }

    if (run->stage == RUN_COMMITTING)
        end_commit(dispatcher, slot);
    int64_t began_us = begin_work(dispatcher, slot);
    run_abort(run, &error);
    end_work(dispatcher, began_us);
    follow_up(dispatcher, slot);
}

static int64_t due_us_of(const struct dispatcher *dispatcher, const struct slot *slot)
{
    int64_t deadline_us = slot->run.repository.deadline_us;
    if (slot->is_idle)
        deadline_us += dispatcher->busy_us - slot->idle_since_us;
    return slot->grace_us > deadline_us ? slot->grace_us : deadline_us;
}

static void expire_all(struct dispatcher *dispatcher, int64_t now_us)
{
    dispatcher->due_us = INT64_MAX;
    struct slot *next = NULL;
    for (struct slot *slot = dispatcher->first; slot && slot->run.is_first; slot = next) {
        next = slot->next;
        if (slot->run.stage != RUN_DONE && now_us >= due_us_of(dispatcher, slot))
            expire(dispatcher, slot, now_us);
        if (slot->run.stage != RUN_DONE && due_us_of(dispatcher, slot) < dispatcher->due_us)
            dispatcher->due_us = due_us_of(dispatcher, slot);
    }
}

/* Commands in, results out. */

static void end(struct dispatcher *dispatcher, struct slot *slot, gesta_value *reply,
                gesta_error *error)
{
    dispatcher->bytes -= slot->bytes;
    run_end(&slot->run, reply, error);
    gesta_value_free(slot->copy);
    free(slot->metadata);
    slot->next = dispatcher->spare_slots;
    dispatcher->spare_slots = slot;
}

static bool keep_copies(struct slot *slot)
{
    struct run *run = &slot->run;
    if (run->metadata && !run->own_metadata) {
        run->metadata = slot->metadata = strdup(run->metadata);
        if (!slot->metadata)
            return false;
    }
    if (value_clone(run->command, true, &slot->copy, NULL))
        return false;
    run->command = run->repository.preconditions.command = slot->copy;
    return true;
}

static struct slot *new_slot(struct dispatcher *dispatcher)
{
    struct slot *slot = dispatcher->spare_slots;
    if (slot)
        dispatcher->spare_slots = slot->next;
    else
        slot = malloc(sizeof *slot);
    if (slot)
        memset(&slot->next, 0, sizeof *slot - offsetof(struct slot, next));
    return slot;
}

bool dispatcher_submit(struct dispatcher *dispatcher, gesta_value command, const gesta_call *call,
                       size_t place, int64_t since_us, void *tag)
{
    struct slot *slot = new_slot(dispatcher);
    if (!slot)
        return false;
    struct run *run = &slot->run;
    run_init(run, dispatcher->store, command, call, place);

    gesta_error misuse;
    if (run->stage == RUN_READY && store_refuse_transaction(call, "a batch or a queue", &misuse))
        run_abort(run, &misuse);
    if (run->stage == RUN_READY && !place && !keep_copies(slot)) {
        end(dispatcher, slot, NULL, NULL);
        return false;
    }
    run->completions = &dispatcher->completions;
    run->sequence = dispatcher->ordered ? &dispatcher->sequence : NULL;
    run->since_us = since_us;

    slot->tag = tag;
    slot->number = dispatcher->submitted++;
    slot->previous = dispatcher->last;
    *(dispatcher->last ? &dispatcher->last->next : &dispatcher->first) = slot;
    dispatcher->last = slot;
    dispatcher->count++;

    if (!dispatcher->next_to_start)
        dispatcher->next_to_start = slot;
    if (!dispatcher->ordered)
        give_turn(dispatcher, slot);
    else if (!dispatcher->front)
        dispatcher->front = slot;
    advance(dispatcher);
    return true;
}

/* Takes what has arrived, waiting for it if asked, and ends the commands whose time is up. */
static void drain(struct dispatcher *dispatcher, bool wait)
{
    struct job *job = completions_take(&dispatcher->completions, wait ? dispatcher->due_us : 0);
    while (job) {
        struct job *next = job->next;
        receive(dispatcher, job);
        job = next;
    }

    int64_t now_us = time_monotonic_us();
    if (now_us >= dispatcher->due_us)
        expire_all(dispatcher, now_us);
    advance(dispatcher);
}

bool dispatcher_next(struct dispatcher *dispatcher, bool wait, gesta_result *result)
{
    if (!dispatcher->done)
        drain(dispatcher, false);
    while (wait && !dispatcher->done && dispatcher->count)
        drain(dispatcher, true);

    struct slot *slot = dispatcher->done;
    if (!slot)
        return false;
    dispatcher->done = slot->next;
    dispatcher->count--;
    result->tag = slot->tag;
    end(dispatcher, slot, &result->reply, &result->error);
    return true;
}
