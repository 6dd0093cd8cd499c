#include "lib/ops/commit_sql.h"

#include "domain/base/error.h"
#include "domain/unit/statement.h"
#include "lib/ops/erased_sql.h"
#include "lib/ops/resolve.h"
#include "lib/ops/verdict.h"
#include "lib/pg/function_call.h"

enum {
    TRIES_BEFORE_SLOW = 2
};

/* The states of failures that a new connection may cure. A prepared statement keeps the types that
 * its parameters first had, so a value may not fit one although its column has been widened. */
#define OUTDATED_STATES "0A000 42804 42883 22003 22P02 26000 25006"

/* The statements of the jobs that passed. */
struct script {
    const struct change_statement **statements;
    size_t *places; /* of their jobs */
    size_t count, jobs;
    bool is_counted; /* one must affect a given number of rows, so COMMIT must wait for that */
};

static bool add(struct batch *batch, struct script *script,
                const struct change_statement *statement, size_t place)
{
    size_t count = script->count;
    if (!ARENA_PUSH(&batch->arena, script->places, count) ||
        !ARENA_PUSH(&batch->arena, script->statements, script->count))
        return false;
    script->places[count - 1] = place;
    script->statements[count - 1] = statement;
    script->is_counted |= statement->rows >= 0;
    return true;
}

static bool write_script(struct batch *batch, bool is_callers, struct script *script)
{
    /* Not in prepare_user_sql(): commit_batch() restores these settings when it returns. */
    const char *schema = batch->plan->target->identifier;
    struct change_statement *settings = ARENA_NEW(&batch->arena, struct change_statement);
    if (!settings ||
        !statement_for_call(&batch->arena, schema,
                            CALL("extend_search_path", schema, is_callers ? NULL : "20"), settings))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct changeset *changes = &commit_of(batch->jobs[i])->changes;
        size_t count = batch->jobs[i]->verdict == VERDICT_DONE ? changes->statement_count : 0;
        if (!count)
            continue;
        if (!script->jobs && !add(batch, script, settings, i))
            return false;
        script->jobs++;
        for (size_t k = 0; k < count; k++)
            if (!add(batch, script, &changes->statements[k], i))
                return false;
    }
    if (!is_callers || !script->count)
        return true;

    /* The application's transaction goes on, and its own SQL must find what it found before. */
    struct change_statement *restore = ARENA_NEW(&batch->arena, struct change_statement);
    return restore &&
           statement_for_call(&batch->arena, schema, (struct call){.function = "restore_path"},
                              restore) &&
           add(batch, script, restore, script->places[script->count - 1]);
}

/* After a rollback all jobs go again, since even a refusal may have rested on what was undone. */
static void retry_all(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        batch->jobs[i]->verdict = VERDICT_AGAIN;
}

static void note_constraint(struct job *job, const struct round_trip *round_trip)
{
    commit_of(job)->rejection.constraint =
        *round_trip->constraint
            ? arena_text(&job->arena, round_trip->constraint, strlen(round_trip->constraint))
            : NULL;
}

/* Deals with a job whose statement failed. That is final only if it was first in its batch: else an
 * earlier job may be the cause, and it goes again alone. */
static void blame(struct batch *batch, size_t place, struct connection *connection,
                  const gesta_error *error)
{
    struct job *job = batch->jobs[place];
    retry_all(batch);
    job->max_batch_size = 1;
    int64_t not_before_us = 0;
    if (error_has_state(error, BUSY_STATES)) {
        job_fail(job, error);
        job->error.status = GESTA_BUSY;
        commit_of(job)->is_slow |=
            job->tries >= TRIES_BEFORE_SLOW || error_has_state(error, "57014");
        batch_defer(job, &not_before_us);
    } else if (!connection->is_callers && error_has_state(error, OUTDATED_STATES) &&
               !job->violations) {
        job->violations++;
        connection_close(connection);
    } else if (place == 0) {
        job_fail(job, error);
    }
}

