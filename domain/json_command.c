#include "domain/json_tree.h"

static const char name_member[] = "command";

static gesta_status read_name(const json_t *object, const char **name, gesta_error *error)
{
    if (!json_is_object(object))
        return PATH_INVALID(error, NULL, "expected an object, found %s",
                            json_tree_describe(object));
    const struct path path = {NULL, name_member, 0};
    const json_t *node = json_object_get(object, name_member);
    if (!node)
        return PATH_INVALID(error, &path, "is missing; it names the command");
    if (!json_is_string(node))
        return PATH_INVALID(error, &path, "expected a string, found %s", json_tree_describe(node));
    *name = json_string_value(node);
    if (strlen(*name) != json_string_length(node))
        return PATH_INVALID(error, &path, "has \\u0000, which no name has");
    return GESTA_OK;
}

static gesta_status drop_name(json_t *object, const gesta_type *type, gesta_error *error)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name_member) == 0)
            return PATH_INVALID(error, NULL, "%s has a field \"%s\"; pass its name separately",
                                type->name, name_member);
    json_object_del(object, name_member);
    return GESTA_OK;
}

gesta_status json_decode_command(gesta_arena *arena, const char *name, struct json_text json,
                                 const gesta_type *(*find)(const void *context, const char *name),
                                 const void *context, gesta_value *command, gesta_error *error)
{
    if (json.size > GESTA_MAX_EVENT_BYTES)
        return json_too_large(error, NULL, GESTA_MAX_EVENT_BYTES);
    bool names_itself = !name;
    struct json_tree tree;
    gesta_status status = json_tree_parse(json, JSON_REJECT_DUPLICATES, NULL, &tree, error);
    if (status == GESTA_OK && names_itself)
        status = read_name(tree.root, &name, error);
    const gesta_type *type = status == GESTA_OK ? find(context, name) : NULL;
    if (status == GESTA_OK && !type)
        status = PATH_INVALID(error, NULL, "unknown command \"%.200s\"", name);
    if (status == GESTA_OK && names_itself)
        status = drop_name(tree.root, type, error);
    void *data = NULL;
    if (status == GESTA_OK)
        status = json_tree_read(arena, type, tree, JSON_COMMAND, &data, error);
    if (status == GESTA_OK)
        *command = (gesta_value){type, data};
    json_decref(tree.root);
    return status;
}
