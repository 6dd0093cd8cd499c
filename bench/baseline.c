/* What one would write by hand for a transfer: one prepared statement that appends two events at
 * their next versions, on a connection for each client. It checks no balance, which favours it. */
#include "bench.h"

#include <libpq-fe.h>
#include <string.h>

/* In the order of the ids, or two opposite transfers would deadlock. */
static const char transfer_sql[] =
    "INSERT INTO events (stream, version, type, data) VALUES "
    "($1, (SELECT max(version) + 1 FROM events WHERE stream = $1), 'Updated', $3), "
    "($2, (SELECT max(version) + 1 FROM events WHERE stream = $2), 'Updated', $3)";

void baseline_seed(const struct plan *plan)
{
    scratch_run(plan,
                "CREATE TABLE events (position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
                "  stream uuid NOT NULL, version int NOT NULL, type text NOT NULL,"
                "  data json NOT NULL, metadata json,"
                "  recorded_at timestamptz NOT NULL DEFAULT now(), UNIQUE (stream, version));"
                "INSERT INTO events (stream, version, type, data)"
                "SELECT aggregate_id, version, type, data FROM gesta.event ORDER BY position");
}

void baseline_connect(struct client *client)
{
    client->pg = PQconnectdb(client->plan->options.dsn);
    PGresult *result = PQprepare(client->pg, "transfer", transfer_sql, 0, NULL);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        die("%s", PQerrorMessage(client->pg));
    PQclear(result);
}

uint64_t baseline_transfer(struct client *client, const struct op *op)
{
    const gesta_id *one = &op->order.id;
    const gesta_id *other = &op->order.other;
    bool swapped = memcmp(one, other, sizeof *one) > 0;
    const char *values[] = {(const char *)(swapped ? other : one),
                            (const char *)(swapped ? one : other), PAYLOAD};
    for (bool done = false; !done;) {
        PGresult *result =
            PQexecPrepared(client->pg, "transfer", 3, values, (int[]){sizeof *one, sizeof *one, 0},
                           (int[]){1, 1, 0}, 0);
        const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        done = PQresultStatus(result) == PGRES_COMMAND_OK;
        if (!done && (!state || strcmp(state, "23505") != 0))
            die("%s", PQerrorMessage(client->pg));
        PQclear(result);
    }
    return 1;
}
