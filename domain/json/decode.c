#include "domain/json/tree.h"

#include "domain/base/error.h"
#include "domain/json/sql_time.h"
#include "domain/type/type.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

/* Each function that reads a node writes to zeroed memory. */
struct decoder {
    gesta_arena *arena;
    enum json_mode mode;
    bool rounded;
    int depth;
    gesta_error *error;
};

static bool is_strict(enum json_mode mode)
{
    return mode == JSON_COMMAND || mode == JSON_ROW;
}

static gesta_status expected(struct decoder *d, const char *what, const json_t *node,
                             const struct path *path)
{
    return PATH_INVALID(d->error, path, "expected %s, found %s", what, json_tree_describe(node));
}

static gesta_status read_integer(struct decoder *d, const gesta_field *field, const json_t *node,
                                 void *item, const struct path *path)
{
    bool huge = json_real_value(node) >= 0x1p63 || json_real_value(node) <= -0x1p63;
    if (!json_is_integer(node) && !huge)
        return expected(d, "an integer", node, path);
    int64_t number = json_integer_value(node);
    if (huge || number < field_min(field) || number > field_max(field))
        return PATH_INVALID(d->error, path, "is outside the range %" PRId64 " to %" PRId64,
                            field_min(field), field_max(field));
    field_store_integer(field, item, number);
    return GESTA_OK;
}

static gesta_status read_enum(struct decoder *d, const gesta_field *field, const char *text,
                              void *item, const struct path *path)
{
    for (int64_t i = 0; field->names[i]; i++) {
        if (strcmp(field->names[i], text) == 0) {
            field_store_integer(field, item, i);
            return GESTA_OK;
        }
    }
    char names[256] = "";
    for (size_t i = 0, size = 0; field->names[i]; i++, size = strlen(names))
        (void)snprintf(names + size, sizeof names - size, "%s%s", i ? ", " : "", field->names[i]);
    return PATH_INVALID(d->error, path, "\"%.64s\" is not one of %s", text, names);
}

