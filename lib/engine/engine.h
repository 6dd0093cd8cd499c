/* The engine: whenever a connection is free, it sends all the waiting jobs of one kind as one
 * statement. It never waits for company. Its threads do the talking and never run users' code; a
 * sender who is alone does the talking itself.
 *
 * It retries a job for as long as that can help. Deadlines are the senders' business. */
#ifndef LIB_ENGINE_ENGINE_H
#define LIB_ENGINE_ENGINE_H

#include "lib/engine/completion.h"
#include "lib/pg/connection.h"

struct engine;

enum {
    CHANNEL_BYTES = 48
};

struct engine_plan {
    gesta_id store;
    const struct target *target;
    const int32_t *known_codes; /* which, like the target, must outlive the engine */
    size_t known_count;
    size_t connections;
    char channel[CHANNEL_BYTES]; /* of its notices; letters, digits, _ and - */
    struct monitor *monitor;
    bool is_optional; /* it connects unasked, and fails a job rather than wait for a server */
};

/* Takes over `first`, which is open unless the engine is optional, and leaves it zeroed; the caller
 * may close it either way. */
gesta_status engine_open(const struct engine_plan *plan, struct connection *first,
                         struct engine **engine, gesta_error *error);

/* Nobody may be waiting for a job. Those without an inbox get a moment to be done. */
void engine_close(struct engine *engine);

/* An inbox `for_one` job at a time is for engine_await(). `fd` is its eventfd, or -1. It needs no
 * closing. */
void engine_open_completions(struct engine *engine, struct completion_queue *completions,
                             bool for_one, int fd);

/* Gives a job that job_prepare() has passed its place in the order. It does not wait, so a lock may
 * be held around it. Next, call engine_await(), or engine_wake() with what this returned. A job
 * with an inbox comes back there. */
bool engine_submit(struct engine *engine, struct job *job);
void engine_wake(struct engine *engine, bool needed);

/* Waits for a job that has its inbox to itself. If the deadline passes first, the job is gone and
 * the status says what is known. */
gesta_status engine_await(struct engine *engine, struct job *job, bool wake, int64_t deadline_us,
                          gesta_error *error);

/* All the above in one. `*job` may be NULL, from a lack of memory. Unless it has a verdict,
 * which may be VERDICT_FAILED, it is gone and `*job` is NULL. */
gesta_status engine_run(struct engine *engine, struct job **job, int64_t deadline_us,
                        gesta_error *error);

/* A commit that is under way at its deadline gets this much longer to be answered. */
enum {
    RECALL_GRACE_US = 250000
};

/* Takes a job back because its deadline has passed. GESTA_PENDING: it may yet arrive, so wait until
 * the grace is over, or a moment, and call again. Else it is gone, and the status says what is
 * known. */
gesta_status engine_recall(struct engine *engine, struct job *job, gesta_error *error);

/* Whether a job that has not come back is on the server. */
bool engine_has_sent(struct engine *engine, const struct job *job);

bool engine_is_connected(struct engine *engine);

/* Describes a deadline that passed with no job out: GESTA_UNAVAILABLE or GESTA_BUSY. */
gesta_status engine_explain(struct engine *engine, gesta_error *error);

/* Lets a broken line go on, once all its jobs have come back. */
void engine_mend(struct engine *engine, struct line *line);

#endif
