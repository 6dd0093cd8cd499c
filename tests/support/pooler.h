/* PgBouncer in transaction mode, on a Unix socket, in front of a scratch database. */
#ifndef TESTS_SUPPORT_POOLER_H
#define TESTS_SUPPORT_POOLER_H

#include "tests/support/db.h"

/* Points the database's `dsn` at a new pooler with this many server connections, until db_drop().
 */
void pooler_start(struct db *db, int pool_size);
void pooler_stop(struct db *db);

/* Has it drop its server connections, so that new defaults of the database take effect. */
void pooler_renew(struct db *db);

#endif
