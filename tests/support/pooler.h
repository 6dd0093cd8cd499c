/* PgBouncer in transaction mode, on a Unix socket, in front of a scratch database. */
#ifndef TESTS_SUPPORT_POOLER_H
#define TESTS_SUPPORT_POOLER_H

#include "tests/support/db.h"

/* Points the database's `dsn` at a new pooler with this many server connections. */
void pooler_start(struct db *db, int pool_size);

/* Likewise, but over TLS on loopback, and in records as large as TLS allows. */
void pooler_start_with_tls(struct db *db, int pool_size);

/* A frozen pooler passes nothing on, and catches up in large pieces when it thaws. */
void pooler_freeze(struct db *db);
void pooler_thaw(struct db *db);

/* Points it back at the server, as a test must that needs a session of its own. */
void pooler_stop(struct db *db);

/* Gives it a new pooler if GESTA_TEST_POOLER is set, and else none. */
void pooler_renew(struct db *db);

#endif
