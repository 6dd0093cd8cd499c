/* Commits that hold users' statements, or run in the caller's transaction. The transaction stays
 * open across round trips: the checks and writes, then the statements of those that passed, and
 * then, once the rows have been counted, the commit. */
#ifndef LIB_OPS_COMMIT_SQL_H
#define LIB_OPS_COMMIT_SQL_H

#include "lib/engine/batch.h"

/* Goes on from where the jobs have the verdicts of their checks. `defers` says that the
 * database has deferred constraints or triggers. */
void commit_sql_finish(struct batch *batch, struct connection *connection, gesta_id attempt,
                       bool defers);

#endif
