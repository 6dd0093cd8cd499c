/* The threads that claim and run sent commands and sagas' tasks. One runs many at a time through a
 * queue. Those that wait for another store have threads of their own, which take turns to claim. */
#ifndef HANDLERS_COURIER_H
#define HANDLERS_COURIER_H

#include "handlers/hand.h"

#include <gesta/queue.h>

enum {
    ENVOYS = 8
};

struct couriers {
    struct hand local, remote[ENVOYS];
    const char *types; /* that the domain can run, as a JSON array */
    bool has_envoys;
    gesta_queue *queue;
    pthread_mutex_t turn; /* to claim, and to wait on the first remote hand's bell */
};

/* Zero it first. `arena` must outlive it. After a failure too, stop and free it. */
gesta_status couriers_start(struct couriers *couriers, struct crew *crew, gesta_arena *arena,
                            gesta_error *error);
void couriers_ring(const struct couriers *couriers);

/* Once the crew is stopping; and once nobody rings. */
void couriers_join(struct couriers *couriers);
void couriers_free(struct couriers *couriers);

#endif
