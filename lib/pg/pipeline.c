#include "lib/pg/pipeline.h"

#include "domain/base/error.h"
#include "lib/pg/outcome.h"
#include "lib/pg/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_PREPARED = 128,
    DRAIN_EVERY = 512 /* statements: libpq moves all that it holds after each partial write */
};

/* What a result that is awaited will answer. */
struct awaited {
    const char *prepared; /* the name, if it is a preparation */
    bool is_statement;    /* one of the round trip's */
    bool is_control;      /* BEGIN, COMMIT or settings, whose rows nobody wants */
};

struct sending {
    struct connection *connection;
    struct awaited *awaited; /* has room for all */
    size_t count;
    size_t before_commit; /* how many of them answer what was sent before the transaction's end */
};

struct values {
    int count;
    const char *const *data;
    const int *sizes, *formats;
};

static struct hashmap_key key_of(const char *name)
{
    struct hashmap_key key = {0};
    memcpy(key.words, name, strnlen(name, sizeof key.words));
    return key;
}

static bool is_prepared(const struct connection *connection, const char *name)
{
    return *name && hashmap_find(&connection->prepared, key_of(name));
}

/* Prepares a statement that has a name, where that is allowed. Then `sql` is not needed again. */
static bool send_one(struct sending *sending, const char *name, const char *sql,
                     struct values values, struct awaited awaited)
{
    struct connection *connection = sending->connection;
    PGconn *pg = connection->pg;
    bool prepared = is_prepared(connection, name);
    if (!prepared && *name && connection->direct && connection->prepared.count < MOST_PREPARED) {
        prepared = hashmap_put(&connection->prepared, &connection->arena, key_of(name));
        if (prepared)
            sending->awaited[sending->count++] = (struct awaited){.prepared = name};
        if (prepared && !PQsendPrepare(pg, name, sql, values.count, NULL))
            return false;
    }
    sending->awaited[sending->count++] = awaited;
    return prepared ? PQsendQueryPrepared(pg, name, values.count, values.data, values.sizes,
                                          values.formats, 1)
                    : PQsendQueryParams(pg, sql, values.count, NULL, values.data, values.sizes,
                                        values.formats, 1);
}

static bool send_control(struct sending *sending, const char *sql)
{
    return send_one(sending, "", sql, (struct values){0}, (struct awaited){.is_control = true});
}

static bool send_call(struct sending *sending, const struct round_trip *round_trip,
                      struct values values)
{
    char sql[256 + 4 * WIRE_PARAMETERS];
    sql[0] = '\0';
    if (!is_prepared(sending->connection, round_trip->function)) {
        int used =
            snprintf(sql, sizeof sql, "SELECT %s%s.%s", round_trip->is_scalar ? "" : "* FROM ",
                     sending->connection->target->identifier, round_trip->function);
        for (int i = 1; i <= values.count; i++)
            used += snprintf(sql + used, sizeof sql - (size_t)used, "%s$%d%s", i == 1 ? "(" : ",",
                             i, i == values.count ? ")" : "");
    }
    return send_one(sending, round_trip->function, sql, values, (struct awaited){0});
}

/* Long work has the role's limits lifted as its transaction begins. Other statements may be users',
 * and need the settings that a session of the library's own has had from the start. Commits and
 * reads need neither: their values are binary, and their functions limit their own waits. */
static bool needs_settings(const struct connection *connection, const struct round_trip *round_trip)
{
    if (round_trip->timeouts.is_long)
        return round_trip->frame & FRAME_BEGIN;
    return !connection->direct && round_trip->count;
}

static bool send_statements(struct sending *sending, const struct round_trip *round_trip,
                            gesta_error *failure)
{
    for (size_t i = 0; i < round_trip->count; i++) {
        const struct change_statement *statement = round_trip->statements[i];
        struct values values = {.count = statement->value_count, .data = statement->values};
        if (!send_one(sending, statement->name, statement->sql, values,
                      (struct awaited){.is_statement = true}))
            return false;
        bool must_drain = (i + 1) % DRAIN_EVERY == 0;
        if (must_drain && connection_drain(sending->connection, round_trip->timeouts, failure))
            return false;
    }
    return true;
}

/* False if the connection has failed, which `failure` may or may not say. */
static bool send_all(struct sending *sending, const struct round_trip *round_trip,
                     struct values call, gesta_error *failure)
{
    struct connection *connection = sending->connection;
    bool is_callers = connection->is_callers;
    bool sets = needs_settings(connection, round_trip);
    enum frame frame = round_trip->frame;
    if (frame == FRAME_WHOLE && !connection->needs_begin)
        frame = FRAME_NEITHER; /* without BEGIN, a pipeline commits at its sync */

    if (!PQenterPipelineMode(connection->pg))
        return false;
    const char *begin = is_callers ? "SAVEPOINT gesta" : "BEGIN ISOLATION LEVEL READ COMMITTED";
    if ((frame & FRAME_BEGIN) && !send_control(sending, begin))
        return false;
    if (sets &&
        !send_control(sending, settings_for_transaction(connection, round_trip->timeouts).text))
        return false;

