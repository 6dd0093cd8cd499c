/* Resolving a host's name within a deadline, which the C library has no call for. */
#ifndef LIB_PG_RESOLVER_H
#define LIB_PG_RESOLVER_H

#include "lib/pg/connection.h"

#include <netdb.h>

/* Waits until the deadline, or until the connection is told to stop. On success, pass `*found` to
 * freeaddrinfo(). */
gesta_status resolver_run(const struct connection *connection, const char *name,
                          int64_t deadline_us, struct addrinfo **found, gesta_error *error);

#endif
