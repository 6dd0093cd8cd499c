#include "lib/pg/connection.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/pg/outcome.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* How soon, and at least how often, a wait for an answer over TLS reads without being prompted. */
enum {
    FIRST_GLANCE_US = 1000,
    LONGEST_GLANCE_US = 100000
};

static void report_loss(struct connection *connection, const char *cause);

void connection_close(struct connection *connection)
{
    if (connection->is_up)
        report_loss(connection, PQerrorMessage(connection->pg));
    /* What is left of a statement must not be committed by the application later, nor keep its
     * locks because a forked child has the socket too. */
    if (connection->pg &&
        (connection->is_callers || PQtransactionStatus(connection->pg) == PQTRANS_ACTIVE))
        shutdown(PQsocket(connection->pg), SHUT_RDWR);
    if (!connection->is_callers)
        PQfinish(connection->pg);
    connection->pg = NULL;
    connection->is_unreplicated = false;
    connection->prepared = (struct hashmap){0};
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
        if (ready < 0 && errno == EINTR)
            continue;
        bool must_stop = ready < 0 || fds[1].revents;
        return must_stop ? -1 : fds[0].revents;
    }
}

bool connection_pause(const struct connection *connection, int64_t duration_us)
{
    return await(connection, -1, 0, time_monotonic_us() + duration_us) == 0;
}

/* The monitor does not hear of a connection that is closed because it was told to stop. */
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

/* Of several failures in a row, only the first is logged. */
void connection_report_opening(struct connection *connection, const gesta_error *failure)
{
    if (is_watched(connection)) {
        if (failure && !connection->is_failing)
            monitor_log(connection->monitor, GESTA_WARNING, "%s", failure->message);
        if (!failure && (connection->was_lost || connection->is_failing))
            monitor_log(connection->monitor, GESTA_INFO, "restored a connection");
        if (!failure && connection->was_lost)
            counter_add(&connection->monitor->reconnections, 1);
    }

    connection->is_failing = failure != NULL;
    connection->is_up = !failure;
    if (!failure)
        connection->was_lost = false;
}

bool connection_await_input(const struct connection *connection, int64_t until_us)
{
    return await(connection, PQsocket(connection->pg), POLLIN, until_us) > 0;
}

void connection_await_other(const struct connection *connection, int fd, int64_t until_us)
{
    await(connection, fd, POLLIN, until_us);
}

static bool reports(const struct connection *connection, const char *setting)
{
    const char *value = PQparameterStatus(connection->pg, setting);
    return value && strcmp(value, "on") == 0;
}

/* The server reports these settings when they change. A pooler passes on no such reports, or
 * those of other clients' sessions. */
gesta_status connection_check_role(struct connection *connection, gesta_error *error)
{
    if (!connection->direct)
        return GESTA_OK;
    const char *objection =
        host_list_objection(connection->target->host_list, reports(connection, "in_hot_standby"),
                            reports(connection, "default_transaction_read_only"));
    return objection ? connection_reject(connection, objection, error) : GESTA_OK;
}

static const char *find_fault(const struct connection *connection)
{
    const struct host_list *host_list = connection->target->host_list;
    if (await(connection, PQsocket(connection->pg), POLLRDHUP, 0) != 0)
        return "the server closed it";
    if (connection->host != host_list->current)
        return "another host has taken over";
    if (connection->silences != host_list->silences)
        return "the server did not answer another";
    return NULL;
}

bool connection_probe(struct connection *connection)
{
    const char *fault = connection->pg ? find_fault(connection) : NULL;
    if (fault) {
        report_loss(connection, fault);
        connection_close(connection);
    }
    return connection->pg;
}

gesta_status connection_reject(struct connection *connection, const char *what, gesta_error *error)
{
    gesta_error failure;
    error_set(&failure, GESTA_UNAVAILABLE, "the server at %s, port %s, %s", PQhost(connection->pg),
              PQport(connection->pg), what);
    report_loss(connection, failure.message);
    connection_close(connection);
    return error_copy(error, &failure);
}

gesta_status connection_lose(struct connection *connection, const char *what, gesta_error *error)
{
    error_set(error, GESTA_UNAVAILABLE, "%s: %s", what, PQerrorMessage(connection->pg));
    connection_close(connection);
    return GESTA_UNAVAILABLE;
}

/* When a wait that begins now must end. */
static int64_t end_of_wait(struct timeouts timeouts)
{
    int64_t now_us = time_monotonic_us();
    return timeouts.deadline_us - now_us > timeouts.silence_us ? now_us + timeouts.silence_us
                                                               : timeouts.deadline_us;
}

/* Counting a silence makes connection_probe() close the other connections to this host too.
 * Otherwise each of them would take as long to find out that it is gone. */
static gesta_status give_up(struct connection *connection, bool was_silence, gesta_error *error)
{
    unsigned silences = connection->silences;
    if (was_silence && connection->is_up)
        atomic_compare_exchange_strong(&connection->target->host_list->silences, &silences,
                                       silences + 1);
    connection->has_timed_out = true;
    return connection_reject(connection, "did not answer in time", error);
}

