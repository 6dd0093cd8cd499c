/* Scratch databases on the server that GESTA_DSN names, whose role must be a superuser. Any
 * failure here fails the test. If GESTA_TEST_POOLER is set, each is behind a PgBouncer. */
#ifndef TESTS_SUPPORT_DB_H
#define TESTS_SUPPORT_DB_H

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdint.h>

struct test_db {
    char name[64];
    char dsn[1024];        /* in key=value form: a later key overrides an earlier one */
    char direct_dsn[1024]; /* the same, but past any pooler, as the connections below are */
    struct pooler *pooler; /* or NULL */
    bool citus;            /* it is on a Citus coordinator */
    PGconn *admin;
    char *text;
};

struct test_db *db_create(void);
struct test_db *db_create_with(const char *clauses); /* of CREATE DATABASE */

/* On the Citus cluster whose coordinator GESTA_TEST_CITUS_DSN names, with the extension and the
 * workers that that database has; NULL if it is unset. */
struct test_db *db_create_on_citus(void);

/* A connection to the same database on a worker, counted from 0, or NULL past the last. */
PGconn *db_connect_worker(const struct test_db *db, int number);

void db_drop(struct test_db *db);

/* A cmocka fixture whose state is a database. */
int db_setup(void **state);
int db_teardown(void **state);

/* Another connection, for PQfinish(). */
PGconn *db_connect(const struct test_db *db);

/* Run SQL on the database's own connection, or on another. The last two give the first column of
 * the first row; the text lives until the next such call. */
void db_run(struct test_db *db, const char *format, ...) __attribute__((format(printf, 2, 3)));
void db_run_on(PGconn *connection, const char *format, ...) __attribute__((format(printf, 2, 3)));
int64_t db_number(struct test_db *db, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *db_text(struct test_db *db, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Repeats a query until it gives true, for at most 30 seconds. */
void db_await(struct test_db *db, const char *query);

#endif
