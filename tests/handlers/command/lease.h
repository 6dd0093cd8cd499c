/* Shorthands for the tests of leases. Each request gives the name of its outcome. */
#ifndef TESTS_HANDLERS_COMMAND_LEASE_H
#define TESTS_HANDLERS_COMMAND_LEASE_H

#include "tests/support/fixture.h"

enum {
    HOUR_MS = 3600000
};

#define UNDER(grant) ((gesta_call){.lease = &(grant)})

static inline const char *outcome(struct site *site, gesta_status status)
{
    assert_int_equal(status, site->error.status);
    return gesta_error_name(&site->error);
}

static inline const char *acquire(struct site *site, gesta_lease *lease, uint32_t wait_ms)
{
    return outcome(site, gesta_lease_acquire(site->store, lease, wait_ms, NULL, &site->error));
}

static inline const char *renew(struct site *site, const gesta_lease *lease)
{
    return outcome(site, gesta_lease_renew(site->store, lease, NULL, &site->error));
}

static inline const char *release(struct site *site, const gesta_lease *lease)
{
    return outcome(site, gesta_lease_release(site->store, lease, NULL, &site->error));
}

static inline gesta_lease take(struct site *site, const char *name)
{
    gesta_lease lease = {.name = name, .owner = "worker", .ttl_ms = HOUR_MS};
    assert_string_equal(acquire(site, &lease, 0), "Ok");
    return lease;
}

static inline const char *try_for(struct site *site, const char *name)
{
    return acquire(site, &(gesta_lease){.name = name}, 0);
}

/* To the server, this is a holder that was paused for too long. */
static inline void expire(struct site *site)
{
    db_run(site->db, "UPDATE gesta.lease SET expires_at = clock_timestamp()");
}

static inline int64_t minutes_left(struct site *site)
{
    return db_number(site->db, "SELECT ceil(extract(epoch FROM expires_at - now()) / 60)::int "
                               "FROM gesta.lease");
}

#endif