gesta_status connection_wait(struct connection *connection, short events, struct timeouts timeouts,
                             gesta_error *error)
{
    int64_t until_us = end_of_wait(timeouts);
    int ready = await(connection, PQsocket(connection->pg), events, until_us);
    return ready > 0 ? GESTA_OK
                     : give_up(connection, !ready && until_us < timeouts.deadline_us, error);
}

/* When a commit's wait for a synchronous standby is cancelled, it succeeds with a warning. That has
 * no state of its own, and its text depends on the language. */
static void hear_notice(void *context, const PGresult *notice)
{
    struct connection *connection = context;
    const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (function && strcmp(function, "SyncRepWaitForLSN") == 0)
        connection->is_unreplicated = true;
}

void connection_mute(struct connection *connection)
{
    if (!connection->is_callers)
        PQsetNoticeReceiver(connection->pg, hear_notice, connection);
}

/* Writes and reads, both at once so that neither side's buffers can block the other.
 *
 * Over TLS, all but the latest releases of libpq may take only a part of a record. The rest then
 * lies in the TLS library, where poll() cannot see it, and libpq has no call that tells. So each
 * wait is then broken off for a glance, which is a read that nothing prompted: at once, and again
 * after longer and longer pauses, since a glance can itself begin a record. */
static gesta_status pump(struct connection *connection, bool wants_result, struct timeouts timeouts,
                         gesta_error *error)
{
    PGconn *pg = connection->pg;
    connection_mute(connection);
    int64_t until_us = 0; /* when the present silence will be too long */
    int64_t glance_us = 0;
    for (bool was_prompted = true;;) {
        int unsent = PQflush(pg);
        if (unsent < 0 || PQstatus(pg) != CONNECTION_OK)
            return connection_lose(connection, "the connection was lost", error);
        if (!unsent && !(wants_result && PQisBusy(pg)))
            return GESTA_OK;

        if (was_prompted) {
            until_us = end_of_wait(timeouts);
            glance_us = 0;
        } else {
            glance_us = 2 * glance_us + FIRST_GLANCE_US;
            glance_us = glance_us < LONGEST_GLANCE_US ? glance_us : LONGEST_GLANCE_US;
        }
        int64_t glance_at_us = PQsslInUse(pg) ? time_monotonic_us() + glance_us : INT64_MAX;
        bool will_glance = glance_at_us < until_us;
        int ready = await(connection, PQsocket(pg), unsent ? POLLIN | POLLOUT : POLLIN,
                          will_glance ? glance_at_us : until_us);
        if (ready < 0 || (!ready && !will_glance))
            return give_up(connection, !ready && until_us < timeouts.deadline_us, error);

        was_prompted = ready > 0;
        if (!PQconsumeInput(pg))
            return connection_lose(connection, "the connection was lost", error);
    }
}

gesta_status connection_drain(struct connection *connection, struct timeouts timeouts,
                              gesta_error *error)
{
    return pump(connection, false, timeouts, error);
}

gesta_status connection_next(struct connection *connection, struct timeouts timeouts,
                             PGresult **result, gesta_error *error)
{
    *result = NULL;
    gesta_status status = pump(connection, true, timeouts, error);
    if (!status && connection->is_unreplicated)
        return connection_reject(connection, "stopped waiting for its standby", error);
    if (!status)
        *result = PQgetResult(connection->pg);
    return status;
}

/* Takes every result, since an error can follow the rows. Keeps the last rows. */
gesta_status connection_query(struct connection *connection, const char *sql,
                              struct timeouts timeouts, PGresult **rows, gesta_error *error)
{
    *rows = NULL;
    if (!PQexitPipelineMode(connection->pg) || !PQsendQuery(connection->pg, sql))
        return connection_lose(connection, "cannot send to the server", error);

    /* Nothing tells which statement a result answers, so any may be the one that commits. */
    struct outcome outcome;
    outcome_init(&outcome);
    PGresult *result = NULL;
    while (outcome.failure.status != GESTA_UNAVAILABLE &&
           !connection_next(connection, timeouts, &result, &outcome.failure) && result) {
        bool has_rows = PQresultStatus(result) == PGRES_TUPLES_OK;
        outcome_note(&outcome, result, true);
        PQclear(has_rows ? *rows : result);
        if (has_rows)
            *rows = result;
    }
    gesta_status status = outcome_settle(&outcome, connection->pg);
    if (!status)
        return GESTA_OK;

    PQclear(*rows);
    *rows = NULL;
    if (status == GESTA_UNAVAILABLE || PQtransactionStatus(connection->pg) != PQTRANS_IDLE)
        connection_close(connection);
    return error_copy(error, &outcome.failure);
}

gesta_status connection_script(struct connection *connection, const char *sql,
                               struct timeouts timeouts, gesta_error *error)
{
    PGresult *rows = NULL;
    gesta_status status = connection_query(connection, sql, timeouts, &rows, error);
    PQclear(rows);
    return status;
}
