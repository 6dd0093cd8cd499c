/* Installing the schema, and checking an installed one.
 *
 * A store records its format, the library that installed it, and the oldest library that may use
 * it. Opening compares those with this library:
 *
 *     this library is older than the oldest   refused
 *     a newer one installed it                used as it is, and never installed over
 *     an older one did                        upgraded
 *     this one did                            installed again if a function or a sequence is amiss
 */
#include "lib/admin/schema.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "lib/engine/batch.h"
#include "lib/pg/version.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 2, /* as in sql/prepare.sql */
    DEFAULT_TIMEOUT_MS = 30000
};

/* An upgrade's work grows with the store. Were it cut off at a call's timeout, a large store would
 * be paused by each try and never upgraded. Its waits for locks do end at that timeout. */
static const int64_t LONGEST_UPGRADE_US = 24 * 3600 * INT64_C(1000000);

#define UNDEFINED_TABLE "42P01"
#define UNDEFINED_SCHEMA "3F000"
#define UNDEFINED_FUNCTION "42883"
#define INSUFFICIENT_PRIVILEGE "42501"

static const unsigned char install_sql[] = {
#include "install.sql.inc"
    0};

/* What the table gesta_store says. Where there is no store it is all zeros. */
struct installed {
    int32_t version;
    int32_t by, oldest; /* libraries; 0 in format 1 */
    gesta_id script;
    struct identity identity;
};

int64_t timeout_us_of(const gesta_call *call, uint32_t store_ms)
{
    uint32_t ms = call && call->timeout_ms ? call->timeout_ms : store_ms;
    return 1000 * (int64_t)(ms ? ms : DEFAULT_TIMEOUT_MS);
}

/* Tells apart builds that have one version but other SQL, as those between two releases do. */
static gesta_id script_hash(void)
{
    gesta_id hash;
    crypto_generichash(hash.bytes, sizeof hash.bytes, install_sql, sizeof install_sql, NULL, 0);
    return hash;
}

static gesta_status write_script(const struct target *target, int64_t wait_us, char **sql,
                                 gesta_error *error)
{
    if (asprintf(sql,
                 "SET client_encoding = 'UTF8';\nBEGIN ISOLATION LEVEL READ COMMITTED;\n"
                 "SET LOCAL gesta.schema = %s;\nSET LOCAL gesta.citus = %s;\n"
                 "SET LOCAL gesta.script = '%s';\nSET LOCAL gesta.wait_ms = '%" PRId64 "';\n"
                 "%s\nCOMMIT;\n",
                 target->literal, target->citus ? "on" : "off", gesta_id_format(script_hash()).text,
                 wait_us / 1000, (const char *)install_sql) >= 0)
        return GESTA_OK;
    *sql = NULL;
    return error_no_memory(error);
}

gesta_status gesta_schema_sql(const gesta_options *options, char **sql, gesta_error *error)
{
    const gesta_options *given = options ? options : &(gesta_options){0};
    *sql = NULL;
    error_clear(error);
    struct target target;
    gesta_status status = target_name_schema(&target, given, error);
    return status ? status
                  : write_script(&target, timeout_us_of(NULL, given->timeout_ms), sql, error);
}

static bool is_outdated(const struct installed *installed)
{
    return installed->version > 0 && installed->by < LIBRARY_VERSION;
}

static bool is_to_be_distributed(const struct target *target, const struct installed *installed)
{
    return installed->version > 0 && target->citus && !installed->identity.distributed;
}

static gesta_status install(struct connection *connection, const struct installed *installed,
                            struct timeouts timeouts, gesta_error *error)
{
    const struct target *target = connection->target;
    int64_t wait_us = timeouts.deadline_us - time_monotonic_us();
    if (is_outdated(installed) || is_to_be_distributed(target, installed))
        timeouts.deadline_us += LONGEST_UPGRADE_US;

    char *sql = NULL;
    gesta_status status = write_script(target, wait_us, &sql, error);
    if (!status)
        status = connection_script(connection, sql, timeouts, error);
    free(sql);

    if (status == GESTA_FAILED)
        error_wrap(error, status, "cannot install schema \"%s\"", target->schema);
    return status;
}

