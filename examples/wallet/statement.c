#include "statement.h"

#include "account.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* %s is the table. The lock lets many wallets start at once, which IF NOT EXISTS alone does not. */
#define CREATE_SQL                                                         \
    "SET LOCAL client_min_messages = warning;"                             \
    "SET LOCAL statement_timeout = '30s';"                                 \
    "SELECT pg_advisory_xact_lock(hashtext('wallet_statement'));"          \
    "CREATE TABLE IF NOT EXISTS %s ("                                      \
    "    account      bigint      NOT NULL,"                               \
    "    version      bigint      NOT NULL,"                               \
    "    time         timestamptz NOT NULL DEFAULT statement_timestamp()," \
    "    cents        bigint      NOT NULL,"                               \
    "    balance      bigint      NOT NULL,"                               \
    "    counterparty bigint,"                                             \
    "    PRIMARY KEY (account, version))"

#define INSERT_SQL \
    "INSERT INTO %s (account, version, cents, balance, counterparty) VALUES ($1, $2, $3, $4, $5)"

#define SELECT_SQL                                                                               \
    "SET LOCAL statement_timeout = %" PRIu32 ";"                                                 \
    "SELECT version, (extract(epoch FROM time) * 1000000)::bigint, cents, balance, counterparty" \
    " FROM %s WHERE account = %" PRId64 " AND version > %" PRId64 " ORDER BY version LIMIT %d"

/* Writing. The fields of this type are the parameters $1 to $5. */

struct row {
    int64_t account;
    int64_t version;
    int64_t cents;
    int64_t balance;
    const int64_t *counterparty;
};

/* clang-format off */
static GESTA_TYPE(row, "StatementRow",
                  GESTA_FIELD(row, account),
                  GESTA_FIELD(row, version),
                  GESTA_FIELD(row, cents),
                  GESTA_FIELD(row, balance),
                  GESTA_OPTIONAL(row, counterparty));
/* clang-format on */

static gesta_status add_line(gesta_unit *unit, const gesta_event *event)
{
    const struct statement *statement = gesta_context(unit);
    const struct account *account = event->state;
    const struct account_credited *credited = GESTA_AS(event->body, account_credited);
    const struct account_debited *debited = GESTA_AS(event->body, account_debited);

    struct row row = {
        .account = account->number, .version = event->version, .balance = account->balance};
    if (credited) {
        row.cents = credited->cents;
        row.counterparty = credited->from;
    } else if (debited) {
        row.cents = -debited->cents;
        row.counterparty = debited->to;
    }
    /* A plain INSERT adds its row or fails, and a count to check would cost a round trip. */
    return gesta_sql(unit, statement->insert, (gesta_value){&row_type, &row}, GESTA_ANY_ROWS, NULL);
}

void statement_wire(gesta_domain *domain)
{
    gesta_on_flush(domain, &account_type, NULL, add_line);
}

/* Creating and reading */

static gesta_status fail(gesta_error *error, gesta_status status, const char *cause)
{
    *error = (gesta_error){.status = status};
    snprintf(error->message, sizeof error->message, "the statement table: %.*s",
             (int)strcspn(cause, "\n"), cause);
    return status;
}

static gesta_status reconnect(struct statement *statement, gesta_error *error)
{
    const char *keys[] = {"connect_timeout", "tcp_user_timeout", "dbname", "client_encoding", NULL};
    const char *values[] = {"10", "10000", statement->dsn, "UTF8", NULL};
    PQfinish(statement->reader);
    statement->reader = PQconnectdbParams(keys, values, true);
    if (PQstatus(statement->reader) != CONNECTION_OK)
        return fail(error, GESTA_UNAVAILABLE, PQerrorMessage(statement->reader));
    return GESTA_OK;
}

/* The result of the last statement, for PQclear(), or NULL with `error` set. */
static PGresult *run(PGconn *connection, const char *sql, gesta_error *error)
{
    PGresult *result = PQexec(connection, sql);
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK)
        return result;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    gesta_status status = GESTA_FAILED;
    if (PQstatus(connection) != CONNECTION_OK)
        status = GESTA_UNAVAILABLE;
    else if (state && strcmp(state, "57014") == 0) /* the timeout */
        status = GESTA_BUSY;
    fail(error, status, PQerrorMessage(connection));
    PQclear(result);
    return NULL;
}

/* Text for free(), or NULL if memory ran out. */
__attribute__((format(printf, 1, 2))) static char *format_sql(const char *format, ...)
{
    char *sql;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&sql, format, args);
    va_end(args);
    return size < 0 ? NULL : sql;
}

gesta_status statement_open(struct statement *statement, const char *dsn, const char *schema,
                            gesta_error *error)
{
    statement->dsn = dsn;
    if (reconnect(statement, error) != GESTA_OK)
        return error->status;
    char *quoted = PQescapeIdentifier(statement->reader, schema, strlen(schema));
    statement->table = quoted ? format_sql("%s.wallet_statement", quoted) : NULL;
    statement->insert = statement->table ? format_sql(INSERT_SQL, statement->table) : NULL;
    char *create = statement->insert ? format_sql(CREATE_SQL, statement->table) : NULL;
    PQfreemem(quoted);
    if (!create)
        return fail(error, GESTA_FAILED, "out of memory");

    PGresult *result = run(statement->reader, create, error);
    gesta_status status = result ? GESTA_OK : error->status;
    PQclear(result);
    free(create);
    return status;
}

void statement_close(struct statement *statement)
{
    PQfinish(statement->reader);
    free(statement->table);
    free(statement->insert);
}

/* Readers take turns on one connection, so that they cannot use up the server's. That it has died
 * shows only once it is used. */
static PGresult *run_in_turn(struct statement *statement, const char *sql, uint32_t timeout_ms,
                             gesta_error *error)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += timeout_ms / 1000 + 1;
    if (pthread_mutex_timedlock(&statement->lock, &deadline) != 0) {
        fail(error, GESTA_BUSY, "other readers kept the connection");
        return NULL;
    }
    PGresult *result = run(statement->reader, sql, error);
    if (!result && error->status == GESTA_UNAVAILABLE && reconnect(statement, error) == GESTA_OK)
        result = run(statement->reader, sql, error);
    pthread_mutex_unlock(&statement->lock);
    return result;
}

static int64_t number_at(const PGresult *result, int row, int column)
{
    return strtoll(PQgetvalue(result, row, column), NULL, 10);
}

gesta_status statement_read(struct statement *statement, int64_t account, int64_t after,
                            uint32_t timeout_ms, struct statement_page *page, gesta_error *error)
{
    char *sql = format_sql(SELECT_SQL, timeout_ms, statement->table, account, after,
                           STATEMENT_PAGE_LINES + 1);
    if (!sql)
        return fail(error, GESTA_FAILED, "out of memory");
    PGresult *result = run_in_turn(statement, sql, timeout_ms, error);
    free(sql);
    if (!result)
        return error->status;

    page->has_more = PQntuples(result) > STATEMENT_PAGE_LINES;
    page->count = page->has_more ? STATEMENT_PAGE_LINES : (size_t)PQntuples(result);
    for (int i = 0; i < (int)page->count; i++)
        page->lines[i] = (struct statement_line){.version = number_at(result, i, 0),
                                                 .time = {number_at(result, i, 1)},
                                                 .cents = number_at(result, i, 2),
                                                 .balance = number_at(result, i, 3),
                                                 .is_transfer = !PQgetisnull(result, i, 4),
                                                 .counterparty = number_at(result, i, 4)};
    PQclear(result);
    return GESTA_OK;
}
