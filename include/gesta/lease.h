/* Leases: named locks that are shared by all processes of a store, and end when their holder dies.
 *
 * Only the server's clock decides when a lease expires. Its holder can be paused past that moment
 * without knowing, so put the lease in the gesta_call of each write: that write then commits only
 * while the lease is held. Give other systems the fence, and have them refuse a lower one. */
#ifndef GESTA_LEASE_H
#define GESTA_LEASE_H

#include <gesta/store.h>

/* Fill in the first three. The name and the fence alone identify a grant, in any process. */
typedef struct gesta_lease {
    const char *name;  /* 1 to GESTA_MAX_NAME_BYTES of printable UTF-8 */
    const char *owner; /* a label of the same kind, shown to those who are refused; may be NULL */
    uint32_t ttl_ms;   /* how long a grant or a renewal lasts; default 30,000 */
    int64_t fence; /* of the grant: higher than any before it, even after a restore; 16 digits */
} gesta_lease;

/* The reason given for a write, a renewal or a release under a grant that has ended. */
GESTA_API const gesta_reason gesta_lease_lost;

/* Takes the lease and sets its fence, waiting up to `wait_ms` for it; with 0 it only tries. It is
 * not reentrant, and waiters are not served in order. GESTA_BUSY: it is held. Each request to the
 * server has the call's timeout, and a grant whose answer never came (GESTA_UNKNOWN) expires by
 * itself. */
GESTA_API GESTA_CHECKED gesta_status gesta_lease_acquire(gesta_store *store, gesta_lease *lease,
                                                         uint32_t wait_ms, const gesta_call *call,
                                                         gesta_error *error);

/* After GESTA_OK the grant lasts at least `ttl_ms` from when this was called. */
GESTA_API GESTA_CHECKED gesta_status gesta_lease_renew(gesta_store *store, const gesta_lease *lease,
                                                       const gesta_call *call, gesta_error *error);

GESTA_API gesta_status gesta_lease_release(gesta_store *store, const gesta_lease *lease,
                                           const gesta_call *call, gesta_error *error);

#endif
