/* Reading and writing stored events as CloudEvents 1.0 JSON, as the `gesta` command does.
 * docs/cli.md has the mapping. */
#ifndef GESTA_CLOUDEVENTS_H
#define GESTA_CLOUDEVENTS_H

#include <gesta/raw.h>

typedef struct gesta_input {
    const char *path;       /* a file, or "-" for standard input */
    const char *message_db; /* or else the DSN of a Message DB */
    bool leave_work;        /* accept an export that says it left unfinished work behind */

    /* Callbacks, which may be NULL. They get the `context` of the read, and return false to end
     * it. */
    bool (*pause)(void *context); /* a pipe has gone quiet; called each second while it is */
    bool (*bad)(void *context, int64_t place, const char *cause); /* an object is no CloudEvent */

    /* The read sets these before each visit. */
    const char *unit;   /* what a record's `position` counts: "line", "event", "global position" */
    int64_t read_bytes; /* of the input so far */
    int64_t size_bytes; /* of all of it, or 0 if that is unknown */
} gesta_input;

/* Visits the events of an input in order, in constant memory. They may come one a line, over
 * several lines, or in arrays. A record's `position` is its place in the input. Its JSON is not
 * checked here, but by gesta_import_add().
 *
 * GESTA_INVALID: the input cannot be opened, or has something that is no CloudEvent and cannot be
 * passed to `bad`. The message names the place. GESTA_REFUSED: see `leave_work`. */
GESTA_API GESTA_CHECKED gesta_status gesta_cloudevents_read(gesta_input *input,
                                                            gesta_record_visitor *visit,
                                                            void *context, gesta_error *error);

/* Writes a stored record as one JSON object with no line break. Like snprintf(), it writes at most
 * `size` bytes, the NUL included, and returns the full length. The record's encryption `keys` are
 * written too, so clear them unless the text is for a backup or a copy. */
GESTA_API size_t gesta_cloudevent_format(const gesta_record *record, char *text, size_t size);

typedef struct gesta_aggregate_name {
    char type[GESTA_MAX_NAME_BYTES + 1];
    gesta_id id;
} gesta_aggregate_name;

/* The aggregate that events with this source and subject are imported into. */
GESTA_API gesta_aggregate_name gesta_cloudevent_aggregate(const char *source, const char *subject);

#endif
