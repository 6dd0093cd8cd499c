/* Reading users' tables into their structs. */
#include "domain/base/error.h"
#include "domain/json/json.h"
#include "domain/type/type.h"
#include "handlers/store/store.h"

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

static gesta_status visit_rows(const PGresult *rows, const gesta_type *type,
                               gesta_row_visitor *visit, void *context, gesta_error *error)
{
    if (row_count(rows) > GESTA_MAX_QUERY_ROWS)
        return error_set(error, GESTA_INVALID, "it gives over %d rows; read it in pages",
                         GESTA_MAX_QUERY_ROWS);
    gesta_arena arena = {0};
    gesta_status status = GESTA_OK;
    for (int row = 0; !status && row < row_count(rows); row++) {
        gesta_bytes json = column_bytes(rows, row, 0);
        void *data = NULL;
        arena_reset(&arena);
        status = json_decode(&arena, type, (struct json_text){json.data, json.size}, JSON_ROW,
                             &data, error);
        if (!status)
            visit(context, (gesta_value){type, data});
    }
    arena_free(&arena);
    return status;
}

gesta_status gesta_query_sql(gesta_store *store, const char *sql, gesta_value parameters,
                             const gesta_type *row_type, const gesta_call *call,
                             gesta_row_visitor *visit, void *context, gesta_error *error)
{
    if (!sql || !row_type || !visit)
        return error_set(error, GESTA_MISUSE,
                         "gesta_query_sql() needs SQL, a type of row and a visitor");
    if (store_check(store, error) || store_refuse_transaction(call, "gesta_query_sql()", error) ||
        type_check(row_type, error) || (parameters.type && type_check(parameters.type, error)))
        return GESTA_MISUSE;
    gesta_arena arena = {0};
    struct change_statement query;
    PGresult *rows = NULL;
    gesta_error failure;
    gesta_status status = write_query(&arena, sql, parameters, &query, &failure);
    if (!status && (status = query_connection_run(&store->query_connection, &query,
                                                  store_deadline_us(store, call), &rows, &failure)))
        statement_explain_parameters(&query, &failure);
    if (status || visit_rows(rows, row_type, visit, context, &failure))
        error_wrap(&failure, failure.status, "the query \"%.60s\"", sql);
    else
        error_clear(&failure);
    query_connection_free_rows(rows);
    arena_free(&arena);
    return error_copy(error, &failure);
}
