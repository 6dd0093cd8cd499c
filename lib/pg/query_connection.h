/* A connection outside the engine, on which users' queries take turns. It opens when first used. */
#ifndef LIB_PG_QUERY_CONNECTION_H
#define LIB_PG_QUERY_CONNECTION_H

#include "domain/unit/statement.h"
#include "lib/pg/connection.h"

#include <pthread.h>

struct querier {
    pthread_mutex_t mutex;
    struct connection connection;
};

void querier_init(struct querier *querier, const struct target *target);
void querier_close(struct querier *querier);

/* Runs a query that may not write. On success, pass `*rows` to querier_free_rows(). */
gesta_status querier_run(struct querier *querier, const struct change_statement *query,
                         int64_t deadline_us, PGresult **rows, gesta_error *error);
void querier_free_rows(PGresult *rows);

#endif
