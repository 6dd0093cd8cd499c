#include "domain/json/tree.h"

#include "domain/base/error.h"

static const char name_member[] = "command";
static const char token_member[] = "token";

/* Leaves `*text` alone if the member is missing or null. */
static gesta_status read_text(gesta_arena *arena, const json_t *object, const char *member,
                              const char **text, gesta_error *error)
{
    const struct path path = {NULL, member, 0};
    const json_t *node = json_object_get(object, member);
    if (!node || json_is_null(node))
        return GESTA_OK;
    if (!json_is_string(node))
        return PATH_INVALID(error, &path, "expected a string, found %s", json_tree_describe(node));
    if (strlen(json_string_value(node)) != json_string_length(node))
        return PATH_INVALID(error, &path, "has \\u0000, which no name has");
    *text = arena_text(arena, json_string_value(node), json_string_length(node));
    return *text ? GESTA_OK : error_no_memory(error);
}

static gesta_status read_name(gesta_arena *arena, const json_t *object, const char **name,
                              gesta_error *error)
{
    if (!json_is_object(object))
        return PATH_INVALID(error, NULL, "expected an object, found %s",
                            json_tree_describe(object));
    const struct path path = {NULL, name_member, 0};
    gesta_status status = read_text(arena, object, name_member, name, error);
    if (status || *name)
        return status;
    return PATH_INVALID(error, &path, "is missing; it names the command");
}

/* Removes a member that is not one of the command's fields. */
static gesta_status drop(json_t *object, const char *member, const gesta_type *type,
                         gesta_error *error)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, member) == 0)
            return PATH_INVALID(error, NULL, "%s has a field \"%s\"; pass its %s separately",
                                type->name, member, member == name_member ? "name" : member);
    json_object_del(object, member);
    return GESTA_OK;
}

gesta_status json_decode_command(gesta_arena *arena, const char *name, struct json_text json,
                                 const gesta_type *(*find)(const void *context, const char *name),
                                 const void *context, gesta_value *command, const char **token,
                                 gesta_error *error)
{
    if (json.size > GESTA_MAX_EVENT_BYTES)
        return json_too_large(error, NULL, GESTA_MAX_EVENT_BYTES);

    bool names_itself = !name;
    struct json_tree tree;
    gesta_status status = json_tree_parse(json, JSON_REJECT_DUPLICATES, NULL, &tree, error);
    if (status == GESTA_OK && names_itself)
        status = read_name(arena, tree.root, &name, error);

    const gesta_type *type = status == GESTA_OK ? find(context, name) : NULL;
    if (status == GESTA_OK && !type)
        status = PATH_INVALID(error, NULL, "unknown command \"%.200s\"", name);

    if (status == GESTA_OK && names_itself)
        status = drop(tree.root, name_member, type, error);
    if (status == GESTA_OK && token)
        status = read_text(arena, tree.root, token_member, token, error);
    if (status == GESTA_OK && token)
        status = drop(tree.root, token_member, type, error);

    void *data = NULL;
    if (status == GESTA_OK)
        status = json_tree_read(arena, type, tree, JSON_COMMAND, &data, error);
    if (status == GESTA_OK)
        *command = (gesta_value){type, data};
    json_decref(tree.root);
    return status;
}
