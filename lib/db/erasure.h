/* The keys of data subjects, as typed calls of sql/functions/erasure/. */
#ifndef LIB_DB_ERASURE_H
#define LIB_DB_ERASURE_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

/* The wrapped keys of those of the subjects that have one, as exposure_add_keys() takes them. */
gesta_status db_read_keys(const struct db *db, const gesta_id *subjects, size_t count,
                          gesta_arena *arena, gesta_bytes *keys, int64_t deadline_us,
                          gesta_error *error);

#endif
