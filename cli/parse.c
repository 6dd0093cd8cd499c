#include "parse.h"

#include "cloudevent.h"

#include <errno.h>
#include <jansson.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    DATE_BYTES = 10
};

struct parser {
    char *line;
    struct parsed *out;
    struct span values[AT_OTHER]; /* without text if absent or null */
    size_t origin_size;           /* goes on counting past its room */
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct parser *parser, const char *format,
                                                         ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(parser->out->cause, sizeof parser->out->cause, format, args);
    va_end(args);
    return false;
}

static bool refuse_syntax(struct parser *parser)
{
    const char *start = parser->line + strspn(parser->line, JSON_SPACE);
    if (*start == '[')
        return refuse(parser, "it starts an array; give one event a line, as jq -c '.[]' does");
    if (*start != '{')
        return refuse(parser, "it is not a JSON object");
    json_error_t fault;
    json_decref(json_loads(parser->line, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault));
    if (json_error_code(&fault) == json_error_premature_end_of_input)
        return refuse(parser, "it ends within its event; the file is cut short, or has events of "
                              "several lines, which jq -c would join");
    if (json_error_code(&fault) == json_error_end_of_input_expected)
        return refuse(parser, "more follows its event; end each with LF or CRLF, and no comma");
    return refuse(parser, "not valid JSON at byte %d: %s", fault.position, fault.text);
}

static void add_to_origin(struct parser *parser, const char *text, size_t size)
{
    if (parser->origin_size + size < sizeof parser->out->origin)
        memcpy(parser->out->origin + parser->origin_size, text, size);
    parser->origin_size += size;
}

static void keep_member(struct parser *parser, struct span name, struct span value)
{
    add_to_origin(parser, parser->origin_size ? ",\"" : "{\"", 2);
    add_to_origin(parser, name.text, name.size);
    add_to_origin(parser, "\":", 2);
    add_to_origin(parser, value.text, value.size);
}

static void keep(struct parser *parser, enum attribute attribute, struct span value)
{
    const char *name = attribute_names[attribute];
    keep_member(parser, (struct span){name, strlen(name)},
                value.text ? value : (struct span){"null", 4});
}

/* White space around the payload is its own only in a line that has no other, as we print them. */
static void widen_data(struct parser *parser, size_t spaces)
{
    struct span *data = &parser->values[AT_DATA];
    if (!data->text)
        return;
    size_t before = 0;
    while (data->text[-1 - (ptrdiff_t)before] != ':')
        before++;
    size_t after = strspn(data->text + data->size, JSON_SPACE);
    if (before + after == spaces)
        *data = (struct span){data->text - before, before + data->size + after};
}

static bool split(struct parser *parser)
{
    bool seen[AT_OTHER] = {0};
    struct members each = {.at = parser->line + strspn(parser->line, JSON_SPACE)};
    while (members_next(&each)) {
        enum attribute attribute = attribute_named(each.name);
        if (attribute == AT_OTHER) {
            keep_member(parser, (struct span){each.name.text + 1, each.name.size - 2}, each.value);
            continue;
        }
        if (seen[attribute])
            return refuse(parser, "it has \"%s\" twice", attribute_names[attribute]);
        seen[attribute] = true;
        if (attribute == AT_DATA || !span_is(each.value, "null"))
            parser->values[attribute] = each.value;
    }
    if (!each.is_whole)
        return refuse_syntax(parser);
    widen_data(parser, each.spaces);
    return true;
}

/* Ends a part of the line with a NUL, in place of what follows it. */
static char *cut(const struct parser *parser, struct span span)
{
    char *text = parser->line + (span.text - parser->line);
    text[span.size] = '\0';
    return text;
}

/* Decodes a string in its place. `*text` stays as it is if the attribute is absent. */
static bool take_text(struct parser *parser, enum attribute attribute, const char **text)
{
    struct span value = parser->values[attribute];
    if (!value.text)
        return true;
    if (*value.text != '"')
        return refuse(parser, "\"%s\" is not a string", attribute_names[attribute]);
    if (!memchr(value.text, '\\', value.size)) {
        *text = cut(parser, (struct span){value.text + 1, value.size - 2});
        return true;
    }
    json_error_t fault;
    json_t *string = json_loadb(value.text, value.size, JSON_DECODE_ANY, &fault);
    if (!string)
        return refuse(parser, "\"%s\": %s", attribute_names[attribute],
                      json_error_code(&fault) == json_error_null_character ? "it has \\u0000"
                                                                           : fault.text);
    *text = memcpy(cut(parser, value), json_string_value(string), json_string_length(string) + 1);
    json_decref(string);
    return true;
}

static bool need_text(struct parser *parser, enum attribute attribute, const char **text)
{
    *text = "";
    return take_text(parser, attribute, text) &&
           (**text || refuse(parser, "it has no \"%s\"", attribute_names[attribute]));
}

/* Whether a value is a UUID just as we would print it. */
static bool is_our_id(struct span value)
{
    static const char nil[] = "\"00000000-0000-0000-0000-000000000000\"";
    if (value.size != strlen(nil) || span_is(value, nil))
        return false;
    for (size_t i = 0; i < value.size; i++) {
        char c = value.text[i];
        if (nil[i] == '0' ? !((c >= '0' && c <= '9') || (c >= 'a' && c <= 'f')) : c != nil[i])
            return false;
    }
    return true;
}

