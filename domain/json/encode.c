#include "domain/json/tree.h"

#include "domain/base/error.h"
#include "domain/type/type.h"
#include "domain/type/value.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>
#include <stdlib.h>

/* Each function that builds a node gives NULL on failure: out of memory, unless `invalid`. */
struct encoder {
    enum json_mode mode;
    size_t limit;
    size_t room; /* the limit less an underestimate of the text so far, which bounds the work */
    int depth;
    bool is_short; /* all reals so far */
    bool invalid;
    gesta_error *error;
};

#define REFUSE(e, path, ...) (path_error((e)->error, path, __VA_ARGS__), refused(e))

static json_t *refused(struct encoder *e)
{
    e->invalid = true;
    return NULL;
}

/* Counts `size` bytes against the limit. */
static bool spend(struct encoder *e, size_t size, const struct path *path)
{
    if (size > e->room) {
        json_too_large(e->error, path, e->limit);
        e->invalid = true;
        return false;
    }
    e->room -= size;
    return true;
}

static bool descend(struct encoder *e, const struct path *path)
{
    if (++e->depth <= GESTA_MAX_DEPTH)
        return true;
    json_too_deep(e->error, path);
    e->invalid = true;
    return false;
}

static json_t *build_integer(struct encoder *e, const gesta_field *field, const void *item,
                             const struct path *path)
{
    int64_t number = field_load_integer(field, item);
    if (number < 0 && field->kind == GESTA_KIND_UNSIGNED)
        return REFUSE(e, path, "%" PRIu64 " is above the largest integer, %" PRId64,
                      (uint64_t)number, INT64_MAX);
    if (!field->names)
        return json_integer(number);
    const char *name = field_enum_name(field, number);
    return name ? json_string_nocheck(name) : REFUSE(e, path, "%" PRId64 " has no name", number);
}

static json_t *build_double(struct encoder *e, const void *item, const struct path *path)
{
    double number = 0;
    memcpy(&number, item, sizeof number);
    if (!isfinite(number))
        return REFUSE(e, path, "is NaN or infinite, which JSON cannot carry");
    e->is_short = e->is_short && json_real_is_short(number);
    return json_real(number);
}

static json_t *build_id(const void *item)
{
    gesta_id id;
    memcpy(&id, item, sizeof id);
    gesta_id_text out = gesta_id_format(id);
    return json_stringn_nocheck(out.text, sizeof out.text - 1);
}

static json_t *build_time(struct encoder *e, const void *item, const struct path *path)
{
    gesta_time time;
    memcpy(&time, item, sizeof time);
    gesta_time_text out = gesta_time_format(time);
    if (!out.text[0])
        return REFUSE(e, path, "is outside the years 1 to 9999");
    return json_stringn_nocheck(out.text, sizeof out.text - 1);
}

static json_t *build_bytes(struct encoder *e, const void *item, const struct path *path)
{
    gesta_bytes bytes;
    memcpy(&bytes, item, sizeof bytes);
    if (!bytes.size)
        return json_string_nocheck("");
    if (!bytes.data)
        return REFUSE(e, path, "is NULL but has a length of %zu", bytes.size);
    if (!spend(e, bytes.size, path))
        return NULL;
    size_t size = sodium_base64_encoded_len(bytes.size, sodium_base64_VARIANT_ORIGINAL);
    char *text = malloc(size);
    if (!text)
        return NULL;
    sodium_bin2base64(text, size, bytes.data, bytes.size, sodium_base64_VARIANT_ORIGINAL);
    json_t *node = json_stringn_nocheck(text, size - 1);
    free(text);
    return node;
}

static json_t *build_json(struct encoder *e, struct json_text json, const struct path *path)
{
    struct json_tree tree;
    gesta_status status = json_tree_parse(json, JSON_REJECT_DUPLICATES, path, &tree, e->error);
    if (status == GESTA_OK)
        status = json_tree_check(tree.root, e->depth, tree.rounded, path, e->error);
    if (status != GESTA_OK) {
        json_decref(tree.root);
        return status == GESTA_INVALID ? refused(e) : NULL;
    }
    e->is_short = e->is_short && json_tree_is_short(tree.root);
    return tree.root;
}

static json_t *build_text(struct encoder *e, const gesta_field *field, const char *text,
                          const struct path *path)
{
    if (!text && e->mode == JSON_STATE && field->kind == GESTA_KIND_TEXT)
        return json_null();
    if (!text)
        return REFUSE(e, path, "is NULL; set it%s",
                      field->shape == GESTA_SHAPE_ONE ? ", or declare it GESTA_OPTIONAL" : "");
    size_t size = strnlen(text, e->room + 1);
    if (!spend(e, size, path))
        return NULL;
    if (field->kind == GESTA_KIND_JSON)
        return build_json(e, (struct json_text){text, size}, path);
    if (!text_is_utf8(text, size))
        return REFUSE(e, path, "is not valid UTF-8");
    return json_stringn_nocheck(text, size);
}

static json_t *build_struct(struct encoder *e, const gesta_type *type, const void *data,
                            const struct path *up);

static json_t *build_item(struct encoder *e, const gesta_field *field, const char *item,
                          const struct path *path)
{
    switch (field->kind) {
    case GESTA_KIND_STRUCT:
        return build_struct(e, field->of, item, path);
    case GESTA_KIND_BOOL:
        return json_boolean(*item);
    case GESTA_KIND_SIGNED:
    case GESTA_KIND_UNSIGNED:
        return build_integer(e, field, item, path);
    case GESTA_KIND_DOUBLE:
        return build_double(e, item, path);
    case GESTA_KIND_ID:
        return build_id(item);
    case GESTA_KIND_TIME:
        return build_time(e, item, path);
    case GESTA_KIND_BYTES:
        return build_bytes(e, item, path);
    default:
        return build_text(e, field, load_pointer(item), path);
    }
}

