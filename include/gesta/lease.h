/* Leases: named locks that all processes of a store share, and that expire unless they are renewed.
 *
 * Only the server's clock decides when a lease expires, and its holder can be paused past that
 * moment without knowing. So put the lease in the gesta_call of each write, which then commits only
 * while the lease is held. Give other systems the `fence`, a fencing token, and have them refuse
 * one that is lower than the last they saw. */
#ifndef GESTA_LEASE_H
#define GESTA_LEASE_H

#include <gesta/store.h>

/* Fill in the first three members. The name and the fence identify one grant of the lease, in any
 * process. */
typedef struct gesta_lease {
    const char *name;  /* 1 to GESTA_MAX_NAME_BYTES of printable UTF-8 */
    const char *owner; /* a label of the same kind, shown to those who are refused; may be NULL */
    uint32_t ttl_ms;   /* how long a grant or a renewal lasts; default 30,000 */
    int64_t fence;     /* higher than any earlier grant's, even after a restore; 16 digits */
} gesta_lease;

/* The reason given for a write, a renewal or a release under a grant that has ended. */
GESTA_API const gesta_reason gesta_lease_lost;

/* Takes the lease and sets its fence. It waits up to `wait_ms` for a lease that is held, and then
 * gives GESTA_BUSY; with 0 it only tries. It is not reentrant, and waiters are not served in order.
 * Each request to the server has the call's timeout. After GESTA_UNKNOWN the lease may have been
 * granted, and then expires by itself. */
GESTA_API GESTA_CHECKED gesta_status gesta_lease_acquire(gesta_store *store, gesta_lease *lease,
                                                         uint32_t wait_ms, const gesta_call *call,
                                                         gesta_error *error);

/* After GESTA_OK the grant lasts at least `ttl_ms` from when this was called. */
GESTA_API GESTA_CHECKED gesta_status gesta_lease_renew(gesta_store *store, const gesta_lease *lease,
                                                       const gesta_call *call, gesta_error *error);

GESTA_API gesta_status gesta_lease_release(gesta_store *store, const gesta_lease *lease,
                                           const gesta_call *call, gesta_error *error);

#endif
