#include "domain/model/trace.h"

#include "domain/base/error.h"
#include "domain/type/type.h"

#include <stdio.h>
#include <string.h>

#define HEX "0123456789abcdef"

enum link {
    TRACEPARENT,
    TRACESTATE,
    CORRELATION,
    CAUSATION,
    CALLER,
    LINKS
};
static const char *const names[LINKS] = {"\"traceparent\"", "\"tracestate\"", "\"correlationid\"",
                                         "\"causationid\"", "\"gesta_caller\""};

enum {
    TRACEPARENT_BYTES = 55,
    TRACESTATE_BYTES = 512, /* the least that W3C Trace Context asks to have carried on */
    LONG_ENTRY_BYTES = 128,
    QUOTED_NAME_BYTES = 2 * GESTA_MAX_NAME_BYTES + 2,
    QUOTED_BYTES = 2 * TRACESTATE_BYTES + 2
};

/* Each is a JSON string, quotes and all, or empty. */
struct links {
    char values[LINKS][QUOTED_BYTES + 1];
};

/* Which link a member is, or LINKS for any other. */
static enum link link_of(const struct members *member)
{
    enum link link = 0;
    while (link < LINKS && !json_string_equal(member->name, names[link]))
        link++;
    return link;
}

size_t trace_own_bytes(struct json_text metadata)
{
    for (struct members each = {.at = metadata.text}; members_next(&each);)
        if (link_of(&each) < LINKS)
            metadata.size -= members_whole(&each).size + 1;
    return metadata.size;
}

static bool is_id(const char *field, size_t digits)
{
    return field[0] == '-' && strspn(field + 1, HEX) == digits && strspn(field + 1, "0") < digits;
}

/* W3C Trace Context has one that is not valid ignored, and a later version cut down to 00. The text
 * ends at `end`, which is a quote or the NUL. */
static void take_traceparent(struct links *links, const char *text, char end)
{
    text += strspn(text, " \t");
    if (strspn(text, HEX) != 2 || strncmp(text, "ff", 2) == 0 || !is_id(text + 2, 32) ||
        !is_id(text + 35, 16) || text[52] != '-' || strspn(text + 53, HEX) != 2)
        return;
    const char *rest = text + TRACEPARENT_BYTES;
    bool is_later = strncmp(text, "00", 2) != 0;
    if (rest[strspn(rest, " \t")] != end && !(is_later && *rest == '-'))
        return;
    const char *sampled = strchr("13579bdf", text[54]) ? "01" : "00";
    (void)snprintf(links->values[TRACEPARENT], sizeof *links->values, "\"00%.51s%.2s\"", text + 2,
                   is_later ? sampled : text + 53);
}

bool trace_is_parent(struct span value)
{
    struct links links = {0};
    if (value.text && *value.text == '"')
        take_traceparent(&links, value.text + 1, '"');
    return value.text && span_is(value, links.values[TRACEPARENT]);
}

static void take_text(struct links *links, enum link link, const char *text)
{
    char *out = links->values[link];
    *out++ = '"';
    for (; *text; *out++ = *text++)
        if (*text == '"' || *text == '\\')
            *out++ = '\\';
    memcpy(out, "\"", 2);
}

/* Takes the next `key=value` of a list, without the white space around it. False at the end. */
static bool next_entry(const char **list, struct span *entry)
{
    *list += strspn(*list, ", \t");
    *entry = (struct span){*list, strcspn(*list, ",")};
    *list += entry->size;
    while (entry->size && strchr(" \t", entry->text[entry->size - 1]))
        entry->size--;
    return entry->size;
}

static bool is_entry(struct span entry)
{
    for (size_t i = 0; i < entry.size; i++)
        if (entry.text[i] < ' ' || entry.text[i] > '~')
            return false;
    return memchr(entry.text, '=', entry.size);
}

/* As W3C Trace Context has it, a malformed list is ignored, and one that is too long loses whole
 * entries: first the long ones, and then the last. */
static void take_tracestate(struct links *links, const char *text)
{
    struct span entry;
    size_t whole = 0;
    for (const char *list = text; next_entry(&list, &entry); whole += entry.size + 1)
        if (!is_entry(entry))
            return;

    char kept[TRACESTATE_BYTES + 1]; /* each entry with a comma after it */
    size_t size = 0;
    for (const char *list = text; next_entry(&list, &entry);) {
        if (whole > sizeof kept && entry.size > LONG_ENTRY_BYTES)
            continue;
        if (size + entry.size + 1 > sizeof kept)
            break;
        memcpy(kept + size, entry.text, entry.size);
        size += entry.size;
        kept[size++] = ',';
    }

    if (size) {
        kept[size - 1] = '\0';
        take_text(links, TRACESTATE, kept);
    }
}

/* Imported metadata may hold any value. One that no call could give as its caller counts as none,
 * or the commands that follow from it would be invalid. */
