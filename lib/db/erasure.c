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