static json_t *build_list(struct encoder *e, const gesta_field *field, struct items items,
                          const struct path *up)
{
    if (items.count && !items.first)
        return REFUSE(e, up, "is NULL but has a length of %zu", items.count);
    json_t *array = spend(e, items.count, up) && descend(e, up) ? json_array() : NULL;
    for (size_t i = 0; array && i < items.count; i++) {
        struct path path = {up, NULL, i};
        json_t *node = build_item(e, field, items.first + i * field->size, &path);
        if (json_array_append_new(array, node) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    e->depth--;
    return array;
}

static json_t *build_field(struct encoder *e, const gesta_field *field, struct items items,
                           const struct path *path)
{
    if (field->shape == GESTA_SHAPE_LIST)
        return build_list(e, field, items, path);
    return build_item(e, field, items.first, path);
}

static bool add_member(struct encoder *e, json_t *object, const gesta_field *field,
                       const void *data, const struct path *up)
{
    struct path path = {up, field->name, 0};
    struct items items = field_items(field, data);
    bool absent = field->shape == GESTA_SHAPE_OPTIONAL && !items.count;
    if (absent && (e->mode == JSON_STATE || !field_has_default(field)))
        return true;
    /* A gesta_json can hold null as a value, so one whose text is NULL is left out instead. */
    if (e->mode == JSON_STATE && field->kind == GESTA_KIND_JSON &&
        field->shape == GESTA_SHAPE_ONE && !load_pointer(items.first))
        return true;

    size_t size = strlen(field->name);
    if (!spend(e, size + 3, &path))
        return false;
    json_t *node = absent ? json_null() : build_field(e, field, items, &path);
    return json_object_setn_new_nocheck(object, field->name, size, node) == 0;
}

static json_t *build_struct(struct encoder *e, const gesta_type *type, const void *data,
                            const struct path *up)
{
    json_t *object = descend(e, up) ? json_object() : NULL;
    for (size_t i = 0; object && i < type->field_count; i++) {
        if (!add_member(e, object, &type->fields[i], data, up)) {
            json_decref(object);
            return NULL;
        }
    }
    e->depth--;
    return object;
}

/* The caller frees `*root`, whatever the status. */
static gesta_status encode(gesta_arena *arena, gesta_value value, enum json_mode mode, size_t limit,
                           struct json_text *json, json_t **root, gesta_error *error)
{
    *root = NULL;
    if (value_check_data(value, error))
        return GESTA_INVALID;

    if (limit > SIZE_MAX / 4) /* so that no size overflows, on which libsodium would abort */
        limit = SIZE_MAX / 4;
    struct encoder e = {
        .mode = mode, .limit = limit, .room = limit, .is_short = true, .error = error};
    *root = build_struct(&e, value.type, value.data, NULL);
    if (!*root)
        return e.invalid ? GESTA_INVALID : error_no_memory(error);
    return json_tree_print(arena, *root, e.is_short, limit, json, error);
}

gesta_status json_encode(gesta_arena *arena, gesta_value value, enum json_mode mode, size_t limit,
                         struct json_text *json, gesta_error *error)
{
    json_t *root = NULL;
    gesta_status status = encode(arena, value, mode, limit, json, &root, error);
    json_decref(root);
    return status;
}

gesta_status json_encode_event(gesta_arena *arena, gesta_value event, struct json_text *json,
                               gesta_arena *replay_arena, const void **replayed, gesta_error *error)
{
    struct json_tree tree = {0};
    void *data = NULL;
    gesta_status status =
        encode(arena, event, JSON_EVENT, GESTA_MAX_EVENT_BYTES, json, &tree.root, error);
    if (status == GESTA_OK) /* parsing the text would give this same tree */
        status = json_tree_read(replay_arena, event.type, tree, JSON_EVENT, &data, error);
    json_decref(tree.root);
    *replayed = data;
    return status;
}

gesta_status json_encode_field(gesta_arena *arena, const gesta_field *field, const void *data,
                               struct json_text *text, gesta_error *error)
{
    size_t limit = GESTA_MAX_EVENT_BYTES;
    struct encoder e = {.limit = limit, .room = limit, .is_short = true, .error = error};
    struct path path = {NULL, field->name, 0};
    struct items items = field_items(field, data);
    json_t *node = build_field(&e, field, items, &path);
    if (!node)
        return e.invalid ? GESTA_INVALID : error_no_memory(error);
    gesta_status status = GESTA_OK;
    if (json_is_string(node) && field->kind != GESTA_KIND_JSON) {
        text->size = json_string_length(node);
        text->text = arena_text(arena, json_string_value(node), text->size);
        status = text->text ? GESTA_OK : error_no_memory(error);
    } else {
        status = json_tree_print(arena, node, e.is_short, limit, text, error);
    }
    json_decref(node);
    return status;
}

gesta_status gesta_value_to_json(gesta_value value, char **json, gesta_error *error)
{
    *json = NULL;
    gesta_arena arena = {0};
    struct json_text text = {"", 0};
    gesta_status status = type_check(value.type, error);
    if (status == GESTA_OK)
        status = json_encode(&arena, value, JSON_STATE, SIZE_MAX, &text, error);
    if (status == GESTA_OK) {
        *json = strdup(text.text);
        status = *json ? error_clear(error) : error_no_memory(error);
    }
    arena_free(&arena);
    return status;
}
