#include "domain/type/value_compare.h"

#include "domain/type/field.h"

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 0 || (a && b && memcmp(a, b, size) == 0);
}

/* For an item that is no struct. A gesta_json is laid out as a text. */
static bool same_item(const gesta_field *field, const char *a, const char *b)
{
    if (field->kind == GESTA_KIND_TEXT || field->kind == GESTA_KIND_JSON) {
        const char *first = load_pointer(a);
        const char *second = load_pointer(b);
        return first == second || (first && second && strcmp(first, second) == 0);
    }

    if (field->kind == GESTA_KIND_BYTES) {
        gesta_bytes first;
        gesta_bytes second;
        memcpy(&first, a, sizeof first);
        memcpy(&second, b, sizeof second);
        return first.size == second.size && same_bytes(first.data, second.data, first.size);
    }
    return memcmp(a, b, field->size) == 0;
}

static gesta_status compare_struct(const gesta_type *type, const void *a, const void *b,
                                   const struct path *up, gesta_error *error);

static gesta_status compare_field(const gesta_field *field, struct items a, struct items b,
                                  const struct path *path, gesta_error *error)
{
    if (a.count != b.count || (a.count && (!a.first || !b.first)))
        return PATH_INVALID(error, path, "differs");

    /* Equal bytes are equal values, and nearly every list of plain values ends here. An optional
     * text has no size of its own. */
    size_t size = field->kind == GESTA_KIND_TEXT ? sizeof(char *) : field->size;
    if (same_bytes(a.first, b.first, a.count * size))
        return GESTA_OK;

    for (size_t i = 0; i < a.count; i++) {
        struct path item = {path, NULL, i};
        const struct path *at = field->shape == GESTA_SHAPE_LIST ? &item : path;
        const char *first = a.first + i * size;
        const char *second = b.first + i * size;
        if (field->of && compare_struct(field->of, first, second, at, error))
            return GESTA_INVALID;
        if (!field->of && !same_item(field, first, second))
            return PATH_INVALID(error, at, "differs");
    }
    return GESTA_OK;
}

static gesta_status compare_struct(const gesta_type *type, const void *a, const void *b,
                                   const struct path *up, gesta_error *error)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        bool is_simple = field->shape == GESTA_SHAPE_ONE && !field->of;
        if (is_simple &&
            same_item(field, (const char *)a + field->offset, (const char *)b + field->offset))
            continue;

        struct path path = {up, field->name, 0};
        if (compare_field(field, field_items(field, a), field_items(field, b), &path, error))
            return GESTA_INVALID;
    }
    return GESTA_OK;
}

gesta_status value_compare(gesta_value value, const void *other, gesta_error *error)
{
    return compare_struct(value.type, value.data, other, NULL, error);
}
