/* Comparing a store's sets with a replay of its aggregates, while others write. */
#ifndef HANDLERS_SETS_AUDIT_H
#define HANDLERS_SETS_AUDIT_H

#include "handlers/store/store.h"

enum audit_kind {
    AUDIT_MISSING,    /* the aggregate wants a key that nobody holds */
    AUDIT_MISHELD,    /* or that another does */
    AUDIT_SURPLUS,    /* it holds one that it does not want */
    AUDIT_UNREADABLE, /* it cannot be replayed */
    AUDIT_UNFIT,      /* it wants a value that cannot be a key */
    AUDIT_UNSETTLED   /* no fault: its claim in an eventual constraint lost */
};

struct audit_finding {
    enum audit_kind kind;
    const gesta_type *key;
    gesta_ref aggregate;
    int64_t version;
    gesta_id hash;
    const char *holder_type; /* of another that holds the key, or NULL */
    gesta_id holder;
    const gesta_error *failure;
};

struct audit {
    void (*report)(void *context, const struct audit_finding *finding);
    void *context;
    int64_t aggregates, keys, faults;
    int64_t behind; /* aggregates that an eventual set has yet to reach, once for each set */
};

gesta_status audit_run(struct audit *audit, gesta_store *store, gesta_error *error);

#endif
