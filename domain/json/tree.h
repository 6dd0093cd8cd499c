/* What the JSON modules share: jansson's trees, and their way from and to text. */
#ifndef DOMAIN_JSON_TREE_H
#define DOMAIN_JSON_TREE_H

#include "domain/json/json.h"
#include "domain/type/field.h"

#include <jansson.h>

struct json_tree {
    json_t *root; /* for json_decref() */
    bool rounded; /* an integer beyond 64 bits was read as a real */
};

/* Parses any JSON value, with jansson's `flags` added. Strings may hold \u0000. */
gesta_status json_tree_parse(struct json_text json, size_t flags, const struct path *path,
                             struct json_tree *tree, gesta_error *error);

/* For a value that is kept whole, within `depth` objects and arrays: GESTA_INVALID if it is nested
 * too deeply or, being part of a `rounded` tree, may have lost digits. */
gesta_status json_tree_check(json_t *node, int depth, bool rounded, const struct path *path,
                             gesta_error *error);

/* Whether 15 digits give this number back. */
bool json_real_is_short(double number);
bool json_tree_is_short(json_t *node);

/* Writes compact JSON, with 15 digits to a real if `is_short` and else 17. */
gesta_status json_tree_print(gesta_arena *arena, const json_t *node, bool is_short, size_t limit,
                             struct json_text *json, gesta_error *error);

/* The member that a field is read from, under its name or else its former one; or NULL. */
json_t *json_tree_member(const json_t *object, const gesta_field *field);

/* json_decode(), after the parse. */
gesta_status json_tree_read(gesta_arena *arena, const gesta_type *type, struct json_tree tree,
                            enum json_mode mode, void **data, gesta_error *error);

/* For messages: "a string". */
const char *json_tree_describe(const json_t *node);

static inline gesta_status json_too_deep(gesta_error *error, const struct path *path)
{
    return PATH_INVALID(error, path, "is nested more than %d deep", GESTA_MAX_DEPTH);
}

static inline gesta_status json_too_large(gesta_error *error, const struct path *path, size_t limit)
{
    return PATH_INVALID(error, path, "the JSON is larger than the limit of %zu bytes", limit);
}

#endif
