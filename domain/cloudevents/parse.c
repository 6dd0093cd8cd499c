/* Making a record of a CloudEvent's attributes. */
#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/base/lenient_time.h"
#include "domain/cloudevents/attributes.h"
#include "domain/json/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct origin {
    size_t size; /* goes on counting past its room */
    char text[GESTA_MAX_METADATA_BYTES];
};

static bool need_string(struct attributes *event, enum attribute attribute, const char **text)
{
    *text = "";
    if (!attributes_string(event, attribute, text))
        return false;
    if (!**text)
        return attributes_refuse(event, "it has no \"%s\"", attribute_names[attribute]);
    return true;
}

static bool take_specversion(struct attributes *event)
{
    const char *version = NULL;
    if (!need_string(event, AT_SPECVERSION, &version))
        return false;
    if (strcmp(version, "1.0") != 0)
        return attributes_refuse(event, "its \"specversion\" is \"%.40s\", not \"1.0\"", version);
    return true;
}

/* Sets `*is_cut` if the source is too long to be the aggregate's type. */
static bool take_names(struct attributes *event, gesta_record *record, bool *is_cut)
{
    const char *id = NULL;
    const char *source = NULL;
    const char *exact = NULL;
    const char *subject = "";
    if (!need_string(event, AT_ID, &id) || !need_string(event, AT_SOURCE, &source) ||
        !attributes_string(event, AT_EXACT_SOURCE, &exact) ||
        !need_string(event, AT_TYPE, &record->type) ||
        !attributes_string(event, AT_SUBJECT, &subject))
        return false;
    if (exact && strcmp(cloudevent_source(exact).text, source) == 0)
        source = exact;

    gesta_aggregate_name aggregate = gesta_cloudevent_aggregate(source, subject);
    record->id = cloudevent_id(source, id);
    record->aggregate_id = aggregate.id;
    *is_cut = strcmp(aggregate.type, source) != 0;
    return attributes_copy(event, span_of(aggregate.type), &record->aggregate_type);
}

static bool take_time(struct attributes *event, gesta_time *time)
{
    const char *text = NULL;
    if (!attributes_string(event, AT_TIME, &text))
        return false;
    if (!text)
        *time = time_now();
    else if (!time_parse_lenient(text, time))
        return attributes_refuse(
            event,
            "its \"time\" is \"%.60s\", not RFC 3339; give a date, a time and a "
            "zone, as in 2024-05-31T09:30:00Z",
            text);
    return true;
}

static bool take_version(struct attributes *event, int64_t *version)
{
    const char *text = NULL;
    if (!attributes_spelling(event, AT_VERSION, &text))
        return false;
    if (!text)
        return true;

    errno = 0;
    *version = strtoll(text, NULL, 10);
    const char *rest = text + strspn(text, "0123456789");
    bool is_whole = !*rest || strcmp(rest, ".0") == 0; /* as a data frame writes it */
    if (errno || *version <= 0 || !is_whole)
        return attributes_refuse(
            event, "its \"aggregateversion\" is \"%.40s\", not a whole number from 1", text);
    return true;
}

static bool is_printed_as_metadata(const char *exact, const char *printed)
{
    while (*exact) {
        struct clean_character clean = cloudevent_clean(exact);
        if (strncmp(printed, clean.text, strlen(clean.text)) != 0)
            return false;
        exact += clean.size;
        printed += strlen(clean.text);
    }
    return !*printed;
}

/* Other systems have a "metadata" of their own, which may be anything. If it is not an object, the
 * record gets no metadata, and the attribute is kept like any other extension. */
static bool take_metadata(struct attributes *event, const char **metadata)
{
    const char *text = NULL;
    if (!attributes_spelling(event, AT_METADATA, &text))
        return event->error->status == GESTA_INVALID;
    if (!text || text[strspn(text, JSON_SPACE)] != '{')
        return true;

    gesta_bytes exact = {0};
    if (!attributes_base64(event, AT_EXACT_METADATA, &exact))
        return false;
    if (exact.size && is_printed_as_metadata(exact.data, text))
        text = exact.data;

    gesta_status status = json_check((struct json_text){text, strlen(text)}, true, event->error);
    if (!status)
        *metadata = text;
    return !status || status == GESTA_INVALID;
}

static bool is_printed_as_data(const char *exact, const char *printed)
{
    for (; *exact && *printed; exact++, printed++)
        if (*exact != *printed && !(*printed == ' ' && (*exact == '\r' || *exact == '\n')))
            return false;
    return *exact == *printed;
}

static bool take_data(struct attributes *event, const char **json)
{
    struct span data = event->values[AT_DATA];
    struct span base64 = event->values[AT_DATA_BASE64];
    if (base64.text && data.text && !span_is(data, "null"))
        return attributes_refuse(event, "it has both \"data\" and \"data_base64\"");
    if (base64.text && *base64.text != '"')
        return attributes_refuse(event, "\"data_base64\" is not a string");

    *json = "null";
    const char *exact = NULL;
    gesta_bytes decoded = {0};
    if (!attributes_copy(event, base64.text ? base64 : data, json) ||
        !attributes_string(event, AT_RAW_DATA, &exact) ||
        !attributes_base64(event, AT_EXACT_DATA, &decoded))
        return false;
    if (decoded.size)
        exact = decoded.data;
    if (exact && is_printed_as_data(exact, *json))
        *json = exact;
    return true;
}

