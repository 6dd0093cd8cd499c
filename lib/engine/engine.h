/* The engine does group commit, and the same for reads. Whenever a connection is free, it sends the
 * waiting jobs of one operation as one statement. It never waits for more jobs to arrive: batches
 * grow only because jobs queue up while the connections are busy.
 *
 * Its threads talk to the server and never run users' code. A sender whose job is the only one
 * talks to the server itself. The engine retries a job for as long as that can help; it is the
 * sender who keeps the deadline, and recalls the job.
 *
 * This is the senders' side. pool.c is the connections' side, and has the invariants. */
#ifndef LIB_ENGINE_ENGINE_H
#define LIB_ENGINE_ENGINE_H

#include "lib/engine/completion.h"
#include "lib/engine/plan.h"

struct engine;

/* Takes over `first`, which is open unless the engine is optional, and leaves it zeroed; the caller
 * may close it either way. */
gesta_status engine_open(const struct engine_plan *plan, struct connection *first,
                         struct engine **engine, gesta_error *error);

/* Nobody may be waiting for a job. Background jobs get two seconds to finish. */
void engine_close(struct engine *engine);

/* A queue that `is_for_one` job at a time is for engine_await(). `fd` is its eventfd, or -1. It
 * needs no closing. */
void engine_open_completions(struct engine *engine, struct completion_queue *completions,
                             bool is_for_one, int fd);

/* Queues a job that job_prepare() has passed. It comes back in its completion queue. This does not
 * wait, so a lock may be held around it. It gives whether a thread must be woken for the job: pass
 * that to engine_await() or engine_wake(), once the lock is released. */
bool engine_submit(struct engine *engine, struct job *job);
void engine_wake(struct engine *engine, bool needed);

/* Waits for a job that has its completion queue to itself. If the deadline passes first, the job is
 * gone and the status says what is known. */
gesta_status engine_await(struct engine *engine, struct job *job, bool wake, int64_t deadline_us,
                          gesta_error *error);

/* Prepares, submits and awaits a job. `*job` may be NULL, from a lack of memory. With GESTA_OK it
 * has a verdict, which may be VERDICT_FAILED; otherwise it is gone and `*job` is NULL. */
gesta_status engine_run(struct engine *engine, struct job **job, int64_t deadline_us,
                        gesta_error *error);

/* A commit that is under way at its deadline gets this much longer to be answered. */
enum {
    RECALL_GRACE_US = 250000
};

#define UNKNOWN_MESSAGE "the deadline passed with the commit under way, so it may have landed"

/* Takes a job back because its deadline has passed. GESTA_PENDING: it may yet arrive, so wait until
 * the grace is over, or a moment, and call again. Else it is gone, and the status says what is
 * known. */
gesta_status engine_recall(struct engine *engine, struct job *job, gesta_error *error);

/* Whether a job that has not come back is on the server. */
bool engine_has_sent(struct engine *engine, const struct job *job);

bool engine_is_connected(struct engine *engine);

/* Describes a deadline that passed with no job out: GESTA_UNAVAILABLE or GESTA_BUSY. */
gesta_status engine_explain(struct engine *engine, gesta_error *error);

/* The rest is for operations. */

/* Takes the mutex that is held around an operation's functions. */
void engine_lock(struct engine *engine);
void engine_unlock(struct engine *engine);

/* With the mutex held: another operation's state. */
void *engine_state_of(struct engine *engine, const struct operation *operation);

/* From a `finish`: queues a background job, however many there are already. */
void engine_follow_up(struct engine *engine, struct job *job);

/* From a `send` that takes long: whether anybody still waits for one of the batch's jobs. */
bool engine_is_awaited(const struct batch *batch);

#endif
