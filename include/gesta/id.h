/* Ids of aggregates and events: UUIDs, passed by value. */
#ifndef GESTA_ID_H
#define GESTA_ID_H

#include <gesta/base.h>

typedef struct gesta_id {
    uint8_t bytes[16];
} gesta_id;

typedef struct gesta_id_text {
    char text[37];
} gesta_id_text;

/* A new version 7 UUID. In a handler use gesta_new_id(), which stays fixed across reruns. */
GESTA_API gesta_id gesta_id_new(void);

/* The version 5 UUID of `name` within `space`: the same name always gives the same id. A NULL name
 * gives the nil id. */
GESTA_API gesta_id gesta_id_from_name(gesta_id space, const char *name);

/* Reads the 36-character form, in either case. False, with `id` untouched, for anything else. */
GESTA_API GESTA_CHECKED bool gesta_id_parse(const char *text, gesta_id *id);

/* The lower-case form, as in printf("%s", gesta_id_format(id).text). */
GESTA_API gesta_id_text gesta_id_format(gesta_id id);

GESTA_API bool gesta_id_equal(gesta_id a, gesta_id b);

/* The nil id, all zeros, names no aggregate: it is refused wherever one is expected. */
GESTA_API bool gesta_id_is_nil(gesta_id id);

#endif
