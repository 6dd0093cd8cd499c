/* The report behind `gesta status`, as a typed call of sql/functions/status/. */
#ifndef LIB_DB_STATUS_H
#define LIB_DB_STATUS_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

/* A JSON object with up to `most` items in each list. Its messages are as they are stored. */
gesta_status db_status(const struct db *db, int32_t most, gesta_arena *arena, const char **json,
                       int64_t deadline_us, gesta_error *error);

#endif
