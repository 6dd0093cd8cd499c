/* lib/db is the schema's SQL functions as typed C calls, one file for each feature. Code outside
 * lib/ names no function, builds no argument and reads no column: it uses those files.
 *
 * Their calls share these conventions:
 * - They wait until `deadline_us`, by time_monotonic_us().
 * - Texts and lists in a result are copied into the `arena` that is given, and a lack of memory is
 *   reported as a status. A result means nothing unless the status is GESTA_OK.
 * - db_stage_*() adds the call to a unit's commit instead of making it now. */
#ifndef LIB_DB_DB_H
#define LIB_DB_DB_H

#include <gesta/error.h>

#include <sys/types.h>

struct engine;

struct db {
    struct engine *engine;
    const char *schema; /* as a quoted identifier */
    pid_t pid;          /* of the process that opened it */
};

/* GESTA_MISUSE in a forked child, which has none of the engine's threads, may find its locks held
 * for ever, and shares its sockets with the parent. So it must touch nothing, not even to free it.
 */
gesta_status db_check_process(const struct db *db, gesta_error *error);

#endif
