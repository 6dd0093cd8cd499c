/* Operators' subcommands that need your domain. Add them to your program's own command line:
 *
 *     verify             reads every event, checks every set against a replay, and lists the faults
 *     backfill           builds new and changed sets and lists every fault; with --accept, puts
 *                        them in force despite the faults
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

/* Runs the subcommand in `words`, on a store that it opens and closes. Only `backfill` and `import`
 * may install the schema. Only they and `encrypt` build a set. Results go to `out`, and progress
 * and errors to `err`, without terminal control characters. `options` may be NULL.
 *
 * Returns an exit code: 0 for success; 1 for faults or no such aggregate; 2 for bad usage; 3 for
 * any other failure, such as a failed write to `out`. */
GESTA_API GESTA_CHECKED int gesta_admin(gesta_domain *domain, const gesta_options *options,
                                        int count, char *const *words, FILE *out, FILE *err);

#endif
