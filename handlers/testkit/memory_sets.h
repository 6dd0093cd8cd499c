/* A scenario's sets: which aggregates hold which keys. */
#ifndef HANDLERS_TESTKIT_MEMORY_SETS_H
#define HANDLERS_TESTKIT_MEMORY_SETS_H

#include "domain/unit/changeset.h"
#include "handlers/testkit/memory_log.h"

/* One aggregate's hold on one key. It stays in both lists after it has been dropped. */
struct memory_key {
    const struct memory_stream *holder;
    struct held_key key;
    bool is_held;
    struct memory_key *next_of_hash, *next_of_holder;
};

/* A zeroed one is empty. When out of memory it sets `arena.failed`. */
struct memory_sets {
    gesta_arena arena;
    struct hashmap lists; /* by hash, and by holder */
};

void memory_sets_add(struct memory_sets *sets, const struct memory_stream *holder,
                     struct held_key key);
void memory_sets_drop(struct memory_sets *sets, const struct memory_stream *holder, gesta_id hash);

/* The head of the holder's list, or NULL. */
struct memory_key *memory_sets_of(const struct memory_sets *sets,
                                  const struct memory_stream *holder);

/* Who holds a key of a constraint, or NULL. */
const struct memory_key *memory_sets_owner(const struct memory_sets *sets, gesta_id hash);

/* Answers a look-up of an owner, a count or members, in `arena`. */
gesta_status memory_sets_answer(const struct memory_sets *sets, const struct binding *binding,
                                gesta_arena *arena, struct lookup *lookup, gesta_error *error);

#endif
