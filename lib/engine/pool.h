/* The inside of the engine, shared by its senders' side (engine.c) and its connections' side
 * (pool.c). The mutex guards all of it but a busy lane, which belongs to its thread. */
#ifndef LIB_ENGINE_POOL_H
#define LIB_ENGINE_POOL_H

#include "lib/ops/batcher.h"
#include "lib/engine/engine.h"

#include <pthread.h>

enum {
    MOST_LANES = 64
};

struct lane {
    struct connection connection;
    struct batch batch;
    bool busy;
    bool open; /* as its thread last said */
};

struct engine {
    struct engine_plan plan;
    pthread_mutex_t mutex;
    pthread_cond_t work; /* for the threads */
    pthread_cond_t rest; /* for engine_close() */
    struct job_queue queues[JOB_KINDS];
    uint64_t order, scan;
    struct bell bell;
    unsigned gathered[JOB_KINDS]; /* how many batches have been */
    size_t running[JOB_KINDS];    /* batches, but for those that queue for locks */
    size_t waiting;
    struct batch *commits[MOST_LANES]; /* all that are under way */
    size_t commit_count;
    size_t most_locks;
    size_t background_jobs; /* waiting or under way */
    bool sql_goes_alone;
    const struct job *notification; /* that is queued */
    int64_t untold;                 /* commits since the last was made */
    int64_t notification_debt_us;
    const char *channel; /* the one parameter of a notice */
    bool saves_refused;
    bool called; /* a thread is on its way to look at the queues */
    bool closing, stopping;

    bool connecting;
    unsigned connect_failures;
    int64_t connect_after_us;
    gesta_error connect_error;

    int stop_fd;
    size_t thread_count;
    pthread_t threads[MOST_LANES];
    struct lane lanes[];
};

void lanes_init(struct engine *engine, const struct connection *first);

size_t lanes_count_open(const struct engine *engine);

/* Whether another batch of this kind may start. */
bool lanes_have_room(const struct engine *engine, enum job_kind kind);

/* Sends one batch, if a connection is open and free and a job is ready; the mutex is released
 * meanwhile. Else lowers `*due_us` to when a job will be. */
bool lanes_send(struct engine *engine, int64_t deadline_us, int64_t *due_us);

/* Has a thread look at the queues, if they hold anything that it could send. */
void lanes_call(struct engine *engine);

/* The life of one of the engine's threads. */
void *lanes_serve(void *context);

/* Says why a job, or with NULL a command, missed its deadline without a commit under way. */
gesta_status lanes_explain(const struct engine *engine, const struct job *job, gesta_error *error);

#endif
