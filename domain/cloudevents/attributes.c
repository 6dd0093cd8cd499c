#include "domain/cloudevents/attributes.h"

#include "domain/base/error.h"
#include "domain/json/tree.h"

#include <sodium.h>
#include <string.h>

bool attributes_refuse(struct attributes *event, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_vset(event->error, GESTA_INVALID, format, args);
    va_end(args);
    return false;
}

static bool fail_no_memory(struct attributes *event)
{
    error_no_memory(event->error);
    return false;
}

/* Whether a quoted name is `known`, ignoring case, \u escapes and a missing underscore. */
static bool matches_loosely(struct span name, const char *known)
{
    const char *end = name.text + name.size - 1;
    for (const char *at = name.text + 1; at < end; known++) {
        long c = json_next_unit(&at, end);
        if (c >= 'A' && c <= 'Z')
            c += 'a' - 'A';
        if (*known == '_' && c != '_')
            known++;
        if (!*known || c != *known)
            return false;
    }
    return !*known;
}

enum attribute attributes_identify(const struct attributes *event, const struct members *member)
{
    enum attribute exact = attribute_of(member);
    if (exact != AT_OTHER || !event->is_loose)
        return exact;
    enum attribute each = 0;
    while (each < AT_OTHER && !matches_loosely(member->name, attribute_names[each]))
        each++;
    return each;
}

/* An export prints no white space but the payload's own. So if all the white space between this
 * event's tokens is around the payload, it is part of the payload and is kept. */
static void widen_data(struct span *data, size_t spaces)
{
    size_t before = 0;
    while (data->text[-1 - (ptrdiff_t)before] != ':')
        before++;
    size_t after = strspn(data->text + data->size, JSON_SPACE);
    if (before + after == spaces)
        *data = (struct span){data->text - before, before + data->size + after};
}

/* The scanner only knows that the object is malformed. The parser says where. */
static bool refuse_syntax(struct attributes *event)
{
    struct json_text json = {event->text, strlen(event->text)};
    if (json_check(json, true, event->error))
        return false;
    return attributes_refuse(event, "it is not a JSON object");
}

static bool take_members(struct attributes *event)
{
    bool seen[AT_OTHER] = {0};
    event->has_others = false;
    struct members each = {.at = event->text};
    while (members_next(&each)) {
        enum attribute attribute = attributes_identify(event, &each);
        if (attribute == AT_OTHER) {
            event->has_others = true;
            continue;
        }
        if (seen[attribute])
            return attributes_refuse(event, "it has \"%s\" twice%s", attribute_names[attribute],
                                     event->is_loose ? ", whatever the case" : "");
        seen[attribute] = true;
        if (attribute == AT_DATA || !span_is(each.value, "null"))
            event->values[attribute] = each.value;
    }

    if (!each.is_whole)
        return refuse_syntax(event);
    if (event->values[AT_DATA].text)
        widen_data(&event->values[AT_DATA], each.spaces);
    return true;
}

bool attributes_split(struct attributes *event, char *text)
{
    /* An event of several lines has been pretty-printed, so its white space means nothing. */
    if (strpbrk(text, "\r\n"))
        json_squeeze(text);
    event->text = text;
    if (!take_members(event))
        return false;

    /* Some serialisers write "Subject" for "subject", so try again ignoring case. Not in a store's
     * export, though: version 0.1 imported such a member as an extension, and it stays one. */
    bool is_from_store = event->values[AT_POSITION].text && event->values[AT_VERSION].text &&
                         event->values[AT_TIME].text &&
                         (event->values[AT_DATA].text || event->values[AT_DATA_BASE64].text);
    event->is_loose = event->has_others && !is_from_store;
    return !event->is_loose || take_members(event);
}

bool attributes_copy(struct attributes *event, struct span span, const char **text)
{
    if (!span.text)
        return true;
    *text = arena_text(event->arena, span.text, span.size);
    return *text || fail_no_memory(event);
}

bool attributes_string(struct attributes *event, enum attribute attribute, const char **text)
{
    const char *name = attribute_names[attribute];
    struct span value = event->values[attribute];
    if (!value.text)
        return true;
    if (*value.text != '"')
        return attributes_refuse(event, "\"%s\" is not a string", name);
    if (!memchr(value.text, '\\', value.size))
        return attributes_copy(event, (struct span){value.text + 1, value.size - 2}, text);

    struct json_tree tree;
    gesta_status status =
        json_tree_parse((struct json_text){value.text, value.size}, 0, NULL, &tree, event->error);
    if (status) {
        error_wrap(event->error, status, "\"%s\"", name);
        return false;
    }
    struct span decoded = span_of(json_string_value(tree.root));
    bool is_taken = decoded.size == json_string_length(tree.root)
                        ? attributes_copy(event, decoded, text)
                        : attributes_refuse(event, "\"%s\": it has \\u0000", name);
    json_decref(tree.root);
    return is_taken;
}

bool attributes_spelling(struct attributes *event, enum attribute attribute, const char **text)
{
    struct span value = event->values[attribute];
    return value.text && *value.text == '"' ? attributes_string(event, attribute, text)
                                            : attributes_copy(event, value, text);
}

bool attributes_base64(struct attributes *event, enum attribute attribute, gesta_bytes *bytes)
{
    const char *text = NULL;
    if (!attributes_string(event, attribute, &text))
        return false;
    if (!text)
        return true;

    size_t size = strlen(text);
    unsigned char *data = gesta_arena_alloc(event->arena, size + 1);
    if (!data)
        return fail_no_memory(event);
    bytes->data = data;
    if (sodium_base642bin(data, size, text, size, NULL, &bytes->size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0)
        return attributes_refuse(event, "\"%s\" is not the base64 that an export prints",
                                 attribute_names[attribute]);
    return true;
}
