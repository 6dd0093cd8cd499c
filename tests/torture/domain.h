/* The domain that is tortured: the rules of history.h, on the public headers. */
#ifndef TESTS_TORTURE_DOMAIN_H
#define TESTS_TORTURE_DOMAIN_H

#include "tests/torture/history.h"

#include <gesta/gesta.h>

extern const gesta_type request_type; /* the only command */

/* The saga runs in store 0, and has a step in store 1. */
extern gesta_store *stores[STORES];

gesta_domain *domain_new(int store);

/* Puts a result in the history's terms, and frees the reply. */
void domain_judge(const gesta_error *error, gesta_value reply, struct call *call);

#endif
