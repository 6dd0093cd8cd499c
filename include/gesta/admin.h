/* The subcommands of an operator that need the application's domain, for its own command line:
 *
 *     verify             reads every event, holds every set against a replay, and lists the faults
 *     backfill           builds new and changed sets and lists every fault; with --accept, puts
 *                        them in force despite those
 *     rebuild NAME       rebuilds a projection
 *     show ID [VERSION]  prints the state of each aggregate with that id, as a line of JSON
 *     import [FILE]      stores CloudEvents through the domain's rules; --dry-run lists bad lines
 *     mend [FILE]        replaces stored events that cannot be read
 *     encrypt            encrypts the personal text that is stored unencrypted
 *     help
 *
 * All are safe while others write, and `verify` and `show` only read. `mend` and `encrypt` need the
 * store's owner. See docs/operations.md and docs/moving-data.md. */
#ifndef GESTA_ADMIN_H
#define GESTA_ADMIN_H

#include <gesta/store.h>

#include <stdio.h>

/* Runs the subcommand in `words`, on a store that it opens and closes; only `backfill` and `import`
 * may install the schema, and only they and `encrypt` build a set. Results go to `out`, and
 * progress and errors to `err`, with nothing that a terminal would obey. `options` may be NULL.
 * Gives an exit code: 0 success; 1 faults, clashes or no such aggregate; 2 usage; 3 any other
 * failure, such as a failed write to `out`. */
GESTA_API GESTA_CHECKED int gesta_admin(gesta_domain *domain, const gesta_options *options,
                                        int count, char *const *words, FILE *out, FILE *err);

#endif
