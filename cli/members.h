/* The members of a JSON object, as they are spelled. A parser would not give a value's own bytes.
 * Only the object itself is checked, and not what is within its names and values. */
#ifndef CLI_MEMBERS_H
#define CLI_MEMBERS_H

#include <stdbool.h>
#include <stddef.h>

#define JSON_SPACE " \t\r\n"

struct span {
    const char *text;
    size_t size;
};

struct members {
    const char *at; /* start with the object's text here, and zeros */
    bool has_begun;
    bool is_whole;     /* the object has ended, and the text with it */
    size_t spaces;     /* bytes of white space between its tokens so far */
    struct span name;  /* with its quotes */
    struct span value; /* without the white space around it */
};

/* Moves on to the next member. False after the last, or at a fault. */
bool members_next(struct members *members);

bool span_is(struct span span, const char *text);

#endif
