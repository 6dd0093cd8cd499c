/* How far subscriptions are behind the log, as a typed call of sql/functions/status/. */
#ifndef LIB_DB_LAG_H
#define LIB_DB_LAG_H

#include "domain/base/arena.h"
#include "lib/db/db.h"

struct subscription_lag {
    const char *name;
    int64_t positions; /* from its slowest part to the log's end */
    int64_t age_us;    /* of the next event for that part */
    int64_t stopped_parts, parked_aggregates;
};

struct subscription_lags {
    struct subscription_lag *list;
    size_t count;
};

gesta_status db_subscription_lags(const struct db *db, gesta_arena *arena,
                                  struct subscription_lags *lags, int64_t deadline_us,
                                  gesta_error *error);

#endif
