/* Sending a query's reads to a standby, and to the primary when that will not do. */
#ifndef HANDLERS_STORE_STANDBY_H
#define HANDLERS_STORE_STANDBY_H

#include "handlers/store/store.h"
#include "lib/db/bookmark.h"
#include "lib/ops/read.h"

/* How one query reads. Zeros mean from the primary. */
struct reading_plan {
    gesta_source source;
    struct bookmark bookmark;
    int64_t wait_until_us;
    unsigned waits;
};

static inline struct reading_plan reading_plan_for(const gesta_call *call)
{
    return (struct reading_plan){.source =
                                     call && !call->transaction ? call->source : GESTA_PRIMARY};
}

/* As store_run(), for a read. GESTA_PENDING: the job is gone, so make it again and repeat. */
gesta_status standby_run(gesta_store *store, struct reading_plan *plan, struct pg_conn *transaction,
                         struct job **job, int64_t deadline_us, gesta_error *error);

#endif