/* Format 1 lacks some of the columns, which then read as zeros. */
static bool read_row(const PGresult *row, struct installed *installed)
{
    struct identity *identity = &installed->identity;
    if (PQntuples(row) != 1 || PQnfields(row) < 3 ||
        PQgetlength(row, 0, 2) != sizeof identity->salt)
        return false;

    installed->version = column_int4(row, 0, 0);
    installed->by = column_int4(row, 0, PQfnumber(row, "installed_by"));
    installed->oldest = column_int4(row, 0, PQfnumber(row, "oldest_library"));
    installed->script = column_id(row, 0, PQfnumber(row, "script"));
    identity->id = column_id(row, 0, 1);
    identity->distributed = column_bool(row, 0, PQfnumber(row, "distributed"));
    memcpy(identity->salt, PQgetvalue(row, 0, 2), sizeof identity->salt);
    return true;
}

/* A failed statement may have cost the connection. */
static gesta_status reconnect(struct connection *connection, struct timeouts timeouts,
                              gesta_error *error)
{
    return connection->pg ? error_clear(error) : connection_open(connection, timeouts, error);
}

static gesta_status read_installed(struct connection *connection, struct timeouts timeouts,
                                   struct installed *installed, gesta_error *error)
{
    const char *schema = connection->target->schema;
    *installed = (struct installed){0};

    /* Not prepared, since an upgrade changes its columns. */
    char sql[sizeof connection->target->identifier + sizeof "TABLE .gesta_store"];
    (void)snprintf(sql, sizeof sql, "TABLE %s.gesta_store", connection->target->identifier);
    const struct change_statement *query = &(struct change_statement){.sql = sql};
    struct round_trip round_trip = {
        .frame = FRAME_WHOLE, .timeouts = timeouts, .statements = &query, .count = 1};
    if (pipeline_run(connection, &round_trip, error))
        return error_has_state(error, UNDEFINED_TABLE " " UNDEFINED_SCHEMA)
                   ? reconnect(connection, timeouts, error)
                   : error_wrap(error, error->status, "cannot read schema \"%s\"", schema);

    bool is_sound = read_row(round_trip.rows, installed);
    PQclear(round_trip.rows);
    if (!is_sound)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "the table gesta_store in schema \"%s\" is damaged, or row-level security "
                         "hides its row; restore it, or turn that off",
                         schema);
    if (installed->oldest > LIBRARY_VERSION)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "schema \"%s\" needs Gesta %d.%d.%d or later, but this program has %s; "
                         "upgrade the application",
                         schema, installed->oldest / 1000000, installed->oldest / 1000 % 1000,
                         installed->oldest % 1000, GESTA_VERSION);
    if (installed->version > SCHEMA_VERSION && installed->by <= LIBRARY_VERSION)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "schema \"%s\" is at version %d but this build knows %d; upgrade the "
                         "application",
                         schema, installed->version, SCHEMA_VERSION);
    return GESTA_OK;
}

/* Leaves `reason` as it is unless the server finds a function or a sequence amiss. */
static gesta_status find_changes(struct connection *connection, struct timeouts timeouts,
                                 gesta_error *reason, gesta_error *error)
{
    const char *schema = connection->target->schema;
    PGresult *result = NULL;
    wire_text(wire_start(&connection->wire, 1, 1), schema);
    if (!pipeline_call(connection, "find_changes", timeouts, &result, error)) {
        const char *change = column_bytes(result, 0, 0).data;
        if (change)
            error_set(reason, GESTA_INCOMPATIBLE, "schema \"%s\" has changed: %s", schema, change);
        PQclear(result);
        return GESTA_OK;
    }
    if (!error_has_state(error, UNDEFINED_FUNCTION))
        return error_wrap(error, error->status, "cannot read schema \"%s\"", schema);
    error_set(reason, GESTA_INCOMPATIBLE, "schema \"%s\" lacks one of its functions", schema);
    return reconnect(connection, timeouts, error);
}

