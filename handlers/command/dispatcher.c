#include "handlers/command/dispatcher.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "domain/type/value.h"

#include <stdlib.h>

enum {
    SHORTEST_REACH = 8,
    FIRST_REACH = 1024,
    MOST_BYTES = 12 << 20, /* beyond which no further run is started */
    MOMENT_US = 1000
};

struct ticket {
    struct run run; /* first, so that a job's owner is its ticket */
    struct ticket *next, *previous;
    uint64_t number;
    size_t bytes;
    int64_t grace_us; /* until when its recalled job may yet arrive */
    bool held_next;   /* the next had not been sent when this one was given up */
    void *tag;
    gesta_value copy;
    char *metadata;
};

void port_init(struct port *port, gesta_store *store, bool ordered, int fd)
{
    *port = (struct port){
        .store = store, .ordered = ordered, .due_us = INT64_MAX, .reach = FIRST_REACH};
    engine_open_inbox(store->engine, &port->inbox, false, fd);
}

void port_free(struct port *port)
{
    while (port->spare) {
        struct ticket *ticket = port->spare;
        port->spare = ticket->next;
        free(ticket);
    }
}

static void set_deadline(struct port *port, struct ticket *ticket, int64_t deadline_us)
{
    ticket->run.deadline_us = deadline_us;
    if (deadline_us < port->due_us)
        port->due_us = deadline_us;
}

static void give_turn(struct port *port, struct ticket *ticket)
{
    ticket->run.is_first = true;
    int64_t from_us = ticket->run.since_us > port->turn_us ? ticket->run.since_us : port->turn_us;
    set_deadline(port, ticket, from_us + ticket->run.timeout_us);
}

static void retire(struct port *port, struct ticket *ticket)
{
    *(ticket->previous ? &ticket->previous->next : &port->first) = ticket->next;
    *(ticket->next ? &ticket->next->previous : &port->last) = ticket->previous;
    if (port->front == ticket)
        port->front = ticket->next;
    if (port->unstarted == ticket)
        port->unstarted = ticket->next;
    ticket->next = NULL;
    *(port->done ? &port->last_done->next : &port->done) = ticket;
    port->last_done = ticket;
}

static bool is_sent(const struct port *port, const struct ticket *ticket)
{
    return ticket && ticket->run.job && engine_has_sent(port->store->engine, ticket->run.job);
}

/* Time spent on a server that is away counts against those that wait too, as does time that they
 * spent on the server themselves: else a long batch would wait one timeout for each command. */
static bool passes_turn_on(const struct port *port, const struct ticket *ticket)
{
    gesta_status status = ticket->run.unit.error.status;
    if (status != GESTA_UNKNOWN || !ticket->next)
        return status != GESTA_UNAVAILABLE;
    return ticket->held_next || !is_sent(port, ticket->next);
}

static void retire_in_order(struct port *port)
{
    int64_t now_us = 0;
    while (port->first && port->first->run.stage == RUN_DONE) {
        now_us = now_us ? now_us : time_monotonic_us();
        if (passes_turn_on(port, port->first))
            port->turn_us = now_us;
        retire(port, port->first);
        port->reach++;
    }
    if (port->first && !port->first->run.is_first)
        give_turn(port, port->first);
}

/* Follows up on whatever a run has just done. */
static void note(struct port *port, struct ticket *ticket)
{
    struct run *run = &ticket->run;
    engine_wake(port->store->engine, run->wake);
    run->wake = false;
    port->committing += run->stage == RUN_COMMITTING;
    port->bytes -= ticket->bytes;
    port->bytes += ticket->bytes = run_trim(run);
    if (run->stage == RUN_DONE && !port->ordered)
        retire(port, ticket);
}

static void attempt(struct port *port, struct ticket *ticket, bool scout)
{
    struct run *run = &ticket->run;
    if (run->stage == RUN_READY)
        run_attempt(run, scout);
    note(port, ticket);
}

static bool in_reach(const struct port *port, const struct ticket *ticket)
{
    return ticket && (ticket == port->first ||
                      (port->bytes < MOST_BYTES &&
                       (!port->ordered || ticket->number - port->first->number < port->reach)));
}

/* Work done behind a break is wasted, so the reach follows how far the line got between breaks. */
static void mend(struct port *port)
{
    engine_mend(port->store->engine, &port->line);
    port->broken = false;
    port->front = port->first;
    uint64_t number = port->first ? port->first->number : port->numbered;
    port->reach = SHORTEST_REACH + 2 * (number - port->mended_at);
    port->mended_at = number;
}

static void advance_line(struct port *port)
{
    retire_in_order(port);
    if (port->broken && !port->committing)
        mend(port);
    while (!port->broken && in_reach(port, port->front)) {
        struct ticket *ticket = port->front;
        if (port->unstarted == ticket)
            port->unstarted = ticket->next;
        if (ticket->run.stage == RUN_READY)
            attempt(port, ticket, false);
        if (ticket->run.stage == RUN_FETCHING)
            break;
        port->front = ticket->next;
        retire_in_order(port);
    }
}

static void advance(struct port *port)
{
    if (port->ordered)
        advance_line(port);
    while (!port->broken && in_reach(port, port->unstarted)) {
        struct ticket *ticket = port->unstarted;
        port->unstarted = ticket->next;
        attempt(port, ticket, port->ordered);
    }
}

