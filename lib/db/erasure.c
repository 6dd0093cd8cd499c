#include "lib/db/erasure.h"

#include "lib/db/call.h"

gesta_status db_read_keys(const struct db *db, const gesta_id *subjects, size_t count,
                          gesta_arena *arena, gesta_bytes *keys, int64_t deadline_us,
                          gesta_error *error)
{
    const char *ids = json_of_ids(arena, subjects, count);
    if (!ids)
        return error_no_memory(error);

    PGresult *rows;
    gesta_status status = db_call(db, CALL("read_keys", ids), deadline_us, &rows, error);
    if (!status)
        *keys = db_copy_bytes(arena, rows, 0, 0);
    return db_finish(status, rows, arena, error);
}

gesta_status db_find_forgotten(const struct db *db, const gesta_id *subjects, size_t count,
                               gesta_arena *arena, const gesta_id **forgotten,
                               size_t *forgotten_count, int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *ids = id_array(&scratch, subjects, count);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch, CALL("find_forgotten", ids), deadline_us, &rows, error);

    gesta_id *list = db_list_for_rows(arena, rows, sizeof *list, forgotten_count);
    for (int row = 0; (size_t)row < *forgotten_count; row++)
        list[row] = column_id(rows, row, 0);
    *forgotten = list;
    return db_finish(status, rows, arena, error);
}

gesta_status db_confirm_secret(const struct db *db, struct secret_checks secrets,
                               int64_t deadline_us, gesta_error *error)
{
    return db_call(
        db,
        CALL("confirm_secret", gesta_id_format(secrets.current).text, ID_OR_NULL(secrets.previous)),
        deadline_us, NULL, error);
}

gesta_status db_rewrap_keys(const struct db *db, const struct rewrap_step *step, gesta_arena *arena,
                            struct wrapped_keys *next, int64_t deadline_us, gesta_error *error)
{
    gesta_arena scratch = {0};
    gesta_bytes keys = {step->rewrapped.list, step->rewrapped.count * sizeof(struct wrapped_key)};
    PGresult *rows;
    gesta_status status = db_call_built(
        db, &scratch,
        CALL("rewrap_keys", gesta_id_format(step->secret_check).text, bytes_for_sql(&scratch, keys),
             gesta_id_format(step->after).text, NUMBER(step->most)),
        deadline_us, &rows, error);
    if (status)
        return status;

    gesta_bytes page = column_bytes(rows, 0, 0);
    next->count = page.size / sizeof(struct wrapped_key);
    next->list = next->count ? arena_copy(arena, page.data, page.size) : NULL;
    return db_finish(status, rows, arena, error);
}
