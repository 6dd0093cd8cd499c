/* Comparing two of the users' structs, with all that they point to. */
#ifndef DOMAIN_TYPE_VALUE_COMPARE_H
#define DOMAIN_TYPE_VALUE_COMPARE_H

#include <gesta/type.h>

/* GESTA_INVALID names the first field in which `other` differs from `value`, by its path:
 * "lines[2].price: differs". One of the two has been measured. Numbers are compared by their bits,
 * and what no field covers is ignored. */
gesta_status value_compare(gesta_value value, const void *other, gesta_error *error);

#endif
