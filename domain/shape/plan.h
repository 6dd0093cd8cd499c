/* Comparing a domain's event types with the shapes that a store has recorded, to decide which to
 * add, whether this program may open the store, and whether running programs must be shut out. */
#ifndef DOMAIN_SHAPE_PLAN_H
#define DOMAIN_SHAPE_PLAN_H

#include "domain/model/registry.h"

#include <jansson.h>

/* `recorded` is the list of shapes from sql/functions/shapes/read_shapes.sql. Gives the plan for
 * register_shapes.sql, for json_decref(), with one more list: "reasons", a message for each misfit.
 * NULL when out of memory. */
json_t *shape_plan(const gesta_domain *domain, const json_t *recorded);

/* Whether the store is as the domain needs it. */
bool shape_plan_is_empty(const json_t *plan);

#endif
