/* PostgreSQL's binary formats: the parameters of a statement, and the columns of its result. */
#ifndef LIB_PG_WIRE_H
#define LIB_PG_WIRE_H

#include <gesta/type.h>

#include <libpq-fe.h>

enum {
    WIRE_PARAMETERS = 64
};

/* A scalar or an array of one dimension. It is NULL until something else than NULL is put in it,
 * which spares the server an array: subscripts give NULL either way. */
struct parameter {
    char *data;
    size_t size, capacity;
    bool has_value;
    uint32_t count; /* of an array's elements */
    bool is_array;
    bool failed;
};

/* Its buffers are kept from one statement to the next. A zeroed wire is ready. */
struct wire {
    struct parameter parameters[WIRE_PARAMETERS];
    int count;
};

/* Starts a statement with `count` parameters, of which the first `scalars` are not arrays. */
struct parameter *wire_start(struct wire *wire, int count, int scalars);

/* Gives libpq's arguments; false if memory ran out on the way. */
bool wire_finish(struct wire *wire, const char **values, int *sizes, int *formats);

/* Gives back the buffers that one large statement left, or all of them. */
void wire_trim(struct wire *wire);
void wire_free(struct wire *wire);

/* Set a scalar, or add to an array. A nil id and NULL data are SQL's NULL. */
void wire_bool(struct parameter *to, bool value);
void wire_int4(struct parameter *to, int32_t value);
void wire_int8(struct parameter *to, int64_t value);
void wire_no_int8(struct parameter *to);
void wire_id(struct parameter *to, gesta_id value);
void wire_time(struct parameter *to, gesta_time value);
void wire_text(struct parameter *to, const char *text);
void wire_json(struct parameter *to, const char *text, size_t size);
void wire_bytes(struct parameter *to, gesta_bytes value);

int row_count(const PGresult *result);

/* A NULL column, or one of another width, reads as zeros. */
bool column_bool(const PGresult *result, int row, int column);
int32_t column_int4(const PGresult *result, int row, int column);
int64_t column_int8(const PGresult *result, int row, int column);
gesta_id column_id(const PGresult *result, int row, int column);
gesta_time column_time(const PGresult *result, int row, int column);
gesta_bytes column_bytes(const PGresult *result, int row, int column); /* followed by a NUL */

/* The nth element, from 0, of an int[] without NULLs; false past its end. */
bool array_int4(gesta_bytes array, size_t n, int32_t *value);

#endif
