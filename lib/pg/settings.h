/* The server's settings that the library's work rests on. A database, a role, the environment or a
 * reload of the server may have given them any value, so the library sets its own: for the session
 * where it has one to itself, and otherwise for each transaction that needs them. */
#ifndef LIB_PG_SETTINGS_H
#define LIB_PG_SETTINGS_H

#include "lib/pg/connection.h"

/* One SELECT. */
struct settings_sql {
    char text[1536];
};

/* For a new connection. It changes nothing behind a pooler, whose sessions others share. */
struct settings_sql settings_for_session(const struct connection *connection,
                                         struct timeouts timeouts);

/* For the transaction that is open. In the caller's transaction it also saves the values that it
 * replaces, for settings_to_restore() to put back. */
struct settings_sql settings_for_transaction(const struct connection *connection,
                                             struct timeouts timeouts);
struct settings_sql settings_to_restore(const struct connection *connection);

#endif
