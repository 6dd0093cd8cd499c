/* One command on its way, as a state machine that its caller drives:
 *
 *     READY -> FETCHING -> READY -> COMMITTING -> DONE        stale -> FETCHING
 *
 * While it is FETCHING or COMMITTING its job is with the engine and will come to its inbox. */
#ifndef HANDLERS_COMMAND_RUN_H
#define HANDLERS_COMMAND_RUN_H

#include "handlers/store/loader.h"

enum run_stage {
    RUN_READY,
    RUN_FETCHING,
    RUN_COMMITTING,
    RUN_DONE
};

struct run {
    /* The caller's to set, after run_init(). */
    struct completion_queue *completions;
    struct ordered_sequence *sequence;
    int64_t since_us; /* when it was submitted; left at 0, it is not counted */
    int64_t deadline_us;
    bool is_first; /* no earlier command is unfinished, so what it fetches now is not outdated */

    enum run_stage stage;
    struct job *job;
    bool wake; /* what engine_submit() said of the job */

    gesta_store *store;
    const struct command *handler;
    gesta_value command;
    const char *metadata;
    char *traced; /* its own metadata, if the call has a trace to add */
    struct preconditions preconditions;
    gesta_failures *failures;
    int64_t timeout_us;
    gesta_time now;
    gesta_id seed; /* of new ids; nil until one is needed */
    unsigned conflicts;
    int64_t ended_us; /* or 0 */
    struct loader loader;
    unsigned trusted_round;
    bool unverified;  /* the attempt has read something that the server must confirm */
    uint64_t *chains; /* by entry: the pending chain that it read or joined, or 0 */
    size_t chain_count;

    gesta_unit unit; /* the latest attempt; once DONE, its `error` and `reply` are the result */
    _Alignas(16) char memory[2048]; /* where its arena starts */
};

/* Borrows the command and the metadata. A command that is not fit to run is DONE at once.
 * `place` is 0, or its place in a batch from 1. */
void run_init(struct run *run, gesta_store *store, gesta_value command, const gesta_call *call,
              size_t place);

/* Hands over the result of a run that is DONE, and frees it. `reply` may be NULL. */
gesta_status run_end(struct run *run, gesta_value *reply, gesta_error *error);

/* Runs the handler of a run that is READY. A scout goes no further than to fetch what it needs. */
void run_attempt(struct run *run, bool scout);

/* Frees what the run no longer needs, and gives roughly the bytes that it still holds. */
size_t run_trim(struct run *run);

/* Takes the answer to its job. */
void run_receive(struct run *run);

/* Ends a run with this failure. Its job, if it had one, is gone. */
void run_abort(struct run *run, const gesta_error *error);

#endif
