#include "lib/shadow.h"

#include "domain/error.h"
#include "domain/id.h"
#include "domain/statement.h"
#include "lib/pipeline.h"

#include <inttypes.h>

static struct patience patience_of(const struct shadow *shadow)
{
    return patience_until(time_monotonic_us() + shadow->timeout_us);
}

static gesta_status call(struct shadow *shadow, struct call function, PGresult **rows,
                         gesta_error *error)
{
    struct change_statement statement;
    if (!statement_for_call(&shadow->arena, shadow->connection.target->identifier, function,
                            &statement))
        return error_no_memory(error);
    struct trip trip = {.patience = patience_of(shadow),
                        .statements = (const struct change_statement *[]){&statement},
                        .count = 1};
    gesta_status status = pipeline_run(&shadow->connection, &trip, error);
    if (rows)
        *rows = trip.rows;
    else
        PQclear(trip.rows);
    return status;
}

static gesta_status script(struct shadow *shadow, const char *sql, gesta_error *error)
{
    return sql ? connection_script(&shadow->connection, sql, patience_of(shadow), error)
               : error_no_memory(error);
}

gesta_status shadow_open(struct shadow *shadow, const char *tables, gesta_error *error)
{
    struct connection *connection = &shadow->connection;
    gesta_status status = connection_open(connection, patience_of(shadow), error);
    if (status)
        return status;
    if (!connection->direct)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "a rebuild needs temporary tables, which a pooler cannot keep; connect "
                         "to the server itself");
    /* The path is kept for the session, and a stalled client must not keep writers shut out. */
    const char *settings = arena_print(
        &shadow->arena,
        "SET default_transaction_isolation = 'read committed';"
        "SET idle_in_transaction_session_timeout = %" PRId64 ";"
        "SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', nullif("
        "pg_catalog.current_setting('search_path'), ''), pg_catalog.quote_ident(%s)), false)",
        shadow->timeout_us / 1000 < INT32_MAX ? shadow->timeout_us / 1000 : INT32_MAX,
        connection->target->literal);
    PGresult *rows = NULL;
    if ((status = script(shadow, settings, error)) ||
        (status = call(shadow, CALL("shadow_tables", tables), &rows, error)))
        return status;
    gesta_bytes names = column_bytes(rows, 0, 0);
    shadow->full_names = arena_text(&shadow->arena, names.data, names.size);
    PQclear(rows);
    return shadow->full_names ? script(shadow, "SET default_transaction_read_only = on", error)
                              : error_no_memory(error);
}

void shadow_close(struct shadow *shadow)
{
    connection_close(&shadow->connection);
    arena_free(&shadow->arena);
}

gesta_status shadow_apply(struct shadow *shadow, const struct changeset *changes,
                          gesta_error *error)
{
    size_t count = changes->statement_count;
    gesta_arena arena = {0};
    const struct change_statement **statements = arena_take(&arena, count * sizeof(void *));
    struct trip trip = {.patience = patience_of(shadow),
                        .statements = statements,
                        .count = count,
                        .affected = arena_take(&arena, count * sizeof *trip.affected)};
    for (size_t i = 0; statements && i < count; i++)
        statements[i] = &changes->statements[i];
    gesta_status status =
        arena.failed ? error_no_memory(error) : pipeline_run(&shadow->connection, &trip, error);
    for (size_t i = 0; !status && i < count; i++)
        status = statement_check_rows(&changes->statements[i], trip.affected[i], error);
    if (status && error_has_state(error, "25006"))
        error_wrap(error, status = GESTA_MISUSE,
                   "a projection may write only the tables that it lists, named without a schema");
    PQclear(trip.rows);
    arena_free(&arena);
    return status;
}

/* The subscription comes first, as it does for its workers. */
gesta_status shadow_lock(struct shadow *shadow, const char *subscription, gesta_error *error)
{
    gesta_status status = script(shadow, "BEGIN READ WRITE", error);
    if (!status)
        status = call(shadow, CALL("move_subscription", subscription, "0", NULL), NULL, error);
    if (!status)
        status = call(shadow, CALL("swap_tables", shadow->full_names, "false"), NULL, error);
    return status ? status : script(shadow, "SAVEPOINT filling; SET TRANSACTION READ ONLY", error);
}

gesta_status shadow_commit(struct shadow *shadow, const char *subscription, const gesta_cursor *at,
                           gesta_error *error)
{
    gesta_status status = script(shadow, "RELEASE filling", error);
    if (!status)
        status = call(shadow, CALL("swap_tables", shadow->full_names, "true"), NULL, error);
    if (!status)
        status = call(shadow,
                      CALL("move_subscription", subscription, at ? NUMBER(at->position) : NULL,
                           at ? ID_OR_NULL(at->id) : NULL),
                      NULL, error);
    if (!status && (status = script(shadow, "COMMIT", error)) == GESTA_UNAVAILABLE)
        return error_wrap(error, GESTA_UNKNOWN, "the tables are either all old or all rebuilt");
    return status;
}
