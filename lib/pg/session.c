#include "lib/pg/session.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/pg/pipeline.h"
#include "lib/pg/settings.h"

#include <inttypes.h>

struct timeouts session_timeouts(const struct session *session)
{
    struct timeouts timeouts = timeouts_until(time_monotonic_us() + session->timeout_us);
    timeouts.is_long = true;
    return timeouts;
}

gesta_status session_open(struct session *session, const struct target *target, int64_t timeout_us,
                          gesta_error *error)
{
    *session = (struct session){{.target = target, .stop_fd = -1}, timeout_us, {0}};
    return connection_open(&session->connection, session_timeouts(session), error);
}

void session_close(struct session *session)
{
    connection_close(&session->connection);
    arena_free(&session->arena);
}

gesta_status session_script(struct session *session, const char *sql, gesta_error *error)
{
    return sql ? connection_script(&session->connection, sql, session_timeouts(session), error)
               : error_no_memory(error);
}

gesta_status session_begin(struct session *session, gesta_error *error)
{
    int64_t ms = session->timeout_us / 1000;
    const char *sql =
        arena_print(&session->arena,
                    "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;"
                    "SET LOCAL idle_in_transaction_session_timeout = %" PRId64 "; %s",
                    ms < INT32_MAX ? ms : INT32_MAX,
                    settings_for_transaction(&session->connection, session_timeouts(session)).text);
    return session_script(session, sql, error);
}

/* The lock comes before the first SELECT, which takes the snapshot: a table that is rewritten after
 * that would seem empty. */
gesta_status session_begin_snapshot(struct session *session, const char *table, gesta_error *error)
{
    struct connection *connection = &session->connection;
    const char *sql =
        arena_print(&session->arena,
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0;"
                    "SET LOCAL statement_timeout = 0; SET LOCAL row_security = off;"
                    "LOCK %s.%s IN ACCESS SHARE MODE; %s",
                    connection->target->identifier, table,
                    settings_for_transaction(connection, session_timeouts(session)).text);
    connection->needs_begin = false; /* or pipeline_call() would end the transaction */
    return session_script(session, sql, error);
}

gesta_status session_call(struct session *session, struct call call, gesta_bytes *value,
                          gesta_error *error)
{
    struct change_statement statement;
    if (!statement_for_call(&session->arena, session->connection.target->identifier, call,
                            &statement))
        return error_no_memory(error);
    struct round_trip round_trip = {.timeouts = session_timeouts(session),
                                    .statements = (const struct change_statement *[]){&statement},
                                    .count = 1};
    gesta_status status = pipeline_run(&session->connection, &round_trip, error);
    if (!status && value) {
        gesta_bytes given = column_bytes(round_trip.rows, 0, 0);
        *value = (gesta_bytes){
            arena_text(&session->arena, given.data ? given.data : "", given.size), given.size};
        status = value->data ? GESTA_OK : error_no_memory(error);
    }
    PQclear(round_trip.rows);
    return status;
}
