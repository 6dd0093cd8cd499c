/* What a terminal makes of users' text. */
#ifndef CLI_CHARACTER_H
#define CLI_CHARACTER_H

#include <stdbool.h>
#include <stddef.h>

struct character {
    unsigned code_point;
    size_t size;  /* in bytes */
    size_t width; /* in columns */
    bool is_safe; /* else it is a control, ends a line or reverses text, and is below U+10000 */
};

/* The first character of a text that is not empty. A byte that is not UTF-8 is an unsafe U+FFFD. */
struct character character_at(const char *text);

#endif
