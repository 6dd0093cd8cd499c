#include "domain/type/value.h"

#include "domain/base/error.h"
#include "domain/type/field.h"
#include "domain/type/type.h"

#include <stdlib.h>

struct measure {
    size_t size;
    int depth;
    bool strict;
    gesta_error *error;
};

/* Whether a value of this field can point to more memory. A gesta_json is laid out as a text. */
static bool may_point(const gesta_field *field)
{
    return field->kind == GESTA_KIND_TEXT || field->kind == GESTA_KIND_STRUCT ||
           field->kind == GESTA_KIND_BYTES || field->kind == GESTA_KIND_JSON;
}

void value_blank(const gesta_type *type, void *data)
{
    if (type->size)
        memset(data, 0, type->size);
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        char *member = (char *)data + field->offset;
        if (field->shape != GESTA_SHAPE_ONE)
            continue;
        if (field->kind == GESTA_KIND_TEXT)
            store_pointer(member, "");
        else if (field->kind == GESTA_KIND_JSON)
            store_pointer(member, "null");
        else if (field->kind == GESTA_KIND_STRUCT)
            value_blank(field->of, member);
    }
}

static gesta_status measure_block(struct measure *m, const void *block, size_t count, size_t size,
                                  const struct path *path)
{
    size_t bytes = 0;
    if (count && !block)
        return PATH_INVALID(m->error, path, "is NULL but has a length of %zu", count);
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4 ||
        m->size > SIZE_MAX / 4)
        return PATH_INVALID(m->error, path, "a length of %zu cannot fit in memory", count);
    m->size += ARENA_ALIGN(bytes);
    return GESTA_OK;
}

static gesta_status measure_struct(struct measure *m, const gesta_type *type, const void *data,
                                   const struct path *up);

static gesta_status measure_item(struct measure *m, const gesta_field *field, const void *item,
                                 const struct path *path)
{
    if (field->kind == GESTA_KIND_STRUCT)
        return measure_struct(m, field->of, item, path);
    if (field->kind == GESTA_KIND_BYTES) {
        gesta_bytes bytes;
        memcpy(&bytes, item, sizeof bytes);
        return measure_block(m, bytes.data, bytes.size, 1, path);
    }
    const char *text = load_pointer(item);
    if (text)
        m->size += ARENA_ALIGN(strlen(text) + 1);
    else if (m->strict)
        return PATH_INVALID(m->error, path, "is NULL; set it, or declare it GESTA_OPTIONAL");
    return GESTA_OK;
}

static gesta_status measure_field(struct measure *m, const gesta_field *field, const void *data,
                                  const struct path *up)
{
    struct path path = {up, field->name, 0};
    struct items items = field_items(field, data);
    if (field_is_indirect(field) &&
        measure_block(m, items.first, items.count, field->size, &path) != GESTA_OK)
        return GESTA_INVALID;
    for (size_t i = 0; may_point(field) && i < items.count; i++) {
        struct path item = {&path, NULL, i};
        if (measure_item(m, field, items.first + i * field->size,
                         field->shape == GESTA_SHAPE_LIST ? &item : &path) != GESTA_OK)
            return GESTA_INVALID;
    }
    return GESTA_OK;
}

static gesta_status measure_struct(struct measure *m, const gesta_type *type, const void *data,
                                   const struct path *up)
{
    if (++m->depth > GESTA_MAX_DEPTH)
        return PATH_INVALID(m->error, up, "is nested more than %d deep, or in a cycle",
                            GESTA_MAX_DEPTH);
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        if ((may_point(field) || field_is_indirect(field)) &&
            measure_field(m, field, data, up) != GESTA_OK)
            return GESTA_INVALID;
    }
    m->depth--;
    return GESTA_OK;
}

/* Defined only in a program that has AddressSanitizer. That would not see the reads of a library
 * that was built without it, so ask it. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's own name */
extern void *__asan_region_is_poisoned(void *memory, size_t size) __attribute__((weak));

gesta_status value_check_data(gesta_value value, gesta_error *error)
{
    const gesta_type *type = value.type;
    if (!type->field_count)
        return GESTA_OK;
    if (!value.data)
        return PATH_INVALID(error, NULL, "%s has fields but its data is NULL", type->name);
    if (__asan_region_is_poisoned && __asan_region_is_poisoned((void *)value.data, type->size))
        return PATH_INVALID(error, NULL,
                            "this %s has been freed, or has outlived the block that made it; "
                            "keep it with gesta_value_copy()",
                            type->name);
    return GESTA_OK;
}

