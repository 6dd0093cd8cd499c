/* A store's second engine, for reads from a standby. The first query that wants it starts it. */
#ifndef HANDLERS_STORE_STANDBY_ENGINE_H
#define HANDLERS_STORE_STANDBY_ENGINE_H

#include "lib/engine/engine.h"

#include <pthread.h>

/* Zero it, and set the mutex. */
struct standby {
    pthread_mutex_t mutex;
    struct target target;
    struct engine *engine;
};

/* NULL unless a standby is connected. */
struct engine *standby_engine(struct standby *standby, const struct engine_plan *primary);

void standby_close(struct standby *standby);

#endif
