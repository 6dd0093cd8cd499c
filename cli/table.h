/* A JSON array of objects as a table on standard output. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include <jansson.h>

enum {
    MAX_COLUMNS = 10
};

/* Room for a cell's text. */
struct cell {
    char text[48];
};

struct column {
    const char *heading; /* NULL after the last */
    const char *member;
    /* Gives the text for a member that is not null. Default: a string or an integer as it is. */
    const char *(*format)(const json_t *value, struct cell *cell);
};

/* Null is shown as "-", and a character that a terminal would obey as "?". */
void table_print(const struct column columns[MAX_COLUMNS], const json_t *rows);

#endif
