#include "lib/admin/shadow_tables.h"

#include "domain/base/error.h"
#include "lib/db/subscription.h"
#include "lib/ops/erased_sql.h"
#include "lib/ops/statement_sql.h"
#include "lib/pg/pipeline.h"
#include "lib/pg/version.h"

gesta_status shadow_open(struct shadow *shadow, const struct target *target, int64_t timeout_us,
                         const gesta_subscription *projection, gesta_error *error)
{
    struct session *session = &shadow->session;
    const struct connection *connection = &session->connection;
    gesta_status status = session_open(session, target, timeout_us, error);
    if (status)
        return status;
    if (!connection->direct)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "a rebuild needs temporary tables, which a pooler cannot keep; connect "
                         "to the server itself");

    /* The path of users' SQL, for the whole session and with the copies first. */
    const char *settings =
        arena_print(&session->arena,
                    "SET default_transaction_isolation = 'read committed';"
                    "SELECT %s.extend_search_path(pg_catalog.quote_ident(%s), NULL);"
                    "SELECT pg_catalog.set_config('search_path', "
                    "'pg_temp, ' || pg_catalog.current_setting('search_path'), false)",
                    target->identifier, target->literal);
    shadow->projection = projection->name;
    shadow->names = json_of_names(&session->arena, projection->tables);
    gesta_bytes full_names;
    status = session_script(session, shadow->names ? settings : NULL, error);
    if (!status)
        status = session_call(session, CALL("shadow_tables", shadow->projection, shadow->names),
                              &full_names, error);
    if (status)
        return status;

    shadow->full_names = full_names.data;
    return session_script(session, "SET default_transaction_read_only = on", error);
}

/* A failure undoes this round trip alone: in the last step, which has a transaction, by a
 * savepoint. */
static gesta_status try_round_trip(struct connection *connection, struct round_trip *round_trip,
                                   gesta_error *error)
{
    if (PQtransactionStatus(connection->pg) == PQTRANS_IDLE)
        return pipeline_run(connection, round_trip, error);

    struct connection lent = {
        .target = connection->target, .stop_fd = -1, .pg = connection->pg, .is_callers = true};
    round_trip->frame = FRAME_BEGIN;
    return pipeline_run(&lent, round_trip, error);
}

static gesta_status run_round_trip(struct connection *connection, const struct changeset *changes,
                                   gesta_arena *arena, struct round_trip *round_trip,
                                   gesta_error *error)
{
    for (;;) {
        gesta_status status = try_round_trip(connection, round_trip, error);
        if (!status || round_trip->passed == round_trip->count ||
            !erased_sql_adapt(changes, arena, round_trip->statements[round_trip->passed], error))
            return status;
        error_clear(error);
    }
}

gesta_status shadow_apply(struct shadow *shadow, const struct changeset *changes,
                          gesta_error *error)
{
    size_t count = changes->statement_count;
    gesta_arena arena = {0};
    const struct change_statement **statements = arena_take(&arena, count * sizeof(void *));
    struct round_trip round_trip = {.timeouts = session_timeouts(&shadow->session),
                                    .statements = statements,
                                    .count = count,
                                    .affected =
                                        arena_take(&arena, count * sizeof *round_trip.affected)};
    for (size_t i = 0; statements && i < count; i++)
        statements[i] = &changes->statements[i];
    statements_write_sql(changes, &arena, shadow->session.connection.target->identifier);
    gesta_status status = arena.failed ? error_no_memory(error)
                                       : run_round_trip(&shadow->session.connection, changes,
                                                        &arena, &round_trip, error);
    for (size_t i = 0; !status && i < count; i++)
        status = statement_check_rows(&changes->statements[i], round_trip.affected[i], error);
    if (status && error_has_state(error, "25006"))
        status = error_wrap(
            error, GESTA_MISUSE,
            "a projection may write only the tables that it lists, named without a schema");
    PQclear(round_trip.rows);
    arena_free(&arena);
    return status;
}

/* It locks the subscription before the tables, as its workers do, so that they cannot deadlock. */
gesta_status shadow_lock(struct shadow *shadow, gesta_error *error)
{
    gesta_status status = session_begin(&shadow->session, error);
    if (!status)
        status =
            db_move_subscription(&shadow->session, shadow->projection, &(gesta_cursor){0}, error);
    if (!status)
        status = session_call(
            &shadow->session,
            CALL("swap_tables", NUMBER(LIBRARY_VERSION), shadow->full_names, "false"), NULL, error);
    if (!status)
        status =
            session_call(&shadow->session,
                         CALL("begin_emptying", shadow->projection, shadow->names), NULL, error);
    return status ? status
                  : session_script(&shadow->session, "SAVEPOINT filling; SET TRANSACTION READ ONLY",
                                   error);
}

gesta_status shadow_commit(struct shadow *shadow, const gesta_cursor *at, gesta_error *error)
{
    gesta_status status = session_script(&shadow->session, "RELEASE filling", error);
    if (!status)
        status = session_call(
            &shadow->session,
            CALL("swap_tables", NUMBER(LIBRARY_VERSION), shadow->full_names, "true"), NULL, error);
    if (!status)
        status = db_move_subscription(&shadow->session, shadow->projection, at, error);
    if (status)
        return status;

    status = session_script(&shadow->session, "COMMIT", error);
    if (status == GESTA_UNAVAILABLE)
        return error_wrap(error, GESTA_UNKNOWN, "the tables are either all old or all rebuilt");
    return status;
}
