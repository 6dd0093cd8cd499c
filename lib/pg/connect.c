#include "lib/pg/connect.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/pg/addresses.h"
#include "lib/pg/pipeline.h"
#include "lib/pg/settings.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

/* How long each of several hosts or addresses may be silent, and twice that in each further round.
 * One that keeps answering is not cut off, however far away it is. */
enum {
    FIRST_TURN_US = 1000000,
    ROUNDS = 3
};

/* One try of each address of each host. */
struct round {
    struct connection *connection;
    struct timeouts timeouts;
    int64_t turn_us;
    bool was_hasty;      /* it gave up on one that more time might have served */
    gesta_error failure; /* tells of all that were tried */
};

static bool says(const PGresult *rows, int column, const char *value)
{
    return strcmp(PQgetvalue(rows, 0, column), value) == 0;
}

/* Gives a new session its settings, and learns whether a pooler is in between and what role the
 * server has. */
static gesta_status greet(struct connection *connection, struct timeouts timeouts,
                          gesta_error *error)
{
    static const char questions[] =
        "SELECT pg_catalog.pg_backend_pid(), pg_catalog.pg_is_in_recovery(), "
        "pg_catalog.current_setting('default_transaction_read_only')";
    char sql[sizeof(struct settings_sql) + sizeof questions + 1];
    (void)snprintf(sql, sizeof sql, "%s; %s", settings_for_session(connection, timeouts).text,
                   questions);
    PGresult *rows = NULL;
    if (connection_query(connection, sql, timeouts, &rows, error))
        return error->status;

    /* A pooler makes up the process id that it reports, and other clients may change its sessions.
     */
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", PQbackendPID(connection->pg));
    connection->direct = says(rows, 0, pid);
    connection->needs_begin = !connection->direct;

    const char *objection =
        host_list_objection(connection->target->host_list, says(rows, 1, "t"), says(rows, 2, "on"));
    PQclear(rows);
    return objection ? connection_reject(connection, objection, error) : GESTA_OK;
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
        {"target_session_attrs", target->host_list->to_standby ? "any" : NULL},
        {NULL, NULL}};
    const char *keys[sizeof pairs / sizeof *pairs];
    const char *values[sizeof pairs / sizeof *pairs];
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        keys[i] = pairs[i][0];
        values[i] = pairs[i][1];
    }
    return PQconnectStartParams(keys, values, 1);
}

