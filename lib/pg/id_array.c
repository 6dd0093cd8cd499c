#include "lib/pg/id_array.h"

#include <string.h>

const char *id_array(gesta_arena *arena, const gesta_id *ids, size_t count)
{
    char *text = arena_take(arena, count * sizeof(gesta_id_text) + sizeof "{}");
    if (!text)
        return NULL;

    char *end = stpcpy(text, "{");
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), gesta_id_format(ids[i]).text);
    memcpy(end, "}", sizeof "}");
    return text;
}
