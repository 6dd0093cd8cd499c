#include "lib/db/db.h"

#include "domain/base/error.h"

#include <unistd.h>

gesta_status db_check_process(const struct db *db, gesta_error *error)
{
    if (db->pid == getpid())
        return GESTA_OK;
    return error_set(error, GESTA_MISUSE,
                     "the store was opened before a fork(); the child must open its own");
}
