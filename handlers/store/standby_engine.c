#include "handlers/store/standby_engine.h"

#include <unistd.h>

static void start(struct standby *standby, const struct engine_plan *primary)
{
    gesta_options options = {.dsn = primary->target->dsn, .schema = primary->target->schema};
    struct engine_plan plan = *primary;
    plan.target = &standby->target;
    plan.is_optional = true;
    if (!target_init(&standby->target, &options, NULL)) {
        standby->target.host_list->to_standby = true;
        /* So that processes spread over the standbys. */
        standby->target.host_list->current = (size_t)getpid() % standby->target.host_list->count;
        engine_open(&plan, &(struct connection){.target = plan.target}, &standby->engine, NULL);
    }
    if (!standby->engine)
        target_free(&standby->target);
}

struct engine *standby_engine(struct standby *standby, const struct engine_plan *primary)
{
    pthread_mutex_lock(&standby->mutex);
    if (!standby->engine && primary->target->host_list->count > 1)
        start(standby, primary);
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
