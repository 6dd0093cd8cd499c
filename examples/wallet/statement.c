#include "statement.h"

#include "account.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* %s is the table. The lock lets many wallets start at once, which IF NOT EXISTS alone does not. */
#define CREATE_SQL                                                         \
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
    gesta_subscribe(domain, &(gesta_subscription){.name = "statement",
                                                  .listener = add_line,
                                                  .aggregates = GESTA_TYPES(&account_type),
                                                  .needs_state = true,
                                                  .at_flush = true});
}

/* Creating and reading */

static gesta_status fail(gesta_error *error, gesta_status status, const char *cause)
{
    *error = (gesta_error){.status = status};
    snprintf(error->message, sizeof error->message, "the statement table: %.*s",
             (int)strcspn(cause, "\n"), cause);
    return status;
}

/* libpq would print these, such as the farewell of a server that shuts down. */
static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static void disconnect(struct statement *statement)
{
    PQfinish(statement->reader);
    statement->reader = NULL;
}

static gesta_status connect_reader(struct statement *statement, gesta_error *error)
{
    const char *keys[] = {"connect_timeout", "dbname", "client_encoding", NULL};
    const char *values[] = {"10", statement->dsn, "UTF8", NULL};
    statement->reader = PQconnectdbParams(keys, values, true);
    PQsetNoticeProcessor(statement->reader, ignore_notice, NULL);
    if (PQstatus(statement->reader) == CONNECTION_OK)
        return GESTA_OK;
    fail(error, GESTA_UNAVAILABLE, PQerrorMessage(statement->reader));
    disconnect(statement);
    return GESTA_UNAVAILABLE;
}

/* PQexec() would wait for ever on a server that has gone silent. */
static bool await_result(PGconn *connection, uint32_t timeout_ms)
{
    struct pollfd input = {.fd = PQsocket(connection), .events = POLLIN};
    while (PQisBusy(connection))
        if (poll(&input, 1, (int)timeout_ms) != 1 || !PQconsumeInput(connection))
            return false;
    return true;
}

/* The result of the last statement, for PQclear(), or NULL with `error` set. The SQL should time
 * out by itself: a second later, the connection is dropped. */
static PGresult *run(struct statement *statement, const char *sql, uint32_t timeout_ms,
                     gesta_error *error)
{
    PGconn *connection = statement->reader;
    PGresult *last = NULL;
    bool is_alive = PQsendQuery(connection, sql);
    while (is_alive && (is_alive = await_result(connection, timeout_ms + 1000))) {
        PGresult *next = PQgetResult(connection);
        if (!next)
            break;
        PQclear(last);
        last = next;
    }

    const char *state = PQresultErrorField(last, PG_DIAG_SQLSTATE);
    if (!is_alive || PQstatus(connection) != CONNECTION_OK) {
        fail(error, GESTA_UNAVAILABLE, "the connection was lost, or the server does not answer");
        disconnect(statement);
    } else if (PQresultStatus(last) == PGRES_FATAL_ERROR) {
        bool is_timeout = state && strcmp(state, "57014") == 0;
        fail(error, is_timeout ? GESTA_BUSY : GESTA_FAILED, PQresultErrorMessage(last));
    } else {
        return last;
    }
    PQclear(last);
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
    if (connect_reader(statement, error) != GESTA_OK)
        return error->status;
    char *quoted = PQescapeIdentifier(statement->reader, schema, strlen(schema));
    statement->table = quoted ? format_sql("%s.wallet_statement", quoted) : NULL;
    statement->insert = statement->table ? format_sql(INSERT_SQL, statement->table) : NULL;
    char *create = statement->insert ? format_sql(CREATE_SQL, statement->table) : NULL;
    PQfreemem(quoted);
    if (!create)
        return fail(error, GESTA_FAILED, "out of memory");

    PGresult *result = run(statement, create, 30000, error);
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
    PGresult *result = statement->reader ? run(statement, sql, timeout_ms, error) : NULL;
    if (!statement->reader && connect_reader(statement, error) == GESTA_OK)
        result = run(statement, sql, timeout_ms, error);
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
