/* Running a user's own SELECT, with each row as a JSON object. */
#ifndef LIB_DB_USER_QUERY_H
#define LIB_DB_USER_QUERY_H

#include "domain/json/json.h"
#include "lib/pg/query_connection.h"

struct user_query {
    const char *sql;
    gesta_value parameters; /* their type has passed type_check(), or is NULL */

    /* Gets each row, which lasts only for the call. A failure ends the query with that status. */
    gesta_status (*visit)(void *context, struct json_text row, gesta_error *error);
    void *context;
};

/* The connection is free again before the first visit. GESTA_INVALID, with no visit, if there are
 * over GESTA_MAX_QUERY_ROWS rows. */
gesta_status db_run_user_query(struct query_connection *connection, const struct user_query *query,
                               int64_t deadline_us, gesta_error *error);

#endif
