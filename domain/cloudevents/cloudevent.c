/* What reading and printing CloudEvents agree on. */
#include "domain/cloudevents/cloudevent.h"

#include "domain/model/trace.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define UNRESERVED LETTERS DIGITS "-._~"
#define HOST_CHARACTERS UNRESERVED "!$&'()*+,;=%"
#define PATH_CHARACTERS HOST_CHARACTERS ":@/?"

const char *const attribute_names[AT_OTHER] = {
    [AT_SPECVERSION] = "specversion",
    [AT_ID] = "id",
    [AT_SOURCE] = "source",
    [AT_SUBJECT] = "subject",
    [AT_TYPE] = "type",
    [AT_TIME] = "time",
    [AT_POSITION] = "position",
    [AT_VERSION] = "aggregateversion",
    [AT_METADATA] = "metadata",
    [AT_KEYS] = "personalkeys",
    [AT_CONTENT_TYPE] = "datacontenttype",
    [AT_DATA] = "data",
    [AT_DATA_BASE64] = "data_base64",
    [AT_STORED_ID] = "gestaid",
    [AT_EXACT_SOURCE] = "gestasource",
    [AT_EXACT_METADATA] = "gestametadata",
    [AT_EXACT_DATA] = "gestadata",
    [AT_RAW_DATA] = "rawdata",
    [AT_WORK_LEFT] = "gestaworkleft",
};

const char *const trace_attribute_names[TRACE_ATTRIBUTES] = {"traceparent", "tracestate",
                                                             "correlationid", "causationid"};

/* 6ba7b811-9dad-11d1-80b4-00c04fd430c8, which RFC 9562 gives to URLs. */
static const gesta_id url_space = {{0x6b, 0xa7, 0xb8, 0x11, 0x9d, 0xad, 0x11, 0xd1, 0x80, 0xb4,
                                    0x00, 0xc0, 0x4f, 0xd4, 0x30, 0xc8}};

enum attribute attribute_of(const struct members *member)
{
    enum attribute each = 0;
    while (each < AT_OTHER && !members_is(member, attribute_names[each]))
        each++;
    return each;
}

static bool spells_id(const char *text, gesta_id *id)
{
    return gesta_id_parse(text, id) && !gesta_id_is_nil(*id);
}

static gesta_id id_within(const char *source, const char *id)
{
    return gesta_id_from_name(gesta_id_from_name(url_space, source), id);
}

gesta_id cloudevent_id(const char *source, const char *id)
{
    gesta_id spelled;
    return spells_id(id, &spelled) ? spelled : id_within(source, id);
}

gesta_id cloudevent_spelled_id(struct span value)
{
    gesta_id_text text = {""};
    if (value.size == sizeof text.text + 1)
        memcpy(text.text, value.text + 1, value.size - 2);
    gesta_id id;
    return gesta_id_parse(text.text, &id) ? id : (gesta_id){{0}};
}

gesta_id cloudevent_id_apart(const gesta_record *record)
{
    return id_within(record->aggregate_type, gesta_id_format(record->id).text);
}

bool cloudevent_set_apart(gesta_arena *arena, gesta_record *record)
{
    gesta_id_text shared = gesta_id_format(record->id);
    size_t size =
        sizeof "{\"id\":\"\"}" + sizeof shared + (record->origin ? strlen(record->origin) : 0);
    char *origin = arena_take(arena, size);
    if (!origin)
        return false;

    /* The id comes first, as it does when an export of this event is read. */
    char *out = stpcpy(origin, "{\"id\":");
    struct span spelling = members_find(record->origin, "id");
    out = spelling.text ? mempcpy(out, spelling.text, spelling.size)
                        : stpcpy(stpcpy(stpcpy(out, "\""), shared.text), "\"");
    for (struct members each = {.at = record->origin}; members_next(&each);) {
        struct span member = members_whole(&each);
        if (!members_is(&each, "id"))
            out = mempcpy(stpcpy(out, ","), member.text, member.size);
    }
    memcpy(out, "}", sizeof "}");

    record->id = cloudevent_id_apart(record);
    record->origin = origin;
    return true;
}

gesta_aggregate_name gesta_cloudevent_aggregate(const char *source, const char *subject)
{
    gesta_aggregate_name name;
    if (!spells_id(subject, &name.id))
        name.id = gesta_id_from_name(url_space, subject);

    size_t size = strlen(source);
    if (size <= GESTA_MAX_NAME_BYTES) {
        memcpy(name.type, source, size + 1);
        return name;
    }

    /* The start is for people, and the UUID keeps long sources apart. */
    gesta_id_text digest = gesta_id_format(gesta_id_from_name(url_space, source));
    int kept = GESTA_MAX_NAME_BYTES - (int)sizeof digest.text;
    while (kept && ((unsigned char)source[kept] & 0xc0) == 0x80) /* within a character */
        kept--;
    (void)snprintf(name.type, sizeof name.type, "%.*s~%s", kept, source, digest.text);
    return name;
}

