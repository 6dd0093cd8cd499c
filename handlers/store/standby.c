#include "handlers/store/store.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

#include <stdio.h>

enum {
    ANSWER_US = 2000000,
    CATCH_UP_US = 100000,
    LONGEST_POLL_US = 20000
};

static void start(gesta_store *store)
{
    struct standby *standby = &store->standby;
    gesta_options options = {.dsn = store->target.dsn, .schema = store->target.schema};
    struct engine_plan plan = store->plan;
    plan.target = &standby->target;
    plan.is_optional = true;
    if (!target_init(&standby->target, &options, NULL)) {
        standby->target.host_list->to_standby = true;
        /* So that processes spread over the standbys. */
        standby->target.host_list->current = (size_t)store->pid % standby->target.host_list->count;
        engine_open(&plan, &(struct connection){.target = plan.target}, &standby->engine, NULL);
    }
    if (!standby->engine)
        target_free(&standby->target);
}

/* NULL unless a standby is connected. */
static struct engine *find_engine(gesta_store *store)
{
    struct standby *standby = &store->standby;
    pthread_mutex_lock(&standby->mutex);
    if (!standby->engine && store->target.host_list->count > 1)
        start(store);
    struct engine *engine = standby->engine;
    pthread_mutex_unlock(&standby->mutex);
    return engine && engine_is_connected(engine) ? engine : NULL;
}

void standby_close(struct standby *standby)
{
    if (standby->engine)
        engine_close(standby->engine);
    target_free(&standby->target);
}

static gesta_status take_bookmark(gesta_store *store, struct reading_plan *plan,
                                  int64_t deadline_us, gesta_error *error)
{
    struct job *answer = NULL;
    gesta_status status =
        store_call(store, (struct call){.function = "bookmark"}, deadline_us, &answer, error);
    if (!status)
        (void)snprintf(plan->bookmark, sizeof plan->bookmark, "%s",
                       (const char *)column_bytes(answer->rows, 0, 0).data);
    job_free(answer);
    plan->wait_until_us = time_monotonic_us() + CATCH_UP_US;
    return status;
}

/* A standby that lags may not know a set yet. */
static bool is_answered(const struct job *job)
{
    bool answered = job && job->verdict == VERDICT_DONE && !needs_of(job)->is_behind;
    for (size_t i = 0; answered && i < needs_of(job)->lookup_count; i++)
        answered = needs_of(job)->lookups[i].answer.data;
    return answered;
}

/* It leaves the primary at least half of the time. */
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
    struct engine *engine =
        plan->source && *job && !store_check(store, NULL) ? find_engine(store) : NULL;
    if (!engine) {
        plan->source = GESTA_PRIMARY;
        return store_run(store, transaction, job, deadline_us, error);
    }
    gesta_status status = plan->source != GESTA_STANDBY && !*plan->bookmark
                              ? take_bookmark(store, plan, deadline_us, error)
                              : GESTA_OK;
    if (status) {
        job_free(*job);
        *job = NULL;
        return status;
    }
    if (*plan->bookmark)
        statement_for_call(&(*job)->arena, store->binding.schema,
                           CALL("has_replayed", plan->bookmark), &needs_of(*job)->condition);
    return try_standby(engine, plan, job, deadline_us);
}
