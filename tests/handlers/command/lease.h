/* Shorthands for the tests of leases. Each request gives the name of its outcome. */
#ifndef TESTS_HANDLERS_COMMAND_LEASE_H
#define TESTS_HANDLERS_COMMAND_LEASE_H

#include "tests/support/fixture.h"

enum {
    HOUR_MS = 3600000
};

#define UNDER(grant) ((gesta_call){.lease = &(grant)})

static inline const char *outcome(struct fixture *fixture, gesta_status status)
{
    assert_int_equal(status, fixture->error.status);
    return gesta_error_name(&fixture->error);
}

static inline const char *acquire(struct fixture *fixture, gesta_lease *lease, uint32_t wait_ms)
{
    return outcome(fixture,
                   gesta_lease_acquire(fixture->store, lease, wait_ms, NULL, &fixture->error));
}

static inline const char *renew(struct fixture *fixture, const gesta_lease *lease)
{
    return outcome(fixture, gesta_lease_renew(fixture->store, lease, NULL, &fixture->error));
}

static inline const char *release(struct fixture *fixture, const gesta_lease *lease)
{
    return outcome(fixture, gesta_lease_release(fixture->store, lease, NULL, &fixture->error));
}

static inline gesta_lease take(struct fixture *fixture, const char *name)
{
    gesta_lease lease = {.name = name, .owner = "worker", .ttl_ms = HOUR_MS};
    assert_string_equal(acquire(fixture, &lease, 0), "Ok");
    return lease;
}

static inline const char *try_for(struct fixture *fixture, const char *name)
{
    return acquire(fixture, &(gesta_lease){.name = name}, 0);
}

/* To the server, this is a holder that was paused for too long. */
static inline void expire(struct fixture *fixture)
{
    db_run(fixture->db, "UPDATE gesta.lease SET expires_at = clock_timestamp()");
}

static inline int64_t minutes_left(struct fixture *fixture)
{
    return db_number(fixture->db, "SELECT ceil(extract(epoch FROM expires_at - now()) / 60)::int "
                                  "FROM gesta.lease");
}

#endif
