/* Making sure that a standby has all that the primary had, as typed calls of
 * sql/functions/read/. */
#ifndef LIB_DB_BOOKMARK_H
#define LIB_DB_BOOKMARK_H

#include "lib/db/db.h"

struct job;

/* How far the primary had got. A zeroed one is empty. */
struct bookmark {
    char text[80];
};

gesta_status db_take_bookmark(const struct db *db, struct bookmark *bookmark, int64_t deadline_us,
                              gesta_error *error);

/* Has a read job come back `is_behind` from a standby that has not got that far. If memory runs
 * out, the job's arena fails, and the engine refuses the job. */
void db_require_bookmark(const struct db *db, struct job *read, const struct bookmark *bookmark);

#endif
