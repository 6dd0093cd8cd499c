#include "counts.h"

#include "order.h"

#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
static GESTA_TYPE(counts, "Counts",
                  GESTA_FIELD(counts, product),
                  GESTA_FIELD(counts, placed),
                  GESTA_FIELD(counts, confirmed),
                  GESTA_FIELD(counts, cancelled));
/* clang-format on */

/* Adding is safe, since the statement commits with the checkpoint. The table's name has no schema,
 * so that a rebuild can put a copy in its place. */
static gesta_status count(gesta_unit *unit, const gesta_event *event)
{
    const struct order *order = event->state;
    return gesta_sql(unit,
                     "INSERT INTO order_count AS c VALUES ($1, $2, $3, $4)"
                     " ON CONFLICT (product) DO UPDATE SET placed = c.placed + $2,"
                     " confirmed = c.confirmed + $3, cancelled = c.cancelled + $4",
                     GESTA_VALUE(counts, .product = order->purchase.product,
                                 .placed = event->body.type == &order_placed_type,
                                 .confirmed = event->body.type == &order_confirmed_type,
                                 .cancelled = event->body.type == &order_cancelled_type),
                     GESTA_ANY_ROWS, NULL);
}

void counts_wire(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = COUNTS_SUBSCRIPTION,
                                                  .listener = count,
                                                  .aggregates = GESTA_TYPES(&order_type),
                                                  .tables = GESTA_NAMES("order_count"),
                                                  .needs_state = true});
}

static PGresult *run_in_schema(PGconn *connection, const char *schema, const char *sql)
{
    char *quoted = PQescapeIdentifier(connection, schema, strlen(schema));
    if (!quoted)
        return NULL;
    char script[1024];
    snprintf(script, sizeof script,
             "SET LOCAL search_path = %s; SET LOCAL statement_timeout = '30s';"
             "SET LOCAL client_min_messages = error; %s",
             quoted, sql);
    PQfreemem(quoted);
    return PQexec(connection, script);
}

/* Gives the last statement's result, for PQclear(), or NULL. */
static PGresult *run(const gesta_options *options, const char *sql)
{
    const char *keys[] = {"connect_timeout", "dbname", "client_encoding", NULL};
    const char *values[] = {"10", options->dsn, "UTF8", NULL};
    PGconn *connection = PQconnectdbParams(keys, values, true);
    PGresult *result = PQstatus(connection) == CONNECTION_OK
                           ? run_in_schema(connection, options->schema, sql)
                           : NULL;
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        fprintf(stderr, "orders: the table order_count: %s", PQerrorMessage(connection));
        PQclear(result);
        result = NULL;
    }
    PQfinish(connection);
    return result;
}

static bool change(const gesta_options *options, const char *sql)
{
    PGresult *result = run(options, sql);
    bool is_done = result != NULL;
    PQclear(result);
    return is_done;
}

/* The lock lets many programs start at once, which IF NOT EXISTS alone does not. */
bool counts_create_table(const gesta_options *options)
{
    return change(options, "SELECT pg_advisory_xact_lock(hashtext('order_count'));"
                           "CREATE TABLE IF NOT EXISTS order_count ("
                           "    product   uuid   PRIMARY KEY,"
                           "    placed    bigint NOT NULL,"
                           "    confirmed bigint NOT NULL,"
                           "    cancelled bigint NOT NULL)");
}

bool counts_read(const gesta_options *options, gesta_id product, struct counts *counts)
{
    char sql[128];
    snprintf(sql, sizeof sql,
             "SELECT placed, confirmed, cancelled FROM order_count WHERE product = '%s'",
             gesta_id_format(product).text);
    PGresult *result = run(options, sql);
    *counts = (struct counts){.product = product};
    if (!result)
        return false;
    if (PQntuples(result) > 0) {
        counts->placed = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
        counts->confirmed = strtoll(PQgetvalue(result, 0, 1), NULL, 10);
        counts->cancelled = strtoll(PQgetvalue(result, 0, 2), NULL, 10);
    }
    PQclear(result);
    return true;
}

bool counts_lose(const gesta_options *options, gesta_id product)
{
    char sql[128];
    snprintf(sql, sizeof sql, "DELETE FROM order_count WHERE product = '%s'",
             gesta_id_format(product).text);
    return change(options, sql);
}
