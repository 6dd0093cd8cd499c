/* The mapping between records and CloudEvents 1.0, which docs/cli.md describes.
 *
 * Import and export lose nothing, in either direction.
 *
 * What a record cannot hold is kept in its `origin` and printed again from there: an id or a
 * subject that is not a lower-case UUID, a source that is too long, metadata that is not an object,
 * and unknown attributes. In `origin`, null means that the id or the subject was absent, and
 * "data_base64":true that the payload came under that name.
 *
 * What a CloudEvent cannot hold is printed twice: made valid under the usual name, and exactly in
 * an extension. For example, the aggregate type "Bank account" gives "source":"Bank%20account" and
 * "gestasource":"Bank account". An import uses the exact form only if the two still agree, so that
 * an edit of the usual attribute is not ignored. */
#ifndef DOMAIN_CLOUDEVENTS_CLOUDEVENT_H
#define DOMAIN_CLOUDEVENTS_CLOUDEVENT_H

#include "domain/base/arena.h"
#include "domain/json/scanner.h"

#include <gesta/cloudevents.h>

enum attribute {
    AT_SPECVERSION,
    AT_ID,
    AT_SOURCE,
    AT_SUBJECT,
    AT_TYPE,
    AT_TIME,
    AT_POSITION,
    AT_VERSION,
    AT_METADATA,
    AT_KEYS,
    AT_CONTENT_TYPE,
    AT_DATA,
    AT_DATA_BASE64,
    AT_STORED_ID,      /* where another source had the event's UUID first */
    AT_EXACT_SOURCE,   /* where the aggregate's type is no URI reference */
    AT_EXACT_METADATA, /* in base64, where it has characters that an attribute may not */
    AT_EXACT_DATA,     /* in base64, where it has line breaks */
    AT_RAW_DATA,       /* the same as a string, which version 0.1 printed */
    AT_WORK_LEFT,
    AT_OTHER
};

extern const char *const attribute_names[AT_OTHER];

enum attribute attribute_of(const struct members *member);

/* The id of an event: the UUID that `id` spells, or else one made from it and its source. */
gesta_id cloudevent_id(const char *source, const char *id);

/* The UUID that a JSON string spells without escapes, or nil. */
gesta_id cloudevent_spelled_id(struct span value);

/* A new id for a record whose id an event of another source has taken. It is made from the old id
 * and the record's source. */
gesta_id cloudevent_id_apart(const gesta_record *record);

/* Gives it that id, and keeps the original in its origin. False when out of memory. */
bool cloudevent_set_apart(gesta_arena *arena, gesta_record *record);

struct source_text {
    char text[3 * GESTA_MAX_NAME_BYTES + 1];
};

/* An aggregate type as a URI reference: itself if it is one, else percent-encoded. */
struct source_text cloudevent_source(const char *aggregate_type);

/* One character of JSON text, as an attribute may hold it and with the same meaning there. */
struct clean_character {
    size_t size; /* of the original */
    bool is_changed;
    char text[sizeof "\\ud83f\\udffe"];
};

struct clean_character cloudevent_clean(const char *json);

/* The members of metadata that are extensions too, if their values are valid as attributes. */
enum {
    TRACEPARENT_ATTRIBUTE,
    TRACESTATE_ATTRIBUTE,
    CORRELATION_ATTRIBUTE,
    CAUSATION_ATTRIBUTE,
    TRACE_ATTRIBUTES
};

extern const char *const trace_attribute_names[TRACE_ATTRIBUTES];

struct trace_attributes {
    struct span values[TRACE_ATTRIBUTES]; /* JSON strings, or without text */
};

/* Those that the metadata adds to the members of `origin`. Either may be NULL. */
struct trace_attributes cloudevent_trace(const char *metadata, const char *origin);

/* Reads one event, whose text it changes. The record points into that and into the arena, and its
 * JSON has yet to be checked. `*work_left` is what an export said that it left, or NULL. `error`
 * must not be NULL. */
gesta_status cloudevent_parse(gesta_arena *arena, char *text, gesta_record *record,
                              const char **work_left, gesta_error *error);

#endif
