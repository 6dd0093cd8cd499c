/* Reading a Message DB: one query, so one snapshot, whose rows come one at a time. */
#include "domain/base/error.h"
#include "lib/admin/schema.h"
#include "lib/pg/outcome.h"
#include "lib/pg/session.h"

#include <gesta/transfer.h>

enum {
    SORT_TIMEOUTS = 120 /* the first message waits for a sort of all of them */
};

/* A stream's name is a category, and then an id after the first dash if there is one.
 *
 * Versions have no gaps, so a message that follows a deleted one cannot keep its number. It gets no
 * version, which makes it its aggregate's next. The others keep theirs, so that an import notices
 * if the application has written to the same aggregate meanwhile. */
static const char query[] =
    "SELECT global_position, concat("
    "    '{\"specversion\":\"1.0\",\"id\":\"', id, '\",\"type\":', to_json(type),"
    "    ',\"source\":', to_json(split_part(stream_name, '-', 1)),"
    "    ',\"subject\":'"
    "        || to_json(substr(stream_name, nullif(strpos(stream_name, '-'), 0) + 1))::text,"
    "    ',\"time\":', to_char(time, '\"\\\"\"YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\\\"\"'),"
    "    CASE WHEN version = position + 1 THEN concat(',\"aggregateversion\":', version)"
    "         ELSE concat(',\"streamposition\":\"', position, '\"') END,"
    "    ',\"metadata\":' || metadata::text, ',\"data\":' || data::text, '}')"
    " FROM (SELECT global_position,"
    "              row_number() OVER (PARTITION BY stream_name ORDER BY position) AS version"
    "       FROM message_store.messages) numbered"
    " JOIN message_store.messages USING (global_position)"
    " ORDER BY global_position";

/* After a hash join the server would have to sort the payloads too. */
static const char settings[] = "SET LOCAL standard_conforming_strings = on;"
                               "SET LOCAL statement_timeout = 0; SET LOCAL enable_hashjoin = off";

static gesta_status read_messages(struct session *session, gesta_message_visitor *visit,
                                  void *context, gesta_error *error)
{
    struct connection *connection = &session->connection;
    if (!PQsendQueryParams(connection->pg, query, 0, NULL, NULL, NULL, NULL, 1) ||
        !PQsetSingleRowMode(connection->pg))
        return connection_lose(connection, "cannot send to the server", error);
    gesta_status status = GESTA_OK;
    struct timeouts timeouts = session_timeouts(session);
    timeouts.deadline_us += SORT_TIMEOUTS * session->timeout_us;
    for (bool more = true; more; timeouts = session_timeouts(session)) {
        PGresult *row = NULL;
        status = connection_next(connection, timeouts, &row, error);
        ExecStatusType kind = PQresultStatus(row);
        more = kind == PGRES_SINGLE_TUPLE &&
               visit(context, column_int8(row, 0, 0), PQgetvalue(row, 0, 1));
        if (!status && kind == PGRES_FATAL_ERROR)
            status = outcome_describe(row, error);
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
    if (!status) {
        target.host_list->takes_any = true; /* a replica will do */
        status = session_open(&session, &target, timeout_us_of(call, 0), &failure);
    }
    if (!status)
        status = session_begin_snapshot(&session, "messages", &failure);
    if (!status)
        status = session_script(&session, settings, &failure);
    if (!status)
        status = read_messages(&session, visit, context, &failure);
    if (status)
        error_wrap(&failure, status, "cannot read the Message DB");
    session_close(&session);
    target_free(&target);
    return error_copy(error, &failure);
}
