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
