#include "handlers/command/dispatcher.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/value.h"

#include <stdlib.h>

enum {
    SHORTEST_REACH = 8,
    FIRST_REACH = 1024,
    MOST_BYTES = 12 << 20, /* beyond which no further run is started */
    MOMENT_US = 1000
};

struct slot {
    struct run run; /* first, so that a job's owner is its ticket */
    struct slot *next, *previous;
    uint64_t number;
    size_t bytes;
    int64_t grace_us; /* until when its recalled job may yet arrive */
    bool held_next;   /* the next had not been sent when this one was given up */
    void *tag;
    gesta_value copy;
    char *metadata;
};

void dispatcher_init(struct dispatcher *dispatcher, gesta_store *store, bool ordered, int fd)
{
    *dispatcher = (struct dispatcher){
        .store = store, .ordered = ordered, .due_us = INT64_MAX, .reach = FIRST_REACH};
    engine_open_completions(store->engine, &dispatcher->completions, false, fd);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    while (dispatcher->spare) {
        struct slot *slot = dispatcher->spare;
        dispatcher->spare = slot->next;
        free(slot);
    }
}

static void set_deadline(struct dispatcher *dispatcher, struct slot *slot, int64_t deadline_us)
{
    slot->run.deadline_us = deadline_us;
    if (deadline_us < dispatcher->due_us)
        dispatcher->due_us = deadline_us;
}

static void give_turn(struct dispatcher *dispatcher, struct slot *slot)
{
    slot->run.is_first = true;
    int64_t from_us =
        slot->run.since_us > dispatcher->turn_us ? slot->run.since_us : dispatcher->turn_us;
    set_deadline(dispatcher, slot, from_us + slot->run.timeout_us);
}

static void retire(struct dispatcher *dispatcher, struct slot *slot)
{
    *(slot->previous ? &slot->previous->next : &dispatcher->first) = slot->next;
    *(slot->next ? &slot->next->previous : &dispatcher->last) = slot->previous;
    if (dispatcher->front == slot)
        dispatcher->front = slot->next;
    if (dispatcher->unstarted == slot)
        dispatcher->unstarted = slot->next;
    slot->next = NULL;
    *(dispatcher->done ? &dispatcher->last_done->next : &dispatcher->done) = slot;
    dispatcher->last_done = slot;
}

static bool is_sent(const struct dispatcher *dispatcher, const struct slot *slot)
{
    return slot && slot->run.job && engine_has_sent(dispatcher->store->engine, slot->run.job);
}

/* Time spent on a server that is away counts against those that wait too, as does time that they
 * spent on the server themselves: else a long batch would wait one timeout for each command. */
static bool passes_turn_on(const struct dispatcher *dispatcher, const struct slot *slot)
{
    gesta_status status = slot->run.unit.error.status;
    if (status != GESTA_UNKNOWN || !slot->next)
        return status != GESTA_UNAVAILABLE;
    return slot->held_next || !is_sent(dispatcher, slot->next);
}

static void retire_in_order(struct dispatcher *dispatcher)
{
    int64_t now_us = 0;
    while (dispatcher->first && dispatcher->first->run.stage == RUN_DONE) {
        now_us = now_us ? now_us : time_monotonic_us();
        if (passes_turn_on(dispatcher, dispatcher->first))
            dispatcher->turn_us = now_us;
        retire(dispatcher, dispatcher->first);
        dispatcher->reach++;
    }
    if (dispatcher->first && !dispatcher->first->run.is_first)
        give_turn(dispatcher, dispatcher->first);
}

/* Follows up on whatever a run has just done. */
static void note(struct dispatcher *dispatcher, struct slot *slot)
{
    struct run *run = &slot->run;
    engine_wake(dispatcher->store->engine, run->wake);
    run->wake = false;
    dispatcher->committing += run->stage == RUN_COMMITTING;
    dispatcher->bytes -= slot->bytes;
    dispatcher->bytes += slot->bytes = run_trim(run);
    if (run->stage == RUN_DONE && !dispatcher->ordered)
        retire(dispatcher, slot);
}

static void attempt(struct dispatcher *dispatcher, struct slot *slot, bool scout)
{
    struct run *run = &slot->run;
    if (run->stage == RUN_READY)
        run_attempt(run, scout);
    note(dispatcher, slot);
}

static bool in_reach(const struct dispatcher *dispatcher, const struct slot *slot)
{
    return slot && (slot == dispatcher->first ||
                    (dispatcher->bytes < MOST_BYTES &&
                     (!dispatcher->ordered ||
                      slot->number - dispatcher->first->number < dispatcher->reach)));
}

/* Work done behind a break is wasted, so the reach follows how far the line got between breaks. */
static void mend(struct dispatcher *dispatcher)
{
    sequence_resume(dispatcher->store->engine, &dispatcher->sequence);
    dispatcher->broken = false;
    dispatcher->front = dispatcher->first;
    uint64_t number = dispatcher->first ? dispatcher->first->number : dispatcher->numbered;
    dispatcher->reach = SHORTEST_REACH + 2 * (number - dispatcher->mended_at);
    dispatcher->mended_at = number;
}

static void advance_line(struct dispatcher *dispatcher)
{
    retire_in_order(dispatcher);
    if (dispatcher->broken && !dispatcher->committing)
        mend(dispatcher);
    while (!dispatcher->broken && in_reach(dispatcher, dispatcher->front)) {
        struct slot *slot = dispatcher->front;
        if (dispatcher->unstarted == slot)
            dispatcher->unstarted = slot->next;
        if (slot->run.stage == RUN_READY)
            attempt(dispatcher, slot, false);
        if (slot->run.stage == RUN_FETCHING)
            break;
        dispatcher->front = slot->next;
        retire_in_order(dispatcher);
    }
}

