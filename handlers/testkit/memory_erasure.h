/* The store's share of an erasure, in a scenario: what sql/functions/erasure/ does in a store. The
 * unit's share is in domain/erasure/forget.h. */
#ifndef HANDLERS_TESTKIT_MEMORY_ERASURE_H
#define HANDLERS_TESTKIT_MEMORY_ERASURE_H

#include "domain/unit/changeset.h"
#include "handlers/testkit/memory_log.h"

/* Answers a look-up of a subject's holders, in `arena`. */
gesta_status memory_erasure_holders(const struct memory_log *log, gesta_arena *arena,
                                    struct lookup *lookup, gesta_error *error);

/* Destroys the subject's key, and appends those events of the erasure that the log still lacks. */
void memory_erasure_commit(struct memory_log *log, const struct change_erasure *erasure,
                           gesta_time now);

/* Whether the stream has the event of this subject's erasure. */
bool memory_erasure_is_in(const struct memory_stream *stream, gesta_id subject);

#endif
