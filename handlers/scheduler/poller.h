/* The threads that claim and run sent commands and sagas' tasks. One runs many at a time through a
 * queue. Those that wait for another store have a team of threads for each store. */
#ifndef HANDLERS_SCHEDULER_POLLER_H
#define HANDLERS_SCHEDULER_POLLER_H

#include "domain/saga/saga.h"
#include "handlers/store/worker_thread.h"

#include <gesta/queue.h>

enum {
    ENVOYS = 8
};

struct team {
    const struct couriers *couriers;
    const char *lanes; /* as an SQL array */
    struct hand envoys[ENVOYS];
    pthread_mutex_t turn; /* to claim, and to wait on the first envoy's bell */
};

struct couriers {
    struct hand local;
    const char *types; /* that the domain can run, as a JSON array */
    const char *lanes; /* of the local thread, as an SQL array */
    gesta_queue *queue;
    struct team teams[MOST_LANES];
};

/* Zero it first. `arena` must outlive it. After a failure too, stop and free it. */
gesta_status couriers_start(struct couriers *couriers, struct crew *crew, gesta_arena *arena,
                            gesta_error *error);
void couriers_ring(const struct couriers *couriers);

/* Once the crew is stopping; and once nobody rings. */
void couriers_join(struct couriers *couriers);
void couriers_free(struct couriers *couriers);

#endif
