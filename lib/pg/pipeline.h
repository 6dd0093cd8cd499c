/* Running SQL on a connection: any number of statements in one round trip.
 *
 * Each call ends in one of three ways: GESTA_OK; GESTA_UNAVAILABLE, and the connection is closed
 * with the outcome unknown; or any other status, and its transaction has been undone.
 * lib/pg/outcome.h says how they are told apart. In the caller's transaction, a savepoint stands
 * for a transaction. */
#ifndef LIB_PG_PIPELINE_H
#define LIB_PG_PIPELINE_H

#include "domain/unit/changeset.h"
#include "lib/pg/connection.h"

/* The states of failures that may pass: a serialization failure, a deadlock, a lock timeout, a
 * cancellation, and a full lock table. */
#define BUSY_STATES "40001 40P01 55P03 57014 53200"

/* Whether a round trip begins a transaction, ends one, does both, or does neither. */
enum frame {
    FRAME_NEITHER,
    FRAME_BEGIN,
    FRAME_END,
    FRAME_WHOLE
};

struct round_trip {
    enum frame frame;
    struct timeouts timeouts;
    const struct change_statement *const *statements;
    size_t count;
    const char *function; /* of the schema, called last with the connection's wire; or NULL */
    const char *end;      /* in place of COMMIT; or NULL */
    bool is_scalar;       /* the function gives one value */

    /* The results. */
    int64_t *affected;   /* if not NULL, gets the number of rows of each statement */
    size_t passed;       /* how many of the statements succeeded */
    PGresult *rows;      /* in binary, of the last to give any; the caller's to clear */
    char constraint[64]; /* that was violated, or "" */
};

gesta_status pipeline_run(struct connection *connection, struct round_trip *round_trip,
                          gesta_error *error);

/* Calls a function of sql/functions/, or reads a table, in a transaction of its own. On success,
 * pass `*result` to PQclear(). */
gesta_status pipeline_call(struct connection *connection, const char *function,
                           struct timeouts timeouts, PGresult **result, gesta_error *error);

/* Undoes the transaction that is open, if need be by closing the connection. */
void pipeline_undo(struct connection *connection, struct timeouts timeouts);

#endif
