/* What the calls that build a domain share. */
#ifndef DOMAIN_MODEL_WIRING_H
#define DOMAIN_MODEL_WIRING_H

#include "domain/base/error.h"
#include "domain/model/registry.h"

/* Gives `fine`. If that is false, it also records the message as the domain's error. */
#define REQUIRE(domain, fine, ...) \
    ((fine) || (error_set(&(domain)->error, GESTA_MISUSE, __VA_ARGS__), false))

/* Whether `call` may go on: at all, with this type, and with this name of at most `most` bytes. */
bool wiring_is_open(gesta_domain *domain, const char *call);
bool wiring_accepts(gesta_domain *domain, const gesta_type *type, const char *call);
bool wiring_accepts_name(gesta_domain *domain, const char *what, const char *name, size_t most);

/* The aggregate type that `call` names, or NULL after a mistake. */
struct aggregate_type *wiring_aggregate(gesta_domain *domain, const gesta_type *state,
                                        const char *call);

/* Brings `type->shape` up to date, after any change to its events or its revision. */
void wiring_reshape(const gesta_domain *domain, struct aggregate_type *type);

#endif
