#include "lib/connection.h"

#include "domain/error.h"
#include "domain/id.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

static void report_loss(struct connection *connection, const char *cause);

void connection_close(struct connection *connection)
{
    if (connection->is_up)
        report_loss(connection, PQerrorMessage(connection->pg));
    /* What is left of a statement must not be committed by the application later. */
    if (connection->borrowed && connection->pg)
        shutdown(PQsocket(connection->pg), SHUT_RDWR);
    else
        PQfinish(connection->pg);
    connection->pg = NULL;
    connection->prepared = (struct table){0};
    arena_free(&connection->arena);
    wire_free(&connection->wire);
}

/* Gives the socket's events; 0 when the time is up, and -1 when told to stop. */
static int await(const struct connection *connection, int socket, short events, int64_t until_us)
{
    struct pollfd fds[] = {{socket, events, 0}, {connection->stop_fd, POLLIN, 0}};
    for (;;) {
        int64_t left_us = until_us - time_monotonic_us();
        left_us = left_us < 0 ? 0 : left_us;
        struct timespec left = timespec_of(left_us);
        int ready = ppoll(fds, 2, &left, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready < 0 || fds[1].revents ? -1 : fds[0].revents;
    }
}

bool connection_pause(const struct connection *connection, int64_t duration_us)
{
    return await(connection, -1, 0, time_monotonic_us() + duration_us) == 0;
}

/* A connection that has been told to stop is cut on purpose. */
static bool is_watched(const struct connection *connection)
{
    return connection->monitor && connection_pause(connection, 0);
}

static void report_loss(struct connection *connection, const char *cause)
{
    if (connection->is_up && is_watched(connection)) {
        connection->was_lost = true;
        counter_add(&connection->monitor->losses, 1);
        monitor_log(connection->monitor, GESTA_WARNING, "lost a connection: %s",
                    *cause ? cause : "it was no longer fit for use");
    }
    connection->is_up = false;
}

/* Of a row of failures, only the first is told. */
static void report_opening(struct connection *connection, const gesta_error *failure)
{
    if (is_watched(connection)) {
        if (failure && !connection->is_failing)
            monitor_log(connection->monitor, GESTA_WARNING, "%s", failure->message);
        if (!failure && (connection->was_lost || connection->is_failing))
            monitor_log(connection->monitor, GESTA_INFO, "restored a connection");
        counter_add(&connection->monitor->reconnections, !failure && connection->was_lost);
    }
    connection->is_failing = failure;
    connection->is_up = !failure;
    connection->was_lost &= connection->is_failing;
}

bool connection_await_input(const struct connection *connection, int64_t until_us)
{
    return await(connection, PQsocket(connection->pg), POLLIN, until_us) > 0;
}

bool connection_probe(struct connection *connection)
{
    if (connection->pg && await(connection, PQsocket(connection->pg), POLLRDHUP, 0) != 0) {
        report_loss(connection, "the server closed it");
        connection_close(connection);
    }
    return connection->pg;
}

gesta_status connection_lose(struct connection *connection, const char *what, gesta_error *error)
{
    error_set(error, GESTA_UNAVAILABLE, "%s: %s", what, PQerrorMessage(connection->pg));
    connection_close(connection);
    return GESTA_UNAVAILABLE;
}

static gesta_status wait_for(struct connection *connection, short events, struct patience patience,
                             gesta_error *error)
{
    int64_t now_us = time_monotonic_us();
    int64_t until_us = patience.deadline_us - now_us > patience.silence_us
                           ? now_us + patience.silence_us
                           : patience.deadline_us;
    if (await(connection, PQsocket(connection->pg), events, until_us) > 0)
        return GESTA_OK;
    error_set(error, GESTA_UNAVAILABLE, "the server at %s, port %s, did not answer in time",
              PQhost(connection->pg), PQport(connection->pg));
    report_loss(connection, "the server did not answer in time");
    connection_close(connection);
    return GESTA_UNAVAILABLE;
}

/* Writes and reads, both at once so that neither side's buffers can block the other, until
 * PQgetResult() will not wait. */
gesta_status connection_next(struct connection *connection, struct patience patience,
                             PGresult **result, gesta_error *error)
{
    PGconn *pg = connection->pg;
    *result = NULL;
    for (;;) {
        int unsent = PQflush(pg);
        if (unsent < 0 || PQstatus(pg) != CONNECTION_OK)
            return connection_lose(connection, "the connection was lost", error);
        if (!unsent && !PQisBusy(pg)) {
            *result = PQgetResult(pg);
            return GESTA_OK;
        }
        gesta_status status =
            wait_for(connection, unsent ? POLLIN | POLLOUT : POLLIN, patience, error);
        if (status)
            return status;
        if (!PQconsumeInput(pg))
            return connection_lose(connection, "the connection was lost", error);
    }
}

/* Only an ERROR from the server is a sure rollback. A FATAL may follow a commit, and an error
 * without a state is libpq's own. */
gesta_status connection_describe(const PGresult *result, gesta_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message || !severity || strcmp(severity, "ERROR") != 0)
        return error_set(error, GESTA_UNAVAILABLE, "the connection was lost: %s",
                         PQresultErrorMessage(result));
    static const gesta_status own[] = {GESTA_INCOMPATIBLE, GESTA_INVALID, GESTA_MISUSE};
    if (strncmp(state, "GE00", 4) == 0 && state[4] >= '1' && state[4] <= '3')
        error_set(error, own[state[4] - '1'], "%s", message);
    else
        error_set(error, GESTA_FAILED, "the server said: %s", message);
    (void)snprintf(error->sqlstate, sizeof error->sqlstate, "%s", state);
    return error->status;
}

