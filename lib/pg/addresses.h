/* The addresses of a host's name. libpq would try them in turn, but where it does not block it
 * waits for ever on one that is silent. So they are looked up here, and given to it one by one. */
#ifndef LIB_PG_ADDRESSES_H
#define LIB_PG_ADDRESSES_H

#include "lib/pg/connection.h"

struct address {
    struct host host; /* with the address filled in */
    const char *text; /* or NULL where the host has no name to look up, as a Unix socket has not */
    uint64_t hash;
};

/* Lists at least one, in the arena, or fails. The one that the host list prefers comes first. */
gesta_status addresses_of(const struct connection *connection, const struct host *host,
                          int64_t deadline_us, gesta_arena *arena, struct address **addresses,
                          size_t *count, gesta_error *error);

#endif
