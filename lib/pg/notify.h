/* Listening for writers' notifications of new events. They are hints: any may be lost. */
#ifndef LIB_PG_NOTIFY_H
#define LIB_PG_NOTIFY_H

#include "lib/pg/connect.h"

enum {
    CHANNEL_BYTES = 48
};

/* Zero it, and set the connection's target, monitor and stop descriptor. Close the
 * connection when done. */
struct notify_connection {
    struct connection connection;
    int64_t connect_after_us;
    unsigned doublings;    /* of how long the server may be silent while it connects */
    bool is_behind_pooler; /* which would deliver no notifications */
};

/* True as soon as there may be news; false at `until_us`, or when told to stop. */
bool notify_wait(struct notify_connection *notify, const char *channel, int64_t until_us);

#endif
