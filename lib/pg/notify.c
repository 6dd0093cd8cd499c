#include "lib/pg/notify.h"

#include "domain/base/clock.h"

#include <stdio.h>

/* The worker does not poll while it connects, so a quiet server is soon given up. One that is only
 * slow gets longer each time. */
enum {
    FIRST_SILENCE_US = 1000000,
    MOST_DOUBLINGS = 3,
    CONNECT_US = 10000000,
    PAUSE_US = 1000000
};

static bool reconnect(struct notify_connection *notify, const char *channel)
{
    struct connection *connection = &notify->connection;
    struct timeouts timeouts = {.deadline_us = time_monotonic_us() + CONNECT_US,
                                .silence_us = (int64_t)FIRST_SILENCE_US << notify->doublings,
                                .is_long = true};
    char sql[CHANNEL_BYTES + 16];
    (void)snprintf(sql, sizeof sql, "LISTEN \"%s\"", channel);
    if (!connection_open(connection, timeouts, NULL)) {
        notify->is_behind_pooler = !connection->direct;
        if (notify->is_behind_pooler) {
            monitor_log(connection->monitor, GESTA_INFO,
                        "a pooler is in between, so the worker polls for news");
            connection->monitor = NULL;
        }
        if (notify->is_behind_pooler || connection_script(connection, sql, timeouts, NULL))
            connection_close(connection);
    }

    if (connection->pg)
        notify->doublings = 0;
    else if (connection->has_timed_out && notify->doublings < MOST_DOUBLINGS)
        notify->doublings++;
    notify->connect_after_us = time_monotonic_us() + PAUSE_US;
    return connection->pg;
}

bool notify_wait(struct notify_connection *notify, const char *channel, int64_t until_us)
{
    struct connection *connection = &notify->connection;
    bool may_connect = !connection_probe(connection) && !notify->is_behind_pooler &&
                       time_monotonic_us() >= notify->connect_after_us;
    if (may_connect && reconnect(notify, channel))
        return true; /* any notification may have been missed meanwhile */

    bool heard = false;
    while (!heard && connection_await_input(connection, until_us)) {
        if (!PQconsumeInput(connection->pg) || PQstatus(connection->pg) != CONNECTION_OK) {
            connection_close(connection);
            return true;
        }
        for (PGnotify *next = PQnotifies(connection->pg); next; next = PQnotifies(connection->pg)) {
            PQfreemem(next);
            heard = true;
        }
    }
    return heard;
}