/* Takes every result, since an error can follow the rows. Keeps the last rows. */
static gesta_status query(struct connection *connection, const char *sql, struct patience patience,
                          PGresult **rows, gesta_error *error)
{
    *rows = NULL;
    if (!PQexitPipelineMode(connection->pg) || !PQsendQuery(connection->pg, sql))
        return connection_lose(connection, "cannot send to the server", error);
    gesta_error failure;
    error_clear(&failure);
    PGresult *result = NULL;
    while (failure.status != GESTA_UNAVAILABLE &&
           !connection_next(connection, patience, &result, &failure) && result) {
        ExecStatusType kind = PQresultStatus(result);
        if (kind == PGRES_FATAL_ERROR && !failure.status)
            connection_describe(result, &failure);
        PQclear(kind == PGRES_TUPLES_OK ? *rows : result);
        if (kind == PGRES_TUPLES_OK)
            *rows = result;
    }
    if (!failure.status)
        return GESTA_OK;
    PQclear(*rows);
    *rows = NULL;
    if (failure.status == GESTA_UNAVAILABLE || PQtransactionStatus(connection->pg) != PQTRANS_IDLE)
        connection_close(connection);
    return error_copy(error, &failure);
}

gesta_status connection_script(struct connection *connection, const char *sql,
                               struct patience patience, gesta_error *error)
{
    PGresult *rows = NULL;
    gesta_status status = query(connection, sql, patience, &rows, error);
    PQclear(rows);
    return status;
}

static void ignore_notice(void *context, const PGresult *notice)
{
    (void)context;
    (void)notice;
}

static gesta_status greet(struct connection *connection, struct patience patience,
                          gesta_error *error)
{
    PGresult *rows = NULL;
    gesta_status status = query(connection,
                                "SELECT pg_catalog.pg_backend_pid(), "
                                "pg_catalog.current_setting('default_transaction_isolation')",
                                patience, &rows, error);
    if (status) {
        connection_close(connection);
        return status;
    }
    /* A pooler makes up the process id that it reports. */
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", PQbackendPID(connection->pg));
    connection->direct = strcmp(PQgetvalue(rows, 0, 0), pid) == 0;
    connection->needs_begin = strcmp(PQgetvalue(rows, 0, 1), "read committed") != 0;
    PQclear(rows);
    return GESTA_OK;
}

static gesta_status dial(struct connection *connection, struct patience patience,
                         gesta_error *error)
{
    /* What comes before the connection string is a default, and what follows overrides it. The
     * keepalives find a host that has gone without a word. */
    const char *const keys[] = {"fallback_application_name",
                                "keepalives_idle",
                                "keepalives_interval",
                                "keepalives_count",
                                "dbname",
                                "client_encoding",
                                NULL};
    const char *const values[] = {"gesta", "10", "2", "5", connection->target->dsn, "UTF8", NULL};
    PGconn *pg = connection->pg = PQconnectStartParams(keys, values, 1);
    if (!pg)
        return error_no_memory(error);
    PQsetNoticeReceiver(pg, ignore_notice, NULL);
    PostgresPollingStatusType step =
        PQstatus(pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (step == PGRES_POLLING_READING || step == PGRES_POLLING_WRITING) {
        if (wait_for(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, patience, error))
            return GESTA_UNAVAILABLE;
        step = PQconnectPoll(pg);
    }
    if (step != PGRES_POLLING_OK || PQsetnonblocking(pg, 1) != 0)
        return connection_lose(connection, "cannot connect", error);
    return greet(connection, patience, error);
}

gesta_status connection_open(struct connection *connection, struct patience patience,
                             gesta_error *error)
{
    gesta_error failure;
    gesta_status status = dial(connection, patience, &failure);
    report_opening(connection, status ? &failure : NULL);
    return status ? error_copy(error, &failure) : GESTA_OK;
}
