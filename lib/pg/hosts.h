/* The hosts that a connection string names, and which of them is in use. Threads share it. */
#ifndef LIB_PG_HOSTS_H
#define LIB_PG_HOSTS_H

#include "domain/base/arena.h"

#include <stdatomic.h>

struct host {
    const char *name, *address, *port; /* for libpq, over the connection string's; or NULL */
    const char *lookup;                /* the name whose addresses are to be tried, or NULL */
};

struct host_list {
    struct host *hosts;
    size_t count;
    int64_t connect_us; /* connect_timeout, or 0 */
    bool needs_writable;
    bool to_standby; /* else to the primary */
    bool takes_any;  /* any host that answers will do, for a read of another system's database */

    atomic_size_t current;      /* the last host to have been found fit */
    _Atomic uint64_t preferred; /* the hash of the last address to serve after others had failed */
    atomic_uint silences;       /* how often it has stopped answering */
    gesta_arena arena;
};

/* NULL when out of memory. */
struct host_list *host_list_new(const char *dsn);
void host_list_free(struct host_list *host_list);

/* Why a server in this state is of no use, or NULL. */
const char *host_list_objection(const struct host_list *host_list, bool is_standby,
                                bool is_read_only);

#endif
