/* Running one job inside a transaction that the application owns, on its connection and thread. */
#ifndef LIB_ENGINE_CALLER_TRANSACTION_H
#define LIB_ENGINE_CALLER_TRANSACTION_H

#include "lib/engine/engine.h"

/* As engine_run(), for reads and commits. */
gesta_status caller_transaction_run(const struct engine_plan *plan, PGconn *pg, struct job **job,
                                    int64_t deadline_us, gesta_error *error);

#endif
