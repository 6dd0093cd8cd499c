#include "lib/pg/sql_array.h"

#include <string.h>

static bool needs_escape(char c)
{
    return c == '"' || c == '\\';
}

static void write_quoted(char *to, const char *item)
{
    *to++ = '"';
    for (; *item; item++) {
        if (needs_escape(*item))
            *to++ = '\\';
        *to++ = *item;
    }
    *to = '"';
}

/* The text always ends with a brace and a NUL, over which the next item is written. */
void sql_array_add(gesta_arena *arena, struct sql_array *array, const char *item)
{
    size_t size = strlen(item ? "\"\"" : "NULL");
    for (const char *at = item; at && *at; at++)
        size += needs_escape(*at) ? 2 : 1;

    bool is_first = !array->size;
    size_t start = is_first ? 0 : array->size - sizeof "}";
    size_t end = start + 1 + size;
    if (!arena_extend(arena, (void *)&array->text, &array->size, end + sizeof "}" - array->size, 1))
        return;

    array->text[start] = is_first ? '{' : ',';
    if (item)
        write_quoted(array->text + start + 1, item);
    else
        memcpy(array->text + start + 1, "NULL", sizeof "NULL");
    memcpy(array->text + end, "}", sizeof "}");
}
