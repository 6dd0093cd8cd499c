/* The command loop: run the handler, commit, and after a conflict run it again. A `run` is one
 * command on its way through that loop. It is a state machine, so that one thread can drive many:
 *
 *     READY  ->  COMMITTING  ->  DONE
 *     |   ^          |
 *     v   |          | stale
 *     FETCHING  <----+
 *
 * READY needs the thread: call run_step(). While it is FETCHING or COMMITTING its job is with the
 * engine: call run_receive() when that comes back, or run_abort() once it has been recalled. */
#ifndef HANDLERS_COMMAND_RUN_H
#define HANDLERS_COMMAND_RUN_H

#include "handlers/command/repository.h"
#include "lib/ops/commit.h"
#include "lib/os/fiber.h"

enum run_stage {
    RUN_READY,
    RUN_FETCHING,
    RUN_COMMITTING,
    RUN_DONE
};

/* An attempt is one call of the handler. */
enum attempt {
    ATTEMPT_NONE,
    ATTEMPT_RUNNING,
    ATTEMPT_SUSPENDED, /* in a read, on the run's fiber */
    ATTEMPT_FINISHED   /* but it has not gone to commit */
};

/* A commit that is more than one job of the engine's. It waits, and gives the unit's status. */
struct committer {
    gesta_status (*commit)(struct repository *repository, void *context);
    void *context;
    const struct preconditions *preconditions; /* in place of those that the call gives, or NULL */
};

struct run {
    struct repository repository; /* first; once DONE, its unit has the result */

    /* The driver's to set, after run_init(); so is the repository's deadline. */
    struct completion_queue *completions;
    struct ordered_sequence *sequence; /* or NULL */
    struct fiber *fiber;        /* for run_step() to run the handler on; NULL if it is blocking */
    bool is_blocking;           /* its reads wait on the thread */
    struct committer committer; /* or zeros; only if it is blocking and not optimistic */
    int64_t since_us;           /* when it was submitted; left at 0, it is not counted */
    bool is_first;              /* no command that it must follow is unfinished */

    enum run_stage stage;
    enum attempt attempt;
    struct job *job;
    bool wake; /* what engine_submit() said of the job */

    const struct command *handler;
    gesta_value command;
    const char *metadata;
    char *own_metadata; /* if the call adds to its `metadata` */
    bool is_unit_used;
    bool was_interrupted;  /* other commands may have run since the attempt began */
    bool is_round_trusted; /* the run was first when the loader last asked */
    bool is_aborted;
    unsigned conflicts;
    int64_t ended_us; /* or 0 */

    gesta_error failure;            /* if it is aborted */
    _Alignas(16) char memory[2048]; /* where the unit's arena starts */
};

static inline const gesta_error *run_outcome(const struct run *run)
{
    return &run->repository.unit.error;
}

/* Borrows the command and the metadata. A command that is not fit to run is DONE at once.
 * `place` is 0, or its place in a batch from 1. */
void run_init(struct run *run, gesta_store *store, gesta_value command, const gesta_call *call,
              size_t place);

/* Takes a READY run as far as it goes without waiting. One that `is_ahead` of its turn stops short
 * of its commit, and may stay READY. */
void run_step(struct run *run, bool is_ahead);

/* Takes the answer to its job. */
void run_receive(struct run *run);

/* Ends a run with this failure. Its job, if it had one, is gone. If its handler is suspended, the
 * read fails and the handler runs to its end. */
void run_abort(struct run *run, const gesta_error *error);

/* Frees what the run no longer needs, and gives roughly the bytes that it still holds. */
size_t run_trim(struct run *run);

/* Hands over the result of a run that is DONE, and frees it. `reply` may be NULL. */
gesta_status run_end(struct run *run, gesta_value *reply, gesta_error *error);

#endif
