/* Reading every stored event of a domain as the domain would, to find those that slipped past its
 * rules. It needs no sets, and so works on a store that the program cannot open. */
#ifndef HANDLERS_REPAIR_INSPECT_H
#define HANDLERS_REPAIR_INSPECT_H

#include "handlers/store/store.h"

struct inspection {
    /* `kind` is "unreadable", "late" or "plain": see docs/moving-data.md. */
    void (*report)(void *context, const char *kind, const char *fault);
    void *context;
    int64_t faults, unreadable;
};

/* `binding` has the domain, which the store need not have been opened with. */
gesta_status inspection_run(struct inspection *inspection, gesta_store *store,
                            const struct binding *binding, gesta_error *error);

#endif
