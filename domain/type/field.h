/* Reaching the members of users' structs, and naming them in messages. Access is by memcpy(),
 * because a table does not say which of C's types a member has. */
#ifndef DOMAIN_TYPE_FIELD_H
#define DOMAIN_TYPE_FIELD_H

#include <gesta/type.h>

#include <string.h>

/* The way from a struct down to a value, kept on the stack and spelled out only for an error. */
struct path {
    const struct path *up; /* NULL at the top */
    const char *name;      /* NULL for an item of a list */
    size_t index;
};

/* Sets GESTA_INVALID with "PATH: MESSAGE", or with the message alone if `path` is NULL. */
void path_error(gesta_error *error, const struct path *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define PATH_INVALID(error, path, ...) (path_error(error, path, __VA_ARGS__), GESTA_INVALID)

/* The values of one field, whatever its shape. Those of a text field are `const char *`. */
struct items {
    const char *first;
    size_t count;
};

static inline void *load_pointer(const void *at)
{
    void *pointer = NULL;
    memcpy(&pointer, at, sizeof pointer);
    return pointer;
}

static inline void store_pointer(void *at, const void *pointer)
{
    memcpy(at, &pointer, sizeof pointer);
}

/* Whether the member points to its values. An optional text is its own value, and has size 1. */
static inline bool field_is_indirect(const gesta_field *field)
{
    return field->shape == GESTA_SHAPE_LIST ||
           (field->shape == GESTA_SHAPE_OPTIONAL && field->kind != GESTA_KIND_TEXT);
}

/* The bytes that the member takes in its struct, without a list's count. */
static inline size_t field_width(const gesta_field *field)
{
    return field->shape == GESTA_SHAPE_ONE ? field->size : sizeof(void *);
}

static inline struct items field_items(const gesta_field *field, const void *data)
{
    const char *member = (const char *)data + field->offset;
    if (field->shape == GESTA_SHAPE_ONE)
        return (struct items){member, 1};
    const char *target = load_pointer(member);
    struct items items = {field_is_indirect(field) ? target : member, target != NULL};
    if (field->shape == GESTA_SHAPE_LIST)
        memcpy(&items.count, (const char *)data + field->count_offset, sizeof items.count);
    return items;
}

static inline bool field_answers_to(const gesta_field *field, const char *name)
{
    return strcmp(field->name, name) == 0 || (field->was && strcmp(field->was, name) == 0);
}

/* Whether it has a fallback other than null, so that a missing member does not read as absent. */
static inline bool field_has_default(const gesta_field *field)
{
    const char *json = field->fallback;
    return json && json[strspn(json, " \t\r\n")] != 'n'; /* only null starts so */
}

/* An unsigned value above INT64_MAX comes out negative. */
int64_t field_load_integer(const gesta_field *field, const void *item);
void field_store_integer(const gesta_field *field, void *item, int64_t number);

/* The range of an integer field, as far as int64_t reaches. */
int64_t field_min(const gesta_field *field);
int64_t field_max(const gesta_field *field);

/* The name of an enum's value, or NULL. */
const char *field_enum_name(const gesta_field *field, int64_t number);

bool text_is_ascii(const char *text, size_t size);
bool text_is_utf8(const char *text, size_t size);

#endif
