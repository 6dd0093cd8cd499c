#include "lib/pg/query_connection.h"

#include "domain/base/error.h"
#include "domain/base/id.h"
#include "lib/engine/batch.h"
#include "lib/pg/pipeline.h"

enum {
    CANCEL_US = 250000 /* for the server to say that it has given up */
};

void querier_init(struct querier *querier, const struct target *target)
{
    *querier = (struct querier){PTHREAD_MUTEX_INITIALIZER, {.target = target, .stop_fd = -1}};
}

void querier_close(struct querier *querier)
{
    connection_close(&querier->connection);
}

static gesta_status try_query(struct connection *connection, const struct change_statement *query,
                              int64_t deadline_us, PGresult **rows, gesta_error *error)
{
    if (!connection_probe(connection) &&
        connection_open(connection, patience_until(deadline_us), error))
        return error->status;
    int64_t ms = (deadline_us - time_monotonic_us()) / 1000;
    struct number_text limit = number_text(ms < 1 ? 1 : ms < INT32_MAX ? ms : INT32_MAX);
    const char *schema = connection->target->identifier;
    gesta_arena arena = {0};
    struct change_statement settings;
    struct trip trip = {.frame = FRAME_WHOLE,
                        .patience = patience_until(deadline_us + CANCEL_US),
                        .statements = (const struct change_statement *[]){&settings, query},
                        .count = 2};
    gesta_status status =
        statement_for_call(&arena, schema, CALL("begin_query", schema, limit.text), &settings)
            ? pipeline_run(connection, &trip, error)
            : error_no_memory(error);
    arena_free(&arena);
    *rows = trip.rows;
    return status && error_has_state(error, BUSY_STATES) ? (error->status = GESTA_BUSY) : status;
}

gesta_status querier_run(struct querier *querier, const struct change_statement *query,
                         int64_t deadline_us, PGresult **rows, gesta_error *error)
{
    /* By the wall clock, since thread sanitizers do not know pthread_mutex_clocklock(). */
    struct timespec until = timespec_of(time_now().unix_us + deadline_us - time_monotonic_us());
    if (pthread_mutex_timedlock(&querier->mutex, &until) != 0)
        return error_set(error, GESTA_BUSY, "the deadline passed while other queries ran");
    gesta_status status = try_query(&querier->connection, query, deadline_us, rows, error);
    if (status == GESTA_UNAVAILABLE && time_monotonic_us() < deadline_us)
        status = try_query(&querier->connection, query, deadline_us, rows, error);
    pthread_mutex_unlock(&querier->mutex);
    return status;
}

void querier_free_rows(PGresult *rows)
{
    PQclear(rows);
}
