/* The two halves of a connection: finding a host (connect.c), and talking to it (connection.c). */
#ifndef LIB_PG_CONNECT_H
#define LIB_PG_CONNECT_H

#include "lib/pg/connection.h"

/* Opens it to a host that suits its route. `error` is not NULL. */
gesta_status connect_to_host(struct connection *connection, struct timeouts timeouts,
                             gesta_error *error);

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
gesta_status connection_blame(struct connection *connection, const char *what, gesta_error *error);

#endif
