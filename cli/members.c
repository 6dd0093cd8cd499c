#include "members.h"

#include <string.h>

/* These give the end of what starts at `at`, or NULL if it has none. */
static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++)
        if (!*at || (*at == '\\' && !*++at))
            return NULL;
    return at + 1;
}

static const char *skip_value(const char *at)
{
    if (*at != '"' && *at != '{' && *at != '[') {
        size_t size = strcspn(at, ",}" JSON_SPACE);
        return size ? at + size : NULL;
    }
    size_t depth = 0;
    do {
        if (*at == '{' || *at == '[')
            depth++;
        else if (*at == '}' || *at == ']')
            depth--;
        at = *at == '"' ? skip_string(at) : *at ? at + 1 : NULL;
    } while (at && depth);
    return at;
}

static char peek(struct members *members)
{
    for (; *members->at && (unsigned char)*members->at <= ' ' && strchr(JSON_SPACE, *members->at);
         members->at++)
        members->spaces++;
    return *members->at;
}

static bool take(struct members *members, char mark)
{
    bool is_there = peek(members) == mark;
    members->at += is_there;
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
    if (is_first && !take(members, '{'))
        return false;
    if (take(members, '}')) {
        members->is_whole = !members->at[strspn(members->at, JSON_SPACE)];
        return false;
    }
    return (is_first || take(members, ',')) && peek(members) == '"' &&
           take_span(members, &members->name) && take(members, ':') &&
           take_span(members, &members->value);
}

bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && memcmp(span.text, text, span.size) == 0;
}
