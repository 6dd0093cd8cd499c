/* One connection to the server. No call here waits past its timeouts, and after GESTA_UNAVAILABLE
 * the connection is closed. The server then cancels whatever still runs there: see settings.c.
 * connect.h opens one. */
#ifndef LIB_PG_CONNECTION_H
#define LIB_PG_CONNECTION_H

#include "domain/base/hashmap.h"
#include "lib/os/monitor.h"
#include "lib/pg/target.h"
#include "lib/pg/wire.h"

/* What bounds a wait for the server. */
struct timeouts {
    int64_t deadline_us; /* by time_monotonic_us() */
    int64_t silence_us;  /* the longest that the socket may stay quiet */
    bool is_long;        /* the work may outlast the time limits of the role, which are lifted */
};

static inline struct timeouts timeouts_until(int64_t deadline_us)
{
    return (struct timeouts){.deadline_us = deadline_us, .silence_us = INT64_MAX};
}

struct connection {
    const struct target *target;
    int stop_fd; /* every wait ends when it is readable; or -1 */
    PGconn *pg;  /* NULL when closed */
    struct wire wire;
    bool direct;      /* no pooler is in between, so statements may be prepared */
    bool needs_begin; /* the default isolation level may not be READ COMMITTED */
    bool is_callers;  /* from the application, in a transaction; a close only shuts its socket */
    bool is_unreplicated;    /* a commit has succeeded that a synchronous standby may lack */
    bool has_timed_out;      /* its last wait did */
    size_t host;             /* its place in the host list */
    unsigned silences;       /* the host list's count, when it was opened */
    struct hashmap prepared; /* by name */
    gesta_arena arena;

    struct monitor *monitor;          /* or NULL; clear it before a close that is no loss */
    bool is_up, was_lost, is_failing; /* what the monitor was last told */
};

void connection_close(struct connection *connection);

/* Closes a connection whose server has left it, has been replaced or has stopped answering others,
 * and tells whether it is still open. */
bool connection_probe(struct connection *connection);

/* Closes it if the server's last answer showed that it has been promoted or made read-only. */
gesta_status connection_check_role(struct connection *connection, gesta_error *error);

/* Closes the connection, and describes that. */
gesta_status connection_lose(struct connection *connection, const char *what, gesta_error *error);

/* Waits until libpq has sent all that it holds. */
gesta_status connection_drain(struct connection *connection, struct timeouts timeouts,
                              gesta_error *error);

/* Waits for PQgetResult(). */
gesta_status connection_next(struct connection *connection, struct timeouts timeouts,
                             PGresult **result, gesta_error *error);

/* Runs several statements that take no parameters. If they fail within a transaction, the
 * connection is closed. A COMMIT among them must come last; after GESTA_UNAVAILABLE it may have
 * taken effect. */
gesta_status connection_script(struct connection *connection, const char *sql,
                               struct timeouts timeouts, gesta_error *error);

/* Waits until the server has sent something. False at `until_us` or when told to stop, which is all
 * that a closed connection waits for. */
bool connection_await_input(const struct connection *connection, int64_t until_us);

/* Sleeps; false if the stop descriptor ended that. */
bool connection_pause(const struct connection *connection, int64_t duration_us);

/* The rest is for opening a connection. */

/* Tells the monitor how a try to open it went. `failure` is NULL for a success. */
void connection_report_opening(struct connection *connection, const gesta_error *failure);

/* Keeps libpq from printing notices. It holds the connection's address, until the next call. */
void connection_mute(struct connection *connection);

/* Waits for these events of poll() on the socket. */
gesta_status connection_wait(struct connection *connection, short events, struct timeouts timeouts,
                             gesta_error *error);

/* Waits until another descriptor is readable, or until `until_us`, or until told to stop. */
void connection_await_other(const struct connection *connection, int fd, int64_t until_us);

/* As connection_script(), but keeps the last rows, for PQclear(). */
gesta_status connection_query(struct connection *connection, const char *sql,
                              struct timeouts timeouts, PGresult **rows, gesta_error *error);

/* Closes the connection, and says "the server at ..." and then `what`. */
gesta_status connection_reject(struct connection *connection, const char *what, gesta_error *error);

#endif