/* Comes before any value is decoded. */
static bool take_origin(struct parser *parser)
{
    const struct span *values = parser->values;
    if (!is_our_id(values[AT_ID]))
        keep(parser, AT_ID, values[AT_ID]);
    if (!is_our_id(values[AT_SUBJECT]))
        keep(parser, AT_SUBJECT, values[AT_SUBJECT]);
    if (values[AT_DATA_BASE64].text)
        keep(parser, AT_DATA_BASE64, (struct span){"true", 4});
    if ((values[AT_CONTENT_TYPE].text || values[AT_DATA_BASE64].text) &&
        !span_is(values[AT_CONTENT_TYPE], "\"application/json\""))
        keep(parser, AT_CONTENT_TYPE, values[AT_CONTENT_TYPE]);
    if (!parser->origin_size)
        return true;
    add_to_origin(parser, "}", 1);
    if (parser->origin_size > GESTA_MAX_METADATA_BYTES)
        return refuse(parser, "its id, subject and extensions are over the limit of %d bytes",
                      GESTA_MAX_METADATA_BYTES);
    parser->out->origin[parser->origin_size] = '\0';
    parser->out->record.origin = parser->out->origin;
    return true;
}

static bool take_names(struct parser *parser, gesta_record *record)
{
    const char *version = NULL;
    const char *id = NULL;
    const char *subject = "";
    if (!need_text(parser, AT_SPECVERSION, &version))
        return false;
    if (strcmp(version, "1.0") != 0)
        return refuse(parser, "its \"specversion\" is \"%.40s\", not \"1.0\"", version);
    if (!need_text(parser, AT_ID, &id) || !need_text(parser, AT_SOURCE, &record->aggregate_type) ||
        !need_text(parser, AT_TYPE, &record->type) || !take_text(parser, AT_SUBJECT, &subject))
        return false;
    record->id = cloudevent_id(record->aggregate_type, id);
    record->aggregate_id = cloudevent_aggregate_id(subject);
    return true;
}

static bool take_time(struct parser *parser, gesta_time *time)
{
    const char *text = NULL;
    if (!take_text(parser, AT_TIME, &text))
        return false;
    if (text && strlen(text) > DATE_BYTES && text[DATE_BYTES] == ' ') /* as RFC 3339 permits */
        parser->line[text - parser->line + DATE_BYTES] = 'T';
    if (text)
        return gesta_time_parse(text, time) ||
               refuse(parser, "its \"time\" is \"%.60s\", not RFC 3339 as in 2024-05-31T09:30:00Z",
                      text);
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    time->unix_us = now.tv_sec * 1000000 + now.tv_nsec / 1000;
    return true;
}

/* For an attribute that may be a string or, as people write it, the value that it would spell. */
static bool take_spelling(struct parser *parser, enum attribute attribute, const char **text)
{
    struct span value = parser->values[attribute];
    if (!value.text || *value.text == '"')
        return take_text(parser, attribute, text);
    *text = cut(parser, value);
    return true;
}

static bool take_version(struct parser *parser, int64_t *version)
{
    const char *text = NULL;
    if (!take_spelling(parser, AT_VERSION, &text))
        return false;
    if (!text)
        return true;
    errno = 0;
    *version = strtoll(text, NULL, 10);
    return (!errno && *version > 0 && !text[strspn(text, "0123456789")]) ||
           refuse(parser, "its \"aggregateversion\" is \"%.40s\", not a whole number from 1", text);
}

static bool take_keys(struct parser *parser, gesta_bytes *keys)
{
    const char *text = NULL;
    if (!take_text(parser, AT_KEYS, &text))
        return false;
    keys->data = parser->out->keys;
    return !text ||
           sodium_base642bin(parser->out->keys, sizeof parser->out->keys, text, strlen(text), NULL,
                             &keys->size, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 ||
           refuse(parser, "\"personalkeys\" is not the base64 of up to %d keys",
                  GESTA_MAX_FLUSH_ITEMS);
}

static bool differs_only_in_breaks(const char *raw, const char *data)
{
    for (; *raw && *data; raw++, data++)
        if (*raw != *data && !(*data == ' ' && (*raw == '\r' || *raw == '\n')))
            return false;
    return *raw == *data;
}

/* A payload that was edited since it was printed outranks its "rawdata". */
static bool take_data(struct parser *parser, const char **json)
{
    struct span data = parser->values[AT_DATA];
    struct span base64 = parser->values[AT_DATA_BASE64];
    if (base64.text && data.text && !span_is(data, "null"))
        return refuse(parser, "it has both \"data\" and \"data_base64\"");
    if (base64.text && *base64.text != '"')
        return refuse(parser, "\"data_base64\" is not a string");
    const char *raw = NULL;
    if (!take_text(parser, AT_RAW_DATA, &raw))
        return false;
    *json = base64.text ? cut(parser, base64) : data.text ? cut(parser, data) : "null";
    if (raw && differs_only_in_breaks(raw, *json))
        *json = raw;
    return true;
}

bool parse_event(char *line, struct parsed *parsed)
{
    struct parser parser = {.out = parsed};
    parser.line = line;
    gesta_record *record = &parsed->record;
    *record = (gesta_record){0};
    return split(&parser) && take_origin(&parser) && take_names(&parser, record) &&
           take_time(&parser, &record->time) && take_version(&parser, &record->version) &&
           take_spelling(&parser, AT_METADATA, &record->metadata) &&
           take_keys(&parser, &record->keys) && take_data(&parser, &record->json);
}
