#include "lib/db/twophase.h"

#include "lib/db/call.h"
#include "lib/engine/engine.h"
#include "lib/ops/call.h"
#include "lib/ops/commit.h"

#include <inttypes.h>

/* The columns of in_doubt() and durably_in_doubt(). */
enum {
    ID,
    DECIDER,
    FENCE,
    SINCE
};

static const struct call list_call = {.function = "in_doubt"};
static const struct call durable_list_call = {.function = "durably_in_doubt"};

gesta_status db_check_prepare(const struct db *db, int64_t deadline_us, gesta_error *error)
{
    return db_call(db, (struct call){.function = "check_prepare"}, deadline_us, NULL, error);
}

/* The name has all that recovery needs to find the decision: in_doubt() takes it apart again. */
static const char *branch_sql(gesta_arena *arena, const char *verb, struct branch branch)
{
    return arena_print(arena, "%s 'gesta:%s:%s:%" PRId64 ":%s'", verb,
                       gesta_id_format(branch.store).text,
                       gesta_id_format(branch.global.decider).text, branch.global.fence,
                       gesta_id_format(branch.global.id).text);
}

void db_prepare_as(struct job *commit, struct branch branch)
{
    commit_of(commit)->prepare_sql = branch_sql(&commit->arena, "PREPARE TRANSACTION", branch);
}

struct job *db_end_branch_job(struct branch branch, bool commits, bool is_news)
{
    struct job *job = job_new(&call_operation);
    if (!job)
        return NULL;

    struct call_job *call = call_of(job);
    call->statement.sql =
        branch_sql(&job->arena, commits ? "COMMIT PREPARED" : "ROLLBACK PREPARED", branch);
    call->is_bare = true;
    call->is_news = is_news;
    return job;
}

enum branch_end db_branch_end_of(const struct job *job)
{
    if (job->verdict == VERDICT_DONE)
        return BRANCH_ENDED;
    if (error_has_state(&job->error, "42704")) /* undefined_object */
        return BRANCH_ENDED_BEFORE;
    if (error_has_state(&job->error, "55000")) /* object_not_in_prerequisite_state */
        return BRANCH_BEING_ENDED;
    return BRANCH_NOT_ENDED;
}

gesta_status db_end_branch(const struct db *db, struct branch branch, bool commits,
                           enum branch_end *end, int64_t deadline_us, gesta_error *error)
{
    if (db_check_process(db, error))
        return GESTA_MISUSE;

    struct job *job = db_end_branch_job(branch, commits, false);
    gesta_status status = engine_run(db->engine, &job, deadline_us, error);
    if (status)
        return status;

    *end = db_branch_end_of(job);
    if (*end == BRANCH_NOT_ENDED)
        error_copy(error, &job->error);
    job_free(job);
    return GESTA_OK;
}

static gesta_status list_prepared(const struct db *db, struct call call, gesta_arena *arena,
                                  struct prepared_branches *prepared, int64_t deadline_us,
                                  gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call(db, call, deadline_us, &rows, error);

    prepared->list = db_list_for_rows(arena, rows, sizeof *prepared->list, &prepared->count);
    for (int row = 0; row < (int)prepared->count; row++)
        prepared->list[row] =
            (struct prepared_branch){.global = {.id = column_id(rows, row, ID),
                                                .decider = column_id(rows, row, DECIDER),
                                                .fence = column_int8(rows, row, FENCE)},
                                     .since = column_time(rows, row, SINCE)};
    return db_finish(status, rows, arena, error);
}

gesta_status db_list_prepared(const struct db *db, gesta_arena *arena,
                              struct prepared_branches *prepared, int64_t deadline_us,
                              gesta_error *error)
{
    return list_prepared(db, list_call, arena, prepared, deadline_us, error);
}

gesta_status db_list_prepared_durably(const struct db *db, gesta_arena *arena,
                                      struct prepared_branches *prepared, int64_t deadline_us,
                                      gesta_error *error)
{
    return list_prepared(db, durable_list_call, arena, prepared, deadline_us, error);
}

struct job *db_list_prepared_durably_job(const struct db *db)
{
    return db_call_job(db, durable_list_call);
}

bool db_job_lists(const struct job *job, gesta_id transaction)
{
    for (int row = 0; row < row_count(job->rows); row++)
        if (gesta_id_equal(column_id(job->rows, row, ID), transaction))
            return true;
    return false;
}

/* `stores` is a JSON array to commit, or NULL to abort. `unless_alive` is a fence, or NULL. */
static gesta_status propose(const struct db *decider, gesta_id transaction, const char *stores,
                            const char *unless_alive, enum decision *decision, int64_t deadline_us,
                            gesta_error *error)
{
    PGresult *rows;
    gesta_status status =
        db_call(decider,
                CALL("decide_transaction", gesta_id_format(transaction).text, stores, unless_alive),
                deadline_us, &rows, error);

    *decision = DECISION_NONE;
    if (!status && column_bytes(rows, 0, 0).data)
        *decision = column_bool(rows, 0, 0) ? DECISION_COMMIT : DECISION_ABORT;
    PQclear(rows);
    return status;
}

gesta_status db_propose_commit(const struct db *decider, gesta_id transaction,
                               const gesta_id *stores, size_t count, enum decision *decision,
                               int64_t deadline_us, gesta_error *error)
{
    gesta_arena arena = {0};
    const char *json = json_of_ids(&arena, stores, count);
    *decision = DECISION_NONE;
    gesta_status status =
        json ? propose(decider, transaction, json, NULL, decision, deadline_us, error)
             : error_no_memory(error);
    arena_free(&arena);
    return status;
}

gesta_status db_propose_abort(const struct db *decider, gesta_id transaction,
                              enum decision *decision, int64_t deadline_us, gesta_error *error)
{
    return propose(decider, transaction, NULL, NULL, decision, deadline_us, error);
}

gesta_status db_propose_abort_if_dead(const struct db *decider, struct global_transaction global,
                                      enum decision *decision, int64_t deadline_us,
                                      gesta_error *error)
{
    return propose(decider, global.id, NULL, NUMBER(global.fence), decision, deadline_us, error);
}

gesta_status db_find_old_decisions(const struct db *decider, const gesta_id *stores, size_t count,
                                   gesta_arena *arena, struct old_decisions *old,
                                   int64_t deadline_us, gesta_error *error)
{
    const char *json = json_of_ids(arena, stores, count);
    if (!json)
        return error_no_memory(error);

    PGresult *rows;
    gesta_status status = db_call(decider, CALL("old_decisions", json), deadline_us, &rows, error);
    if (!status)
        old->ids = db_copy_text(arena, rows, 0, 0);
    return db_finish(status, rows, arena, error);
}

gesta_status db_sweep_decisions(const struct db *decider, struct old_decisions old,
                                const gesta_id *unfinished, size_t count, int64_t deadline_us,
                                gesta_error *error)
{
    gesta_arena scratch = {0};
    return db_call_built(decider, &scratch,
                         CALL("sweep_decisions", old.ids, json_of_ids(&scratch, unfinished, count)),
                         deadline_us, NULL, error);
}

gesta_status db_await_standbys(const struct db *db, int64_t deadline_us, gesta_error *error)
{
    return db_call(db, CALL("be_durable", "true"), deadline_us, NULL, error);
}

gesta_status db_is_format_1_token(const struct db *db, gesta_id token, bool *is_format_1,
                                  int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call(db, CALL("is_format_1_token", gesta_id_format(token).text),
                                  deadline_us, &rows, error);
    *is_format_1 = !status && column_bool(rows, 0, 0);
    PQclear(rows);
    return status;
}
