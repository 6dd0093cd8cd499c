/* The subcommands of an operator that need the application's domain, for its own command line:
 *
 *     verify             holds every set against a replay, and lists the keys that differ
 *     backfill           builds new and changed sets, enforces nothing, and lists every clash
 *     rebuild NAME       rebuilds a projection
 *     show ID [VERSION]  prints the state of each aggregate with that id, as a line of JSON
 *     help
 *
 * All are safe while others write. See docs/operations.md. */
#ifndef GESTA_ADMIN_H
#define GESTA_ADMIN_H

#include <gesta/store.h>

#include <stdio.h>

/* Runs the subcommand in `words`, on a store that it opens and closes; only `backfill` may install
 * the schema or build a set. Results go to `out`, and progress and errors to `err`, with nothing
 * that a terminal would obey. `options` may be NULL. Gives an exit code: 0 success; 1 faults,
 * clashes or no such aggregate; 2 usage; 3 any other failure, such as a failed write to `out`. */
GESTA_API GESTA_CHECKED int gesta_admin(gesta_domain *domain, const gesta_options *options,
                                        int count, char *const *words, FILE *out, FILE *err);

#endif
