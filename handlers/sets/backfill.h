/* Filling new and changed sets from stored events, while others write. */
#ifndef HANDLERS_SETS_BACKFILL_H
#define HANDLERS_SETS_BACKFILL_H

#include "handlers/sets/plan.h"

/* Builds the sets that the plan says are building, and enforces them if its options allow that.
 * GESTA_CONFLICT: refresh the plan and try again, since another process is building them or the
 * switch-over was cut off. */
gesta_status backfill_run(struct set_plan *plan, gesta_error *error);

#endif
