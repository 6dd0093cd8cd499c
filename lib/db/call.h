/* What the typed calls are made of. Only lib/ includes this; lib/db/erasure.c is a short example.
 */
#ifndef LIB_DB_CALL_H
#define LIB_DB_CALL_H

#include "domain/base/error.h"
#include "domain/unit/failure.h"
#include "lib/db/db.h"
#include "lib/pg/function_call.h"
#include "lib/pg/id_array.h"
#include "lib/pg/sql_array.h"
#include "lib/pg/wire.h"

struct job;

/* Calls a function that is harmless to repeat, as it may be after a lost connection. Unless `rows`
 * is NULL, `*rows` is for PQclear(), and is NULL on failure. */
gesta_status db_call(const struct db *db, struct call call, int64_t deadline_us, PGresult **rows,
                     gesta_error *error);

/* The same for one that must not take effect twice, however often it has to be sent. Once it may
 * have been sent, no answer is GESTA_UNKNOWN. */
gesta_status db_call_once(const struct db *db, struct call call, int64_t deadline_us,
                          PGresult **rows, gesta_error *error);

/* db_call() with arguments that were built in `scratch`, which may have failed, and is freed. */
gesta_status db_call_built(const struct db *db, gesta_arena *scratch, struct call call,
                           int64_t deadline_us, PGresult **rows, gesta_error *error);

/* Has the engine try a repeatable call for about `timeout_us`. Nobody learns how it went. */
void db_call_in_background(const struct db *db, struct call call, int64_t timeout_us);

/* A job that makes the call, for a caller who submits it. NULL when out of memory. */
struct job *db_call_job(const struct db *db, struct call call);

/* Adds a call to the unit's commit. It must give this many rows, unless that is GESTA_ANY_ROWS. */
gesta_status db_stage(gesta_unit *unit, struct call call, int64_t rows);

/* Adds a call, ahead of all other statements, that gives one row only once. A unit for which it
 * gives none is refused with `statement_overtaken`, so the unit can be sent again without harm. */
gesta_status db_stage_once(gesta_unit *unit, struct call call);

/* An int[] argument. NULL when the arena fails. */
const char *db_int_array(gesta_arena *arena, const int32_t *numbers, size_t count);

/* Zeroed room for an item of `size` bytes for each row; `*count` is 0 if the arena fails. */
void *db_list_for_rows(gesta_arena *arena, const PGresult *rows, size_t size, size_t *count);

/* Copies of a column, followed by a NUL. They are NULL for SQL's NULL, and when the arena fails. */
gesta_bytes db_copy_bytes(gesta_arena *arena, const PGresult *rows, int row, int column);
const char *db_copy_text(gesta_arena *arena, const PGresult *rows, int row, int column);

/* Ends a typed call: frees the rows, which may be NULL, and gives `status`, or GESTA_NO_MEMORY if
 * that is GESTA_OK but the arena has failed. */
gesta_status db_finish(gesta_status status, PGresult *rows, const gesta_arena *arena,
                       gesta_error *error);

#endif
