/* Reading users' tables into their structs. */
#include "domain/base/error.h"
#include "domain/json/json.h"
#include "domain/type/type.h"
#include "handlers/store/store.h"
#include "lib/db/user_query.h"

struct row_decoder {
    const gesta_type *type;
    gesta_row_visitor *visit;
    void *context;
    gesta_arena arena; /* of one row */
};

static gesta_status decode_row(void *context, struct json_text row, gesta_error *error)
{
    struct row_decoder *decoder = context;
    void *data = NULL;
    arena_reset(&decoder->arena);
    gesta_status status = json_decode(&decoder->arena, decoder->type, row, JSON_ROW, &data, error);
    if (!status)
        decoder->visit(decoder->context, (gesta_value){decoder->type, data});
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

    struct row_decoder decoder = {.type = row_type, .visit = visit, .context = context};
    struct user_query query = {
        .sql = sql, .parameters = parameters, .visit = decode_row, .context = &decoder};
    gesta_error failure;
    if (db_run_user_query(&store->query_connection, &query, store_deadline_us(store, call),
                          &failure))
        error_wrap(&failure, failure.status, "the query \"%.60s\"", sql);
    else
        error_clear(&failure);
    arena_free(&decoder.arena);
    return error_copy(error, &failure);
}
