/* Any number of ids as one argument of an SQL function. */
#ifndef LIB_PG_ID_ARRAY_H
#define LIB_PG_ID_ARRAY_H

#include "domain/base/arena.h"

/* The text of a uuid[]. NULL when out of memory. */
const char *id_array(gesta_arena *arena, const gesta_id *ids, size_t count);

#endif
