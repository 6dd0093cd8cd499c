/* The addresses of a host's name. libpq would try them in turn, but where it does not block it
 * waits for ever on one that is silent. So they are looked up here, and given to it one by one. */
#ifndef LIB_ADDRESSES_H
#define LIB_ADDRESSES_H

#include "lib/route.h"

struct address {
    struct host host; /* with the address filled in */
    const char *text; /* or NULL where the host has no name to look up, as a Unix socket has not */
    uint64_t hash;
};

/* Lists at least one, in the arena, or fails. One whose hash is `preferred` comes first. */
gesta_status addresses_of(const struct host *host, uint64_t preferred, gesta_arena *arena,
                          struct address **addresses, size_t *count, gesta_error *error);

#endif