static gesta_status connect_to(struct connection *connection, const struct host *host,
                               struct timeouts timeouts, gesta_error *error)
{
    connection->silences = connection->target->host_list->silences;
    connection->has_timed_out = false;
    PGconn *pg = connection->pg = start(connection->target, host);
    if (!pg)
        return error_no_memory(error);
    connection_mute(connection);
    PostgresPollingStatusType step =
        PQstatus(pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (step == PGRES_POLLING_READING || step == PGRES_POLLING_WRITING) {
        if (connection_wait(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, timeouts,
                            error))
            return GESTA_UNAVAILABLE;
        step = PQconnectPoll(pg);
    }
    if (step != PGRES_POLLING_OK || PQsetnonblocking(pg, 1) != 0)
        return connection_lose(connection, "cannot connect", error);
    gesta_status status = greet(connection, timeouts, error);
    if (status)
        connection_close(connection);
    return status;
}

static bool may_go_on(const struct round *round)
{
    return time_monotonic_us() < round->timeouts.deadline_us &&
           connection_pause(round->connection, 0);
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* The timeouts for the first of `left` addresses, which leaves time for the others. */
static struct timeouts turn_of(const struct round *round, size_t left)
{
    const struct host_list *host_list = round->connection->target->host_list;
    struct timeouts turn = round->timeouts;
    int64_t now_us = time_monotonic_us();
    bool is_only_hope = host_list->count == 1 && left == 1 && !round->was_hasty;

    if (left > 1)
        turn.silence_us = least(turn.silence_us, (turn.deadline_us - now_us) / (int64_t)left);
    if (host_list->connect_us)
        turn.deadline_us = least(turn.deadline_us, now_us + host_list->connect_us);
    else if (!is_only_hope)
        turn.silence_us = least(turn.silence_us, round->turn_us);
    return turn;
}

static void note_failure(struct round *round, const gesta_error *failure)
{
    if (round->failure.status)
        error_set(&round->failure, GESTA_UNAVAILABLE, "%s; %s", round->failure.message,
                  failure->message);
    else
        error_copy(&round->failure, failure);
}

static bool try_address(struct round *round, const struct address *address, size_t left)
{
    struct connection *connection = round->connection;
    struct timeouts turn = turn_of(round, left);
    gesta_error failure;
    if (!connect_to(connection, &address->host, turn, &failure))
        return true;

    round->was_hasty |= connection->has_timed_out && turn.silence_us < round->timeouts.silence_us;
    if (address->text && strcmp(address->text, address->host.lookup) != 0)
        error_wrap(&failure, failure.status, "%s (%s)", address->host.lookup, address->text);
    note_failure(round, &failure);
    return false;
}

static bool try_host(struct round *round, const struct host *host, size_t later_hosts)
{
    struct host_list *host_list = round->connection->target->host_list;
    gesta_arena arena = {0};
    struct address *addresses = NULL;
    size_t count = 0;
    gesta_error failure;
    if (addresses_of(round->connection, host, round->timeouts.deadline_us, &arena, &addresses,
                     &count, &failure)) {
        note_failure(round, &failure);
        count = 0;
    }

    bool is_open = false;
    for (size_t i = 0; !is_open && i < count && (!i || may_go_on(round)); i++) {
        is_open = try_address(round, &addresses[i], count - i + later_hosts);
        if (is_open && i)
            host_list->preferred = addresses[i].hash;
    }
    arena_free(&arena);
    return is_open;
}

/* Tries each host, from the one that last served. */
static bool try_all(struct round *round)
{
    struct host_list *host_list = round->connection->target->host_list;
    size_t first = host_list->current;
    for (size_t i = 0; i < host_list->count && (!i || may_go_on(round)); i++) {
        size_t place = round->connection->host = (first + i) % host_list->count;
        if (try_host(round, &host_list->hosts[place], host_list->count - i - 1)) {
            host_list->current = place;
            return true;
        }
    }
    return false;
}

static gesta_status connect_to_host(struct connection *connection, struct timeouts timeouts,
                                    gesta_error *error)
{
    const struct host_list *host_list = connection->target->host_list;
    for (int rounds = 1;; rounds++) {
        struct round round = {.connection = connection,
                              .timeouts = timeouts,
                              .turn_us = (int64_t)FIRST_TURN_US << (rounds - 1)};
        if (try_all(&round))
            return GESTA_OK;

        /* A lone host has all the time that there is, however many addresses it has. */
        bool has_rounds_left = !host_list->connect_us && (host_list->count == 1 || rounds < ROUNDS);
        if (!round.was_hasty || !has_rounds_left || !may_go_on(&round))
            return error_copy(error, &round.failure);
    }
}

gesta_status connection_open(struct connection *connection, struct timeouts timeouts,
                             gesta_error *error)
{
    gesta_error failure;
    gesta_status status = connect_to_host(connection, timeouts, &failure);
    connection_report_opening(connection, status ? &failure : NULL);
    return status ? error_copy(error, &failure) : GESTA_OK;
}

/* Setting the values has the server judge them too. They come back quoted, for settings.c. */
gesta_status settings_read(struct target *target, struct connection *connection,
                           struct timeouts timeouts, gesta_error *error)
{
    const char *is_local = connection->direct ? "false" : "true";
    char sql[512];
    (void)snprintf(sql, sizeof sql,
                   "SELECT pg_catalog.format($$('TimeZone', %%L), ('DateStyle', %%L), $$, "
                   "pg_catalog.set_config('TimeZone', time_zone, %s), "
                   "pg_catalog.set_config('DateStyle', date_style, %s)) FROM %s.gesta_store",
                   is_local, is_local, target->identifier);
    const struct change_statement *query = &(struct change_statement){.sql = sql};
    struct round_trip round_trip = {
        .frame = FRAME_WHOLE, .timeouts = timeouts, .statements = &query, .count = 1};
    if (pipeline_run(connection, &round_trip, error))
        return error_wrap(error, error_has_state(error, BUSY_STATES) ? GESTA_BUSY : error->status,
                          "cannot use the time zone and date style in gesta_store");

    gesta_bytes list = column_bytes(round_trip.rows, 0, 0);
    bool fits = list.data && list.size < sizeof target->own_settings;
    if (fits)
        memcpy(target->own_settings, list.data, list.size + 1);
    PQclear(round_trip.rows);
    return fits ? GESTA_OK
                : error_set(error, GESTA_INCOMPATIBLE,
                            "the time zone in gesta_store is too long; give its usual name");
}
