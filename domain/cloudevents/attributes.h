/* The text of one CloudEvent, split into its attributes. A function that gives false has described
 * the failure in `error`. */
#ifndef DOMAIN_CLOUDEVENTS_ATTRIBUTES_H
#define DOMAIN_CLOUDEVENTS_ATTRIBUTES_H

#include "domain/cloudevents/cloudevent.h"

struct attributes {
    gesta_arena *arena;
    gesta_error *error;
    const char *text;
    struct span values[AT_OTHER]; /* as they are spelled; without text if absent or null */
    bool has_others;
    bool is_loose; /* names count whatever their case */
};

/* Fills in a zeroed struct that has its arena and its error. May change the text. */
bool attributes_split(struct attributes *event, char *text);

/* The attribute that a member of the text stands for. */
enum attribute attributes_identify(const struct attributes *event, const struct members *member);

/* Gives false, after GESTA_INVALID with this message. */
bool attributes_refuse(struct attributes *event, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These put their results in the arena, and leave them as they are if the attribute is absent. */
bool attributes_copy(struct attributes *event, struct span span, const char **text);
bool attributes_string(struct attributes *event, enum attribute attribute, const char **text);

/* For an attribute that may be a string or, as people write it, the value that it would spell. */
bool attributes_spelling(struct attributes *event, enum attribute attribute, const char **text);

/* A NUL follows the bytes. */
bool attributes_base64(struct attributes *event, enum attribute attribute, gesta_bytes *bytes);

#endif