gesta_status value_measure(gesta_value value, bool strict, size_t *size, gesta_error *error)
{
    if (value_check_data(value, error))
        return GESTA_INVALID;

    /* A type without fields takes room too, so that its copy has an address. */
    struct measure m = {ARENA_ALIGN(value.type->size ? value.type->size : 1), 0, strict, error};
    gesta_status status = measure_struct(&m, value.type, value.data, NULL);
    *size = m.size;
    return status;
}

/* Points the pointer at `at` to a copy of its `size` bytes, or to NULL if there are none. */
static bool own_block(gesta_arena *arena, void *at, size_t size)
{
    void *copy = size ? arena_copy(arena, load_pointer(at), size) : NULL;
    store_pointer(at, copy);
    return copy || !size;
}

static bool own_struct(gesta_arena *arena, const gesta_type *type, char *data);

static bool own_item(gesta_arena *arena, const gesta_field *field, char *item)
{
    if (field->kind == GESTA_KIND_STRUCT)
        return own_struct(arena, field->of, item);
    if (field->kind == GESTA_KIND_BYTES) {
        gesta_bytes bytes;
        memcpy(&bytes, item, sizeof bytes);
        return own_block(arena, item + offsetof(gesta_bytes, data), bytes.size);
    }
    const char *text = load_pointer(item);
    return !text || own_block(arena, item, strlen(text) + 1);
}

/* Replaces all that a shallow copy points to with copies. */
static bool own_struct(gesta_arena *arena, const gesta_type *type, char *data)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const gesta_field *field = &type->fields[i];
        char *item = data + field->offset;
        size_t count = 1;
        if (field_is_indirect(field)) {
            count = field_items(field, data).count;
            if (!own_block(arena, item, count * field->size))
                return false;
            item = load_pointer(item);
        }
        for (size_t j = 0; may_point(field) && j < count; j++)
            if (!own_item(arena, field, item + j * field->size))
                return false;
    }
    return true;
}

void *value_copy(gesta_arena *arena, gesta_value value)
{
    if (!value.type->size)
        return gesta_arena_alloc(arena, 1);
    char *copy = arena_copy(arena, value.data, value.type->size);
    return copy && own_struct(arena, value.type, copy) ? copy : NULL;
}

gesta_status value_clone(gesta_value value, bool strict, gesta_value *clone, gesta_error *error)
{
    size_t size = 0;
    gesta_status status = value_measure(value, strict, &size, error);
    if (status != GESTA_OK)
        return status;
    void *block = malloc(size);
    if (!block)
        return error_no_memory(error);
    gesta_arena arena = arena_over(block, size);
    value_copy(&arena, value);
    *clone = (gesta_value){value.type, block};
    return GESTA_OK;
}

gesta_status gesta_value_copy(gesta_value value, gesta_value *copy, gesta_error *error)
{
    *copy = (gesta_value){0};
    struct family family;
    gesta_status status = type_check_tables(value.type, &family, error);
    if (!status)
        status = value_clone(value, false, copy, error);
    return status ? status : error_clear(error);
}

static size_t count_set_bytes(const char *data, size_t offset, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        if (data[offset + i])
            count++;
    return count;
}

bool value_is_covered(gesta_value value)
{
    size_t covered = 0; /* fields never overlap, so the counts are enough */
    for (size_t i = 0; i < value.type->field_count; i++) {
        const gesta_field *field = &value.type->fields[i];
        covered += count_set_bytes(value.data, field->offset, field_width(field));
        if (field->shape == GESTA_SHAPE_LIST)
            covered += count_set_bytes(value.data, field->count_offset, sizeof(size_t));
        struct items items = field_items(field, value.data);
        for (size_t j = 0; field->of && j < items.count; j++)
            if (!value_is_covered((gesta_value){field->of, items.first + j * field->size}))
                return false;
    }

    bool is_declared = value.type->field_count && value.type->fields[0].declared;
    return is_declared || covered == count_set_bytes(value.data, 0, value.type->size);
}

const void *gesta_value_as(gesta_value value, const gesta_type *type)
{
    if (!type || value.type != type)
        return NULL;
    /* A type without fields has no struct, but the answer must still test as true. */
    return value.data || type->size ? value.data : type;
}

void gesta_value_free(gesta_value value)
{
    free((void *)value.data);
}
