#include "handlers/store/standby.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

enum {
    ANSWER_US = 2000000,
    CATCH_UP_US = 100000,
    LONGEST_POLL_US = 20000
};

/* A standby that lags may not know a set yet. */
static bool is_answered(const struct job *job)
{
    bool answered = job && job->verdict == VERDICT_DONE && !needs_of(job)->is_behind;
    for (size_t i = 0; answered && i < needs_of(job)->lookup_count; i++)
        answered = needs_of(job)->lookups[i].answer.data;
    return answered;
}

/* The standby gets at most half of the time that is left, so that the primary can still answer. One
 * that is only behind is asked again for a while; after anything else the plan turns to the
 * primary. */
static gesta_status try_standby(struct engine *engine, struct reading_plan *plan, struct job **job,
                                int64_t deadline_us)
{
    int64_t now_us = time_monotonic_us();
    int64_t half_us = (deadline_us - now_us) / 2;
    int64_t until_us = now_us + (half_us < ANSWER_US ? half_us : ANSWER_US);
    engine_run(engine, job, until_us, NULL);
    if (is_answered(*job))
        return GESTA_OK;

    bool is_behind = *job && needs_of(*job)->is_behind;
    job_free(*job);
    *job = NULL;
    if (until_us < plan->wait_until_us)
        plan->wait_until_us = until_us;
    if (!is_behind || !poll_pause(plan->waits++, LONGEST_POLL_US, plan->wait_until_us))
        plan->source = GESTA_PRIMARY;
    return GESTA_PENDING;
}

gesta_status standby_run(gesta_store *store, struct reading_plan *plan, struct pg_conn *transaction,
                         struct job **job, int64_t deadline_us, gesta_error *error)
{
    struct engine *engine = NULL;
    if (plan->source != GESTA_PRIMARY && *job && !store_check(store, NULL))
        engine = standby_engine(&store->standby, &store->plan);
    if (!engine) {
        plan->source = GESTA_PRIMARY;
        return store_run(store, transaction, job, deadline_us, error);
    }

    bool must_be_current = plan->source != GESTA_STANDBY;
    if (must_be_current && !*plan->bookmark.text) {
        gesta_status status = db_take_bookmark(&store->db, &plan->bookmark, deadline_us, error);
        if (status) {
            job_free(*job);
            *job = NULL;
            return status;
        }
        plan->wait_until_us = time_monotonic_us() + CATCH_UP_US;
    }
    if (must_be_current)
        db_require_bookmark(&store->db, *job, &plan->bookmark);
    return try_standby(engine, plan, job, deadline_us);
}
