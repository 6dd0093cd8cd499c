/* Bringing a store's sets into line with its domain, as it opens. */
#ifndef HANDLERS_SETS_REGISTER_H
#define HANDLERS_SETS_REGISTER_H

#include "handlers/sets/plan.h"

/* What gesta_store_open() and gesta_backfill() both do. It is in handlers/open.c. */
gesta_status open_store_with(gesta_domain *domain, const gesta_options *given,
                             struct set_options set_options, gesta_store **store,
                             gesta_error *error);

/* Builds and enforces the sets as far as the plan's options allow, and gives the store their codes.
 * The plan has been through set_plan_init(). */
gesta_status sets_register(struct set_plan *plan, gesta_error *error);

#endif
