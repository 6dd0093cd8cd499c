/* Many commands in flight from one thread: as a batch, or through a queue for event loops. */
#ifndef GESTA_QUEUE_H
#define GESTA_QUEUE_H

#include <gesta/store.h>

typedef struct gesta_queue gesta_queue;

typedef struct gesta_result {
    void *tag;         /* as given to gesta_queue_submit(); NULL in a batch */
    gesta_value reply; /* zeros, or a reply to pass to gesta_value_free() */
    gesta_error error; /* `error.status` is what gesta_execute() would have returned */
} gesta_result;

/* Runs any number of commands with the results that they would get one at a time, in order. Each
 * is atomic by itself and has the call's timeout from its turn, not counting the time that the
 * thread spends on the others. Fills every result, and returns how many are not GESTA_OK. */
GESTA_API GESTA_CHECKED size_t gesta_execute_batch(gesta_store *store, const gesta_value *commands,
                                                   size_t count, const gesta_call *call,
                                                   gesta_result *results);

/* Zeros, or a NULL pointer, mean the defaults. */
typedef struct gesta_queue_options {
    uint32_t capacity; /* commands whose results have not been taken; default 1,024, up to 65,536 */
    bool ordered;      /* behave as a batch, and give results in order; else as they come */
} gesta_queue_options;

/* Use a queue from one thread at a time. Its commands' handlers run on that thread, inside the
 * calls below. A handler that waits for a read goes on in a later call, so on another thread if the
 * queue has moved. Time that the thread spends on one command does not count against another. */
GESTA_API GESTA_CHECKED gesta_status gesta_queue_open(gesta_store *store,
                                                      const gesta_queue_options *options,
                                                      gesta_queue **queue, gesta_error *error);

/* Copies the command and starts it, without waiting. After GESTA_OK it will have one result.
 * GESTA_BUSY: the queue is full, so take a result first. */
GESTA_API GESTA_CHECKED gesta_status gesta_queue_submit(gesta_queue *queue, gesta_value command,
                                                        const gesta_call *call, void *tag,
                                                        gesta_error *error);

/* Takes one result. False if none is ready or, with `wait`, if no command is left. */
GESTA_API GESTA_CHECKED bool gesta_queue_next(gesta_queue *queue, bool wait, gesta_result *result);

/* A descriptor for poll() or epoll, which the queue owns. When it is readable, call
 * gesta_queue_next() without `wait`: there is a result to take, or a handler to run. */
GESTA_API int gesta_queue_fd(const gesta_queue *queue);

/* Waits for the commands that are left, and drops their results. NULL is ignored. */
GESTA_API void gesta_queue_close(gesta_queue *queue);

#endif
