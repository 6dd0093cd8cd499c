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

void db_run(struct test_db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(run(db->admin, format, args));
    va_end(args);
}

__attribute__((format(printf, 2, 0))) static const char *keep(struct test_db *db,
                                                              const char *format, va_list args)
{
    char *text = run(db->admin, format, args);
    if (!text)
        fail_msg("no rows from %s", format);
    free(db->text);
    db->text = text;
    return text ? text : "";
}

const char *db_text(struct test_db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep(db, format, args);
    va_end(args);
    return text;
}

int64_t db_number(struct test_db *db, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = keep(db, format, args);
    va_end(args);
    return strtoll(text, NULL, 10);
}

void db_await(struct test_db *db, const char *query)
{
    for (int tries = 0; strcmp(db_text(db, "%s", query), "t") != 0; tries++) {
        if (tries == 6000)
            fail_msg("never true: %s", query);
        usleep(5000);
    }
}

PGconn *db_connect(const struct test_db *db)
{
    return connect_to(db->pooler ? db->direct_dsn : db->dsn);
}

static struct test_db *create_on(const char *server, const char *clauses)
{
    static int created;
    struct test_db *db = calloc(1, sizeof *db);
    assert_non_null(db);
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

struct test_db *db_create_with(const char *clauses)
{
    return create_on(getenv("GESTA_DSN"), clauses);
}

struct test_db *db_create(void)
{
    return db_create_with("");
}

/* To the database of this name or, with NULL, to the one that the cluster is known by. */
static PGconn *connect_to_worker(int number, const char *name)
{
    const char *cluster = getenv("GESTA_TEST_CITUS_DSN");
    PGconn *coordinator = connect_to(cluster);
    PGresult *nodes = PQexec(coordinator, "SELECT node_name, node_port "
                                          "FROM citus_get_active_worker_nodes() ORDER BY 1, 2");
    if (PQntuples(nodes) < 2)
        fail_msg("the Citus cluster needs two workers: %s", PQerrorMessage(coordinator));
    char dsn[1024] = "";
    if (number < PQntuples(nodes))
        (void)snprintf(dsn, sizeof dsn, "%s host=%s port=%s dbname=%s", cluster,
                       PQgetvalue(nodes, number, 0), PQgetvalue(nodes, number, 1),
                       name ? name : PQdb(coordinator));
    PQclear(nodes);
    PQfinish(coordinator);
    return *dsn ? connect_to(dsn) : NULL;
}

PGconn *db_connect_worker(const struct test_db *db, int number)
{
    return connect_to_worker(number, db->name);
}

struct test_db *db_create_on_citus(void)
{
    const char *cluster = getenv("GESTA_TEST_CITUS_DSN");
    if (!cluster)
        return NULL;
    struct test_db *db = create_on(cluster, "");
    db->citus = true;
    db_run(db, "CREATE EXTENSION citus");
    PGconn *worker = NULL;
    for (int i = 0; (worker = connect_to_worker(i, NULL)); i++) {
        db_run_on(worker, "CREATE DATABASE %s TEMPLATE template0", db->name);
        PQfinish(worker);
        worker = db_connect_worker(db, i);
        db_run_on(worker, "CREATE EXTENSION citus");
        db_run(db, "SELECT citus_add_node('%s', %s)", PQhost(worker), PQport(worker));
        PQfinish(worker);
    }
    return db;
}

static void drop_on(PGconn *connection, const struct test_db *db)
{
    db_run_on(connection, "DROP DATABASE %s WITH (FORCE)", db->name);
    PQfinish(connection);
}

void db_drop(struct test_db *db)
{
    pooler_stop(db);
    PQfinish(db->admin);
    drop_on(connect_to(getenv(db->citus ? "GESTA_TEST_CITUS_DSN" : "GESTA_DSN")), db);
    PGconn *worker = NULL;
    for (int i = 0; db->citus && (worker = connect_to_worker(i, NULL)); i++)
        drop_on(worker, db);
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
