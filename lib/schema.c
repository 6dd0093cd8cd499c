#include "lib/schema.h"

#include "domain/error.h"
#include "domain/id.h"
#include "lib/pipeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 2, /* as in sql/prepare.sql */
    DEFAULT_TIMEOUT_MS = 30000
};

static const unsigned char install_sql[] = {
#include "install.sql.inc"
    0};

int64_t timeout_us_of(const gesta_call *call, uint32_t store_ms)
{
    uint32_t ms = call && call->timeout_ms ? call->timeout_ms : store_ms;
    return 1000 * (int64_t)(ms ? ms : DEFAULT_TIMEOUT_MS);
}

static gesta_status write_script(const struct target *target, char **sql, gesta_error *error)
{
    if (asprintf(sql,
                 "SET client_encoding = 'UTF8';\nBEGIN ISOLATION LEVEL READ COMMITTED;\n"
                 "SET LOCAL gesta.schema = %s;\nSET LOCAL gesta.citus = %s;\n%s\nCOMMIT;\n",
                 target->literal, target->citus ? "on" : "off", (const char *)install_sql) >= 0)
        return GESTA_OK;
    *sql = NULL;
    return error_no_memory(error);
}

static gesta_status install(struct connection *connection, struct patience patience,
                            gesta_error *error)
{
    char *sql = NULL;
    gesta_status status = write_script(connection->target, &sql, error);
    if (!status)
        status = connection_script(connection, sql, patience, error);
    free(sql);
    if (status == GESTA_FAILED)
        error_wrap(error, status, "cannot install schema \"%s\"", connection->target->schema);
    return status;
}

gesta_status gesta_schema_sql(const gesta_options *options, char **sql, gesta_error *error)
{
    *sql = NULL;
    error_clear(error);
    struct target target;
    gesta_status status =
        target_name_schema(&target, options ? options : &(gesta_options){0}, error);
    return status ? status : write_script(&target, sql, error);
}

gesta_status gesta_schema_migrate(const gesta_options *options, gesta_error *error)
{
    const gesta_options *given = options ? options : &(gesta_options){0};
    struct patience patience =
        patience_until(time_monotonic_us() + timeout_us_of(NULL, given->timeout_ms));
    struct target target;
    struct connection connection = {.target = &target, .stop_fd = -1};
    error_clear(error);
    gesta_status status = target_init(&target, given, error);
    if (!status)
        status = connection_open(&connection, patience, error);
    if (!status)
        status = install(&connection, patience, error);
    connection_close(&connection);
    target_free(&target);
    return status;
}

/* Gives version 0 where there is no store. */
static gesta_status read_identity(struct connection *connection, struct patience patience,
                                  int32_t *version, struct identity *identity, gesta_error *error)
{
    const char *schema = connection->target->schema;
    PGresult *result = NULL;
    gesta_error failure;
    *version = 0;
    wire_start(&connection->wire, 0, 0);
    if (pipeline_call(connection, "gesta_store", patience, &result, &failure)) {
        if (strcmp(failure.sqlstate, "42P01") == 0 || strcmp(failure.sqlstate, "3F000") == 0)
            return connection->pg ? GESTA_OK : connection_open(connection, patience, error);
        error_wrap(&failure, failure.status, "cannot read schema \"%s\"", schema);
        return error_copy(error, &failure);
    }
    bool sound = PQntuples(result) == 1 && PQnfields(result) >= 3 &&
                 PQgetlength(result, 0, 2) == sizeof identity->salt;
    if (sound) {
        *version = column_int4(result, 0, 0);
        identity->id = column_id(result, 0, 1);
        identity->erasures = column_int8(result, 0, PQfnumber(result, "erasures"));
        identity->distributed = column_bool(result, 0, PQfnumber(result, "distributed"));
        memcpy(identity->salt, PQgetvalue(result, 0, 2), sizeof identity->salt);
    }
    PQclear(result);
    if (!sound)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "the table gesta_store in schema \"%s\" is damaged; restore it", schema);
    return GESTA_OK;
}

gesta_status schema_open(struct connection *connection, bool may_migrate, struct patience patience,
                         struct identity *identity, gesta_error *error)
{
    const char *schema = connection->target->schema;
    int32_t version = 0;
    gesta_status status = read_identity(connection, patience, &version, identity, error);
    bool to_distribute =
        !status && version == SCHEMA_VERSION && connection->target->citus && !identity->distributed;
    if (to_distribute && !may_migrate)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "schema \"%s\" is not distributed; run `gesta migrate --citus`", schema);
    if (!status && (version < SCHEMA_VERSION || to_distribute) && may_migrate) {
        status = install(connection, patience, error);
        if (!status)
            status = read_identity(connection, patience, &version, identity, error);
    }
    if (status || version == SCHEMA_VERSION)
        return status;
    if (version == 0)
        return error_set(error, GESTA_INCOMPATIBLE,
                         "schema \"%s\" holds no store; install one with `gesta migrate`", schema);
    return error_set(error, GESTA_INCOMPATIBLE,
                     "schema \"%s\" is at version %d but this build knows %d; %s", schema, version,
                     SCHEMA_VERSION,
                     version > SCHEMA_VERSION ? "upgrade the application" : "run `gesta migrate`");
}
