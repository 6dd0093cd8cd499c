#include "lib/admin/verify.h"

#include "lib/pg/pipeline.h"

gesta_status verify_store(struct session *session, gesta_fault_visitor *visit, void *context,
                          gesta_error *error)
{
    gesta_status status = session_begin_snapshot(session, "event", error);
    if (status)
        return status;

    PGresult *rows = NULL;
    wire_int4(wire_start(&session->connection.wire, 1, 1), GESTA_MAX_FAULTS);
    status =
        pipeline_call(&session->connection, "find_faults", session_timeouts(session), &rows, error);
    for (int row = 0; !status && row < row_count(rows); row++)
        visit(context, PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1));
    PQclear(rows);
    return status;
}
