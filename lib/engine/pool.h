/* The inside of the engine: its queues and its pool of connections. Only engine.c and pool.c use
 * it. Every function here but pool_init(), pool_queue_of() and pool_serve() needs the mutex. */
#ifndef LIB_ENGINE_POOL_H
#define LIB_ENGINE_POOL_H

#include "lib/engine/batch.h"
#include "lib/engine/completion.h"

#include <pthread.h>

enum {
    MOST_CONNECTIONS = 64
};

struct pooled_connection {
    struct connection connection;
    struct batch batch;
    bool is_busy; /* a thread has it, and alone may touch the connection */
    bool is_open; /* as that thread last said */
};

/* What the engine keeps for each operation. */
struct operation_queue {
    const struct operation *operation;
    void *state;
    struct job_queue jobs;
    struct batch *running[MOST_CONNECTIONS];
    size_t running_count;
    size_t connections_used; /* by those of them that do not block */
    unsigned batches_sent;
};

struct engine {
    struct engine_plan plan;
    gesta_arena arena;
    int stop_fd; /* an eventfd that ends every connection's wait */
    struct futex futex;
    pthread_t threads[MOST_CONNECTIONS];
    size_t thread_count;

    pthread_mutex_t mutex;     /* guards all below */
    pthread_cond_t has_work;   /* for the threads */
    pthread_cond_t is_drained; /* of background jobs, for engine_close() */
    bool is_thread_coming;     /* one has been woken, and has yet to look at the queues */
    bool is_closing, is_stopping;

    struct operation_queue *queues; /* in the order of the plan's operations */
    size_t queue_count;
    uint64_t last_order;
    size_t background_jobs; /* queued or running */

    struct pooled_connection *pool; /* as many as the plan says */
    size_t blocking_batches;
    bool is_connecting;
    unsigned connect_failures; /* in a row */
    int64_t connect_after_us;
    gesta_error connect_error; /* of the last try */
};

void pool_init(struct engine *engine, const struct connection *first);

struct operation_queue *pool_queue_of(struct engine *engine, const struct operation *operation);

/* What the operation's `admit` says. */
bool pool_admits(const struct operation_queue *queue, struct job *job);

size_t pool_count_open(const struct engine *engine);

/* Whether another batch of this operation may start. */
bool pool_has_room(const struct engine *engine, const struct operation_queue *queue);

/* Sends one batch, if a connection is open and free and a job is ready; the mutex is released
 * meanwhile. Else gives false, and lowers `*due_us` to when a job will be ready. */
bool pool_send(struct engine *engine, int64_t deadline_us, int64_t *due_us);

/* Wakes a thread, if the queues hold anything that it could send and none is coming already. */
void pool_wake(struct engine *engine);

/* The main function of the engine's threads. */
void *pool_serve(void *context);

/* Says why a job, or with NULL a command, missed its deadline without a write under way. */
gesta_status pool_explain(const struct engine *engine, const struct job *job, gesta_error *error);

#endif
