#include "handlers/twophase/participant.h"

#include "domain/base/error.h"

#include <gesta/coordinator.h>

#include <inttypes.h>

const char *branch_sql(gesta_arena *arena, const char *verb, const gesta_store *store,
                       struct global_transaction global)
{
    return arena_print(arena, "%s 'gesta:%s:%s:%" PRId64 ":%s'", verb,
                       gesta_id_format(store->plan.store).text,
                       gesta_id_format(global.decider->plan.store).text, global.fence,
                       gesta_id_format(global.id).text);
}

struct job *branch_ending(const gesta_store *store, struct global_transaction global, bool commits)
{
    struct job *job = job_new(&call_operation);
    if (job) {
        call_of(job)->statement.sql = branch_sql(
            &job->arena, commits ? "COMMIT PREPARED" : "ROLLBACK PREPARED", store, global);
        call_of(job)->is_bare = true;
    }
    return job;
}

/* One that is not there has been ended by another, who went by the same decision. */
bool branch_has_ended(const struct job *job)
{
    return job && (job->verdict == VERDICT_DONE || error_has_state(&job->error, "42704"));
}

struct job *branch_list_prepared(const gesta_store *store)
{
    struct job *job = job_new(&call_operation);
    if (job)
        statement_for_call(&job->arena, store->binding.schema,
                           (struct call){.function = "durably_in_doubt"}, &call_of(job)->statement);
    return job;
}

bool branch_is_listed(const struct job *roll_call, struct global_transaction global)
{
    for (int row = 0; row < row_count(roll_call->rows); row++)
        if (gesta_id_equal(column_id(roll_call->rows, row, BRANCH_ID), global.id))
            return true;
    return false;
}

gesta_status branch_not_shown(const gesta_error *cause, gesta_error *error)
{
    if (!error_copy(error, cause))
        error_set(error, GESTA_BUSY, "a share is still prepared");
    return error_wrap(error, GESTA_UNKNOWN,
                      "the commit is decided and will land in every store, but one may not show "
                      "it yet; repeat it only with its token");
}

gesta_status global_decide(struct global_transaction global, const char *participants,
                           bool unless_alive, int64_t deadline_us, enum decision *decision,
                           gesta_error *error)
{
    struct job *answer = NULL;
    gesta_status status = store_call(global.decider,
                                     CALL("decide_transaction", gesta_id_format(global.id).text,
                                          participants, unless_alive ? NUMBER(global.fence) : NULL),
                                     deadline_us, &answer, error);
    *decision = DECISION_NONE;
    if (!status && column_bytes(answer->rows, 0, 0).data)
        *decision = column_bool(answer->rows, 0, 0) ? DECISION_COMMIT : DECISION_ABORT;
    job_free(answer);
    return status;
}

const char *json_of_stores(gesta_arena *arena, gesta_store *const *stores, size_t count)
{
    gesta_id ids[GESTA_MAX_STORES];
    for (size_t i = 0; i < count; i++)
        ids[i] = stores[i]->plan.store;
    return json_of_ids(arena, ids, count);
}
