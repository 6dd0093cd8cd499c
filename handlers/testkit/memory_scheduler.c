/* A scenario's stand-in for workers: running what was sent, in the order it falls due. */
#include "handlers/testkit/memory_store.h"

#include "domain/base/error.h"
#include "domain/model/retry.h"
#include "domain/saga/saga.h"
#include "domain/unit/subject.h"

static struct send *next_due(const struct memory_store *memory_store, gesta_time until)
{
    struct send *next = NULL;
    for (size_t i = 0; i < memory_store->send_count; i++) {
        struct send *send = &memory_store->sends[i];
        if (send->type && send->at.unix_us <= until.unix_us &&
            (!next || send->at.unix_us < next->at.unix_us))
            next = send;
    }
    return next;
}

/* NULL if the task's own handler should run. */
static const gesta_error *stand_in_for(const struct memory_store *memory_store,
                                       const gesta_step *step, const struct saga_task *task)
{
    static const gesta_error success;
    for (size_t i = memory_store->stand_in_count; task->action == TASK_RUN && i-- > 0;)
        if (strcmp(memory_store->stand_ins[i].step, step->name) == 0)
            return &memory_store->stand_ins[i].outcome;
    return step->store && task->action != TASK_TIME_OUT ? &success : NULL;
}

/* False if the task is to be tried again as it is. */
static bool run_task(struct memory_store *memory_store, gesta_unit *unit, const struct saga *saga,
                     const struct saga_task *task)
{
    const gesta_error *given = stand_in_for(memory_store, saga_step_named(saga, task->step), task);
    gesta_error outcome;
    if (!given) {
        saga_perform(unit, saga, task);
        unit_finish(unit);
        if (!memory_store_commit(memory_store, unit))
            return true;
    }
    error_copy(&outcome, given ? given : &unit->error);
    unit_free(unit);
    memory_store_open_unit(memory_store, unit);
    bool stuck = false;
    bool again = is_transient(outcome.status) &&
                 saga_awaits_task(gesta_get(unit, &saga->state, task->saga), task);
    if (!again)
        saga_report(unit, saga, task, &outcome, &stuck);
    unit_finish(unit);
    memory_store_commit(memory_store, unit);
    return !again;
}

bool memory_store_run_next(struct memory_store *memory_store, gesta_time until, gesta_unit *unit)
{
    struct send *due = next_due(memory_store, until);
    if (!due)
        return false;
    size_t place = (size_t)(due - memory_store->sends);
    struct send send = *due;
    *due = (struct send){0};
    memory_store->now = send.at.unix_us > memory_store->now.unix_us ? send.at : memory_store->now;
    memory_store_open_unit(memory_store, unit);

    const gesta_domain *domain = memory_store->binding.domain;
    const struct saga *saga = domain_saga_of_task(domain, send.type);
    const gesta_type *type = saga ? &saga->task : domain_command_named(domain, send.type);
    void *data = NULL;
    if (json_decode(&memory_store->arena, type, send.command, JSON_COMMAND, &data, &unit->error))
        return true;
    if (!saga) {
        subject_open(unit, (gesta_value){type, data});
        unit_run(unit, domain_command(domain, type), (gesta_value){type, data});
        memory_store_commit(memory_store, unit);
    } else if (!run_task(memory_store, unit, saga, data)) {
        struct failed_try failed = {GESTA_BUSY, .is_saga_task = true, .overdue_ms = send.after_ms};
        int64_t pause_ms = retry_sent_command(failed).pause_ms;
        send.after_ms += pause_ms;
        send.at.unix_us += 1000 * pause_ms;
        memory_store->sends[place] = send;
    }
    return true;
}
