#include "tests/support/gate.h"

#include "handlers/store/store.h"
#include "lib/engine/pool.h"

/* The engine is told that all its connections are busy with commits. */
void hold_commits(gesta_store *store, bool held)
{
    struct engine *engine = store->engine;
    pthread_mutex_lock(&engine->mutex);
    if (held)
        engine->running[JOB_COMMIT] += MOST_LANES;
    else
        engine->running[JOB_COMMIT] -= MOST_LANES;
    lanes_call(engine);
    pthread_mutex_unlock(&engine->mutex);
}

size_t waiting_commits(gesta_store *store)
{
    struct engine *engine = store->engine;
    pthread_mutex_lock(&engine->mutex);
    size_t count = engine->queues[JOB_COMMIT].count;
    pthread_mutex_unlock(&engine->mutex);
    return count;
}

bool has_busy_job(gesta_store *store)
{
    struct engine *engine = store->engine;
    pthread_mutex_lock(&engine->mutex);
    const struct job *job = engine->queues[JOB_COMMIT].first;
    bool busy = job && job->tries;
    pthread_mutex_unlock(&engine->mutex);
    return busy;
}
