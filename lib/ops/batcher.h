/* Choosing which waiting jobs share a batch. The engine's lock is held throughout. */
#ifndef LIB_OPS_BATCHER_H
#define LIB_OPS_BATCHER_H

#include "lib/engine/batch.h"

/* In the order of submission. */
struct job_queue {
    struct job *first, *last;
    size_t count;
};

/* Puts a job at its place, searching from the end that is nearer in order. */
void queue_insert(struct job_queue *queue, struct job *job);
void queue_remove(struct job_queue *queue, struct job *job);

struct gathering {
    struct job_queue *queue;
    struct batch *const *running; /* the commits under way */
    size_t running_count;
    int64_t now_us;
    uint64_t scan;     /* differs each time */
    size_t most_locks; /* in a batch of several jobs */
    bool may_wait;     /* a job that has often been busy may go alone and queue for its locks */
    int64_t due_us;    /* lowered to when a job that is backing off will be ready */
};

/* Moves jobs from the queue to an empty batch. Out of memory it takes fewer, and leaves the batch's
 * arena failed. */
void gather(struct batch *batch, struct gathering *gathering);

/* Whether a commit must wait for one that is under way. */
bool clashes_with_running(const struct job *job, struct batch *const *running, size_t count);

#endif
