/* Every operation that a store's engine runs. */
#ifndef LIB_OPS_OPERATIONS_H
#define LIB_OPS_OPERATIONS_H

#include "lib/ops/call.h"
#include "lib/ops/commit.h"
#include "lib/ops/lease.h"
#include "lib/ops/log.h"
#include "lib/ops/read.h"
#include "lib/ops/snapshot.h"

/* For `struct engine_plan`. Ends with NULL. */
extern const struct operation *const store_operations[];

#endif
