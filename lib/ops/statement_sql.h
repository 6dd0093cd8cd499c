/* The SQL for those statements of a changeset that come as data: sends, erasures and the like. */
#ifndef LIB_OPS_STATEMENT_SQL_H
#define LIB_OPS_STATEMENT_SQL_H

#include "domain/unit/changeset.h"

/* Fills in the SQL and the values of each statement that lacks them. They last as long as
 * `arena`, which has failed if memory runs out. `schema` is quoted. */
void statements_write_sql(const struct changeset *changes, gesta_arena *arena, const char *schema);

#endif
