/* One connection to the server. No call here waits past its patience.
 *
 * A call that sends SQL ends in one of three ways: GESTA_OK, and its transaction has committed;
 * GESTA_UNAVAILABLE, and the connection is closed with the outcome unknown; or any other status,
 * and nothing was or will be done. */
#ifndef LIB_CONNECTION_H
#define LIB_CONNECTION_H

#include "lib/target.h"
#include "lib/wire.h"

/* The functions in sql/functions/, and the one table that is read directly. */
enum statement {
    STATEMENT_IDENTITY,
    STATEMENT_REGISTER,
    STATEMENT_READ,
    STATEMENT_COMMIT,
    STATEMENT_RESOLVE,
    STATEMENT_LOG,
    STATEMENT_SAVE
};

struct patience {
    int64_t deadline_us; /* by time_monotonic_us() */
    int64_t silence_us;  /* the longest that the socket may stay quiet */
};

static inline struct patience patience_until(int64_t deadline_us)
{
    return (struct patience){deadline_us, INT64_MAX};
}

struct connection {
    const struct target *target;
    int stop_fd; /* every wait ends when it is readable; or -1 */
    PGconn *pg;  /* NULL when closed */
    struct wire wire;
    bool direct;       /* no pooler is in between, so statements may be prepared */
    bool needs_begin;  /* the default isolation level is not READ COMMITTED */
    unsigned prepared; /* a bit for each statement */
};

gesta_status connection_open(struct connection *connection, struct patience patience,
                             gesta_error *error);
void connection_close(struct connection *connection);

/* Closes a connection that the server has left, and tells whether it is still open. */
bool connection_probe(struct connection *connection);

/* Runs a statement with the parameters in `wire`. On success, pass `*result` to PQclear(). */
gesta_status connection_call(struct connection *connection, enum statement statement,
                             struct patience patience, PGresult **result, gesta_error *error);

/* Runs several statements that take no parameters. */
gesta_status connection_script(struct connection *connection, const char *sql,
                               struct patience patience, gesta_error *error);

/* Sleeps; false if the stop descriptor ended that. */
bool connection_pause(const struct connection *connection, int64_t duration_us);

#endif
