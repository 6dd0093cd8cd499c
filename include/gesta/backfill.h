/* Sets that are new or changed over stored events.
 *
 * Opening a store builds them from the events, while older programs go on writing, and then pauses
 * the writers of their aggregate types for a moment to put them in force. From then on a program
 * that does not know them is refused. A build that is cut short goes on where it stopped.
 *
 * A build finds three kinds of fault: two aggregates want one key of a constraint; one wants a
 * value that cannot be a key; or one cannot be replayed. Opening is then refused, unless
 * gesta_options.accept_faults is set. With that the sets are put in force, and ordinary commands
 * can put the faults right but add none. See docs/operations.md. */
#ifndef GESTA_BACKFILL_H
#define GESTA_BACKFILL_H

#include <gesta/subscription.h>

/* Gets two aggregates that want one key of a constraint, which `first` holds. False ends the list.
 */
typedef bool gesta_clash_visitor(void *context, const gesta_type *key, gesta_ref first,
                                 gesta_ref second);

/* Builds what opening a store would, but puts nothing in force, so that opening is quick
 * afterwards. Each step has the options' timeout. `progress` and `visit` may be NULL.
 * GESTA_INCOMPATIBLE: as for opening; or the sets have faults, whether in force or not, and the
 * options do not accept them. The error describes the first. `visit` gets the clashes among them.
 */
GESTA_API GESTA_CHECKED gesta_status gesta_backfill(gesta_domain *domain,
                                                    const gesta_options *options,
                                                    gesta_progress *progress,
                                                    gesta_clash_visitor *visit, void *context,
                                                    gesta_error *error);

/* Stops enforcing the set of this name, and deletes its rows. Programs that have it open are
 * refused from then on, and one that opens with it builds it anew. GESTA_NOT_FOUND: the store never
 * had it. */
GESTA_API GESTA_CHECKED gesta_status gesta_retire(gesta_store *store, const char *name,
                                                  const gesta_call *call, gesta_error *error);

#endif
