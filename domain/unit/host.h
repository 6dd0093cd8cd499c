/* What a unit of work asks of the store that it runs on. Nothing else tells it which that is. */
#ifndef DOMAIN_UNIT_HOST_H
#define DOMAIN_UNIT_HOST_H

#include "domain/model/aggregate.h"
#include "domain/model/erasure.h"
#include "domain/unit/changeset.h"

/* An aggregate's stored events, replayed as they will read once some subjects are forgotten. */
struct redaction {
    const struct aggregate_type *type;
    gesta_id id;
    gesta_id head;               /* the last of them */
    struct aggregate *aggregate; /* with the keys that it then wants; NULL if it has no events */
};

/* What a handler needs of an aggregate that it reads. */
enum wish {
    WISH_NEW,
    WISH_EXISTING,
    WISH_EITHER
};

/* What a unit reads from. These functions wait for their answers, which may suspend the handler. */
struct unit_host {
    /* Gives a reference to the aggregate, or NULL if it has no events. For WISH_NEW, the host
     * may take that for granted: the commit checks it. */
    gesta_status (*aggregate)(void *context, const struct aggregate_type *type, gesta_id id,
                              enum wish wish, struct aggregate **aggregate, gesta_error *error);
    /* Sets the look-up's answer, which the unit copies. If it comes with one, that is a guess
     * which the host may leave: the commit checks it. */
    gesta_status (*lookup)(void *context, struct lookup *lookup, gesta_error *error);
    gesta_id (*new_id)(void *context, uint32_t n);
    /* Completes redactions that have their type and id, with aggregates that the host keeps. After
     * it, `aggregate` gives each of them without waiting. */
    gesta_status (*redact)(void *context, struct subject_ids erased, struct redaction **wanted,
                           size_t count, gesta_error *error);
    /* Hints of what the unit is about to read, so that one wait serves it all. May be NULL. */
    void (*prefetch_aggregate)(void *context, const struct aggregate_type *type, gesta_id id);
    void (*prefetch_lookup)(void *context, const struct lookup *lookup);
};

#endif
