/* The one format in which subcommands print and read events: CloudEvents 1.0, as JSON lines.
 *
 * What a record has no place for goes into its `origin`, and comes back from there: an id or a
 * subject that is not a UUID as we write them, and other attributes. There, null marks one that was
 * absent, and "data_base64":true says under which name the payload came. */
#ifndef CLI_CLOUDEVENT_H
#define CLI_CLOUDEVENT_H

#include "members.h"
#include "output.h"

#include <gesta/raw.h>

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
    AT_RAW_DATA,
    AT_CONTENT_TYPE,
    AT_DATA,
    AT_DATA_BASE64,
    AT_OTHER
};

extern const char *const attribute_names[AT_OTHER];

/* `name` has its quotes. */
enum attribute attribute_named(struct span name);

/* The id of the aggregate with this subject: the UUID that it spells, or else one made from it. */
gesta_id cloudevent_aggregate_id(const char *subject);

/* The same for an event, whose id is unique only within its source. */
gesta_id cloudevent_id(const char *source, const char *id);

/* A gesta_record_visitor whose context is a struct output. False once a write has failed. */
bool cloudevent_print(void *output, const gesta_record *record);

#endif
