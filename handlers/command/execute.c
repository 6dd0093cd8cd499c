#include "handlers/command/execute.h"

#include "domain/base/clock.h"

gesta_status execute_with(gesta_store *store, gesta_value command, const gesta_call *call,
                          struct committer committer, gesta_value *reply, gesta_error *error)
{
    struct completion_queue completions;
    engine_open_completions(store->db.engine, &completions, true, -1);

    struct run run;
    struct repository *repository = &run.repository;
    run_init(&run, store, command, call, 0);
    run.completions = &completions;
    run.is_blocking = run.is_first = true;
    run.since_us = time_monotonic_us();
    repository->deadline_us = run.since_us + repository->timeout_us;

    /* A pending state is safe to build on only for a commit that queues up behind its writer. */
    run.committer = committer;
    repository->is_optimistic = !committer.commit;
    if (committer.preconditions)
        repository->preconditions = *committer.preconditions;

    while (run.stage != RUN_DONE) {
        gesta_error failure;
        if (!run.job)
            run_step(&run, false);
        else if (engine_await(store->db.engine, run.job, run.wake, repository->deadline_us,
                              &failure))
            run_abort(&run, &failure);
        else
            run_receive(&run);
    }
    return run_end(&run, reply, error);
}

static gesta_status commit_in_transaction(struct repository *repository, void *context)
{
    (void)context;
    return repository_commit(repository);
}

gesta_status gesta_execute(gesta_store *store, gesta_value command, const gesta_call *call,
                           gesta_value *reply, gesta_error *error)
{
    struct committer committer = {0};
    if (call && call->transaction)
        committer.commit = commit_in_transaction;
    return execute_with(store, command, call, committer, reply, error);
}
