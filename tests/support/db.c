#include "tests/support/db.h"

#include "tests/support/pooler.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void ignore_notice(UNUSED void *context, UNUSED const char *message)
{
}

static PGconn *connect_to(const char *dsn)
{
    if (!dsn)
        fail_msg("%s", "GESTA_DSN is not set; run the tests with scripts/test");
    PGconn *connection = PQconnectdb(dsn);
    if (PQstatus(connection) != CONNECTION_OK)
        fail_msg("%s", PQerrorMessage(connection));
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    PQsetClientEncoding(connection, "UTF8");
    return connection;
}

/* The first value of the result, or NULL, for free(). */
__attribute__((format(printf, 2, 0))) static char *run(PGconn *connection, const char *format,
                                                       va_list args)
{
    char *sql = NULL;
    assert_true(vasprintf(&sql, format, args) >= 0);
    PGresult *result = PQexec(connection, sql);
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK)
        fail_msg("%s: %s", sql, PQerrorMessage(connection));
    char *value = PQntuples(result) && PQnfields(result) ? strdup(PQgetvalue(result, 0, 0)) : NULL;
    PQclear(result);
    free(sql);
    return value;
}

void db_run_on(PGconn *connection, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(run(connection, format, args));
    va_end(args);
}

void db_run(struct db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(run(db->admin, format, args));
    va_end(args);
}

__attribute__((format(printf, 2, 0))) static const char *keep(struct db *db, const char *format,
                                                              va_list args)
{
    char *text = run(db->admin, format, args);
    if (!text)
        fail_msg("no rows from %s", format);
    free(db->text);
    db->text = text;
    return text ? text : "";
}

const char *db_text(struct db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep(db, format, args);
    va_end(args);
    return text;
}

int64_t db_number(struct db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep(db, format, args);
    va_end(args);
    return strtoll(text, NULL, 10);
}

void db_await(struct db *db, const char *query)
{
    for (int tries = 0; strcmp(db_text(db, "%s", query), "t") != 0; tries++) {
        if (tries == 6000)
            fail_msg("never true: %s", query);
        usleep(5000);
    }
}

PGconn *db_connect(const struct db *db)
{
    return connect_to(db->pooler ? db->direct_dsn : db->dsn);
}

struct db *db_create_with(const char *clauses)
{
    static int created;
    struct db *db = calloc(1, sizeof *db);
    assert_non_null(db);
    const char *server = getenv("GESTA_DSN");
    PGconn *connection = connect_to(server);
    (void)snprintf(db->name, sizeof db->name, "gesta_test_%d_%d", getpid(), created++);
    (void)snprintf(db->dsn, sizeof db->dsn, "%s dbname=%s", server, db->name);
    db_run_on(connection, "CREATE DATABASE %s TEMPLATE template0 %s", db->name, clauses);
    PQfinish(connection);
    db->admin = db_connect(db);
    memcpy(db->direct_dsn, db->dsn, sizeof db->dsn);
    pooler_renew(db);
    return db;
}

struct db *db_create(void)
{
    return db_create_with("");
}

void db_drop(struct db *db)
{
    pooler_stop(db);
    PQfinish(db->admin);
    PGconn *connection = connect_to(getenv("GESTA_DSN"));
    db_run_on(connection, "DROP DATABASE %s WITH (FORCE)", db->name);
    PQfinish(connection);
    free(db->text);
    free(db);
}

int db_setup(void **state)
{
    *state = db_create();
    return 0;
}

int db_teardown(void **state)
{
    db_drop(*state);
    return 0;
}
