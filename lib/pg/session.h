/* A connection outside the engine, for work that keeps a transaction open over several calls.
 * The role's limits on statements, transactions and idleness do not hold there; its lock_timeout
 * does. Closing it drops whatever was not committed. */
#ifndef LIB_PG_SESSION_H
#define LIB_PG_SESSION_H

#include "lib/pg/connect.h"
#include "lib/pg/function_call.h"

struct session {
    struct connection connection;
    int64_t timeout_us; /* of each call */
    gesta_arena arena;
};

/* Close it whatever this gives. */
gesta_status session_open(struct session *session, const struct target *target, int64_t timeout_us,
                          gesta_error *error);
void session_close(struct session *session);

struct timeouts session_timeouts(const struct session *session);

/* `sql` may be NULL, from a lack of memory. */
gesta_status session_script(struct session *session, const char *sql, gesta_error *error);

/* Begins a transaction, which the server ends should this client stall. */
gesta_status session_begin(struct session *session, gesta_error *error);

/* Begins a transaction that reads as of one instant and lasts as long as the session, as a dump's
 * does. It first waits until this table of the schema can be read. Calls of pipeline_call() join
 * it.
 */
gesta_status session_begin_snapshot(struct session *session, const char *table, gesta_error *error);

/* `*value`, unless NULL, gets the first value that the function gives, in binary and in the arena.
 */
gesta_status session_call(struct session *session, struct call call, gesta_bytes *value,
                          gesta_error *error);

#endif
