#include "lib/db/user_query.h"

#include "lib/db/call.h"

#include <string.h>

/* As a subquery it can only read. It is not prepared, since its tables may change. */
static gesta_status write_query(gesta_arena *arena, const char *sql, gesta_value parameters,
                                struct change_statement *query, gesta_error *error)
{
    size_t size = strnlen(sql, GESTA_MAX_EVENT_BYTES);
    while (size && strchr("; \t\r\n", sql[size - 1]))
        size--;

    const char *wrapped =
        arena_print(arena, "SELECT pg_catalog.row_to_json(r.*) FROM (%.*s\n) r LIMIT %d", (int)size,
                    sql, GESTA_MAX_QUERY_ROWS + 1);
    size_t bytes = 0;
    gesta_status status = wrapped ? statement_make(arena, wrapped, parameters, query, &bytes, error)
                                  : error_no_memory(error);
    query->name[0] = '\0';
    return status;
}

static gesta_status visit_rows(const struct user_query *query, const PGresult *rows,
                               gesta_error *error)
{
    if (row_count(rows) > GESTA_MAX_QUERY_ROWS)
        return error_set(error, GESTA_INVALID, "it gives over %d rows; read it in pages",
                         GESTA_MAX_QUERY_ROWS);

    gesta_status status = GESTA_OK;
    for (int row = 0; !status && row < row_count(rows); row++) {
        gesta_bytes json = column_bytes(rows, row, 0);
        status = query->visit(query->context, (struct json_text){json.data, json.size}, error);
    }
    return status;
}

gesta_status db_run_user_query(struct query_connection *connection, const struct user_query *query,
                               int64_t deadline_us, gesta_error *error)
{
    gesta_arena arena = {0};
    struct change_statement statement;
    PGresult *rows = NULL;
    gesta_status status = write_query(&arena, query->sql, query->parameters, &statement, error);
    if (!status) {
        status = query_connection_run(connection, &statement, deadline_us, &rows, error);
        if (status)
            statement_explain_parameters(&statement, error);
        else
            status = visit_rows(query, rows, error);
    }
    PQclear(rows);
    arena_free(&arena);
    return status;
}
