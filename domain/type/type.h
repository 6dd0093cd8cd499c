/* Checking and describing field tables. */
#ifndef DOMAIN_TYPE_TYPE_H
#define DOMAIN_TYPE_TYPE_H

#include <gesta/type.h>

enum {
    MAX_FAMILY_TYPES = 1000
};

/* A type and all that it refers to, each once. */
struct family {
    const gesta_type *types[MAX_FAMILY_TYPES];
    size_t count;
};

/* The type's place in the family, which it joins if it is new; MAX_FAMILY_TYPES if that is full. */
size_t family_place(struct family *family, const gesta_type *type);

/* GESTA_MISUSE, naming the type, the field and the cure, unless the table and those that it refers
 * to are sound; they are then in `*family`. Tables may refer to themselves through lists and
 * optionals. A table must leave no gap in its struct beyond padding.
 *
 * This is enough to copy a value. To read or write JSON, use type_check() of domain/json/json.h. */
gesta_status type_check_tables(const gesta_type *type, struct family *family, gesta_error *error);

/* GESTA_INVALID unless `name`, which may be NULL, is 1 to GESTA_MAX_NAME_BYTES of UTF-8 without
 * control characters. `what` starts the message: "an event type". */
gesta_status type_check_name(const char *what, const char *name, gesta_error *error);

const gesta_field *type_field_named(const gesta_type *type, const char *name); /* or NULL */

/* Whether it, or a type within it, has a personal field. */
bool type_is_personal(const gesta_type *type);

/* A hash of the names, kinds, shapes, sizes, enum names, former names and fallbacks of a type and
 * those within it. */
gesta_id type_fingerprint(const gesta_type *type, uint32_t revision);

#endif