static gesta_status read_bytes(struct decoder *d, struct json_text base64, void *item,
                               const struct path *path)
{
    if (!base64.size)
        return GESTA_OK;
    size_t capacity = base64.size / 4 * 3;
    uint8_t *data = arena_take(d->arena, capacity);
    if (!data)
        return error_no_memory(d->error);
    gesta_bytes bytes = {data, 0};
    /* libsodium 1.0.18 takes any byte above 127 for a digit. */
    if (!text_is_ascii(base64.text, base64.size) ||
        sodium_base642bin(data, capacity, base64.text, base64.size, NULL, &bytes.size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return PATH_INVALID(d->error, path, "is not base64 with padding");
    memcpy(item, &bytes, sizeof bytes);
    return GESTA_OK;
}

static gesta_status read_time(struct decoder *d, const char *text, void *item,
                              const struct path *path)
{
    gesta_time time;
    bool is_time =
        d->mode == JSON_ROW ? sql_time_parse(text, &time) : gesta_time_parse(text, &time);
    if (!is_time)
        return PATH_INVALID(d->error, path, "is not an RFC 3339 time, like 2024-05-31T09:30:00Z");
    memcpy(item, &time, sizeof time);
    return GESTA_OK;
}

/* Reads any of the kinds that are written as a string. */
static gesta_status read_string(struct decoder *d, const gesta_field *field, const json_t *node,
                                void *item, const struct path *path)
{
    if (json_is_null(node) && d->mode == JSON_STATE && field->kind == GESTA_KIND_TEXT)
        return GESTA_OK;
    if (!json_is_string(node))
        return expected(d, "a string", node, path);
    struct json_text string = {json_string_value(node), json_string_length(node)};
    if (strlen(string.text) != string.size)
        return PATH_INVALID(d->error, path, "has \\u0000, which a C string cannot hold");
    if (field->names)
        return read_enum(d, field, string.text, item, path);
    if (field->kind == GESTA_KIND_BYTES)
        return read_bytes(d, string, item, path);
    if (field->kind == GESTA_KIND_TIME)
        return read_time(d, string.text, item, path);
    if (field->kind == GESTA_KIND_ID)
        return gesta_id_parse(string.text, item)
                   ? GESTA_OK
                   : PATH_INVALID(d->error, path, "is not a UUID of 36 characters");
    const char *copy = arena_text(d->arena, string.text, string.size);
    store_pointer(item, copy);
    return copy ? GESTA_OK : error_no_memory(d->error);
}

static gesta_status read_json(struct decoder *d, json_t *node, void *item, const struct path *path)
{
    struct json_text json = {0};
    gesta_status status = json_tree_check(node, d->depth, d->rounded, path, d->error);
    if (status == GESTA_OK)
        status =
            json_tree_print(d->arena, node, json_tree_is_short(node), SIZE_MAX, &json, d->error);
    store_pointer(item, json.text);
    return status;
}

static gesta_status read_struct(struct decoder *d, const gesta_type *type, json_t *object,
                                char *data, const struct path *up);

static gesta_status read_item(struct decoder *d, const gesta_field *field, json_t *node, char *item,
                              const struct path *path)
{
    switch (field->kind) {
    case GESTA_KIND_STRUCT:
        return read_struct(d, field->of, node, item, path);
    case GESTA_KIND_BOOL:
        *item = (char)json_is_true(node);
        return json_is_boolean(node) ? GESTA_OK : expected(d, "true or false", node, path);
    case GESTA_KIND_SIGNED:
    case GESTA_KIND_UNSIGNED:
        return field->names ? read_string(d, field, node, item, path)
                            : read_integer(d, field, node, item, path);
    case GESTA_KIND_DOUBLE:
        memcpy(item, &(double){json_number_value(node)}, sizeof(double));
        return json_is_number(node) ? GESTA_OK : expected(d, "a number", node, path);
    case GESTA_KIND_JSON:
        return read_json(d, node, item, path);
    default:
        return read_string(d, field, node, item, path);
    }
}

static gesta_status read_list(struct decoder *d, const gesta_field *field, const json_t *array,
                              char *data, const struct path *up)
{
    if (!json_is_array(array))
        return expected(d, "an array", array, up);
    if (d->depth >= GESTA_MAX_DEPTH)
        return json_too_deep(d->error, up);
    size_t count = json_array_size(array);
    if (!count)
        return GESTA_OK;
    size_t size = 0;
    char *items = __builtin_mul_overflow(count, field->size, &size)
                      ? NULL
                      : gesta_arena_alloc(d->arena, size);
    if (!items)
        return error_no_memory(d->error);
    store_pointer(data + field->offset, items);
    memcpy(data + field->count_offset, &count, sizeof count);
    gesta_status status = GESTA_OK;
    d->depth++;
    for (size_t i = 0; i < count && status == GESTA_OK; i++)
        status = read_item(d, field, json_array_get(array, i), items + i * field->size,
                           &(struct path){up, NULL, i});
    d->depth--;
    return status;
}

static gesta_status read_member(struct decoder *d, const gesta_field *field, json_t *node,
                                char *data, const struct path *path)
{
    bool is_state_json = d->mode == JSON_STATE && field->kind == GESTA_KIND_JSON;
    if (field->shape == GESTA_SHAPE_LIST)
        return json_is_null(node) ? GESTA_OK : read_list(d, field, node, data, path);
    if (field->shape == GESTA_SHAPE_OPTIONAL && json_is_null(node) && !is_state_json)
        return GESTA_OK;
    char *item = data + field->offset;
    if (field_is_indirect(field)) {
        item = gesta_arena_alloc(d->arena, field->size);
        if (!item)
            return error_no_memory(d->error);
        store_pointer(data + field->offset, item);
    }
    return read_item(d, field, node, item, path);
}

static gesta_status read_missing(struct decoder *d, const gesta_field *field, char *data,
                                 const struct path *path)
{
    bool is_left_out = field->shape == GESTA_SHAPE_OPTIONAL || field->kind == GESTA_KIND_JSON;
    if (d->mode == JSON_STATE && is_left_out)
        return GESTA_OK;
    if (!field->fallback && field->shape == GESTA_SHAPE_ONE)
        return PATH_INVALID(d->error, path, "is missing");
    if (!field->fallback)
        return GESTA_OK;

    struct json_tree tree;
    struct json_text json = {field->fallback, strlen(field->fallback)};
    gesta_status status = json_tree_parse(json, JSON_REJECT_DUPLICATES, path, &tree, d->error);
    struct decoder within = *d;
    within.rounded = tree.rounded;
    if (status == GESTA_OK)
        status = read_member(&within, field, tree.root, data, path);
    json_decref(tree.root);
    return status;
}

json_t *json_tree_member(const json_t *object, const gesta_field *field)
{
    json_t *node = json_object_get(object, field->name);
    return node || !field->was ? node : json_object_get(object, field->was);
}

static gesta_status refuse_unknown_members(struct decoder *d, const gesta_type *type,
                                           json_t *object, const struct path *up)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        size_t i = 0;
        while (i < type->field_count && !field_answers_to(&type->fields[i], name))
            i++;
        if (i == type->field_count)
            return PATH_INVALID(d->error, up, "%s has no field \"%.64s\"", type->name, name);
        const char *current = type->fields[i].name;
        if (strcmp(current, name) != 0 && json_object_get(object, current))
            return PATH_INVALID(d->error, up, "\"%s\" is the former name of \"%s\"; give only one",
                                name, current);
    }
    return GESTA_OK;
}

