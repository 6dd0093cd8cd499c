#include "domain/json/scanner.h"

#include <stdlib.h>
#include <string.h>

struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.text, b.text, a.size) == 0);
}

bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

long json_next_unit(const char **at, const char *end)
{
    const char *unit = *at;
    bool is_escape = end - unit >= 6 && unit[0] == '\\' && unit[1] == 'u';
    *at += is_escape ? 6 : 1;
    if (!is_escape)
        return (unsigned char)*unit;
    return strtol((char[]){unit[2], unit[3], unit[4], unit[5], '\0'}, NULL, 16);
}

bool json_string_equal(struct span string, const char *plain)
{
    const char *at = string.text;
    const char *end = at + string.size;
    for (; at < end && *plain; plain++)
        if (json_next_unit(&at, end) != *plain)
            return false;
    return at == end && !*plain;
}

const char *json_scan(struct json_scan *scan, const char *at)
{
    struct json_scan now = *scan;
    for (; *at && !now.is_done && !(now.is_quoted && *at == '\n'); at++) {
        if (now.is_escaped)
            now.is_escaped = false;
        else if (*at == '"')
            now.is_quoted = !now.is_quoted;
        else if (now.is_quoted)
            now.is_escaped = *at == '\\';
        else if (*at == '{' || *at == '[')
            now.depth++;
        else if (*at == '}' || *at == ']')
            now.depth--;
        now.is_done = !now.depth && !now.is_quoted;
    }
    *scan = now;
    return at;
}

/* White space between two other tokens stays, or the invalid `1 2` would become 12. */
void json_squeeze(char *text)
{
    static const char marks[] = "{}[]:,";
    char *out = text;
    for (const char *at = text; *at;) {
        size_t spaces = strspn(at, JSON_SPACE);
        size_t size = spaces ? spaces : 1;
        if (*at == '"')
            size = (size_t)(json_scan(&(struct json_scan){0}, at) - at);

        bool is_dropped =
            spaces && (out == text || strchr(marks, out[-1]) || strchr(marks, at[size]));
        if (!is_dropped) {
            memmove(out, at, size);
            out += size;
        }
        at += size;
    }
    *out = '\0';
}

/* The end of the value that starts at `at`, or NULL if it has none. */
static const char *skip_value(const char *at)
{
    if (*at != '"' && *at != '{' && *at != '[') {
        size_t size = strcspn(at, ",}" JSON_SPACE);
        return size ? at + size : NULL;
    }
    struct json_scan scan = {0};
    const char *end = json_scan(&scan, at);
    return scan.is_done ? end : NULL;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static char peek(struct members *members)
{
    for (; is_space(*members->at); members->at++)
        members->spaces++;
    return *members->at;
}

static bool take(struct members *members, char mark)
{
    bool is_there = peek(members) == mark;
    if (is_there)
        members->at++;
    return is_there;
}

static bool take_span(struct members *members, struct span *span)
{
    peek(members);
    const char *end = skip_value(members->at);
    if (end) {
        *span = (struct span){members->at, (size_t)(end - members->at)};
        members->at = end;
    }
    return end;
}

bool members_next(struct members *members)
{
    bool is_first = !members->has_begun;
    members->has_begun = true;
    if (is_first && (!members->at || !take(members, '{')))
        return false;
    if (take(members, '}')) {
        members->is_whole = !members->at[strspn(members->at, JSON_SPACE)];
        return false;
    }
    if (!is_first && !take(members, ','))
        return false;
    return peek(members) == '"' && take_span(members, &members->name) && take(members, ':') &&
           take_span(members, &members->value);
}

bool members_is(const struct members *members, const char *name)
{
    return members->name.text[1] == *name &&
           span_is((struct span){members->name.text + 1, members->name.size - 2}, name);
}

struct span members_whole(const struct members *members)
{
    const char *end = members->value.text + members->value.size;
    return (struct span){members->name.text, (size_t)(end - members->name.text)};
}

struct span members_find(const char *object, const char *name)
{
    struct span found = {0};
    for (struct members each = {.at = object}; members_next(&each);)
        if (members_is(&each, name))
            found = each.value;
    return found;
}
