#include "domain/type/duplicate.h"

#include "domain/base/error.h"

#include <gesta/declare.h>

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* A fact about the linked program, found by constructors before there is a domain to keep it in.
 * The loader runs those one at a time, but with dlopen() other threads may be reading. */
static atomic_bool is_found;
static char found_tag[GESTA_MAX_NAME_BYTES + 1];

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_names(const char *const *a, const char *const *b)
{
    if (!a || !b)
        return a == b;
    while (*a && same_text(*a, *b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

static bool same_field(const gesta_field *a, const gesta_field *b)
{
    bool same_layout = a->offset == b->offset && a->size == b->size && a->kind == b->kind &&
                       a->shape == b->shape && a->count_offset == b->count_offset;
    bool same_options = a->match == b->match && a->of == b->of && a->personal == b->personal &&
                        same_names(a->names, b->names) && same_text(a->was, b->was) &&
                        same_text(a->fallback, b->fallback) && same_text(a->subject, b->subject);
    return same_text(a->name, b->name) && same_layout && same_options;
}

static bool same_type(const gesta_type *a, const gesta_type *b)
{
    if (!same_text(a->name, b->name) || a->size != b->size || a->field_count != b->field_count)
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!same_field(&a->fields[i], &b->fields[i]))
            return false;
    return true;
}

void gesta_type_confirm(const char *tag, const gesta_type *linked, const gesta_type *own)
{
    if (is_found || same_type(linked, own))
        return;
    (void)snprintf(found_tag, sizeof found_tag, "%s", tag);
    is_found = true;
}

gesta_status duplicate_check(gesta_error *error)
{
    if (!is_found)
        return GESTA_OK;
    return error_set(error, GESTA_MISUSE,
                     "two files declare struct %s differently; rename one, or rebuild them all if "
                     "they share a header",
                     found_tag);
}
