/* Writing a call of one of the schema's functions as a statement, with its arguments as text. */
#ifndef LIB_PG_FUNCTION_CALL_H
#define LIB_PG_FUNCTION_CALL_H

#include "domain/unit/statement.h"

/* An argument may be NULL. The macros' texts live until the end of the full expression. */
struct call {
    const char *function;
    const char *const *arguments;
    size_t count;
};
#define CALL(function, ...)                                 \
    ((struct call){function, (const char *[]){__VA_ARGS__}, \
                   sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

struct number_text {
    char text[24];
};
struct number_text number_text(int64_t number);
#define NUMBER(number) (number_text((int64_t)(number)).text)
#define ID_OR_NULL(id) (gesta_id_is_nil(id) ? NULL : gesta_id_format(id).text)

/* A JSON array of texts that end with NULL, or of none. NULL when out of memory. */
const char *json_of_names(gesta_arena *arena, const char *const *names);
const char *json_of_ids(gesta_arena *arena, const gesta_id *ids, size_t count);

/* Copies the call into `arena`. False when out of memory. */
bool statement_for_call(gesta_arena *arena, const char *schema, struct call call,
                        struct change_statement *statement);

#endif