static void receive(struct port *port, struct job *job)
{
    struct ticket *ticket = job->owner;
    struct run *run = &ticket->run;
    bool fetched = run->stage == RUN_FETCHING;
    port->committing -= !fetched;
    port->broken |= job->line && (job->verdict == VERDICT_STALE || job->verdict == VERDICT_BOUNCED);
    /* The time that an answer waited for a slow caller does not count against a turn. */
    if (port->ordered && run->is_first && job->answered_us)
        run->deadline_us += time_monotonic_us() - job->answered_us;
    run_receive(run);
    if (!port->ordered || (fetched && ticket != port->front && !port->broken))
        attempt(port, ticket, port->ordered);
    else
        note(port, ticket);
}

static void expire(struct port *port, struct ticket *ticket, int64_t now_us)
{
    struct run *run = &ticket->run;
    struct engine *engine = port->store->engine;
    gesta_error error;
    int64_t grace_us = run->deadline_us + RECALL_GRACE_US;
    ticket->held_next = !is_sent(port, ticket->next); /* the recall lets it go */
    gesta_status status =
        run->job ? engine_recall(engine, run->job, &error) : engine_explain(engine, &error);
    if (status == GESTA_PENDING && now_us >= grace_us)
        status = engine_recall(engine, run->job, &error);
    if (status == GESTA_PENDING) {
        ticket->grace_us = now_us < grace_us ? grace_us : now_us + MOMENT_US;
        return;
    }
    port->committing -= run->stage == RUN_COMMITTING;
    run_abort(run, &error);
    note(port, ticket);
}

static void expire_all(struct port *port, int64_t now_us)
{
    port->due_us = INT64_MAX;
    struct ticket *next = NULL;
    for (struct ticket *ticket = port->first; ticket && ticket->run.is_first; ticket = next) {
        next = ticket->next;
        struct run *run = &ticket->run;
        if (run->stage != RUN_DONE && now_us >= run->deadline_us && now_us >= ticket->grace_us)
            expire(port, ticket, now_us);
        int64_t due_us = ticket->grace_us > run->deadline_us ? ticket->grace_us : run->deadline_us;
        if (run->stage != RUN_DONE && due_us < port->due_us)
            port->due_us = due_us;
    }
}

static void end(struct port *port, struct ticket *ticket, gesta_value *reply, gesta_error *error)
{
    run_end(&ticket->run, reply, error);
    gesta_value_free(ticket->copy);
    free(ticket->metadata);
    ticket->next = port->spare;
    port->spare = ticket;
}

static bool keep_copies(struct ticket *ticket)
{
    struct run *run = &ticket->run;
    /* Metadata past the limit is cut just past it, and refused when the command runs. */
    if (run->metadata && !(ticket->metadata = strndup(run->metadata, STORED_METADATA_BYTES + 1)))
        return false;
    run->metadata = ticket->metadata;
    if (value_clone(run->command, true, &ticket->copy, NULL))
        return false;
    run->command = ticket->copy;
    return true;
}

bool port_submit(struct port *port, gesta_value command, const gesta_call *call, size_t place,
                 int64_t since_us, void *tag)
{
    struct ticket *ticket = port->spare ? port->spare : malloc(sizeof *ticket);
    if (!ticket)
        return false;
    port->spare = port->spare ? ticket->next : NULL;
    struct run *run = &ticket->run;
    run_init(run, port->store, command, call, place);
    ticket->copy = (gesta_value){0};
    ticket->metadata = NULL;
    if (!place && run->stage == RUN_READY && !keep_copies(ticket)) {
        end(port, ticket, NULL, NULL);
        return false;
    }
    run->inbox = &port->inbox;
    run->line = port->ordered ? &port->line : NULL;
    run->deadline_us = INT64_MAX;
    ticket->number = port->numbered++;
    run->since_us = since_us;
    ticket->grace_us = 0;
    ticket->held_next = false;
    ticket->bytes = 0;
    ticket->tag = tag;
    ticket->next = NULL;
    ticket->previous = port->last;
    *(port->last ? &port->last->next : &port->first) = ticket;
    port->last = ticket;
    port->count++;

    port->unstarted = port->unstarted ? port->unstarted : ticket;
    if (!port->ordered)
        give_turn(port, ticket);
    else if (!port->front)
        port->front = ticket;
    advance(port);
    return true;
}

/* Takes what has arrived, waiting for it if asked, and ends the runs whose time is up. */
static void drain(struct port *port, bool wait)
{
    struct job *next = NULL;
    for (struct job *job = inbox_take(&port->inbox, wait ? port->due_us : 0); job; job = next) {
        next = job->next;
        receive(port, job);
    }
    int64_t now_us = time_monotonic_us();
    if (now_us >= port->due_us)
        expire_all(port, now_us);
    advance(port);
}

bool port_next(struct port *port, bool wait, gesta_result *result)
{
    if (!port->done)
        drain(port, false);
    while (wait && !port->done && port->count)
        drain(port, true);
    struct ticket *ticket = port->done;
    if (!ticket)
        return false;
    port->done = ticket->next;
    port->count--;
    result->tag = ticket->tag;
    end(port, ticket, &result->reply, &result->error);
    return true;
}