static bool rows_are_right(struct batch *batch, struct connection *connection,
                           const struct script *script, const int64_t *affected)
{
    for (size_t i = 0; i < script->count; i++) {
        const struct change_statement *statement = script->statements[i];
        gesta_error error;
        if (!statement_check_rows(statement, affected[i], &error))
            continue;
        pipeline_undo(connection, batch->timeouts);
        blame(batch, script->places[i], connection, &error);
        commit_of(batch->jobs[script->places[i]])->rejection =
            (struct rejection){statement, true, NULL};
        return false;
    }
    return true;
}

static void note_failed_statement(struct batch *batch, struct connection *connection,
                                  const struct script *script, const struct round_trip *round_trip,
                                  gesta_error *error)
{
    size_t place = script->places[round_trip->passed];
    const struct change_statement *statement = script->statements[round_trip->passed];
    struct job *job = batch->jobs[place];
    struct commit_job *commit = commit_of(job);
    if (erased_sql_adapt(&commit->changes, &job->arena, statement, error))
        retry_all(batch);
    else
        blame(batch, place, connection, error);

    /* The script's first statement is the library's own. */
    commit->rejection.statement = round_trip->passed ? statement : NULL;
    note_constraint(job, round_trip);
}

static void run_script(struct batch *batch, struct connection *connection, gesta_id attempt,
                       const struct script *script, int64_t *affected)
{
    struct round_trip round_trip = {.frame = script->is_counted ? FRAME_NEITHER : FRAME_END,
                                    .timeouts = batch->timeouts,
                                    .statements = script->statements,
                                    .count = script->count,
                                    .end = commit_of(batch->jobs[0])->prepare_sql,
                                    .affected = affected};
    gesta_error error;
    gesta_status status = pipeline_run(connection, &round_trip, &error);
    PQclear(round_trip.rows);
    if (!status && script->is_counted) {
        if (!rows_are_right(batch, connection, script, affected))
            return;
        round_trip = (struct round_trip){
            .frame = FRAME_END, .timeouts = batch->timeouts, .end = round_trip.end};
        status = pipeline_run(connection, &round_trip, &error);
    }
    if (!status)
        return;

    bool is_lost = status == GESTA_UNAVAILABLE;
    bool may_have_ended = is_lost && round_trip.frame == FRAME_END;
    if (may_have_ended && round_trip.end) {
        job_fail(batch->jobs[0], &error);
        commit_of(batch->jobs[0])->may_be_prepared = true;
    } else if (may_have_ended && !connection->is_callers) {
        resolve_batch(batch, connection, attempt, &error);
    } else if (!is_lost && round_trip.count && round_trip.passed < script->count) {
        note_failed_statement(batch, connection, script, &round_trip, &error);
    } else {
        verdicts_fail(batch, &error);
        note_constraint(batch->jobs[0], &round_trip); /* a deferred one */
    }
}

/* A constraint that is checked at the commit would judge the jobs together. */
static bool may_share(struct batch *batch, struct connection *connection,
                      const struct script *script, bool defers)
{
    if (script->jobs < 2 || !defers)
        return true;
    pipeline_undo(connection, batch->timeouts);
    retry_all(batch);
    for (size_t i = 0; i < script->count; i++)
        batch->jobs[script->places[i]]->max_batch_size = 1;
    commit_batch_of(batch)->has_deferred_checks = true;
    return false;
}

void commit_sql_finish(struct batch *batch, struct connection *connection, gesta_id attempt,
                       bool defers)
{
    gesta_error error;
    struct script script = {0};
    int64_t *affected = write_script(batch, connection->is_callers, &script)
                            ? arena_take(&batch->arena, script.count * sizeof *affected)
                            : NULL;
    if (!affected) {
        pipeline_undo(connection, batch->timeouts);
        error_no_memory(&error);
        verdicts_fail(batch, &error);
    } else if ((connection->is_callers || commit_of(batch->jobs[0])->prepare_sql) &&
               batch->jobs[0]->verdict != VERDICT_DONE) {
        pipeline_undo(connection, batch->timeouts); /* which drops its locks */
    } else if (may_share(batch, connection, &script, defers)) {
        run_script(batch, connection, attempt, &script, affected);
    }
}
