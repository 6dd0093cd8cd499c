#include "handlers/testkit/memory_scheduler.h"

#include "domain/base/error.h"
#include "domain/model/retry.h"
#include "domain/saga/saga.h"
#include "domain/unit/perform.h"

enum {
    MOST_RUNS = 10000,    /* in one passing of time, not counting retries */
    TRIES_IN_A_ROW = 1000 /* after these, work that keeps failing waits until the time has passed */
};

static const gesta_time PARKED = {INT64_MAX};

struct task {
    gesta_value command;
    const struct saga *saga; /* whose task the command is, or NULL */
    gesta_error outcome;     /* of the saga's step */
    bool is_unreported;      /* that outcome is transient, so the saga is not told */
};

static void run_command(gesta_unit *unit, void *context)
{
    const struct task *task = context;
    send_perform(unit, task->command, &(struct stored_reply){0});
    unit_finish(unit);
}

static void run_step(gesta_unit *unit, void *context)
{
    const struct task *task = context;
    saga_perform(unit, task->saga, task->command.data);
    unit_finish(unit);
}

static void report_step(gesta_unit *unit, void *context)
{
    struct task *task = context;
    const struct saga_task *step = task->command.data;
    task->is_unreported = is_transient(task->outcome.status) &&
                          saga_awaits_task(gesta_get(unit, &task->saga->state, step->saga), step);

    bool is_stuck = false;
    if (!task->is_unreported)
        saga_report(unit, task->saga, step, &task->outcome, &is_stuck);
    unit_finish(unit);
}

/* NULL if the step's own handler should run. */
static const gesta_error *stand_in_for(const struct memory_scheduler *scheduler,
                                       const struct task *task)
{
    static const gesta_error success;
    const struct saga_task *step = task->command.data;
    for (size_t i = scheduler->stand_in_count; step->action == TASK_RUN && i-- > 0;)
        if (strcmp(scheduler->stand_ins[i].step, step->step) == 0)
            return &scheduler->stand_ins[i].outcome;

    bool is_remote = saga_step_named(task->saga, step->step)->store;
    return is_remote && step->action != TASK_TIME_OUT ? &success : NULL;
}

/* Gives the failure that the saga has not been told of, if any. The unit is the last that ran. */
static gesta_status perform_step(const struct memory_scheduler *scheduler, struct task *task,
                                 struct memory_work work, gesta_unit *unit)
{
    const gesta_error *stand_in = stand_in_for(scheduler, task);
    if (stand_in) {
        error_copy(&task->outcome, stand_in);
    } else {
        work.run = run_step;
        if (!memory_store_run(scheduler->store, work, unit) || scheduler->store->fault.status)
            return GESTA_OK;
        error_copy(&task->outcome, &unit->error);
        unit_free(unit);
    }

    work.run = report_step;
    gesta_status status = memory_store_run(scheduler->store, work, unit);
    return task->is_unreported ? task->outcome.status : status;
}

/* Gives the status of the try. */
static gesta_status perform(const struct memory_scheduler *scheduler,
                            const struct memory_send *sent, struct task *task)
{
    struct memory_work work = {sent->send.type, sent->send.metadata.text, run_command, task};
    gesta_unit unit;
    gesta_status status = task->saga ? perform_step(scheduler, task, work, &unit)
                                     : memory_store_run(scheduler->store, work, &unit);

    bool fails_as_before = status && status == sent->status;
    if (!fails_as_before)
        scheduler->observer.observe(scheduler->observer.context, &unit);
    unit_free(&unit);
    return status;
}

/* Gives what is left of the command after a failed try. */
static struct memory_send retry_later(struct memory_send sent, struct failed_try failed,
                                      gesta_time now, gesta_time until)
{
    failed.attempts = sent.attempts;
    failed.overdue_ms = (now.unix_us - sent.due_at.unix_us) / 1000;
    struct retry retry = retry_sent_command(failed);
    if (retry.action == RETRY_REFUSED)
        return (struct memory_send){0};

    sent.attempts = retry.attempts;
    sent.status = failed.status;
    sent.tries++;
    sent.try_at.unix_us = now.unix_us + 1000 * retry.pause_ms;
    if (retry.action == RETRY_PARK)
        sent.try_at = PARKED;
    else if (sent.tries % TRIES_IN_A_ROW == 0 && sent.try_at.unix_us <= until.unix_us)
        sent.try_at.unix_us = until.unix_us + 1;
    return sent;
}

/* The command is out of the list while it runs, as it is done by the time that its own commit
 * sends or cancels one of its name. */
static void run_sent(const struct memory_scheduler *scheduler, size_t place, gesta_time until)
{
    struct memory_store *store = scheduler->store;
    struct memory_send sent = store->sends[place];
    store->sends[place] = (struct memory_send){0};
    if (sent.try_at.unix_us > store->now.unix_us)
        store->now = sent.try_at;

    const gesta_domain *domain = store->binding.domain;
    struct task task = {.saga = domain_saga_of_task(domain, sent.send.type)};
    const gesta_type *type =
        task.saga ? &task.saga->task : domain_command_named(domain, sent.send.type);
    gesta_arena arena = {0};
    void *data = NULL;
    if (!json_decode(&arena, type, sent.send.command, JSON_COMMAND, &data, &store->fault)) {
        task.command = (gesta_value){type, data};
        struct failed_try failed = {perform(scheduler, &sent, &task), .is_saga_task = task.saga};
        if (failed.status)
            store->sends[place] = retry_later(sent, failed, store->now, until);
    }
    arena_free(&arena);
}

/* NULL if none is due by then. */
static const struct memory_send *next_due(const struct memory_store *store, gesta_time until)
{
    const struct memory_send *next = NULL;
    for (size_t i = 0; i < store->send_count; i++) {
        const struct memory_send *sent = &store->sends[i];
        bool is_due = sent->send.type && sent->try_at.unix_us <= until.unix_us;
        if (is_due && (!next || sent->try_at.unix_us < next->try_at.unix_us))
            next = sent;
    }
    return next;
}

void memory_scheduler_run(struct memory_scheduler *scheduler, gesta_time until)
{
    struct memory_store *store = scheduler->store;
    size_t runs = 0;
    while (!memory_store_check(store)) {
        const struct memory_send *next = next_due(store, until);
        if (!next)
            break;

        if (!next->tries)
            runs++;
        if (runs > MOST_RUNS)
            error_set(&store->fault, GESTA_MISUSE,
                      "over %d sent commands and steps fell due; let less time pass", MOST_RUNS);
        else
            run_sent(scheduler, (size_t)(next - store->sends), until);
    }
    store->now = until;
}
