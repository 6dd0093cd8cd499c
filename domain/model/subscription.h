/* A subscription as it was wired, with its defaults filled in. */
#ifndef DOMAIN_MODEL_SUBSCRIPTION_H
#define DOMAIN_MODEL_SUBSCRIPTION_H

#include "domain/model/registry.h"

#include <gesta/subscription.h>

enum {
    DEFAULT_ATTEMPTS = 10,
    DEFAULT_RETRY_MS = 100
};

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

/* The pause after this many failures, from 1. */
int64_t retry_pause_ms(uint32_t first_ms, uint32_t failures);

/* Whether a failure says nothing of the work, which may succeed later as it is. */
static inline bool is_transient(gesta_status status)
{
    return status == GESTA_BUSY || status == GESTA_UNAVAILABLE || status == GESTA_UNKNOWN;
}

/* Whether it is the domain's answer. */
static inline bool is_refusal(gesta_status status)
{
    return status == GESTA_REFUSED || status == GESTA_NOT_FOUND;
}

#endif
