#include "domain/shape/shape.h"

#include "domain/type/field.h"
#include "domain/type/type.h"

static const char *kind_name(const gesta_field *field)
{
    static const char *const names[] = {
        [GESTA_KIND_STRUCT] = "struct",  [GESTA_KIND_BOOL] = "bool",
        [GESTA_KIND_SIGNED] = "integer", [GESTA_KIND_UNSIGNED] = "integer",
        [GESTA_KIND_DOUBLE] = "double",  [GESTA_KIND_TEXT] = "text",
        [GESTA_KIND_ID] = "id",          [GESTA_KIND_TIME] = "time",
        [GESTA_KIND_BYTES] = "bytes",    [GESTA_KIND_JSON] = "json"};
    return field->names ? "enum" : names[field->kind];
}

/* Takes over `value`. */
static bool put(json_t *object, const char *name, json_t *value)
{
    return json_object_set_new(object, name, value) == 0;
}

static json_t *describe_names(const char *const *names)
{
    json_t *array = json_array();
    for (; array && *names; names++) {
        if (json_array_append_new(array, json_string(*names)) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static bool put_flag(json_t *object, const char *name, bool is_set)
{
    return !is_set || put(object, name, json_true());
}

static bool put_text(json_t *object, const char *name, const char *text)
{
    return !text || put(object, name, json_string(text));
}

/* The values that it can hold: an enum's names, an integer's range, or a struct's place. */
static bool describe_values(json_t *to, const gesta_field *field, struct family *family)
{
    if (field->names)
        return put(to, "names", describe_names(field->names));
    if (field->of)
        return put(to, "of", json_integer((json_int_t)family_place(family, field->of)));
    if (field->kind == GESTA_KIND_SIGNED || field->kind == GESTA_KIND_UNSIGNED)
        return put(to, "min", json_integer(field_min(field))) &&
               put(to, "max", json_integer(field_max(field)));
    return true;
}

static bool describe_field(json_t *to, const gesta_field *field, struct family *family)
{
    bool is_personal = field->personal || (field->of && type_is_personal(field->of));
    const char *fallback = field->fallback;
    if (fallback && !field_has_default(field))
        fallback = "null";

    return put_text(to, "kind", kind_name(field)) &&
           put_flag(to, "optional", field->shape == GESTA_SHAPE_OPTIONAL) &&
           put_flag(to, "list", field->shape == GESTA_SHAPE_LIST) &&
           describe_values(to, field, family) && put_flag(to, "personal", is_personal) &&
           put_text(to, "was", field->was) && put_text(to, "fallback", fallback);
}

static bool describe_struct(json_t *shape, const gesta_type *type, struct family *family)
{
    json_t *described = json_pack("{ss s{}}", "name", type->name, "fields");
    bool fine = json_array_append_new(shape, described) == 0;
    for (size_t i = 0; fine && i < type->field_count; i++) {
        json_t *field = json_object();
        fine = put(json_object_get(described, "fields"), type->fields[i].name, field) &&
               describe_field(field, &type->fields[i], family);
    }
    return fine;
}

json_t *shape_describe(const gesta_type *type)
{
    json_t *shape = json_array();
    struct family family = {{type}, 1};
    for (size_t i = 0; i < family.count; i++) {
        if (!describe_struct(shape, family.types[i], &family)) {
            json_decref(shape);
            return NULL;
        }
    }
    return shape;
}
