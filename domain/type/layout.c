#include "domain/type/layout.h"

#include "domain/base/error.h"
#include "domain/type/field.h"

/* The bytes of a struct that a field takes. Field i has two spans: number 2i is its member, and
 * 2i + 1 is its count, which is empty unless the field is a list. */
struct span {
    const gesta_field *field;
    size_t offset, size;
};

static struct span span_at(const gesta_type *type, size_t index)
{
    const gesta_field *field = &type->fields[index / 2];
    if (index % 2 == 0)
        return (struct span){field, field->offset, field_width(field)};
    if (field->shape == GESTA_SHAPE_LIST)
        return (struct span){field, field->count_offset, sizeof(size_t)};
    return (struct span){field, 0, 0};
}

gesta_status layout_check_overlaps(const gesta_type *type, gesta_error *error)
{
    for (size_t i = 0; i < type->field_count * 2; i++) {
        struct span a = span_at(type, i);
        if (a.offset > type->size || a.size > type->size - a.offset)
            return error_set(error, GESTA_MISUSE,
                             "%s.%s: it lies outside the struct; give it the same tag as its type",
                             type->name, a.field->name);
        for (size_t j = 0; j < i; j++) {
            struct span b = span_at(type, j);
            if (a.offset < b.offset + b.size && b.offset < a.offset + a.size)
                return error_set(error, GESTA_MISUSE,
                                 "%s.%s: it overlaps %s; use no unions, and give each list a count "
                                 "of its own that is not also a field",
                                 type->name, a.field->name, b.field->name);
        }
    }
    return GESTA_OK;
}

static size_t type_alignment(const gesta_type *type, int depth);

/* Both give 0 for structs that are nested too deeply. */
static size_t field_alignment(const gesta_field *field, int depth)
{
    if (field->shape != GESTA_SHAPE_ONE || field->kind == GESTA_KIND_BYTES)
        return _Alignof(void *);
    if (field->kind == GESTA_KIND_STRUCT)
        return type_alignment(field->of, depth + 1);
    if (field->kind == GESTA_KIND_ID)
        return _Alignof(gesta_id);
    return field->size < _Alignof(int64_t) ? field->size : _Alignof(int64_t);
}

static size_t type_alignment(const gesta_type *type, int depth)
{
    if (depth > GESTA_MAX_DEPTH)
        return 0;
    size_t widest = 1;
    for (size_t i = 0; i < type->field_count; i++) {
        size_t alignment = field_alignment(&type->fields[i], depth);
        if (!alignment)
            return 0;
        if (alignment > widest)
            widest = alignment;
    }
    return widest;
}

/* What comes at `offset` must be as close to the span before it as `alignment` allows. */
static gesta_status check_gap(const gesta_type *type, size_t offset, size_t alignment,
                              gesta_error *error)
{
    struct span before = {0};
    for (size_t i = 0; i < type->field_count * 2; i++) {
        struct span span = span_at(type, i);
        if (span.size && span.offset < offset && span.offset >= before.offset)
            before = span;
    }
    if (offset - (before.offset + before.size) < alignment)
        return GESTA_OK;
    return error_set(error, GESTA_MISUSE,
                     "%s: the member %s%s is not in the table and would be lost; list every member",
                     type->name, before.field ? "after " : "at the start",
                     before.field ? before.field->name : "");
}

gesta_status layout_check_gaps(const gesta_type *type, gesta_error *error)
{
    size_t alignment = type_alignment(type, 1);
    if (!alignment)
        return error_set(error, GESTA_MISUSE,
                         "%s: it contains itself, or structs more than %d deep; check each .of",
                         type->name, GESTA_MAX_DEPTH);
    for (size_t i = 0; i < type->field_count * 2; i++) {
        struct span span = span_at(type, i);
        if (check_gap(type, span.offset, field_alignment(span.field, 1), error) != GESTA_OK)
            return GESTA_MISUSE;
    }
    return check_gap(type, type->size, alignment, error);
}
