/* A map in a temporary file, so that memory does not grow with the input. A zeroed one is empty and
 * ready.
 */
#ifndef HANDLERS_IMPORT_SPILL_H
#define HANDLERS_IMPORT_SPILL_H

#include "domain/base/arena.h"

struct spill {
    bool is_open;
    int fd;
    int64_t end;
    gesta_error failure; /* the first; from then on nothing is put or found */
};

/* A key must be a hash, with its bits spread evenly. A later value hides an earlier one. */
void spill_put(struct spill *spill, gesta_id key, gesta_bytes value);

/* Gives a copy in `arena`, or NULL data if there is none. */
gesta_bytes spill_get(struct spill *spill, gesta_id key, gesta_arena *arena);

void spill_close(struct spill *spill);

#endif
