/* Many runs, driven by one thread.
 *
 * In an ordered port a run goes to commit only after all earlier ones have, on the state that they
 * will leave, and the engine's line keeps that order. Runs further back scout, so that their
 * fetches overlap. When the line breaks, all that are unfinished go again, in order. */
#ifndef HANDLERS_COMMAND_DISPATCHER_H
#define HANDLERS_COMMAND_DISPATCHER_H

#include "handlers/command/run.h"

#include <gesta/queue.h>

struct slot;

struct dispatcher {
    gesta_store *store;
    struct completion_queue completions;
    bool ordered;
    struct slot *first, *last; /* unfinished; if ordered, also those finished out of turn */
    struct slot *done, *last_done;
    struct slot *spare;     /* kept for reuse, since malloc is slow at their size */
    size_t count;           /* of both */
    struct slot *unstarted; /* the first that has never run */
    size_t bytes;           /* that their runs hold */
    int64_t due_us;         /* no deadline is earlier */

    struct ordered_sequence sequence;
    struct slot *front; /* the first that has not gone to commit */
    uint64_t numbered;
    uint64_t reach;     /* how far past the first a run may start */
    uint64_t mended_at; /* the first's number when the line last broke */
    size_t committing;
    bool broken;
    int64_t turn_us; /* when the first's turn came, as far as timeouts go */
};

/* `fd` is as for engine_open_completions(). Free a port only when it is empty. */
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
