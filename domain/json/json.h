/* Users' structs to and from JSON. Their types have passed type_check(). Messages name the field
 * by its path: `lines[2].price: expected an integer, found a string`. */
#ifndef DOMAIN_JSON_JSON_H
#define DOMAIN_JSON_JSON_H

#include "domain/base/arena.h"

enum json_mode {
    JSON_EVENT,   /* unknown members are skipped, and a missing list is empty */
    JSON_COMMAND, /* the same, but unknown and repeated members are refused */
    JSON_ROW,     /* as a command, but with times as PostgreSQL writes them */
    JSON_STATE    /* as an event, but any text, and any JSON that is not in a list or behind a
                     pointer, may be NULL and comes back so */
};

struct json_text {
    const char *text; /* ends in a NUL, which `size` leaves out */
    size_t size;
};

/* type_check_tables(), and that each fallback is a value that its field can hold. Every type that
 * comes from a user passes this once, and the other modules rely on it. */
gesta_status type_check(const gesta_type *type, gesta_error *error);

/* Writes compact JSON into `arena`, in field order and without absent optionals, unless one would
 * then read as its fallback. GESTA_INVALID for what JSON cannot carry and, quickly, for text of
 * more than `limit` bytes. */
gesta_status json_encode(gesta_arena *arena, gesta_value value, enum json_mode mode, size_t limit,
                         struct json_text *json, gesta_error *error);

/* The same for an event, within GESTA_MAX_EVENT_BYTES. `*replayed`, in `replay_arena`, is the
 * struct that json_decode() would give for the text. */
gesta_status json_encode_event(gesta_arena *arena, gesta_value event, struct json_text *json,
                               gesta_arena *replay_arena, const void **replayed,
                               gesta_error *error);

/* The same for one field that has a value, as SQL takes it: a string is bare, unless the field is
 * JSON. */
gesta_status json_encode_field(gesta_arena *arena, const gesta_field *field, const void *data,
                               struct json_text *text, gesta_error *error);

/* Reads an object into a new struct in `arena`, never NULL, with zeros between its fields.
 * GESTA_INVALID names the cause. */
gesta_status json_decode(gesta_arena *arena, const gesta_type *type, struct json_text json,
                         enum json_mode mode, void **data, gesta_error *error);

/* The text of a JSON string, which need not end in a NUL. NULL for any other value, for no value,
 * and when out of memory, which the arena records. */
const char *json_decode_string(gesta_arena *arena, struct json_text json);

/* Reads a command within GESTA_MAX_EVENT_BYTES, with one parse; the text need not end in a NUL.
 * With a NULL `name`, the member "command" gives it. `find` gives a name's type, or NULL.
 * `token` is as for gesta_command_parse(), but lives in the arena. */
gesta_status json_decode_command(gesta_arena *arena, const char *name, struct json_text json,
                                 const gesta_type *(*find)(const void *context, const char *name),
                                 const void *context, gesta_value *command, const char **token,
                                 gesta_error *error);

/* GESTA_INVALID unless the text is one JSON value, and an object if asked, within GESTA_MAX_DEPTH.
 * Any number within a double's range passes, as does \u0000 except in a member's name. */
gesta_status json_check(struct json_text json, bool object, gesta_error *error);

#endif
