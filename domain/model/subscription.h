/* A subscription as it was wired, with its defaults filled in. */
#ifndef DOMAIN_MODEL_SUBSCRIPTION_H
#define DOMAIN_MODEL_SUBSCRIPTION_H

#include "domain/model/registry.h"
#include "domain/model/retry.h"

#include <gesta/subscription.h>

struct subscription {
    gesta_subscription given;
    const char **aggregates, **events; /* names, ending with NULL; or NULL for all */
    const gesta_type *set;             /* the key type of the set that it keeps, or NULL */
    gesta_compensator *compensate;
};

const struct subscription *domain_subscription(const gesta_domain *domain, const char *name);

/* Whether the name is in a list that ends with NULL, or that is NULL for all. */
bool names_admit(const char *const *names, const char *name);

bool subscription_wants(const struct subscription *subscription, const char *aggregate,
                        const char *event);

/* The same for a stored event, whose name may be an old one. */
bool subscription_wants_record(const gesta_domain *domain, const struct subscription *subscription,
                               const gesta_record *record);

/* The stored names of all the events that it may want, ending with NULL; or NULL for all. */
const char *const *subscription_stored_names(gesta_arena *arena, const gesta_domain *domain,
                                             const struct subscription *subscription);

#endif
