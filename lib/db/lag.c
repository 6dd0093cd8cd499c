#include "lib/db/lag.h"

#include "lib/db/call.h"

gesta_status db_subscription_lags(const struct db *db, gesta_arena *arena,
                                  struct subscription_lags *lags, int64_t deadline_us,
                                  gesta_error *error)
{
    enum {
        NAME,
        POSITIONS,
        AGE_US,
        STOPPED_PARTS,
        PARKED
    };
    PGresult *rows;
    gesta_status status =
        db_call(db, (struct call){.function = "subscription_lags"}, deadline_us, &rows, error);

    lags->list = db_list_for_rows(arena, rows, sizeof *lags->list, &lags->count);
    for (int row = 0; (size_t)row < lags->count; row++)
        lags->list[row] =
            (struct subscription_lag){.name = db_copy_text(arena, rows, row, NAME),
                                      .positions = column_int8(rows, row, POSITIONS),
                                      .age_us = column_int8(rows, row, AGE_US),
                                      .stopped_parts = column_int8(rows, row, STOPPED_PARTS),
                                      .parked_aggregates = column_int8(rows, row, PARKED)};
    return db_finish(status, rows, arena, error);
}
