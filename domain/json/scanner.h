/* Finding where JSON values begin and end, for callers that need their own bytes, which a parser
 * would not give. What is within a value is not checked. Every text here ends in a NUL. */
#ifndef DOMAIN_JSON_SCANNER_H
#define DOMAIN_JSON_SCANNER_H

#include <stdbool.h>
#include <stddef.h>

#define JSON_SPACE " \t\r\n"

struct span {
    const char *text;
    size_t size;
};

struct span span_of(const char *text);
bool span_is(struct span span, const char *text);
bool span_equal(struct span a, struct span b);

/* Steps over one byte of a string, or one \u escape, and gives its value. */
long json_next_unit(const char **at, const char *end);

/* Whether two JSON strings, with their quotes, are the same once \u escapes in `string` are read.
 * `plain` is ASCII and has no escapes. */
bool json_string_equal(struct span string, const char *plain);

/* How far a string, an object or an array has been scanned. Start with zeros. */
struct json_scan {
    size_t depth;
    bool is_quoted, is_escaped;
    bool is_done;
};

/* Scans on from `at`, and gives where it stopped: after the value's end, which sets `is_done`; at a
 * line break within a string, which is a fault; or at the NUL, from where it can go on once more
 * text has come. */
const char *json_scan(struct json_scan *scan, const char *at);

/* Removes the white space around brackets, colons and commas, in place. */
void json_squeeze(char *text);

/* The members of an object. */
struct members {
    const char *at; /* start with the object's text here, or NULL for none, and zeros */
    bool has_begun;
    bool is_whole;     /* the object has ended, and the text with it */
    size_t spaces;     /* bytes of white space between its tokens so far */
    struct span name;  /* with its quotes */
    struct span value; /* without the white space around it */
};

/* Moves on to the next member. False after the last, or at a fault. */
bool members_next(struct members *members);

/* Whether the present member's name is spelled so between its quotes. */
bool members_is(const struct members *members, const char *name);

/* The present member, from its name to the end of its value. */
struct span members_whole(const struct members *members);

/* The value of an object's last member of that name; without text if there is none. */
struct span members_find(const char *object, const char *name);

#endif