static void add_to_origin(struct origin *origin, struct span bytes)
{
    if (origin->size + bytes.size <= sizeof origin->text)
        memcpy(origin->text + origin->size, bytes.text, bytes.size);
    origin->size += bytes.size;
}

static void keep_member(struct origin *origin, struct span name, struct span value)
{
    add_to_origin(origin, span_of(origin->size ? ",\"" : "{\""));
    add_to_origin(origin, name);
    add_to_origin(origin, span_of("\":"));
    add_to_origin(origin, value.text ? value : span_of("null"));
}

static void keep(struct origin *origin, const struct attributes *event, enum attribute attribute)
{
    keep_member(origin, span_of(attribute_names[attribute]), event->values[attribute]);
}

/* Keeps the extensions, but for those that would be printed from the metadata anyway. */
static void keep_others(struct origin *origin, const struct attributes *event, const char *metadata)
{
    struct trace_attributes trace = cloudevent_trace(metadata, NULL);
    if (!span_equal(trace.values[TRACEPARENT_ATTRIBUTE], members_find(event->text, "traceparent")))
        trace.values[TRACESTATE_ATTRIBUTE] = (struct span){0};

    for (struct members each = {.at = event->text}; members_next(&each);) {
        bool is_kept = attributes_identify(event, &each) == AT_OTHER;
        for (size_t i = 0; is_kept && i < TRACE_ATTRIBUTES; i++)
            is_kept = !members_is(&each, trace_attribute_names[i]) ||
                      !span_equal(each.value, trace.values[i]);
        if (is_kept)
            keep_member(origin, (struct span){each.name.text + 1, each.name.size - 2}, each.value);
    }
}

/* Whether a value is this UUID, just as we would print it. */
static bool prints_as(struct span value, gesta_id id)
{
    return value.text &&
           span_is((struct span){value.text + 1, value.size - 2}, gesta_id_format(id).text);
}

static bool take_origin(struct attributes *event, gesta_record *record, bool is_source_cut)
{
    const struct span *values = event->values;
    struct origin origin;
    origin.size = 0;

    /* The members' order is part of the bytes that a copy keeps. An import that gives an event
     * another id puts the original first. */
    bool has_other_id = values[AT_STORED_ID].text &&
                        !gesta_id_is_nil(cloudevent_spelled_id(values[AT_ID])) &&
                        prints_as(values[AT_STORED_ID], cloudevent_id_apart(record));
    if (has_other_id) {
        record->id = cloudevent_id_apart(record);
        keep(&origin, event, AT_ID);
    }
    if (event->has_others)
        keep_others(&origin, event, record->metadata);
    if (!has_other_id && !prints_as(values[AT_ID], record->id))
        keep(&origin, event, AT_ID);
    if (!prints_as(values[AT_SUBJECT], record->aggregate_id))
        keep(&origin, event, AT_SUBJECT);
    if (is_source_cut)
        keep(&origin, event, AT_SOURCE);
    if (values[AT_METADATA].text && !record->metadata)
        keep(&origin, event, AT_METADATA);
    if (values[AT_DATA_BASE64].text)
        keep_member(&origin, span_of(attribute_names[AT_DATA_BASE64]), span_of("true"));
    if ((values[AT_CONTENT_TYPE].text || values[AT_DATA_BASE64].text) &&
        !span_is(values[AT_CONTENT_TYPE], "\"application/json\""))
        keep(&origin, event, AT_CONTENT_TYPE);
    if (!origin.size)
        return true;

    add_to_origin(&origin, span_of("}"));
    if (origin.size > sizeof origin.text)
        return attributes_refuse(
            event, "its id, source, subject and extensions are over the limit of %d bytes",
            GESTA_MAX_METADATA_BYTES);
    return attributes_copy(event, (struct span){origin.text, origin.size}, &record->origin);
}

gesta_status cloudevent_parse(gesta_arena *arena, char *text, gesta_record *record,
                              const char **work_left, gesta_error *error)
{
    struct attributes event = {.arena = arena, .error = error};
    *record = (gesta_record){0};
    *work_left = NULL;
    bool is_source_cut = false;
    bool is_event =
        attributes_split(&event, text) && take_specversion(&event) &&
        take_names(&event, record, &is_source_cut) && take_time(&event, &record->time) &&
        take_version(&event, &record->version) && take_metadata(&event, &record->metadata) &&
        attributes_base64(&event, AT_KEYS, &record->keys) && take_data(&event, &record->json) &&
        attributes_string(&event, AT_WORK_LEFT, work_left) &&
        take_origin(&event, record, is_source_cut);
    return is_event ? GESTA_OK : error->status;
}
