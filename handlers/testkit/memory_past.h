/* A scenario's past: the events that it is given. They are stored without running any handler, and
 * their keys are worked out afterwards, as a backfill would. */
#ifndef HANDLERS_TESTKIT_MEMORY_PAST_H
#define HANDLERS_TESTKIT_MEMORY_PAST_H

#include "handlers/testkit/memory_store.h"

/* Stores an event of any type whose name the aggregate reads, or forgets the subject `id`. A
 * failure becomes the store's fault. */
void memory_past_add(struct memory_store *store, const gesta_type *aggregate, gesta_id id,
                     gesta_value event);

/* Gives each aggregate its keys in the sets that commits keep. It is a fault if a key is unfit, or
 * two want one key of a constraint. On the way there they may: a swap is given one event at a time.
 */
void memory_past_end(struct memory_store *store);

#endif
