/* An SQL array as text, for an argument of a call. */
#ifndef LIB_PG_SQL_ARRAY_H
#define LIB_PG_SQL_ARRAY_H

#include "domain/base/arena.h"

/* A zeroed one is empty, and its NULL text is SQL's NULL. */
struct sql_array {
    char *text;
    size_t size;
};

/* `item` may be NULL. The arena's `failed` tells of a lack of memory. */
void sql_array_add(gesta_arena *arena, struct sql_array *array, const char *item);

#endif
