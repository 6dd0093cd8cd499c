/* For programs that print stored text: what a terminal would make of each character. */
#ifndef GESTA_CHARACTER_H
#define GESTA_CHARACTER_H

#include <gesta/base.h>

typedef struct gesta_character {
    uint32_t code_point;
    size_t size;  /* in bytes */
    size_t width; /* in columns */

    /* False for a control, a line separator or a mark that reverses text: escape or replace it.
     * All of those are below U+10000. */
    bool is_safe;

    /* False for those, and for the other format characters, such as a zero-width joiner. */
    bool is_visible;
} gesta_character;

/* The first character of a text that is not empty. A byte that is not UTF-8 is an unsafe U+FFFD. */
GESTA_API gesta_character gesta_character_at(const char *text);

#endif