    if (!send_statements(sending, round_trip, failure))
        return false;
    if (round_trip->function && !send_call(sending, round_trip, call))
        return false;
    if (sets && is_callers && !send_control(sending, settings_to_restore(connection).text))
        return false;

    sending->before_commit = sending->count;
    const char *end = is_callers ? "RELEASE gesta" : "COMMIT";
    if ((frame & FRAME_END) && !send_control(sending, round_trip->end ? round_trip->end : end))
        return false;
    return PQpipelineSync(connection->pg);
}

/* Takes the result that comes after `place` others. */
static void take(const struct sending *sending, size_t place, PGresult *result,
                 struct round_trip *round_trip, struct outcome *outcome)
{
    struct awaited awaited = place < sending->count ? sending->awaited[place] : (struct awaited){0};
    bool passed = outcome_note(outcome, result, place >= sending->before_commit);

    const char *constraint = passed ? NULL : PQresultErrorField(result, PG_DIAG_CONSTRAINT_NAME);
    if (constraint && strncmp(outcome->failure.sqlstate, "23", 2) == 0)
        (void)snprintf(round_trip->constraint, sizeof round_trip->constraint, "%s", constraint);
    if (!passed && awaited.prepared)
        hashmap_remove(&sending->connection->prepared, key_of(awaited.prepared));
    if (passed && awaited.is_statement && round_trip->affected)
        round_trip->affected[round_trip->passed] = strtoll(PQcmdTuples(result), NULL, 10);
    if (passed && awaited.is_statement)
        round_trip->passed++;

    bool has_rows = PQresultStatus(result) == PGRES_TUPLES_OK && !awaited.is_control;
    PQclear(has_rows ? round_trip->rows : result);
    if (has_rows)
        round_trip->rows = result;
}

/* Takes every result, since an error can follow the last statement's. */
static void collect(const struct sending *sending, struct round_trip *round_trip,
                    gesta_error *failure)
{
    struct connection *connection = sending->connection;
    struct outcome outcome;
    outcome_init(&outcome);
    for (size_t place = 0; outcome.failure.status != GESTA_UNAVAILABLE;) {
        PGresult *result = NULL;
        if (connection_next(connection, round_trip->timeouts, &result, &outcome.failure) || !result)
            continue;
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            break;
        }
        take(sending, place++, result, round_trip, &outcome);
    }
    if (outcome_settle(&outcome, connection->pg))
        error_copy(failure, &outcome.failure);
}

void pipeline_undo(struct connection *connection, struct timeouts timeouts)
{
    if (connection->pg && PQtransactionStatus(connection->pg) != PQTRANS_IDLE &&
        connection_script(connection,
                          connection->is_callers ? "ROLLBACK TO gesta; RELEASE gesta" : "ROLLBACK",
                          timeouts, NULL))
        connection_close(connection);
}

gesta_status pipeline_run(struct connection *connection, struct round_trip *round_trip,
                          gesta_error *error)
{
    const char *data[WIRE_PARAMETERS];
    int sizes[WIRE_PARAMETERS];
    int formats[WIRE_PARAMETERS];
    round_trip->rows = NULL;
    round_trip->passed = 0;
    round_trip->constraint[0] = '\0';

    _Alignas(16) char memory[256];
    gesta_arena arena = arena_over(memory, sizeof memory);
    struct sending sending = {.connection = connection};
    /* Each statement and the call may be prepared first, and the frame and the settings have two
     * ends each. */
    if (!round_trip->function || wire_finish(&connection->wire, data, sizes, formats))
        sending.awaited = arena_take(&arena, (2 * round_trip->count + 6) * sizeof *sending.awaited);
    if (!sending.awaited) {
        if (!(round_trip->frame & FRAME_BEGIN))
            pipeline_undo(connection, round_trip->timeouts);
        return error_no_memory(error);
    }

    gesta_error failure;
    error_clear(&failure);
    bool sent = send_all(&sending, round_trip,
                         (struct values){connection->wire.count, data, sizes, formats}, &failure);
    wire_trim(&connection->wire);
    if (sent)
        collect(&sending, round_trip, &failure);
    else if (!failure.status)
        connection_lose(connection, "cannot send to the server", &failure);
    arena_free(&arena);

    if (!failure.status && round_trip->frame == FRAME_WHOLE)
        connection_check_role(connection, &failure);
    if (!failure.status)
        return GESTA_OK;

    PQclear(round_trip->rows);
    round_trip->rows = NULL;
    /* A new connection does better on a read-only node, or where prepared statements are amiss. */
    if (failure.status == GESTA_UNAVAILABLE ||
        (!connection->is_callers && error_has_state(&failure, "25006 26000 0A000 42P05")))
        connection_close(connection);
    pipeline_undo(connection, round_trip->timeouts);
    return error_copy(error, &failure);
}

gesta_status pipeline_call(struct connection *connection, const char *function,
                           struct timeouts timeouts, PGresult **result, gesta_error *error)
{
    struct round_trip round_trip = {
        .frame = FRAME_WHOLE, .timeouts = timeouts, .function = function};
    gesta_status status = pipeline_run(connection, &round_trip, error);
    *result = round_trip.rows;
    return status;
}
