/* The domain that is tortured: the rules of history.h, on the public headers. */
#ifndef TESTS_TORTURE_DOMAIN_H
#define TESTS_TORTURE_DOMAIN_H

#include "tests/torture/history.h"

#include <gesta/gesta.h>

extern const gesta_type request_type; /* the command for all but cards */

enum {
    MOST_ATTEMPTS = 1000 /* of a listener at an event; each kill is one */
};

/* The saga runs in store 0, and has a step in store 1. */
extern gesta_store *stores[STORES];

gesta_domain *domain_new(int store);

/* An id ends with its number. */
gesta_id id_of(int32_t number);

/* Ends a handler with what it saw: as its reply or, unless `refusal` is NULL, in that. */
gesta_status domain_answer(gesta_unit *unit, const gesta_reason *refusal,
                           const struct sight *sight);

/* Puts a result in the history's terms, and frees the reply. */
void domain_judge(const gesta_error *error, gesta_value reply, struct call *call);

#endif
