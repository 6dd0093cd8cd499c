/* The part of type_check() that compares a table with the bytes of its struct. */
#ifndef DOMAIN_TYPE_LAYOUT_H
#define DOMAIN_TYPE_LAYOUT_H

#include <gesta/type.h>

/* GESTA_MISUSE if a field lies outside the struct or shares bytes with another. */
gesta_status layout_check_overlaps(const gesta_type *type, gesta_error *error);

/* GESTA_MISUSE if the fields leave more room than padding explains, or a struct contains itself.
 * The types within `type` must have passed every other check. */
gesta_status layout_check_gaps(const gesta_type *type, gesta_error *error);

#endif
