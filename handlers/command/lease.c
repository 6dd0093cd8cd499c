/* The public calls that acquire, renew and release a lease. */
#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/type.h"
#include "handlers/store/store.h"

enum {
    DEFAULT_TTL_MS = 30000,
    LONGEST_POLL_US = 50000
};

static const char *keep(struct job *job, const char *text)
{
    return text ? arena_text(&job->arena, text, strlen(text)) : NULL;
}

/* On success the caller frees `*answered`. */
static gesta_status request(gesta_store *store, enum lease_action action, const gesta_lease *lease,
                            const gesta_call *call, struct job **answered, gesta_error *error)
{
    gesta_id hash;
    *answered = NULL;
    error_clear(error);
    gesta_status status =
        precondition_hash_lease(&store->binding, lease, action != LEASE_ACQUIRE, &hash, error);
    if (!status && lease->owner)
        status = type_check_name("a lease's owner", lease->owner, error);
    if (!status)
        status = store_refuse_transaction(call, "a lease", error);
    if (status)
        return status;

    struct job *job = job_new(&lease_operation);
    if (job)
        *lease_request_of(job) =
            (struct lease_request){.action = action,
                                   .id = gesta_id_new(),
                                   .hash = hash,
                                   .name = keep(job, lease->name),
                                   .owner = keep(job, lease->owner),
                                   .fence = lease->fence,
                                   .ttl_ms = lease->ttl_ms ? lease->ttl_ms : DEFAULT_TTL_MS};
    status = store_run(store, NULL, &job, store_deadline_us(store, call), error);
    *answered = job;
    if (status != GESTA_BUSY)
        return status;

    /* To the caller, GESTA_BUSY would say that the lease is held. */
    if (error)
        error->status = GESTA_UNAVAILABLE;
    return GESTA_UNAVAILABLE;
}

gesta_status gesta_lease_acquire(gesta_store *store, gesta_lease *lease, uint32_t wait_ms,
                                 const gesta_call *call, gesta_error *error)
{
    int64_t until_us = time_monotonic_us() + 1000 * (int64_t)wait_ms;
    for (unsigned tries = 2;; tries++) {
        struct job *job = NULL;
        gesta_status status = request(store, LEASE_ACQUIRE, lease, call, &job, error);
        if (status)
            return status;

        const struct lease_request *reply = lease_request_of(job);
        if (reply->answer)
            lease->fence = reply->answer;
        else
            status = error_set(error, GESTA_BUSY, "lease \"%s\" is held%s%s", lease->name,
                               reply->holder ? " by " : "", reply->holder ? reply->holder : "");
        job_free(job);
        if (!status || !poll_pause(tries, LONGEST_POLL_US, until_us))
            return status;
    }
}

static gesta_status change(gesta_store *store, enum lease_action action, const gesta_lease *lease,
                           const gesta_call *call, gesta_error *error)
{
    struct job *job = NULL;
    gesta_status status = request(store, action, lease, call, &job, error);
    if (status)
        return status;

    bool may_have_released_it = action == LEASE_RELEASE && job->may_have_landed;
    if (!lease_request_of(job)->answer && !may_have_released_it)
        status = precondition_lease_lost(error);
    job_free(job);
    return status;
}

gesta_status gesta_lease_renew(gesta_store *store, const gesta_lease *lease, const gesta_call *call,
                               gesta_error *error)
{
    return change(store, LEASE_RENEW, lease, call, error);
}

gesta_status gesta_lease_release(gesta_store *store, const gesta_lease *lease,
                                 const gesta_call *call, gesta_error *error)
{
    return change(store, LEASE_RELEASE, lease, call, error);
}
