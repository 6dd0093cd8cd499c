/* PgBouncer in transaction mode, on a Unix socket, in front of a scratch database. */
#ifndef TESTS_SUPPORT_POOLER_H
#define TESTS_SUPPORT_POOLER_H

#include "tests/support/db.h"

/* Points the database's `dsn` at a new pooler with this many server connections. */
void pooler_start(struct test_db *db, int pool_size);

/* Likewise, but over TLS on loopback, and in records as large as TLS allows. */
void pooler_start_with_tls(struct test_db *db, int pool_size);

/* A frozen pooler passes nothing on, and catches up in large pieces when it thaws. */
void pooler_freeze(struct test_db *db);
void pooler_thaw(struct test_db *db);

/* Points it back at the server, as a test must that needs a session of its own. */
void pooler_stop(struct test_db *db);

/* Gives it a new pooler if GESTA_TEST_POOLER is set, and else none. */
void pooler_renew(struct test_db *db);

#endif
