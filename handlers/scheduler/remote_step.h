/* Running a saga's step in another store than the saga's own. */
#ifndef HANDLERS_SCHEDULER_REMOTE_STEP_H
#define HANDLERS_SCHEDULER_REMOTE_STEP_H

#include "handlers/scheduler/task.h"

/* If the task is such a step, and its saga in `home` still waits for it: runs it there, and moves
 * the task past TASK_PERFORM. It leaves any other task as it is. */
void remote_step_perform(struct task *task, gesta_store *home);

#endif
