/* Keeping an eventual set in a scenario, one event at a time. The rules are those of
 * handlers/subscription/eventual.c, where each step is a statement for the server. */
#ifndef HANDLERS_TESTKIT_MEMORY_EVENTUAL_H
#define HANDLERS_TESTKIT_MEMORY_EVENTUAL_H

#include "handlers/testkit/memory_store.h"

/* What one event does to a set. A zeroed one does nothing, and may be freed. */
struct memory_move {
    gesta_arena arena;
    const struct memory_stream *stream;
    size_t set;             /* a place in its type's sets */
    struct hashmap wanted;  /* the hashes that it wants after the event; it drops the others */
    struct held_key *taken; /* that it gets, from a holder who no longer wants them if need be */
    size_t taken_count;
    gesta_ref *rivals; /* who keep a key that it claimed; the compensator is called for each */
    size_t rival_count;
};

/* Moves `replay` to this version of the stream, and plans the move for the event there. A failure
 * becomes the store's fault. */
void memory_eventual_plan(struct memory_store *store, const gesta_type *set,
                          const struct memory_stream *stream, size_t version,
                          struct memory_replay *replay, struct memory_move *move);

void memory_eventual_commit(struct memory_store *store, const struct memory_move *move);
void memory_eventual_free(struct memory_move *move);

#endif
