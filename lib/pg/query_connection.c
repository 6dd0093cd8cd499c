#include "lib/pg/query_connection.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/pg/connect.h"
#include "lib/pg/function_call.h"
#include "lib/pg/pipeline.h"

enum {
    CANCEL_US = 250000 /* for the server to say that it has given up */
};

void query_connection_init(struct query_connection *query_connection, const struct target *target)
{
    *query_connection =
        (struct query_connection){PTHREAD_MUTEX_INITIALIZER, {.target = target, .stop_fd = -1}};
}

void query_connection_close(struct query_connection *query_connection)
{
    connection_close(&query_connection->connection);
}

static gesta_status try_query(struct connection *connection, const struct change_statement *query,
                              int64_t deadline_us, PGresult **rows, gesta_error *error)
{
    if (!connection_probe(connection) &&
        connection_open(connection, timeouts_until(deadline_us), error))
        return error->status;

    int64_t ms = (deadline_us - time_monotonic_us()) / 1000;
    struct number_text limit = number_text(ms < 1 ? 1 : ms < INT32_MAX ? ms : INT32_MAX);
    const char *schema = connection->target->identifier;
    gesta_arena arena = {0};
    struct change_statement settings;
    struct round_trip round_trip = {.frame = FRAME_WHOLE,
                                    .timeouts = timeouts_until(deadline_us + CANCEL_US),
                                    .statements =
                                        (const struct change_statement *[]){&settings, query},
                                    .count = 2};
    gesta_status status =
        statement_for_call(&arena, schema, CALL("begin_query", schema, limit.text), &settings)
            ? pipeline_run(connection, &round_trip, error)
            : error_no_memory(error);
    arena_free(&arena);
    *rows = round_trip.rows;
    if (status && error_has_state(error, BUSY_STATES))
        status = error->status = GESTA_BUSY;
    return status;
}

gesta_status query_connection_run(struct query_connection *query_connection,
                                  const struct change_statement *query, int64_t deadline_us,
                                  PGresult **rows, gesta_error *error)
{
    /* By the wall clock, since thread sanitizers do not know pthread_mutex_clocklock(). */
    struct timespec until = timespec_of(time_now().unix_us + deadline_us - time_monotonic_us());
    if (pthread_mutex_timedlock(&query_connection->mutex, &until) != 0)
        return error_set(error, GESTA_BUSY, "the deadline passed while other queries ran");

    /* A query only reads, so it is safe to repeat on a new connection. */
    gesta_status status = try_query(&query_connection->connection, query, deadline_us, rows, error);
    if (status == GESTA_UNAVAILABLE && time_monotonic_us() < deadline_us)
        status = try_query(&query_connection->connection, query, deadline_us, rows, error);
    pthread_mutex_unlock(&query_connection->mutex);
    return status;
}