/* Sets `reason` to why the store must be installed before this library uses it, or clears it. */
static gesta_status find_reason_to_install(struct connection *connection, struct timeouts timeouts,
                                           struct installed *installed, gesta_error *reason,
                                           gesta_error *error)
{
    const char *schema = connection->target->schema;
    error_clear(reason);
    if (read_installed(connection, timeouts, installed, error))
        return error->status;

    bool has_other_script = installed->by == LIBRARY_VERSION &&
                            !gesta_id_is_nil(installed->script) &&
                            !gesta_id_equal(installed->script, script_hash());
    if (installed->version == 0)
        error_set(reason, GESTA_INCOMPATIBLE, "schema \"%s\" holds no store", schema);
    else if (installed->version < SCHEMA_VERSION)
        error_set(reason, GESTA_INCOMPATIBLE,
                  "schema \"%s\" is at version %d but this build knows %d", schema,
                  installed->version, SCHEMA_VERSION);
    else if (is_outdated(installed) || has_other_script)
        error_set(reason, GESTA_INCOMPATIBLE,
                  "schema \"%s\" has the functions of another build of Gesta", schema);
    else if (is_to_be_distributed(connection->target, installed))
        error_set(reason, GESTA_INCOMPATIBLE, "schema \"%s\" is not distributed", schema);
    else
        return find_changes(connection, timeouts, reason, error);
    return GESTA_OK;
}

static gesta_status open_schema(struct connection *connection, bool may_migrate,
                                struct timeouts timeouts, struct installed *installed,
                                gesta_error *error)
{
    int64_t timeout_us = timeouts.deadline_us - time_monotonic_us();
    gesta_error reason;
    if (find_reason_to_install(connection, timeouts, installed, &reason, error) || !reason.status)
        return error->status;

    bool is_refused = !may_migrate;
    if (may_migrate && install(connection, installed, timeouts, error)) {
        is_refused = installed->version > 0 && error_has_state(error, INSUFFICIENT_PRIVILEGE);
        if (!is_refused)
            return error->status;
    }
    if (is_refused) {
        error_set(error, GESTA_INCOMPATIBLE, "%s; run `gesta migrate%s` as its owner",
                  reason.message, connection->target->citus ? " --citus" : "");
        /* The state tells a missing store from one that needs an upgrade. */
        if (installed->version == 0)
            memcpy(error->sqlstate, UNDEFINED_TABLE, sizeof UNDEFINED_TABLE);
        return GESTA_INCOMPATIBLE;
    }
    return read_installed(connection, timeouts_until(time_monotonic_us() + timeout_us), installed,
                          error);
}

/* A cancel, a deadlock or a lock timeout is transient, and installing is safe to repeat. */
static gesta_status report_failure(gesta_error *failure, gesta_error *error)
{
    if (failure->status == GESTA_FAILED && error_has_state(failure, BUSY_STATES))
        failure->status = GESTA_BUSY;
    return error_copy(error, failure);
}

gesta_status schema_open(struct connection *connection, bool may_migrate, struct timeouts timeouts,
                         struct identity *identity, gesta_error *error)
{
    struct installed installed;
    gesta_error failure;
    error_clear(&failure);
    if (open_schema(connection, may_migrate, timeouts, &installed, &failure))
        return report_failure(&failure, error);
    *identity = installed.identity;
    return GESTA_OK;
}

/* What a newer library has installed is left alone if it is sound, so that a deploy which is rolled
 * back can still run its migration step. */
static gesta_status migrate(struct connection *connection, struct timeouts timeouts,
                            gesta_error *error)
{
    struct installed installed;
    if (connection_open(connection, timeouts, error) ||
        read_installed(connection, timeouts, &installed, error))
        return error->status;
    return installed.by > LIBRARY_VERSION
               ? open_schema(connection, true, timeouts, &installed, error)
               : install(connection, &installed, timeouts, error);
}

gesta_status gesta_schema_migrate(const gesta_options *options, gesta_error *error)
{
    const gesta_options *given = options ? options : &(gesta_options){0};
    struct timeouts timeouts =
        timeouts_until(time_monotonic_us() + timeout_us_of(NULL, given->timeout_ms));
    struct target target;
    struct connection connection = {.target = &target, .stop_fd = -1};
    gesta_error failure;
    error_clear(&failure);
    if (!target_init(&target, given, &failure))
        migrate(&connection, timeouts, &failure);
    connection_close(&connection);
    target_free(&target);
    return report_failure(&failure, error);
}
