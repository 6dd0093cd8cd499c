/* A connection outside the engine, on which users' queries take turns. It opens when first used. */
#ifndef LIB_PG_QUERY_CONNECTION_H
#define LIB_PG_QUERY_CONNECTION_H

#include "domain/unit/statement.h"
#include "lib/pg/connection.h"

#include <pthread.h>

struct query_connection {
    pthread_mutex_t mutex;
    struct connection connection;
};

void query_connection_init(struct query_connection *query_connection, const struct target *target);
void query_connection_close(struct query_connection *query_connection);

/* Runs a query that may not write. On success, `*rows` is for PQclear(). */
gesta_status query_connection_run(struct query_connection *query_connection,
                                  const struct change_statement *query, int64_t deadline_us,
                                  PGresult **rows, gesta_error *error);

#endif
