#include "lib/db/shapes.h"

#include "domain/json/tree.h"
#include "lib/db/call.h"

gesta_status db_read_shapes(const struct db *db, const char *const *types,
                            struct recorded_shapes *recorded, int32_t *fences, int64_t deadline_us,
                            gesta_error *error)
{
    gesta_arena scratch = {0};
    const char *names = json_of_names(&scratch, types);
    PGresult *rows;
    gesta_status status =
        db_call_built(db, &scratch, CALL("read_shapes", names), deadline_us, &rows, error);
    if (status)
        return status;

    gesta_bytes json = column_bytes(rows, 0, 0);
    struct json_tree tree = {0};
    status = json_tree_parse((struct json_text){json.data, json.size}, 0, NULL, &tree, error);
    PQclear(rows);
    if (status)
        return status;

    recorded->revision = json_integer_value(json_object_get(tree.root, "revision"));
    recorded->shapes = json_incref(json_object_get(tree.root, "shapes"));
    const json_t *codes = json_object_get(tree.root, "fences");
    for (size_t i = 0; types[i]; i++)
        fences[i] = (int32_t)json_integer_value(json_array_get(codes, i));
    json_decref(tree.root);
    return GESTA_OK;
}

gesta_status db_register_shapes(const struct db *db, const struct shapes_request *request,
                                struct shapes_outcome *outcome, int64_t deadline_us,
                                gesta_error *error)
{
    gesta_arena scratch = {0};
    struct json_text plan;
    gesta_status status =
        json_tree_print(&scratch, request->plan, true, SIZE_MAX / 4, &plan, error);
    if (status) {
        arena_free(&scratch);
        return status;
    }

    PGresult *rows;
    status = db_call_built(
        db, &scratch,
        CALL("register_shapes", NUMBER(request->revision), plan.text, NUMBER(request->only_check)),
        deadline_us, &rows, error);
    if (status)
        return status;

    int32_t answer = column_int4(rows, 0, 0);
    PQclear(rows);
    if (answer > 0)
        *outcome = (struct shapes_outcome){.has_misfit = true, .misfit = (size_t)answer - 1};
    else
        *outcome = (struct shapes_outcome){.is_blocked = answer < 0};
    return GESTA_OK;
}
