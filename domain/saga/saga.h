/* Sagas. Each instance is an aggregate whose events record how far its steps have got. It drives
 * itself by sending tasks, which are scheduled commands: to run a step, to compensate it, or to
 * time it out.
 *
 * The scheduler calls saga_perform() for a task. If that fails to commit, or if the step runs in
 * another store, it calls saga_report() with the outcome in a unit of its own. */
#ifndef DOMAIN_SAGA_SAGA_H
#define DOMAIN_SAGA_SAGA_H

#include "domain/unit/unit.h"

#include <gesta/saga.h>

enum {
    LAST_QUEUE = 4
};

/* The scheduler's queue for a step's tasks. It is 0 in the saga's own store. Each other store has
 * its own, from 1 in the order of wiring, and the last one takes all further stores. */
uint32_t saga_queue(const gesta_domain *domain, const gesta_step *step);

enum task_action {
    TASK_RUN,
    TASK_COMPENSATE,
    TASK_TIME_OUT
};

struct saga_task {
    gesta_id saga;
    const char *step;
    enum task_action action;
    uint32_t attempt; /* from 1 */
};

enum step_phase {
    STEP_IDLE,
    STEP_RUNNING,
    STEP_AWAITING, /* it has run, and waits for its signal */
    STEP_DONE,
    STEP_FAILED,    /* with no effect, so there is nothing to compensate */
    STEP_ABANDONED, /* it ran, but its signal failed or never came; it is compensated */
    STEP_COMPENSATING,
    STEP_STUCK, /* its compensation has used up its attempts */
    STEP_COMPENSATED
};

struct step_state {
    const char *name;
    enum step_phase phase;
    bool signalled;
    const char *signalled_failure;
};

struct saga_state {
    const char *data; /* JSON, or NULL before the start */
    const char *failure;
    bool ended;
    struct step_state *steps;
    size_t step_count;
};

/* The events. */
struct saga_started {
    gesta_json data;
};
struct step_changed {
    const char *step;
    enum step_phase phase;
    const char *failure; /* that fails the saga */
    const char *message;
};
struct step_signalled {
    const char *step, *failure;
};
struct saga_ended {
    bool completed;
};
extern const gesta_type saga_started_type, step_changed_type, step_signalled_type, saga_ended_type;

/* NULL if there is none. */
const gesta_step *saga_step_named(const struct saga *saga, const char *name);

struct step_state saga_step_state(const struct saga_state *state, const char *name);
gesta_saga_phase saga_phase(const struct saga_state *state);

/* Whether the task still has something to do. */
bool saga_awaits_task(const struct saga_state *state, const struct saga_task *task);

/* For a saga that has started. The instance lives as long as the unit and the state. */
gesta_status saga_read_instance(gesta_unit *unit, const struct saga *saga, gesta_id id,
                                const struct saga_state *state, gesta_instance *instance);

/* Calls the task's handler, and drops its reply. */
gesta_status saga_call_step(gesta_unit *unit, const struct saga *saga,
                            const gesta_instance *instance, const struct saga_task *task);

/* Whether the task is not to be tried again after this failure. */
bool saga_gives_up(const gesta_step *step, const struct saga_task *task, gesta_status status);

extern const gesta_error saga_timed_out;

/* Runs a task whose step is in the saga's own store, and moves the saga on, in one unit. */
gesta_status saga_perform(gesta_unit *unit, const struct saga *saga, const struct saga_task *task);

/* Moves the saga on from a task's outcome. Sets `*stuck` if the task should be kept, parked. */
gesta_status saga_report(gesta_unit *unit, const struct saga *saga, const struct saga_task *task,
                         const gesta_error *outcome, bool *stuck);

#endif
