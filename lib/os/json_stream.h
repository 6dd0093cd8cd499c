/* The JSON objects of an input, one at a time. They follow one another or stand in arrays, with any
 * white space between and within them. Only one is in memory, however long an array is. */
#ifndef LIB_OS_JSON_STREAM_H
#define LIB_OS_JSON_STREAM_H

#include "domain/json/scanner.h"
#include "lib/os/input.h"

enum objects_place {
    OBJECTS_OUTSIDE, /* of any array */
    OBJECTS_AFTER_BRACKET,
    OBJECTS_AFTER_COMMA,
    OBJECTS_AFTER_ITEM
};

/* Start with zeros and an open input. */
struct objects {
    struct input input;
    int64_t breaks; /* line breaks before the present object or fault */
    bool has_array; /* one has begun */

    enum objects_place place;
    struct json_scan scan; /* of the object at the input's `start` */
    size_t scanned;        /* its bytes so far */
};

/* Gives the next object, which lives until the next call and has no NUL at its end. Its text is
 * NULL if the input has ended or is idle. `error` must not be NULL. */
gesta_status objects_next(struct objects *objects, struct span *object, gesta_error *error);

#endif
