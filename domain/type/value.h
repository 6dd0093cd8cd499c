/* Copying users' structs, with all that they point to. Their types have passed type_check(). */
#ifndef DOMAIN_TYPE_VALUE_H
#define DOMAIN_TYPE_VALUE_H

#include "domain/base/arena.h"

/* Zeros, with "" in each text and "null" in each JSON member that is not optional, in nested
 * structs too. `data` has room for the type. */
void value_blank(const gesta_type *type, void *data);

/* GESTA_INVALID if the value's own struct is missing, or is known to be dead. */
gesta_status value_check_data(gesta_value value, gesta_error *error);

/* Checks that the value can be walked, and gives the exact arena bytes that value_copy() takes.
 * GESTA_INVALID names the field: a NULL list or bytes with a count, nesting past GESTA_MAX_DEPTH
 * (a cycle, say), NULL data for a type with fields, and if `strict` a NULL text or JSON that is not
 * optional. It does not read texts beyond their length. */
gesta_status value_measure(gesta_value value, bool strict, size_t *size, gesta_error *error);

/* Copies a value that has been measured: each struct bytewise, then what its fields point to. The
 * struct comes first in the arena. NULL when out of memory, and only then. */
void *value_copy(gesta_arena *arena, gesta_value value);

/* Measures and copies into one block for gesta_value_free(). */
gesta_status value_clone(gesta_value value, bool strict, gesta_value *clone, gesta_error *error);

/* False if a byte that no field covers is not zero, in any struct of a measured value: JSON would
 * not carry it. In a struct from GESTA_STRUCT such a byte is padding, and does not count. */
bool value_is_covered(gesta_value value);

#endif
