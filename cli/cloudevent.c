#include "cloudevent.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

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
    [AT_RAW_DATA] = "rawdata",
    [AT_CONTENT_TYPE] = "datacontenttype",
    [AT_DATA] = "data",
    [AT_DATA_BASE64] = "data_base64",
};

/* 6ba7b811-9dad-11d1-80b4-00c04fd430c8, which RFC 9562 gives to URLs. */
static const gesta_id url_space = {{0x6b, 0xa7, 0xb8, 0x11, 0x9d, 0xad, 0x11, 0xd1, 0x80, 0xb4,
                                    0x00, 0xc0, 0x4f, 0xd4, 0x30, 0xc8}};

enum attribute attribute_named(struct span name)
{
    enum attribute each = 0;
    for (; each < AT_OTHER; each++)
        if (name.text[1] == attribute_names[each][0] &&
            span_is((struct span){name.text + 1, name.size - 2}, attribute_names[each]))
            break;
    return each;
}

static bool spells_id(const char *text, gesta_id *id)
{
    return gesta_id_parse(text, id) && !gesta_id_is_nil(*id);
}

gesta_id cloudevent_aggregate_id(const char *subject)
{
    gesta_id id;
    return spells_id(subject, &id) ? id : gesta_id_from_name(url_space, subject);
}

gesta_id cloudevent_id(const char *source, const char *id)
{
    gesta_id spelled;
    return spells_id(id, &spelled) ? spelled
                                   : gesta_id_from_name(gesta_id_from_name(url_space, source), id);
}

static void print_name(struct output *out, enum attribute attribute)
{
    output_text(out, ",\"");
    output_text(out, attribute_names[attribute]);
    output_text(out, "\":");
}

static void print_attribute(struct output *out, enum attribute attribute, const char *value)
{
    print_name(out, attribute);
    output_string(out, value);
}

static void print_number(struct output *out, enum attribute attribute, int64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    print_attribute(out, attribute, digits);
}

static void print_keys(struct output *out, gesta_bytes keys)
{
    enum {
        PIECE_BYTES = 3 * 64 /* needs no padding */
    };
    char text[sodium_base64_ENCODED_LEN(PIECE_BYTES, sodium_base64_VARIANT_ORIGINAL)];
    print_name(out, AT_KEYS);
    output_text(out, "\"");
    for (size_t at = 0; at < keys.size; at += PIECE_BYTES)
        output_text(out,
                    sodium_bin2base64(text, sizeof text, (const unsigned char *)keys.data + at,
                                      keys.size - at < PIECE_BYTES ? keys.size - at : PIECE_BYTES,
                                      sodium_base64_VARIANT_ORIGINAL));
    output_text(out, "\"");
}

static void print_original(struct output *out, enum attribute attribute,
                           const struct span *originals, const char *otherwise)
{
    struct span original = originals[attribute];
    if (!original.text) {
        print_attribute(out, attribute, otherwise);
    } else if (!span_is(original, "null")) {
        print_name(out, attribute);
        output_json(out, original.text, original.size);
    }
}

static void print_others(struct output *out, const char *origin)
{
    for (struct members each = {.at = origin}; members_next(&each);) {
        if (attribute_named(each.name) != AT_OTHER)
            continue;
        output_text(out, ",");
        output_json(out, each.name.text,
                    (size_t)(each.value.text + each.value.size - each.name.text));
    }
}

/* An extension cannot be an object or a 64-bit number, so ours are strings. */
bool cloudevent_print(void *output, const gesta_record *record)
{
    struct output *out = output;
    const char *origin = record->origin ? record->origin : "";
    struct span originals[AT_OTHER + 1] = {0};
    for (struct members each = {.at = origin}; members_next(&each);)
        originals[attribute_named(each.name)] = each.value;

    output_text(out, "{\"specversion\":\"1.0\"");
    print_original(out, AT_ID, originals, gesta_id_format(record->id).text);
    print_attribute(out, AT_SOURCE, record->aggregate_type);
    print_original(out, AT_SUBJECT, originals, gesta_id_format(record->aggregate_id).text);
    print_attribute(out, AT_TYPE, record->type);
    print_attribute(out, AT_TIME, gesta_time_format(record->time).text);
    print_number(out, AT_POSITION, record->position);
    print_number(out, AT_VERSION, record->version);
    if (record->metadata)
        print_attribute(out, AT_METADATA, record->metadata);
    if (record->keys.size)
        print_keys(out, record->keys);
    if (strpbrk(record->json, "\r\n"))
        print_attribute(out, AT_RAW_DATA, record->json);
    print_others(out, origin);
    print_original(out, AT_CONTENT_TYPE, originals, "application/json");
    print_name(out, originals[AT_DATA_BASE64].text ? AT_DATA_BASE64 : AT_DATA);
    output_json(out, record->json, strlen(record->json));
    output_text(out, "}");
    return output_end_line(out);
}
