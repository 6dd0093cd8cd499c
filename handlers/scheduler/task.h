/* A task is a sent command, or a step of a saga, that this worker has claimed and is running.
 * task.c explains why it takes effect once. */
#ifndef HANDLERS_SCHEDULER_TASK_H
#define HANDLERS_SCHEDULER_TASK_H

#include "domain/saga/saga.h"
#include "domain/unit/schedule.h"
#include "handlers/store/store.h"
#include "lib/db/scheduler.h"

/* Each stage is one commit. A task ends with the first that succeeds, and never goes back. */
enum task_stage {
    TASK_PERFORM, /* run the handler, and commit its work with the outcome */
    TASK_REPORT,  /* tell the saga the outcome of a step that failed here, or ran elsewhere */
    TASK_RECORD   /* store a failure, and whether and when the command is tried again */
};

struct task {
    gesta_arena arena;
    const gesta_domain *domain;
    const struct monitor *monitor;

    /* As it was claimed. */
    gesta_id id;
    const char *type;
    gesta_value command;     /* zeros if it could not be decoded */
    const struct saga *saga; /* if `command` is a struct saga_task; else NULL */
    gesta_call call;         /* with the sender's metadata */
    uint32_t attempts;       /* that have failed */
    uint32_t lost_claims;    /* see struct claimed_command */
    int64_t due_us;          /* when it first fell due, on the monotonic clock */

    enum task_stage stage;
    struct internal_command internal_command; /* that runs the stage */
    bool parks;                               /* the stage parks the command, if it commits */
    gesta_error outcome;                      /* of the stage before */
    gesta_reason reason;      /* for the outcome to point to, if it was read from another store */
    struct exposure exposure; /* the personal data of its tries, which the outcome may quote */
};

/* NULL when out of memory. */
struct task *task_new(const gesta_store *store, const struct claimed_command *claimed);
void task_free(struct task *task);

/* The command that runs the task's stage. Execute it with `task->call`. */
gesta_value task_command(struct task *task);

/* Takes the result of that command, and tells whether there is another stage to run. */
bool task_advance(struct task *task, const gesta_error *result);

#endif
