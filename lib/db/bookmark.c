#include "lib/db/bookmark.h"

#include "lib/db/call.h"
#include "lib/ops/read.h"

#include <stdio.h>

gesta_status db_take_bookmark(const struct db *db, struct bookmark *bookmark, int64_t deadline_us,
                              gesta_error *error)
{
    PGresult *rows;
    gesta_status status =
        db_call(db, (struct call){.function = "bookmark"}, deadline_us, &rows, error);
    if (!status)
        (void)snprintf(bookmark->text, sizeof bookmark->text, "%s",
                       (const char *)column_bytes(rows, 0, 0).data);
    PQclear(rows);
    return status;
}

void db_require_bookmark(const struct db *db, struct job *read, const struct bookmark *bookmark)
{
    statement_for_call(&read->arena, db->schema, CALL("has_replayed", bookmark->text),
                       &needs_of(read)->condition);
}