static const char *decode_caller(gesta_arena *arena, struct span value)
{
    if (!value.text)
        return NULL;
    const char *caller = json_decode_string(arena, (struct json_text){value.text, value.size});
    return type_check_name("a caller", caller, NULL) ? NULL : caller;
}

static void take_inherited(gesta_arena *arena, struct links *links, const char *metadata)
{
    struct span last_caller = {0};
    for (struct members each = {.at = metadata}; members_next(&each);) {
        struct span value = each.value;
        enum link link = link_of(&each);
        if (link == CALLER)
            last_caller = value;

        size_t limit = link == TRACESTATE ? QUOTED_BYTES : QUOTED_NAME_BYTES;
        if (*value.text != '"' || value.size == 2 || value.size > limit)
            continue;
        if (link == TRACEPARENT)
            take_traceparent(links, value.text + 1, '"');
        else if (link == TRACESTATE || link == CORRELATION)
            (void)snprintf(links->values[link], sizeof *links->values, "%.*s", (int)value.size,
                           value.text);
    }

    if (!*links->values[TRACEPARENT]) /* a state means nothing without its parent */
        *links->values[TRACESTATE] = '\0';

    const char *caller = decode_caller(arena, last_caller);
    if (caller)
        take_text(links, CALLER, caller);
}

/* The links come last, and replace the members of their names. An empty link removes its member if
 * `replaces_all`. The caller's always does, so that metadata from a client cannot name a caller. */
static struct json_text splice(gesta_arena *arena, const char *metadata, const struct links *links,
                               bool replaces_all)
{
    size_t size = (metadata ? strlen(metadata) : 0) + sizeof "{}";
    for (enum link link = 0; link < LINKS; link++)
        size += strlen(names[link]) + strlen(links->values[link]) + 2;
    char *text = arena_take(arena, size);
    if (!text)
        return (struct json_text){0};
    char *out = text;
    for (struct members each = {.at = metadata}; members_next(&each);) {
        enum link link = link_of(&each);
        struct span member = members_whole(&each);
        bool is_replaced = link < LINKS && (replaces_all || link == CALLER || *links->values[link]);
        if (!is_replaced)
            out = mempcpy(stpcpy(out, ","), member.text, member.size);
    }
    for (enum link link = 0; link < LINKS; link++)
        if (*links->values[link])
            out = stpcpy(stpcpy(stpcpy(stpcpy(out, ","), names[link]), ":"), links->values[link]);
    if (out == text)
        out++;
    out = stpcpy(out, "}");
    *text = '{';
    return (struct json_text){text, (size_t)(out - text)};
}

/* True of any metadata that has the caller's member, however that is spelled, and of little else.
 */
static bool may_name_caller(const char *metadata)
{
    return metadata && (strstr(metadata, names[CALLER]) || strstr(metadata, "\\u00"));
}

bool trace_is_given(const gesta_call *call)
{
    return call && (call->traceparent || call->correlation_id || call->caller ||
                    may_name_caller(call->metadata));
}

static struct span find_caller(const char *metadata)
{
    struct span found = {0};
    for (struct members each = {.at = metadata}; members_next(&each);)
        if (link_of(&each) == CALLER)
            found = each.value;
    return found;
}

const char *trace_caller(gesta_arena *arena, const char *metadata)
{
    return decode_caller(arena, find_caller(metadata));
}

static gesta_status take_name(struct links *links, enum link link, const char *what,
                              const char *name, gesta_error *error)
{
    if (!name)
        return GESTA_OK;
    gesta_status status = type_check_name(what, name, error);
    if (!status)
        take_text(links, link, name);
    return status;
}

gesta_status trace_begin(gesta_arena *arena, const gesta_call *call, struct json_text *metadata,
                         gesta_error *error)
{
    if (!trace_is_given(call))
        return GESTA_OK;
    struct links links = {0};
    if (call->traceparent)
        take_traceparent(&links, call->traceparent, '\0');
    if (call->tracestate && *links.values[TRACEPARENT])
        take_tracestate(&links, call->tracestate);

    gesta_status status =
        take_name(&links, CORRELATION, "a correlation", call->correlation_id, error);
    if (!status)
        status = take_name(&links, CALLER, "a caller", call->caller, error);
    if (status)
        return status;

    bool has_links = *links.values[TRACEPARENT] || call->correlation_id || call->caller;
    if (!has_links && !find_caller(metadata->text).text)
        return GESTA_OK;
    *metadata = splice(arena, metadata->text, &links, false);
    return metadata->text ? GESTA_OK : error_no_memory(error);
}

struct json_text trace_follow(gesta_arena *arena, struct cause cause, bool whole)
{
    struct links links = {0};
    take_text(&links, CORRELATION, gesta_id_format(cause.origin).text);
    take_text(&links, CAUSATION, gesta_id_format(cause.id).text);
    take_inherited(arena, &links, cause.metadata);
    if (arena->failed)
        return (struct json_text){0};
    return splice(arena, whole ? cause.metadata : NULL, &links, true);
}
