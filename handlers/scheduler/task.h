/* A sent command or a saga's task that a worker has claimed. Each stage of it is a command of the
 * library's own, whose first statement settles the claim, so that of two workers only one commits:
 *
 *     PERFORM -> REPORT, to its saga, of a failure -> RECORD, of a failure */
#ifndef HANDLERS_SCHEDULER_TASK_H
#define HANDLERS_SCHEDULER_TASK_H

#include "domain/saga/saga.h"
#include "domain/unit/schedule.h"
#include "handlers/store/store.h"

enum task_stage {
    TASK_PERFORM,
    TASK_REPORT,
    TASK_RECORD
};

struct task {
    gesta_arena arena;
    const gesta_domain *domain;
    const struct monitor *monitor;
    gesta_id id;
    const char *type;
    uint32_t attempts;   /* that have failed */
    uint32_t unreported; /* earlier claims in a row that came to nothing */
    int64_t due_us;      /* when it first fell due, on the monotonic clock */
    gesta_call call;
    gesta_value command;
    const struct saga *saga; /* whose task it is, or NULL */
    enum task_stage stage;
    bool parks; /* its stage, if that commits */
    gesta_error outcome;
    struct exposure exposure; /* of its tries, whose data the outcome may quote */
    gesta_reason reason;      /* for the outcome to point to, if it was read from another store */
    struct internal_command internal_command;
};

/* From a row of sql/functions/scheduler/claim_commands.sql. NULL when out of memory. */
struct task *task_new(const gesta_store *store, const PGresult *rows, int row);
void task_free(struct task *task);

/* The command for its stage, to run with `claim->call`. */
static inline gesta_value task_command(struct task *task)
{
    task->internal_command.counts_as = task->stage == TASK_PERFORM ? task->command.type : NULL;
    return (gesta_value){&internal_command_type, &task->internal_command};
}

/* Takes the result of that, and tells whether there is another stage. */
bool task_advance(struct task *task, const gesta_error *result);

/* Performs a task whose step has a store of its own, which leaves the later stages. */
void task_perform_remotely(struct task *task, gesta_store *home);

#endif