/* The end of the user, host and port that start here. */
static const char *skip_authority(const char *at)
{
    size_t user = strspn(at, HOST_CHARACTERS ":");
    if (at[user] == '@')
        at += user + 1;

    size_t address = *at == '[' ? strspn(at + 1, DIGITS "abcdefABCDEF:.") : 0;
    at += address && at[1 + address] == ']' ? address + 2 : strspn(at, HOST_CHARACTERS);
    return *at == ':' ? at + 1 + strspn(at + 1, DIGITS) : at;
}

/* By RFC 3986, section 4.1. */
static bool is_uri_reference(const char *text)
{
    for (const char *mark = strchr(text, '%'); mark; mark = strchr(mark + 1, '%'))
        if (strspn(mark + 1, DIGITS "abcdefABCDEF") < 2)
            return false;

    const char *at = text;
    size_t first = strcspn(at, ":/?#");
    if (at[first] == ':') {
        if (!strspn(at, LETTERS) || strspn(at, LETTERS DIGITS "+-.") != first)
            return false;
        at += first + 1;
    }
    if (strncmp(at, "//", 2) == 0) {
        at = skip_authority(at + 2);
        if (strcspn(at, "/?#"))
            return false;
    }

    at += strspn(at, PATH_CHARACTERS);
    if (*at == '#')
        at += 1 + strspn(at + 1, PATH_CHARACTERS);
    return !*at;
}

struct source_text cloudevent_source(const char *aggregate_type)
{
    struct source_text source;
    bool is_valid = is_uri_reference(aggregate_type);
    char *out = source.text;
    for (size_t i = 0; aggregate_type[i] && i < GESTA_MAX_NAME_BYTES; i++)
        if (is_valid || strchr(UNRESERVED, aggregate_type[i]))
            *out++ = aggregate_type[i];
        else
            out += snprintf(out, sizeof "%20", "%%%02X", (unsigned char)aggregate_type[i]);
    *out = '\0';
    return source;
}

/* CloudEvents forbids controls and noncharacters. In JSON text, those below the space can only be
 * white space between tokens, and the others only within strings. */
struct clean_character cloudevent_clean(const char *json)
{
    utf8proc_int32_t c = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)json, -1, &c);
    struct clean_character clean = {.size = size > 0 ? (size_t)size : 1};
    bool is_control = c < ' ' || (c >= 0x7f && c <= 0x9f);
    bool is_noncharacter = (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;
    clean.is_changed = size > 0 && (is_control || is_noncharacter);

    if (!clean.is_changed)
        memcpy(clean.text, json, clean.size);
    else if (c < ' ')
        clean.text[0] = ' ';
    else if (c < 0x10000)
        (void)snprintf(clean.text, sizeof clean.text, "\\u%04x", (unsigned)c);
    else
        (void)snprintf(clean.text, sizeof clean.text, "\\u%04x\\u%04x",
                       0xd800 | ((unsigned)(c - 0x10000) >> 10 & 0x3ff), 0xdc00 | (c & 0x3ff));
    return clean;
}

/* Whether a JSON value is a string that an attribute may be. An escape other than \" and \\ might
 * stand for a control character, and the library writes none. */
static bool is_valid_attribute(struct span value)
{
    if (value.size <= 2 || *value.text != '"')
        return false;
    for (const char *at = value.text + 1; *at != '"';) {
        if (*at == '\\' && !strchr("\"\\/", *++at))
            return false;
        struct clean_character clean = cloudevent_clean(at);
        if (clean.is_changed)
            return false;
        at += clean.size;
    }
    return true;
}

struct trace_attributes cloudevent_trace(const char *metadata, const char *origin)
{
    struct trace_attributes trace = {0};
    for (struct members each = {.at = metadata}; members_next(&each);)
        for (size_t i = 0; i < TRACE_ATTRIBUTES; i++)
            if (members_is(&each, trace_attribute_names[i]) && is_valid_attribute(each.value) &&
                !members_find(origin, trace_attribute_names[i]).text)
                trace.values[i] = each.value;

    /* A state belongs to the parent that it came with. */
    if (!trace_is_parent(trace.values[TRACEPARENT_ATTRIBUTE]))
        trace.values[TRACEPARENT_ATTRIBUTE] = trace.values[TRACESTATE_ATTRIBUTE] = (struct span){0};
    return trace;
}