static void advance(struct dispatcher *dispatcher)
{
    if (dispatcher->ordered)
        advance_line(dispatcher);
    while (!dispatcher->broken && in_reach(dispatcher, dispatcher->unstarted)) {
        struct slot *slot = dispatcher->unstarted;
        dispatcher->unstarted = slot->next;
        attempt(dispatcher, slot, dispatcher->ordered);
    }
}

static void receive(struct dispatcher *dispatcher, struct job *job)
{
    struct slot *slot = job->owner;
    struct run *run = &slot->run;
    bool fetched = run->stage == RUN_FETCHING;
    dispatcher->committing -= !fetched;
    dispatcher->broken |=
        dispatcher->ordered && (job->verdict == VERDICT_STALE || job->verdict == VERDICT_REQUEUED);
    /* The time that an answer waited for a slow caller does not count against a turn. */
    if (dispatcher->ordered && run->is_first && job->answered_us)
        run->deadline_us += time_monotonic_us() - job->answered_us;
    run_receive(run);
    if (!dispatcher->ordered || (fetched && slot != dispatcher->front && !dispatcher->broken))
        attempt(dispatcher, slot, dispatcher->ordered);
    else
        note(dispatcher, slot);
}

static void expire(struct dispatcher *dispatcher, struct slot *slot, int64_t now_us)
{
    struct run *run = &slot->run;
    struct engine *engine = dispatcher->store->engine;
    gesta_error error;
    int64_t grace_us = run->deadline_us + RECALL_GRACE_US;
    slot->held_next = !is_sent(dispatcher, slot->next); /* the recall lets it go */
    gesta_status status =
        run->job ? engine_recall(engine, run->job, &error) : engine_explain(engine, &error);
    if (status == GESTA_PENDING && now_us >= grace_us)
        status = engine_recall(engine, run->job, &error);
    if (status == GESTA_PENDING) {
        slot->grace_us = now_us < grace_us ? grace_us : now_us + MOMENT_US;
        return;
    }
    dispatcher->committing -= run->stage == RUN_COMMITTING;
    run_abort(run, &error);
    note(dispatcher, slot);
}

static void expire_all(struct dispatcher *dispatcher, int64_t now_us)
{
    dispatcher->due_us = INT64_MAX;
    struct slot *next = NULL;
    for (struct slot *slot = dispatcher->first; slot && slot->run.is_first; slot = next) {
        next = slot->next;
        struct run *run = &slot->run;
        if (run->stage != RUN_DONE && now_us >= run->deadline_us && now_us >= slot->grace_us)
            expire(dispatcher, slot, now_us);
        int64_t due_us = slot->grace_us > run->deadline_us ? slot->grace_us : run->deadline_us;
        if (run->stage != RUN_DONE && due_us < dispatcher->due_us)
            dispatcher->due_us = due_us;
    }
}

static void end(struct dispatcher *dispatcher, struct slot *slot, gesta_value *reply,
                gesta_error *error)
{
    run_end(&slot->run, reply, error);
    gesta_value_free(slot->copy);
    free(slot->metadata);
    slot->next = dispatcher->spare;
    dispatcher->spare = slot;
}

static bool keep_copies(struct slot *slot)
{
    struct run *run = &slot->run;
    /* Metadata past the limit is cut just past it, and refused when the command runs. */
    if (run->metadata && !(slot->metadata = strndup(run->metadata, STORED_METADATA_BYTES + 1)))
        return false;
    run->metadata = slot->metadata;
    if (value_clone(run->command, true, &slot->copy, NULL))
        return false;
    run->command = slot->copy;
    return true;
}

bool dispatcher_submit(struct dispatcher *dispatcher, gesta_value command, const gesta_call *call,
                       size_t place, int64_t since_us, void *tag)
{
    struct slot *slot = dispatcher->spare ? dispatcher->spare : malloc(sizeof *slot);
    if (!slot)
        return false;
    dispatcher->spare = dispatcher->spare ? slot->next : NULL;
    struct run *run = &slot->run;
    run_init(run, dispatcher->store, command, call, place);
    slot->copy = (gesta_value){0};
    slot->metadata = NULL;
    if (!place && run->stage == RUN_READY && !keep_copies(slot)) {
        end(dispatcher, slot, NULL, NULL);
        return false;
    }
    run->completions = &dispatcher->completions;
    run->sequence = dispatcher->ordered ? &dispatcher->sequence : NULL;
    run->deadline_us = INT64_MAX;
    slot->number = dispatcher->numbered++;
    run->since_us = since_us;
    slot->grace_us = 0;
    slot->held_next = false;
    slot->bytes = 0;
    slot->tag = tag;
    slot->next = NULL;
    slot->previous = dispatcher->last;
    *(dispatcher->last ? &dispatcher->last->next : &dispatcher->first) = slot;
    dispatcher->last = slot;
    dispatcher->count++;

    dispatcher->unstarted = dispatcher->unstarted ? dispatcher->unstarted : slot;
    if (!dispatcher->ordered)
        give_turn(dispatcher, slot);
    else if (!dispatcher->front)
        dispatcher->front = slot;
    advance(dispatcher);
    return true;
}

/* Takes what has arrived, waiting for it if asked, and ends the runs whose time is up. */
static void drain(struct dispatcher *dispatcher, bool wait)
{
    struct job *next = NULL;
    for (struct job *job =
             completions_take(&dispatcher->completions, wait ? dispatcher->due_us : 0);
         job; job = next) {
        next = job->next;
        receive(dispatcher, job);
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