static gesta_status read_struct(struct decoder *d, const gesta_type *type, json_t *object,
                                char *data, const struct path *up)
{
    if (!json_is_object(object))
        return expected(d, "an object", object, up);
    if (d->depth >= GESTA_MAX_DEPTH)
        return json_too_deep(d->error, up);
    gesta_status status = GESTA_OK;
    size_t known = 0;
    d->depth++;
    for (size_t i = 0; i < type->field_count && status == GESTA_OK; i++) {
        const gesta_field *field = &type->fields[i];
        json_t *node = json_tree_member(object, field);
        struct path path = {up, field->name, 0};
        if (node)
            known++;
        status =
            node ? read_member(d, field, node, data, &path) : read_missing(d, field, data, &path);
    }
    d->depth--;

    /* A misspelt name explains a missing member, so it is the one to report. */
    if (is_strict(d->mode) && known < json_object_size(object) &&
        refuse_unknown_members(d, type, object, up) != GESTA_OK)
        return GESTA_INVALID;
    return status;
}

gesta_status json_tree_read(gesta_arena *arena, const gesta_type *type, struct json_tree tree,
                            enum json_mode mode, void **data, gesta_error *error)
{
    struct decoder d = {arena, mode, tree.rounded, 0, error};
    *data = gesta_arena_alloc(arena, type->size);
    return *data ? read_struct(&d, type, tree.root, *data, NULL) : error_no_memory(error);
}

static gesta_status check_fallback(const gesta_type *type, const gesta_field *field,
                                   gesta_error *error)
{
    gesta_arena arena = {0};
    struct decoder d = {.arena = &arena, .mode = JSON_COMMAND, .depth = 1, .error = error};
    char *data = gesta_arena_alloc(&arena, type->size);
    gesta_status status = data ? read_missing(&d, field, data, NULL) : error_no_memory(error);
    arena_free(&arena);

    if (status == GESTA_INVALID)
        status = error_wrap(error, GESTA_MISUSE, ".fallback must be the JSON of a value for it");
    return status ? error_wrap(error, status, "%s.%s", type->name, field->name) : GESTA_OK;
}

gesta_status type_check(const gesta_type *type, gesta_error *error)
{
    struct family family;
    gesta_status status = type_check_tables(type, &family, error);
    for (size_t i = 0; !status && i < family.count; i++) {
        const gesta_type *member = family.types[i];
        for (size_t k = 0; !status && k < member->field_count; k++)
            if (member->fields[k].fallback)
                status = check_fallback(member, &member->fields[k], error);
    }
    return status;
}

gesta_status json_decode(gesta_arena *arena, const gesta_type *type, struct json_text json,
                         enum json_mode mode, void **data, gesta_error *error)
{
    struct json_tree tree;
    size_t flags = is_strict(mode) ? JSON_REJECT_DUPLICATES : 0;
    gesta_status status = json_tree_parse(json, flags, NULL, &tree, error);
    if (status == GESTA_OK)
        status = json_tree_read(arena, type, tree, mode, data, error);
    json_decref(tree.root);
    return status;
}
