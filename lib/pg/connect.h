/* Opening a connection: finding a host that answers and is fit for the purpose. */
#ifndef LIB_PG_CONNECT_H
#define LIB_PG_CONNECT_H

#include "lib/pg/connection.h"

/* Tries the target's hosts and their addresses, starting with the one that last served. */
gesta_status connection_open(struct connection *connection, struct timeouts timeouts,
                             gesta_error *error);

/* Reads the time zone and the date style that the store records for users' SQL. They hold for this
 * connection and for the target's later ones. Until then a session keeps its own, which is how an
 * upgrade from format 1 learns them. */
gesta_status settings_read(struct target *target, struct connection *connection,
                           struct timeouts timeouts, gesta_error *error);

#endif
