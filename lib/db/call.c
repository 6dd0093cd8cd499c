#include "lib/db/call.h"

#include "lib/engine/engine.h"
#include "lib/ops/call.h"

struct job *db_call_job(const struct db *db, struct call call)
{
    struct job *job = job_new(&call_operation);
    if (job && !statement_for_call(&job->arena, db->schema, call, &call_of(job)->statement)) {
        job_free(job);
        return NULL;
    }
    return job;
}

/* `once` is nil for a call that may be repeated. */
static gesta_status run(const struct db *db, struct call call, gesta_id once, int64_t deadline_us,
                        PGresult **rows, gesta_error *error)
{
    if (rows)
        *rows = NULL;
    if (db_check_process(db, error))
        return GESTA_MISUSE;

    struct job *job = db_call_job(db, call);
    if (job)
        call_of(job)->once = once;
    gesta_status status = engine_run(db->engine, &job, deadline_us, error);
    if (status)
        return status;

    if (job->verdict == VERDICT_FAILED) {
        status = error_copy(error, &job->error);
    } else if (rows) {
        *rows = job->rows;
        job->rows = NULL;
    }
    job_free(job);
    return status;
}

gesta_status db_call(const struct db *db, struct call call, int64_t deadline_us, PGresult **rows,
                     gesta_error *error)
{
    return run(db, call, (gesta_id){0}, deadline_us, rows, error);
}

gesta_status db_call_once(const struct db *db, struct call call, int64_t deadline_us,
                          PGresult **rows, gesta_error *error)
{
    gesta_status status = run(db, call, gesta_id_new(), deadline_us, rows, error);
    if (status == GESTA_BUSY || status == GESTA_UNAVAILABLE)
        return error_wrap(error, GESTA_UNKNOWN, "it may yet be done, and is safe to repeat");
    return status;
}

gesta_status db_call_built(const struct db *db, gesta_arena *scratch, struct call call,
                           int64_t deadline_us, PGresult **rows, gesta_error *error)
{
    if (rows)
        *rows = NULL;
    gesta_status status =
        scratch->failed ? error_no_memory(error) : db_call(db, call, deadline_us, rows, error);
    arena_free(scratch);
    return status;
}

void db_call_in_background(const struct db *db, struct call call, int64_t timeout_us)
{
    struct job *job = db_call_job(db, call);
    if (!job)
        return;
    job->timeout_us = timeout_us;
    engine_wake(db->engine, engine_submit(db->engine, job));
}

gesta_status db_stage(gesta_unit *unit, struct call call, int64_t rows)
{
    if (!unit_is_open(unit))
        return unit->error.status;
    struct change_statement statement;
    if (!statement_for_call(&unit->outgoing, unit->binding->schema, call, &statement))
        return error_no_memory(&unit->error);

    for (size_t i = 0; i < call.count; i++)
        unit->changes.bytes += call.arguments[i] ? strlen(call.arguments[i]) : 0;
    statement.rows = rows;
    return statement_stage(unit, &statement);
}

gesta_status db_stage_once(gesta_unit *unit, struct call call)
{
    gesta_status status = db_stage(unit, call, 1);
    if (!status)
        statement_guard_unit(unit);
    return status;
}

const char *db_int_array(gesta_arena *arena, const int32_t *numbers, size_t count)
{
    struct sql_array array = {0};
    for (size_t i = 0; i < count; i++)
        sql_array_add(arena, &array, NUMBER(numbers[i]));
    if (arena->failed)
        return NULL;
    return count ? array.text : "{}";
}

void *db_list_for_rows(gesta_arena *arena, const PGresult *rows, size_t size, size_t *count)
{
    size_t wanted = rows ? (size_t)row_count(rows) : 0;
    void *list = wanted ? gesta_arena_alloc(arena, wanted * size) : NULL;
    *count = list ? wanted : 0;
    return list;
}

gesta_bytes db_copy_bytes(gesta_arena *arena, const PGresult *rows, int row, int column)
{
    gesta_bytes value = column_bytes(rows, row, column);
    const char *copy = value.data ? arena_text(arena, value.data, value.size) : NULL;
    return (gesta_bytes){copy, copy ? value.size : 0};
}

const char *db_copy_text(gesta_arena *arena, const PGresult *rows, int row, int column)
{
    return db_copy_bytes(arena, rows, row, column).data;
}

gesta_status db_finish(gesta_status status, PGresult *rows, const gesta_arena *arena,
                       gesta_error *error)
{
    PQclear(rows);
    return !status && arena->failed ? error_no_memory(error) : status;
}
