#include "lib/db/status.h"

#include "lib/db/call.h"

gesta_status db_status(const struct db *db, int32_t most, gesta_arena *arena, const char **json,
                       int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_status status = db_call(db, CALL("status", NUMBER(most)), deadline_us, &rows, error);
    if (!status)
        *json = db_copy_text(arena, rows, 0, 0);
    return db_finish(status, rows, arena, error);
}
