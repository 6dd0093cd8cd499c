/* Printing a record as a CloudEvent. */
#include "domain/cloudevents/cloudevent.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

struct line {
    char *text;
    size_t room;
    size_t size; /* goes on counting past the room */
    const gesta_record *record;
    struct span originals[AT_OTHER + 1]; /* in the record's origin */
};

static void put(struct line *line, struct span bytes)
{
    if (line->size < line->room) {
        size_t left = line->room - line->size;
        memcpy(line->text + line->size, bytes.text, bytes.size < left ? bytes.size : left);
    }
    line->size += bytes.size;
}

static void put_text(struct line *line, const char *text)
{
    put(line, span_of(text));
}

/* A line break in JSON can only be between tokens, so it can be replaced with a space. */
static void put_json(struct line *line, struct span json)
{
    size_t start = line->size;
    put(line, json);
    for (size_t i = start; i < line->size && i < line->room; i++)
        if (line->text[i] == '\r' || line->text[i] == '\n')
            line->text[i] = ' ';
}

static size_t plain_size(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    return (size_t)((const char *)at - text);
}

/* Text as it stands between the quotes of a JSON string. */
static void put_escaped(struct line *line, const char *text)
{
    while (*text) {
        size_t plain = plain_size(text);
        put(line, (struct span){text, plain});
        text += plain;
        if (!*text)
            break;

        char escape[sizeof "\\u0000"] = {*text};
        if (*text == '"' || *text == '\\')
            (void)snprintf(escape, sizeof escape, "\\%c", *text);
        else if ((unsigned char)*text < ' ')
            (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)*text);
        put_text(line, escape);
        text++;
    }
}

static void put_name(struct line *line, const char *name)
{
    put_text(line, ",\"");
    put_text(line, name);
    put_text(line, "\":");
}

static void put_attribute(struct line *line, enum attribute attribute, const char *value)
{
    put_name(line, attribute_names[attribute]);
    put_text(line, "\"");
    put_escaped(line, value);
    put_text(line, "\"");
}

/* An extension cannot be a 64-bit number. */
static void put_number(struct line *line, enum attribute attribute, int64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    put_attribute(line, attribute, digits);
}

static void put_base64(struct line *line, enum attribute attribute, struct span bytes)
{
    enum {
        PIECE_BYTES = 3 * 64 /* needs no padding */
    };
    char text[sodium_base64_ENCODED_LEN(PIECE_BYTES, sodium_base64_VARIANT_ORIGINAL)];
    put_name(line, attribute_names[attribute]);
    put_text(line, "\"");
    for (size_t at = 0; at < bytes.size; at += PIECE_BYTES) {
        size_t size = bytes.size - at < PIECE_BYTES ? bytes.size - at : PIECE_BYTES;
        put_text(line, sodium_bin2base64(text, sizeof text, (const unsigned char *)bytes.text + at,
                                         size, sodium_base64_VARIANT_ORIGINAL));
    }
    put_text(line, "\"");
}

/* Prints the attribute as another system had it. False if the origin does not say. */
static bool put_original(struct line *line, enum attribute attribute)
{
    struct span original = line->originals[attribute];
    if (original.text && !span_is(original, "null")) {
        put_name(line, attribute_names[attribute]);
        put_json(line, original);
    }
    return original.text;
}

static void put_id(struct line *line)
{
    gesta_id id = line->record->id;
    if (!put_original(line, AT_ID)) {
        put_attribute(line, AT_ID, gesta_id_format(id).text);
        return;
    }

    gesta_id spelled = cloudevent_spelled_id(line->originals[AT_ID]);
    if (!gesta_id_is_nil(spelled) && !gesta_id_equal(spelled, id))
        put_attribute(line, AT_STORED_ID, gesta_id_format(id).text);
}

static void put_source(struct line *line)
{
    if (put_original(line, AT_SOURCE))
        return;
    struct source_text source = cloudevent_source(line->record->aggregate_type);
    put_attribute(line, AT_SOURCE, source.text);
    if (strcmp(source.text, line->record->aggregate_type) != 0)
        put_attribute(line, AT_EXACT_SOURCE, line->record->aggregate_type);
}

/* An extension cannot be an object, so this is a string of the JSON. */
static void put_metadata(struct line *line, const char *metadata)
{
    bool is_changed = false;
    put_name(line, attribute_names[AT_METADATA]);
    put_text(line, "\"");
    for (const char *at = metadata; *at;) {
        size_t size = plain_size(at);
        if (size) {
            put(line, (struct span){at, size});
        } else {
            struct clean_character clean = cloudevent_clean(at);
            put_escaped(line, clean.text);
            is_changed |= clean.is_changed;
            size = clean.size;
        }
        at += size;
    }
    put_text(line, "\"");

    if (is_changed)
        put_base64(line, AT_EXACT_METADATA, span_of(metadata));
}

static void put_extensions(struct line *line)
{
    const gesta_record *record = line->record;
    struct trace_attributes trace = cloudevent_trace(record->metadata, record->origin);
    for (size_t i = 0; i < TRACE_ATTRIBUTES; i++) {
        if (trace.values[i].text) {
            put_name(line, trace_attribute_names[i]);
            put(line, trace.values[i]);
        }
    }

    for (struct members each = {.at = record->origin}; members_next(&each);) {
        if (attribute_of(&each) == AT_OTHER) {
            put_text(line, ",");
            put_json(line, members_whole(&each));
        }
    }
}

static void put_data(struct line *line, const char *json)
{
    if (strpbrk(json, "\r\n"))
        put_base64(line, AT_EXACT_DATA, span_of(json));
    if (!put_original(line, AT_CONTENT_TYPE))
        put_attribute(line, AT_CONTENT_TYPE, "application/json");
    put_name(line,
             attribute_names[line->originals[AT_DATA_BASE64].text ? AT_DATA_BASE64 : AT_DATA]);
    put_json(line, span_of(json));
}

size_t gesta_cloudevent_format(const gesta_record *record, char *text, size_t size)
{
    struct line line = {.text = text, .room = size, .record = record};
    for (struct members each = {.at = record->origin}; members_next(&each);)
        line.originals[attribute_of(&each)] = each.value;

    put_text(&line, "{\"specversion\":\"1.0\"");
    put_id(&line);
    put_source(&line);
    if (!put_original(&line, AT_SUBJECT))
        put_attribute(&line, AT_SUBJECT, gesta_id_format(record->aggregate_id).text);
    put_attribute(&line, AT_TYPE, record->type);
    put_attribute(&line, AT_TIME, gesta_time_format(record->time).text);
    put_number(&line, AT_POSITION, record->position);
    put_number(&line, AT_VERSION, record->version);

    if (record->metadata)
        put_metadata(&line, record->metadata);
    else
        put_original(&line, AT_METADATA);
    if (record->keys.size)
        put_base64(&line, AT_KEYS, (struct span){record->keys.data, record->keys.size});
    put_extensions(&line);
    put_data(&line, record->json);
    put_text(&line, "}");

    if (size)
        text[line.size < size ? line.size : size - 1] = '\0';
    return line.size;
}
