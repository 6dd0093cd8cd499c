/* Building a set, that is a unique constraint or an index, from events that are already stored.
 *
 * Opening a store builds each set that is new or changed, while older programs go on writing. It
 * then pauses the writers of the set's aggregate types for a moment, and puts the set in force.
 * From then on a program that lacks the set cannot write those types. An interrupted build resumes
 * where it stopped.
 *
 * A build can find three kinds of fault: two aggregates want one key of a constraint; an aggregate
 * wants a value that cannot be a key; or an aggregate cannot be replayed. Opening then fails,
 * unless gesta_options.accept_faults is set. With that the set is put in force, and ordinary
 * commands can correct the faults but add none. See docs/operations.md. */
#ifndef GESTA_BACKFILL_H
#define GESTA_BACKFILL_H

#include <gesta/subscription.h>

/* Gets two aggregates that want one key of a constraint. `first` holds it. Return false to end the
 * list. */
typedef bool gesta_clash_visitor(void *context, const gesta_type *key, gesta_ref first,
                                 gesta_ref second);

/* Builds what opening a store would build, so that opening is quick afterwards, but puts nothing in
 * force. Each step has the options' timeout. `progress` and `visit` may be NULL.
 *
 * GESTA_INCOMPATIBLE: for the same causes as when opening; or a set has faults that the options do
 * not accept, even a set that is already in force. The error describes the first fault, and `visit`
 * gets each duplicate key. */
GESTA_API GESTA_CHECKED gesta_status gesta_backfill(gesta_domain *domain,
                                                    const gesta_options *options,
                                                    gesta_progress *progress,
                                                    gesta_clash_visitor *visit, void *context,
                                                    gesta_error *error);

/* Stops enforcing the set of this name, and deletes its rows. Running programs that have the set
 * are refused from then on, and one that opens with it builds it again. GESTA_NOT_FOUND: the store
 * never had it. */
GESTA_API GESTA_CHECKED gesta_status gesta_retire(gesta_store *store, const char *name,
                                                  const gesta_call *call, gesta_error *error);

#endif
