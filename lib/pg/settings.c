#include "lib/pg/settings.h"

#include "domain/base/clock.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_WITH_TRANSACTION_TIMEOUT = 170000,
    SERVER_LAG_MS = 1000 /* how much longer than the client the server waits for a statement */
};

/* All but the last decide how SQL and its values are read and written, and have PostgreSQL's
 * defaults. The last has the server notice that a connection was closed, and cancel what runs
 * there, even in a wait for a lock. Unlike a cancel request, that cannot block the client or hit a
 * later statement, and it works when the program is killed. */
#define COMMON_SETTINGS                                                                     \
    "('IntervalStyle', 'postgres'), ('extra_float_digits', '1'), ('bytea_output', 'hex'), " \
    "('array_nulls', 'on'), ('standard_conforming_strings', 'on'), "                        \
    "('transform_null_equals', 'off'), ('quote_all_identifiers', 'off'), "                  \
    "('client_connection_check_interval', '100ms')"

/* A server on Windows refuses to check its clients. */
#define END_OF_SETTINGS                                                       \
    ") s (name, value) WHERE (name <> 'client_connection_check_interval' OR " \
    "pg_catalog.version() ~* 'linux|darwin|bsd')"

__attribute__((format(printf, 2, 3))) static void append(struct settings_sql *sql,
                                                         const char *format, ...)
{
    size_t used = strlen(sql->text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sql->text + used, sizeof sql->text - used, format, args);
    va_end(args);
}

static void add_common(struct settings_sql *sql, const struct connection *connection)
{
    append(sql, "%s" COMMON_SETTINGS, connection->target->own_settings);
}

/* Replaces the role's limits. `statement_ms` may be 0, for none. */
static void add_time_limits(struct settings_sql *sql, const struct connection *connection,
                            int64_t statement_ms)
{
    append(sql, ", ('statement_timeout', '%" PRId64 "')", statement_ms);
    if (PQserverVersion(connection->pg) >= FIRST_WITH_TRANSACTION_TIMEOUT)
        append(sql, ", ('transaction_timeout', '0')");
}

/* Ends a statement that the client has given up, should the network keep that from the server. */
static int64_t statement_ms_of(struct timeouts timeouts)
{
    int64_t left_us = timeouts.deadline_us - time_monotonic_us();
    int64_t wait_us = left_us < timeouts.silence_us ? left_us : timeouts.silence_us;
    int64_t ms = (wait_us > 0 ? wait_us / 1000 : 0) + SERVER_LAG_MS;
    return ms <= INT32_MAX ? ms : 0;
}

struct settings_sql settings_for_session(const struct connection *connection,
                                         struct timeouts timeouts)
{
    struct settings_sql sql = {"SELECT pg_catalog.set_config(name, value, false) FROM (VALUES "
                               "('default_transaction_isolation', 'read committed'), "};
    add_common(&sql, connection);
    if (timeouts.is_long) {
        add_time_limits(&sql, connection, 0);
        append(&sql,
               ", ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0')");
    }
    append(&sql, END_OF_SETTINGS " AND pg_catalog.pg_backend_pid() = %d",
           PQbackendPID(connection->pg));
    return sql;
}

struct settings_sql settings_for_transaction(const struct connection *connection,
                                             struct timeouts timeouts)
{
    struct settings_sql sql = {"SELECT "};
    if (connection->is_callers)
        append(&sql, "pg_catalog.set_config('gesta.saved_' || name, "
                     "pg_catalog.current_setting(name), true), ");
    append(&sql, "pg_catalog.set_config(name, value, true) FROM (VALUES ");
    add_common(&sql, connection);
    if (timeouts.is_long)
        add_time_limits(&sql, connection, statement_ms_of(timeouts));
    append(&sql, END_OF_SETTINGS);
    return sql;
}

struct settings_sql settings_to_restore(const struct connection *connection)
{
    struct settings_sql sql = {"SELECT pg_catalog.set_config(name, "
                               "pg_catalog.current_setting('gesta.saved_' || name), true) "
                               "FROM (VALUES "};
    add_common(&sql, connection);
    append(&sql, END_OF_SETTINGS);
    return sql;
}
