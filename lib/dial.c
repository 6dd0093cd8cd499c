/* Finding a host that is fit for a connection. */
#include "lib/dial.h"

#include "domain/error.h"
#include "domain/id.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

/* What each of several hosts is given, and twice that in each further round. */
enum {
    FIRST_TURN_US = 1000000,
    ROUNDS = 3
};

static bool says(const PGresult *rows, int column, const char *value)
{
    return strcmp(PQgetvalue(rows, 0, column), value) == 0;
}

static gesta_status greet(struct connection *connection, struct patience patience,
                          gesta_error *error)
{
    PGresult *rows = NULL;
    if (connection_query(connection,
                         "SELECT pg_catalog.pg_backend_pid(), "
                         "pg_catalog.current_setting('default_transaction_isolation'), "
                         "pg_catalog.pg_is_in_recovery(), "
                         "pg_catalog.current_setting('default_transaction_read_only')",
                         patience, &rows, error))
        return error->status;
    /* A pooler makes up the process id that it reports, and other clients may change its sessions.
     */
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", PQbackendPID(connection->pg));
    connection->direct = says(rows, 0, pid);
    connection->needs_begin = !connection->direct || !says(rows, 1, "read committed");
    const char *objection =
        route_objection(connection->target->route, says(rows, 2, "t"), says(rows, 3, "on"));
    PQclear(rows);
    return objection ? connection_blame(connection, objection, error) : GESTA_OK;
}

/* What comes before the connection string is a default, and what follows overrides it. The
 * keepalives find a host that has gone without a word. */
static PGconn *start(const struct target *target, const struct host *host)
{
    const char *const pairs[][2] = {
        {"fallback_application_name", "gesta"},
        {"keepalives_idle", "10"},
        {"keepalives_interval", "2"},
        {"keepalives_count", "5"},
        {"dbname", target->dsn},
        {"client_encoding", "UTF8"},
        {"host", host->name},
        {"hostaddr", host->address},
        {"port", host->port},
        {"target_session_attrs", target->route->to_standby ? "any" : NULL},
        {NULL, NULL}};
    const char *keys[sizeof pairs / sizeof *pairs];
    const char *values[sizeof pairs / sizeof *pairs];
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        keys[i] = pairs[i][0];
        values[i] = pairs[i][1];
    }
    return PQconnectStartParams(keys, values, 1);
}

static gesta_status try_host(struct connection *connection, struct patience patience,
                             gesta_error *error)
{
    const struct target *target = connection->target;
    PGconn *pg = connection->pg = start(target, &target->route->hosts[connection->host]);
    if (!pg)
        return error_no_memory(error);
    connection_mute(connection);
    PostgresPollingStatusType step =
        PQstatus(pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (step == PGRES_POLLING_READING || step == PGRES_POLLING_WRITING) {
        if (connection_wait(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, patience,
                            error))
            return GESTA_UNAVAILABLE;
        step = PQconnectPoll(pg);
    }
    if (step != PGRES_POLLING_OK || PQsetnonblocking(pg, 1) != 0)
        return connection_lose(connection, "cannot connect", error);
    gesta_status status = greet(connection, patience, error);
    if (status)
        connection_close(connection);
    return status;
}

static bool may_go_on(const struct connection *connection, struct patience patience)
{
    return time_monotonic_us() < patience.deadline_us && connection_pause(connection, 0);
}

/* Tries each host, from the one that last served, and leaves time for those after it. The error
 * tells of all. GESTA_PENDING: one might have done with more time. */
static gesta_status try_all(struct connection *connection, struct patience patience,
                            int64_t turn_us, gesta_error *error)
{
    struct route *route = connection->target->route;
    size_t first = route->current;
    bool timed_out = false;
    for (size_t i = 0; i < route->count && (!i || may_go_on(connection, patience)); i++) {
        int64_t now_us = time_monotonic_us();
        int64_t share_us = (patience.deadline_us - now_us) / (int64_t)(route->count - i);
        struct patience turn = {now_us + (share_us < turn_us ? share_us : turn_us),
                                patience.silence_us};
        connection->host = (first + i) % route->count;
        connection->silences = route->silences;
        gesta_error failure;
        if (!try_host(connection, turn, &failure)) {
            route->current = connection->host;
            return GESTA_OK;
        }
        timed_out |= time_monotonic_us() >= turn.deadline_us;
        if (i)
            error_set(error, GESTA_UNAVAILABLE, "%s; %s", error->message, failure.message);
        else
            error_copy(error, &failure);
    }
    return timed_out ? GESTA_PENDING : error->status;
}

gesta_status dial(struct connection *connection, struct patience patience, gesta_error *error)
{
    const struct route *route = connection->target->route;
    bool is_fixed = route->connect_us || route->count == 1;
    int64_t turn_us = route->connect_us ? route->connect_us : is_fixed ? INT64_MAX : FIRST_TURN_US;
    gesta_status status = try_all(connection, patience, turn_us, error);
    for (int round = 1;
         status == GESTA_PENDING && !is_fixed && round < ROUNDS && may_go_on(connection, patience);
         round++)
        status = try_all(connection, patience, turn_us << round, error);
    return status ? error->status : GESTA_OK;
}
