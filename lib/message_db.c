/* Reading a Message DB: one query, so one snapshot, whose rows come one at a time. */
#include "domain/error.h"
#include "lib/schema.h"
#include "lib/session.h"

#include <gesta/transfer.h>

/* A stream's name is a category, and then an id after the first dash if there is one. */
static const char query[] =
    "SELECT global_position, concat("
    "    '{\"specversion\":\"1.0\",\"id\":\"', id, '\",\"type\":', to_json(type),"
    "    ',\"source\":', to_json(split_part(stream_name, '-', 1)),"
    "    ',\"subject\":' || to_json(substr(stream_name, nullif(strpos(stream_name, '-'), 0) + "
    "1))::text,"
    "    ',\"time\":', to_char(time, '\"\\\"\"YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\\\"\"'),"
    "    ',\"aggregateversion\":', position + 1,"
    "    ',\"metadata\":' || metadata::text, ',\"data\":' || data::text, '}')"
    " FROM message_store.messages ORDER BY global_position";

static gesta_status read_messages(struct session *session, gesta_message_visitor *visit,
                                  void *context, gesta_error *error)
{
    struct connection *connection = &session->connection;
    if (!PQsendQueryParams(connection->pg, query, 0, NULL, NULL, NULL, NULL, 1) ||
        !PQsetSingleRowMode(connection->pg))
        return connection_lose(connection, "cannot send to the server", error);
    gesta_status status = GESTA_OK;
    for (bool more = true; more;) {
        PGresult *row = NULL;
        status = connection_next(connection, session_patience(session), &row, error);
        ExecStatusType kind = PQresultStatus(row);
        more = kind == PGRES_SINGLE_TUPLE &&
               visit(context, column_int8(row, 0, 0), PQgetvalue(row, 0, 1));
        if (!status && kind == PGRES_FATAL_ERROR)
            status = connection_describe(row, error);
        PQclear(row);
    }
    return status;
}

gesta_status gesta_message_db_read(const char *dsn, const gesta_call *call,
                                   gesta_message_visitor *visit, void *context, gesta_error *error)
{
    gesta_error failure;
    error_clear(&failure);
    struct target target;
    struct session session = {0};
    gesta_status status =
        target_init(&target, &(gesta_options){.dsn = dsn, .schema = "message_store"}, &failure);
    if (!status)
        status = session_open(&session, &target, timeout_us_of(call, 0), &failure);
    if (!status)
        status = session_script(&session,
                                "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = on;"
                                "SET LOCAL statement_timeout = 0; SET LOCAL enable_sort = off",
                                &failure);
    if (!status)
        status = read_messages(&session, visit, context, &failure);
    if (status)
        error_wrap(&failure, status, "cannot read the Message DB");
    session_close(&session);
    target_free(&target);
    return error_copy(error, &failure);
}
