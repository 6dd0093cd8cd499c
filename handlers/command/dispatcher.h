/* The dispatcher drives many commands from one thread, for a batch or a queue. Each handler runs on
 * a fiber, so that one which waits for a read lets the others go on. */
#ifndef HANDLERS_COMMAND_DISPATCHER_H
#define HANDLERS_COMMAND_DISPATCHER_H

#include "handlers/command/run.h"

#include <gesta/queue.h>

/* One command in a dispatcher. */
struct slot;

struct dispatcher {
    gesta_store *store;
    struct completion_queue completions;
    bool ordered;

    struct slot *first, *last; /* unfinished; if ordered, also those finished out of turn */
    struct slot *done, *last_done;
    size_t count;               /* of both lists */
    uint64_t submitted;         /* ever, which numbers the slots */
    struct slot *next_to_start; /* none before it is waiting to be started; or NULL */
    struct slot *spare_slots;   /* kept for reuse, since malloc is slow at their size */
    size_t bytes;               /* that the runs hold */
    size_t committing, committing_bytes;

    struct fiber *spare_fiber; /* on which one handler after another runs, until one is suspended */
    size_t suspended;

    int64_t due_us;  /* no deadline is earlier */
    size_t idle;     /* commands whose deadline is set, and which only wait for the dispatcher */
    int64_t busy_us; /* the thread's time in commands, while some were idle */

    /* If ordered. */
    struct ordered_sequence sequence;
    struct slot *front;  /* the first that has not gone to commit */
    uint64_t window;     /* how far past the first a command may start */
    uint64_t resumed_at; /* the first's number when the sequence last broke */
    bool is_broken;
    int64_t turn_us; /* when the first's turn came, as far as timeouts go */
};

/* `fd` is as for engine_open_completions(). Free a dispatcher only when it is empty. */
void dispatcher_init(struct dispatcher *dispatcher, gesta_store *store, bool ordered, int fd);
void dispatcher_free(struct dispatcher *dispatcher);

/* Starts a command, whose timeout runs from `since_us` or its turn. With a `place` in a batch, from
 * 1, the command and the metadata are borrowed until its result is taken; with 0 they are copied.
 * False when out of memory. */
bool dispatcher_submit(struct dispatcher *dispatcher, gesta_value command, const gesta_call *call,
                       size_t place, int64_t since_us, void *tag);

/* As gesta_queue_next(). */
bool dispatcher_next(struct dispatcher *dispatcher, bool wait, gesta_result *result);

#endif
