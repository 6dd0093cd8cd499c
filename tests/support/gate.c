#include "tests/support/gate.h"

#include "handlers/store/store.h"
#include "lib/engine/pool.h"

static struct operation_queue *commits_of(struct engine *engine)
{
    return pool_queue_of(engine, &commit_operation);
}

/* The engine is told that all its connections are busy with commits. */
void hold_commits(gesta_store *store, bool held)
{
    struct engine *engine = store->db.engine;
    pthread_mutex_lock(&engine->mutex);
    if (held)
        commits_of(engine)->connections_used += MOST_CONNECTIONS;
    else
        commits_of(engine)->connections_used -= MOST_CONNECTIONS;
    pool_wake(engine);
    pthread_mutex_unlock(&engine->mutex);
}

size_t waiting_commits(gesta_store *store)
{
    struct engine *engine = store->db.engine;
    pthread_mutex_lock(&engine->mutex);
    size_t count = commits_of(engine)->jobs.count;
    pthread_mutex_unlock(&engine->mutex);
    return count;
}

bool has_busy_job(gesta_store *store)
{
    struct engine *engine = store->db.engine;
    pthread_mutex_lock(&engine->mutex);
    const struct job *job = commits_of(engine)->jobs.first;
    bool busy = job && job->tries;
    pthread_mutex_unlock(&engine->mutex);
    return busy;
}
