/* Bringing a store's sets into line with its domain, as it opens. */
#ifndef HANDLERS_SETS_REGISTER_H
#define HANDLERS_SETS_REGISTER_H

#include "handlers/sets/plan.h"

/* Builds and enforces the sets as far as the plan's options allow, and gives the store their codes.
 * The plan has been through set_plan_init(). */
gesta_status sets_register(struct set_plan *plan, gesta_error *error);

#endif
