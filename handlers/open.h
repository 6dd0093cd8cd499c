/* Opening and closing a store. */
#ifndef HANDLERS_OPEN_H
#define HANDLERS_OPEN_H

#include "handlers/sets/plan.h"

/* As gesta_store_open(), but `set_options` says how far it may go: with no option set, it neither
 * builds sets nor enforces them. */
gesta_status open_store_with(gesta_domain *domain, const gesta_options *given,
                             struct set_options set_options, gesta_store **store,
                             gesta_error *error);

#endif
