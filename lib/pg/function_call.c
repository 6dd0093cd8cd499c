#include "lib/pg/function_call.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_ARGUMENTS = 16
};

struct number_text number_text(int64_t number)
{
    struct number_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRId64, number);
    return out;
}

struct names {
    const char *const *list;
    size_t count;
};
static const gesta_field names_field = GESTA_LIST(names, list, count);

const char *json_of_names(gesta_arena *arena, const char *const *names)
{
    struct names all = {names, 0};
    while (names && names[all.count])
        all.count++;
    struct json_text json = {0};
    arena->failed |= json_encode_field(arena, &names_field, &all, &json, NULL) != GESTA_OK;
    return json.text;
}

struct ids {
    const gesta_id *list;
    size_t count;
};
static const gesta_field ids_field = GESTA_LIST(ids, list, count);

const char *json_of_ids(gesta_arena *arena, const gesta_id *ids, size_t count)
{
    struct json_text json = {0};
    arena->failed |=
        json_encode_field(arena, &ids_field, &(struct ids){ids, count}, &json, NULL) != GESTA_OK;
    return json.text;
}

bool statement_for_call(gesta_arena *arena, const char *schema, struct call call,
                        struct change_statement *statement)
{
    char places[MOST_ARGUMENTS * sizeof ",$10"] = "";
    const char **values = arena_take(arena, call.count * sizeof *values);
    assert(call.count <= MOST_ARGUMENTS);
    for (size_t i = 0, used = 0; values && i < call.count; i++) {
        const char *text = call.arguments[i];
        values[i] = text ? arena_text(arena, text, strlen(text)) : NULL;
        used +=
            (size_t)snprintf(places + used, sizeof places - used, "%s$%zu", i ? "," : "", i + 1);
    }

    *statement = (struct change_statement){
        .sql = arena_print(arena, "SELECT * FROM %s.%s(%s)", schema, call.function, places),
        .values = values,
        .value_count = (int)call.count,
        .rows = GESTA_ANY_ROWS};
    (void)snprintf(statement->name, sizeof statement->name, "%s", call.function);
    return !arena->failed;
}
